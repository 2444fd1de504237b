"""A session's folder in the spool: what its hooks wrote, and what the bot leaves for them."""

import fcntl
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import hook

Json = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One run of the hook."""

    event: str
    at: float
    dialect: str
    pid: int  # The agent's.
    reply: str  # The file that the hook waits for, if it does.
    where: dict[str, str]  # The variables that name its terminal.
    payload: Json


class Journal:
    def __init__(self, folder: Path, since: float = 0.0) -> None:
        """What was written before `since` is from an earlier process that had the same pid."""
        self.folder = folder
        self._since = since
        self._events = folder / hook.EVENTS
        self._read = 0

    def news(self) -> list[Entry]:
        """The entries since the last call."""
        try:
            if self._events.stat().st_size == self._read:
                return []
            with self._events.open("rb") as file:
                file.seek(self._read)
                whole, newline, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return []
        self._read += len(whole + newline)
        entries = map(_parse, whole.split(b"\n"))
        return [entry for entry in entries if entry and entry.at >= self._since]

    def get(self, name: str) -> Any:
        with suppress(FileNotFoundError, ValueError):
            return json.loads((self.folder / name).read_bytes())
        return None

    def put(self, name: str, value: object) -> None:
        draft = self.folder / f"{name}.new"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)

    def reply(self, entry: Entry, output: Json | None = None) -> None:
        """Let a waiting hook go, perhaps with something to tell the agent."""
        if self.awaits(entry):
            specific = {"hookSpecificOutput": {"hookEventName": entry.event, **(output or {})}}
            self.put(entry.reply, specific if output else {})

    def awaits(self, entry: Entry) -> bool:
        return bool(entry.reply) and not (self.folder / entry.reply).exists()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _parse(line: bytes) -> Entry | None:
    try:
        *fields, body = line.split(b"\0")
        event, at, dialect, pid, reply, *values = map(os.fsdecode, fields)
        where = dict(zip(hook.WHERE, values, strict=True))
        return Entry(event, float(at), dialect, int(pid), reply, where, {**json.loads(body)})
    except (ValueError, TypeError):  # Blank, torn, or not an agent's.
        return None


def hook_command(spool: Path, dialect: str, event: str) -> str:
    """Exit code 2 would block the agent, and is what Python gives once wakeline is uninstalled."""
    words = [sys.executable, "-IS", hook.__file__, str(spool), dialect, event]
    return f'{shlex.join(words)} "$PPID" 2>/dev/null || true'


def spool_of(command: str) -> Path | None:
    """Of a `hook_command`. None if its interpreter or its program is no longer there."""
    with suppress(ValueError):  # Someone has edited it.
        python, _, program, spool, *_ = shlex.split(command)
        return Path(spool) if Path(python).exists() and Path(program).exists() else None
    return None


@contextmanager
def listening(spool: Path) -> Iterator[None]:
    """Tell hooks that a reply is worth waiting for."""
    spool.mkdir(0o700, parents=True, exist_ok=True)
    with (spool / hook.LISTENING).open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
