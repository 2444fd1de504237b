"""What differs from one agent's terminal to another's."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..session import Host, Profile, Record, Trouble
from .hosts import Screen
from .journal import Json, hook_command
from .text import squeezed

_LONGEST_WAIT = 7 * 86400  # Of a hook that waits beside a dialog, in seconds.


@dataclass(frozen=True)
class Launch:
    profile: Profile
    marker: str
    spool: Path
    instructions: str
    memory: str
    resume: bool
    mode: str
    model: str | None


@dataclass(frozen=True)
class Dialect:
    name: str
    title: str
    boxes: Sequence[re.Pattern[str]]  # The prompt box's shapes. The one group is what it holds.
    hint: re.Pattern[str]  # What an empty box may show.
    dialog: re.Pattern[str]  # Below a box, it means that keys go elsewhere.
    working: re.Pattern[str]  # Below the box during a turn.
    obstacles: Mapping[str, str]  # Words of a dialog that blocks the start, and what it asks.
    compact: str  # The command, with words after it so that it opens no menu.
    events: Sequence[str]  # The hooks to install.
    # It takes hooks, instructions, mode and model on its command line. Else, its installed hooks
    # serve, and the instructions go with the first prompt.
    configurable: bool
    program: str
    arguments: Callable[[Launch], list[str]]
    env: Mapping[str, str]
    hooks_file: Callable[[Profile], Path]
    account: Callable[[Profile], str]
    transcript: Callable[[Profile, str], Path | None]  # Of a memory. Raises OSError.
    record: Callable[[Profile, Path, str], Record]  # Of a delivery.
    last_words: Callable[[Json], str]  # Of the turn that a Stop event ends.
    probe: Callable[[Profile, Host], Awaitable[Trouble | None]] | None = None  # With no terminal.

    def typed(self, screen: Screen) -> str | None:
        """What the prompt box holds, squeezed. None if keys would not reach the box."""
        if not (box := self._box(screen)):
            return None
        content = box[1].strip(" \n│\xa0")
        return "" if screen.blank or self.hint.fullmatch(content) else squeezed(content)

    def at_rest(self, screen: Screen) -> bool:
        """No hook tells of Escape, or that someone's own Stop hook has prolonged a turn."""
        box = self._box(screen)
        return bool(box and not self.working.search(screen.text, box.end()))

    def _box(self, screen: Screen) -> re.Match[str] | None:
        for shape in self.boxes:
            if found := [*shape.finditer(screen.text)]:
                return None if self.dialog.search(screen.text, found[-1].end()) else found[-1]
        return None


def hook_entry(spool: Path, dialect: str, event: str, prefix: str = "") -> Json:
    """One event's hook, as both agents' settings have it."""
    timeout = _LONGEST_WAIT if event == "PermissionRequest" else 10
    command = prefix + hook_command(spool, dialect, event)
    return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
