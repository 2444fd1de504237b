"""What a script for the model is asked, and what it may reply."""

import base64
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

Json = dict[str, Any]

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>|\[Image: source: .*?\]", re.DOTALL)
_LONGEST_SUMMARY = 2000
_STEER = re.compile(r"new message while you were working:\n(.*?)\n\nThis is how", re.DOTALL)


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
    """One step of a turn, as the agent put it to the model."""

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
        for role, block in self.blocks():
            if block["type"] == "tool_result":
                return "\n".join(_text(part) for part in _as_blocks(block.get("content", "")))
            if role == "assistant" or _text(block):
                break
        return None

    @property
    def steers(self) -> list[str]:
        """The messages that have joined the turn since the model last spoke."""
        news = takewhile(lambda each: each["role"] != "assistant", reversed(self.raw["messages"]))
        return _steers(reversed(list(news)))

    @property
    def joined(self) -> list[str]:
        """The messages that have joined the turn since its prompt."""
        turn = takewhile(lambda each: not _prompts(each), reversed(self.raw["messages"]))
        return _steers(reversed(list(turn)))

    @property
    def told(self) -> list[str]:
        """Every prompt, and then every message that joined a turn."""
        messages = self.raw["messages"]
        return [*(text for each in messages for text in _prompts(each)), *_steers(messages)]

    @property
    def images(self) -> list[tuple[str, bytes]]:
        """The media type and bytes of each image that came with the prompt, or after it."""
        sources: list[Json] = []
        prompted = False
        for role, block in self.blocks():
            if prompted and role == "assistant":
                break
            prompted |= role == "user" and (block["type"] == "image" or bool(_text(block)))
            if block["type"] == "image":
                sources.insert(0, block["source"])
        return [(each["media_type"], base64.b64decode(each["data"])) for each in sources]

    @property
    def system(self) -> str:
        return "\n".join(block["text"] for block in _as_blocks(self.raw.get("system", "")))

    @property
    def model(self) -> str:
        return str(self.raw["model"])

    @property
    def tools(self) -> list[str]:
        """The names of those that the model can call without searching for them first."""
        return [each["name"] for each in self.raw.get("tools", ()) if not each.get("defer_loading")]

    @property
    def compacts(self) -> bool:
        """Whether Claude Code is asking for a summary to stand in for the conversation."""
        return self.prompt.startswith("CRITICAL: Respond with TEXT ONLY.")

    def _newest_first(self) -> Iterator[tuple[str, str]]:
        return ((role, text) for role, block in self.blocks() if (text := _text(block)))

    def blocks(self) -> Iterator[tuple[str, Json]]:
        """Each block of the user's and the model's, with its role, newest first."""
        for message in reversed(self.raw["messages"]):
            if message["role"] != "system":
                for block in reversed(_as_blocks(message["content"])):
                    yield message["role"], block


Reply = str | Tool | Truncated | Refusal
Script = Callable[[Request], Reply | Awaitable[Reply]]


def echo(request: Request) -> str:
    return f"You said: {request.prompt}"


def summarize(request: Request) -> str:
    return f"<summary>In short: {request.history[-_LONGEST_SUMMARY:]}</summary>"


def _as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _parts(content: str | list[Json]) -> Iterator[Json]:
    """The blocks, and those inside tool results."""
    for block in _as_blocks(content):
        yield from _as_blocks(block.get("content", [block]))


def _prompts(message: Json) -> list[str]:
    blocks = _as_blocks(message["content"]) if message["role"] == "user" else []
    return [text for block in blocks if (text := _text(block))]


def _steers(messages: Iterable[Json]) -> list[str]:
    parts = (part for each in messages for part in _parts(each["content"]))
    return [steer for part in parts for steer in _STEER.findall(part.get("text", ""))]


def _text(block: Json) -> str:
    return _REMINDER.sub("", block.get("text", "")).strip()
