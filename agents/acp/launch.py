"""How an agent is started, and what a person can do when it or its model fails."""

import os
import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acp import RequestError

from .. import bridge
from ..presets import Preset
from ..session import Cause, Profile, Result, Trouble
from ..wording import ACCOUNT_CURES
from .child import Json
from .resets import resets_at

_WHERE = "on the machine that runs wakeline"
_OVERFLOW = re.compile(
    r"context.?(length|window|limit|overflow)|prompt is too long|token count exc", re.I
)
# Agents agree on few codes, so most errors are known by their words. The first to match counts.
_CAUSES: tuple[tuple[Cause, str], ...] = (
    ("limit", r"usage.limit|spend cap|rate.?limit|too many requests"),
    (
        "credit",
        r"billing|insufficient.(quota|credit|balance|funds)|credit balance|out of credit|\b402\b",
    ),
    ("limit", r"quota|resource.exhausted|-32003\b|\b429\b"),
    (
        "login",
        r"api.?key|authenticat|unauthori[sz]ed|credential|(log|sign).?in\b|-32000\b|\b40[13]\b",
    ),
    (
        "model",
        r"overloaded|high demand|at capacity|unavailable|server.(had an )?error|-32004\b|\b5\d\d\b"
        r"|stream disconnected|fetch failed|connection|cannot connect"
        r"|model.{0,80}(not found|not exist)",
    ),
)


@dataclass(frozen=True)
class Launch:
    profile: Profile
    preset: Preset
    socket: Path  # The bot's, by which its tools are reached.

    @property
    def command(self) -> Sequence[str]:
        return self.profile.command or self.preset.command

    @property
    def env(self) -> dict[str, str]:
        return {**os.environ, **self.preset.env, **self.profile.env}

    def tools(self, marker: str) -> Json:
        """The bot's MCP server. An agent need not pass its own environment on to one."""
        program, *arguments = bridge.COMMAND
        env = {bridge.SOCKET: str(self.socket), bridge.MARKER: marker}
        variables = [{"name": name, "value": value} for name, value in env.items()]
        return {"name": bridge.SERVER, "command": program, "args": arguments, "env": variables}

    def cannot_spawn(self, error: OSError) -> Trouble:
        detail = f"{self.preset.name} did not start: {error.strerror}: {error.filename}"
        if not self.profile.cwd.is_dir():
            return Trouble("spawn", detail, "Create that folder, or change the agent's `cwd`.")
        cure = f"{self.preset.install} {_WHERE}, or set the agent's `command` to where it is."
        return Trouble("spawn", detail, cure)

    def cannot_start(self, detail: str) -> Trouble:
        cure = (
            f"Check that `{shlex.join(self.command)}` starts in `{self.profile.cwd}` {_WHERE}, "
            "and that it speaks the Agent Client Protocol."
        )
        return Trouble("spawn", detail, cure)

    def cannot_reach(self, detail: str) -> Trouble:
        return Trouble("model", detail, self._cure("model"))

    def trouble(self, text: str, code: int | None = None) -> Trouble | None:
        said = f"{code} {text}"
        cause = next((cause for cause, words in _CAUSES if re.search(words, said, re.I)), None)
        until = resets_at(text, time.time()) if cause == "limit" else None
        return cause and Trouble(cause, text, self._cure(cause), until)

    def failure(self, deliveries: frozenset[str], text: str, code: int | None = None) -> Result:
        if _OVERFLOW.search(text):
            return Result(deliveries, "overflowed", text)
        return Result(deliveries, "failed", text, trouble=self.trouble(text, code))

    def _cure(self, cause: Cause) -> str:
        if cause != "login":
            general = f"Check the agent's `model`, its provider's status, and the network {_WHERE}."
            return ACCOUNT_CURES.get(cause, general)
        if key := next(filter(self.env.get, self.preset.keys), None):
            return (
                f"{self.preset.login} {_WHERE}; or, if it logs in by `{key}`, "
                "replace that with one that is valid and restart wakeline."
            )
        return f"{self.preset.login} {_WHERE}."


def words(error: RequestError) -> str:
    """An error's message is often only "Internal error", and its data has the rest."""
    match error.data:
        case {"message": str(more)} | {"details": str(more)} | str(more):
            return f"{error}: {more}".removeprefix("Internal error: ")
    return str(error).removeprefix("Internal error: ")
