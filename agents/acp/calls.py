"""An agent's tool calls: how they are put to people, and which need not be."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from uuid import uuid4

from ..presets import fits
from ..session import Asked, Verdict, command_rule
from ..unified import unified
from ..wording import clipped, one_line
from .child import Json
from .launch import Launch

_LOOKS = ("read", "search", "think")  # The kinds of call that change nothing.
_DOINGS = {
    "read": "Reading",
    "edit": "Editing",
    "delete": "Deleting",
    "move": "Moving",
    "search": "Searching",
    "execute": "Running",
    "fetch": "Fetching",
}
_LONGEST_SUBJECT = 80
_QUOTING = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]++)""", re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\])')


class Call:
    """All that the agent has said of one call, a few members at a time."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._cwd = launch.profile.cwd.resolve()
        self._said: Json = {}

    def hear(self, update: Json) -> None:
        before = self._input.get("command")
        self._said |= {key: value for key, value in update.items() if value is not None}
        after = self._input.get("command")
        # Codex asks about a command in one more layer of quotes.
        if before and after != before and _unquoted(str(after)) == before:
            self._said["rawInput"] = self._input | {"command": before}

    @property
    def open(self) -> bool:
        return self._said.get("status") not in ("completed", "failed")

    @property
    def own(self) -> bool:
        return fits(self._said, self._launch.preset.own_tool)

    @property
    def changes(self) -> bool:
        return self._kind not in _LOOKS

    @property
    def doing(self) -> str:
        return f"{_DOINGS.get(self._kind, 'Using')} {self._subject}"

    @property
    def line(self) -> str:
        return f"{self._kind}: {self._subject}"

    def ruling(self, mode: str) -> Verdict | None:
        """The verdict that needs nobody, if there is one."""
        paths, private = self._paths, self._launch.profile.private
        if self._reads_attachments:
            return Verdict(True)
        if any(_within(path, each) for path in paths for each in private):
            return Verdict(False, "Those are wakeline's own files.")
        all_named = paths and not (self._launch.preset.hides_moves and self._without_diff)
        plain_edit = self._kind == "edit" and all_named and all(map(self._plain, paths))
        if mode == "bypassPermissions" or (plain_edit and mode in ("acceptEdits", "auto")):
            return Verdict(True)
        if mode == "dontAsk":
            return Verdict(False, "Nobody is asked for permission in this mode.")
        return None

    def asked(self) -> Asked:
        kind: Literal["permission", "plan"] = "permission"
        rule = None
        if self._kind == "switch_mode":
            kind, title, language = "plan", "go ahead with its plan", ""
            shown = "\n\n".join(self._texts) or str(self._input.get("plan", self._title))
        elif self._parts("diff"):
            title, language = f"edit {self._subject}", "diff"
            rule = f"Edit({self._paths[0]})" if len(self._paths) == 1 else None
            shown = "\n".join(self._diff())
        elif self._command:
            title, language = "run a command", "bash"
            shown = "\n".join([self._command, *(f"# {line}" for line in self._circumstances)])
            rule = command_rule(shown, self._cwd)
        else:
            title, language = f"use {self._subject}", "json"
            whole = self._said.get("rawInput") or [self._title, *self._texts]
            shown = json.dumps(whole, indent=2, ensure_ascii=False)
        call = hashlib.sha256(repr((self._kind, title, shown, self._paths)).encode()).hexdigest()
        return Asked(str(uuid4()), kind, title, shown, language, call, rule)

    @property
    def _kind(self) -> str:
        kind = self._said.get("kind", "other")
        is_tool = kind == "execute" and self._input and "command" not in self._input
        return "other" if is_tool else str(kind)

    @property
    def _title(self) -> str:
        return str(self._said.get("title") or "a tool")

    @property
    def _input(self) -> Json:
        given = self._said.get("rawInput")
        return given if isinstance(given, dict) else {}

    @property
    def _command(self) -> str:
        command = self._input.get("command", self._title) if self._kind == "execute" else ""
        return shlex.join(command) if isinstance(command, list) else str(command)

    @property
    def _circumstances(self) -> list[str]:
        """What else bears on a command, such as another folder or a host to be let through to."""
        usual = [("cwd", str(self._cwd)), ("cwd", str(self._launch.profile.cwd))]
        unusual = (each for each in self._input.items() if each not in usual)
        notes = [*(f"{key}: {value}" for key, value in unusual if key != "command"), *self._texts]
        return "\n".join(notes).splitlines()

    @property
    def _subject(self) -> str:
        names = ", ".join(map(self._name, self._paths)) if self._kind in ("read", "edit") else ""
        return clipped(one_line(self._command or names or self._title), _LONGEST_SUBJECT)

    @property
    def _texts(self) -> list[str]:
        return [each["content"].get("text", "") for each in self._parts("content")]

    @property
    def _paths(self) -> list[Path]:
        named = [*self._said.get("locations", ()), *self._parts("diff")]
        return sorted({(self._cwd / each["path"]).resolve() for each in named})

    @property
    def _without_diff(self) -> list[Path]:
        """Codex gives none for a change that is too large, or for the file that a move removes."""
        shown = {(self._cwd / each["path"]).resolve() for each in self._parts("diff")}
        return [path for path in self._paths if path not in shown]

    @property
    def _reads_attachments(self) -> bool:
        folder, paths = self._launch.profile.attachments, self._paths
        if self.changes or not (folder and paths):
            return False
        return all(_within(path, folder) for path in paths)

    def _parts(self, kind: str) -> list[Json]:
        return [each for each in self._said.get("content", ()) if each["type"] == kind]

    def _plain(self, path: Path) -> bool:
        """Hidden files are left out: they hold git's hooks and the agent's own permissions."""
        if not path.is_relative_to(self._cwd):
            return False
        return not any(part.startswith(".") for part in path.relative_to(self._cwd).parts)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._cwd) if path.is_relative_to(self._cwd) else path)

    def _diff(self) -> Iterator[str]:
        for change in self._parts("diff"):
            name = self._name((self._cwd / change["path"]).resolve())
            old, new = ((change.get(key) or "").splitlines() for key in ("oldText", "newText"))
            lines = [line.removesuffix("\n") for line in unified(old, new, name, name)]
            yield from lines or [f"+++ {name}"]
        for path in self._without_diff:
            yield f"# Also changed or moved, with no diff given: {self._name(path)}"


def _unquoted(word: str) -> str | None:
    """What a shell makes of this, if it is one word. `shlex.split` takes quadratic time."""
    runs, at = [], 0
    while run := _QUOTING.match(word, at):
        runs.append(_ESCAPE.sub(r"\1", run[2]) if run[2] else "".join(run.groups("")))
        at = run.end()
    return "".join(runs) if at == len(word) else None


def _within(path: Path, place: Path) -> bool:
    return path.is_relative_to(place.resolve())
