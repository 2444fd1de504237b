"""What a script for the model is asked, and what it may reply."""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)


@dataclass(frozen=True)
class Tool:
    """Call a tool. The next request has its `tool_result`."""

    name: str
    input: Json
    preface: str = ""  # What the model says before the call.


@dataclass(frozen=True)
class Truncated:
    """Run out of output tokens after `text`."""

    text: str


@dataclass(frozen=True)
class Refusal:
    """Decline to answer."""


@dataclass(frozen=True)
class Request:
    """One step of a turn, as Claude Code put it to the model."""

    raw: Json = field(repr=False)
    session: str
    subagent: bool
    arrived: float  # By time.perf_counter().

    @property
    def prompt(self) -> str:
        """The newest text from the user. Tool results and task notifications leave it as it is."""
        return next((text for role, text in self._newest_first() if role == "user"), "")

    @property
    def history(self) -> str:
        """All that the user and the model said before the prompt, a line or more each."""
        said = self._newest_first()
        next((role for role, _ in said if role == "user"), None)
        return "\n".join(reversed([text for _, text in said]))

    @property
    def tool_result(self) -> str | None:
        """What the tool returned, if that is the newest thing that the model is told."""
        for role, block in self._blocks():
            if block["type"] == "tool_result":
                return "\n".join(_text(part) for part in _as_blocks(block.get("content", "")))
            if role == "assistant" or _text(block):
                break
        return None

    def _newest_first(self) -> Iterator[tuple[str, str]]:
        return ((role, text) for role, block in self._blocks() if (text := _text(block)))

    def _blocks(self) -> Iterator[tuple[str, Json]]:
        for message in reversed(self.raw["messages"]):
            if message["role"] != "system":
                for block in reversed(_as_blocks(message["content"])):
                    yield message["role"], block


Reply = str | Tool | Truncated | Refusal
Script = Callable[[Request], Reply | Awaitable[Reply]]


def echo(request: Request) -> str:
    return f"You said: {request.prompt}"


def _as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(block: Json) -> str:
    return _REMINDER.sub("", block.get("text", "")).strip()
