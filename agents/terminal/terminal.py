"""One agent's process in one terminal, and the only way by which anything is typed there."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from ..processes import Process, liveness
from ..session import Trouble
from .dialect import Dialect
from .hosts import Gone, Key, Ref, Screen, TerminalHost, Unanswered
from .journal import Entry, Journal
from .story import Story

T = TypeVar("T")

_LOOKS, _BETWEEN_LOOKS = 3, 0.3  # A listing can lag.


class Terminal:
    """Calls to its host raise Unanswered, and Gone only once that is sure."""

    def __init__(
        self, dialect: Dialect, journal: Journal, process: Process, host: TerminalHost, ref: Ref
    ) -> None:
        """With an empty `ref`, the agent is in no terminal that a host can reach."""
        self.dialect = dialect
        self.journal = journal
        self.process = process
        self.host = host
        self.ref = ref
        self.story = Story()
        self.listed = False
        self.at_rest = True  # As `typed` last saw it.
        self.disowned = False  # Its end spares the processes that the agent has detached.
        self.trouble: Trouble | None = None  # While the host does not answer.

    def catch_up(self) -> list[Entry]:
        entries = self.journal.news()
        for entry in entries:
            self.story.hear(entry)
        return entries

    async def ended(self) -> bool:
        return await liveness(self.process) == "gone"

    async def screen(self) -> Screen:
        return await self._ask(lambda: self.host.screen(self.ref))

    async def typed(self) -> str | None:
        """What the prompt box holds. None if keys would reach a dialog, or a shell."""
        screen = await self.screen()
        typed, self.at_rest = self.dialect.typed(screen), self.dialect.at_rest(screen)
        # A box stays on screen after its agent has died or been suspended.
        with suppress(psutil.Error):
            stopped = psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
            return None if stopped or await liveness(self.process) != "alive" else typed
        return None

    async def paste(self, pieces: Sequence[str]) -> None:
        await self._ask(lambda: self.host.paste(self.ref, pieces), again=False)

    async def press(self, key: Key) -> None:
        await self._ask(lambda: self.host.press(self.ref, key), again=False)

    async def check(self) -> None:
        """Find the terminal in its host's listing."""
        tty = await self._ask(lambda: self.host.tty(self.ref))
        # An editor's terminal inherits the variables that name the pane which the editor is in.
        if tty and Path(tty).name != Path(self.device() or "").name:
            raise Gone
        self.listed = True

    def device(self) -> str | None:
        with suppress(psutil.Error):
            psutil._psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
            return psutil.Process(self.process.pid).terminal()
        return None

    async def _ask(self, call: Callable[[], Awaitable[T]], again: bool = True) -> T:
        looks = 1
        while True:
            try:
                answer = await call()
            except Unanswered as error:
                self.trouble = error.trouble
                raise
            except Gone:
                if not again or looks == _LOOKS:
                    raise
                looks += 1
                await asyncio.sleep(_BETWEEN_LOOKS)
            else:
                self.trouble = None
                return answer


def last_key(device: str | None) -> float:
    """When a terminal last had input, as `w` reckons it: to within a few seconds."""
    with suppress(OSError):
        return Path(device).stat().st_atime if device else 0.0
    return 0.0
