"""Gets one prompt into an agent's box and sent: once, and never at a dialog's or a draft's cost."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from .cmux import LINE_BREAK
from .hosts import Gone, Unanswered
from .terminal import Terminal
from .text import squeezed

FIRST_RETRY, LONGEST_RETRY = 0.5, 8.0
_QUICK, _SLOW = 0.01, 0.25
_HANGING = _BRIEFLY = 1.0
_LATE = 3.0  # By when a paste that got no answer has turned up, or a hook has run.

DRAFT = "Waiting for a draft in the terminal to be sent or cleared"
DIALOG = "Waiting for the terminal to show its prompt box: a dialog is open, or it is too small"
TURN = "Waiting for a turn in the terminal to end"
HOST = "Waiting for the terminal to answer"


class Typist:
    def __init__(self, terminal: Terminal, on_wait: Callable[[str], None]) -> None:
        """`on_wait` is told what stands in the way, or "" when nothing does."""
        self._terminal = terminal
        self._on_wait = on_wait
        self._pasted = self._entered = False
        self._torn = False  # A paste got no answer, and so may have gone in, or part of it.
        self._not_before = 0.0
        self._retry = FIRST_RETRY

    async def reaches(self) -> bool:
        """Whether the agent is in a terminal that its host knows."""
        while self._terminal.ref and not self._terminal.listed:
            try:
                await self._terminal.check()
            except Unanswered:
                self._on_wait(HOST)
                await asyncio.sleep(_SLOW)
            except Gone:
                break
        self._on_wait("")
        return bool(self._terminal.ref and self._terminal.listed)

    async def until_clear(self, ending: str) -> None:
        while True:
            with suppress(Unanswered, Gone):
                typed = await self._terminal.typed()
                if not (obstacle := self._obstacle(typed, ending)):
                    return
                self._on_wait(obstacle)
            await asyncio.sleep(_SLOW)

    async def submit(
        self, pieces: Sequence[str], ending: str, taken: Callable[[], bool] | None
    ) -> None:
        """Without `taken`, for a command that has no receipt, an emptied box has to serve."""
        began = time.monotonic()
        while not (taken and taken()):
            slow = asyncio.get_running_loop().call_later(_HANGING, self._on_wait, HOST)
            try:
                typed = await self._terminal.typed()
                done = taken() if taken else self._entered and typed == ""
                if done:
                    break
                obstacle = await self._step(typed, pieces, ending)
            except (Unanswered, Gone):  # The session sees to either.
                obstacle = HOST
                self._not_before = time.monotonic() + (_LATE if self._torn else 0.0)
            finally:
                slow.cancel()
            # The turn before takes a moment to leave the screen, which is not worth a word.
            fresh = time.monotonic() - began < _BRIEFLY
            self._on_wait("" if fresh else obstacle)
            await asyncio.sleep(_QUICK if fresh else _SLOW)
        self._on_wait("")

    async def _step(self, typed: str | None, pieces: Sequence[str], ending: str) -> str:
        if self._entered and typed == "":  # The turn on screen, if any, is this prompt's own.
            return ""
        part = (typed or "").replace(LINE_BREAK.strip(), "")
        half_in = bool(self._pasted and typed and part in squeezed("".join(pieces)))
        if not half_in and (obstacle := self._obstacle(typed, ending)):
            if obstacle == DRAFT:  # Once it is sent, the box is empty before any hook tells why.
                self._not_before = time.monotonic() + _LATE
            return obstacle
        if time.monotonic() < self._not_before:
            return ""
        if typed and typed.endswith(ending):
            self._pasted, self._entered, self._torn = True, True, False
            self._not_before = time.monotonic() + self._retry
            self._retry = min(2 * self._retry, LONGEST_RETRY)
            await self._terminal.press("enter")
        elif typed and self._torn:
            self._not_before = time.monotonic() + _LATE  # Twice in quick succession, it exits.
            await self._terminal.press("ctrl-c")
        elif not typed and (self._torn or not self._pasted):
            self._pasted = self._torn = True
            await self._terminal.paste(pieces)
            self._torn = False
        return ""

    def _obstacle(self, typed: str | None, ending: str) -> str:
        story = self._terminal.story
        if typed is None or story.waiting:
            return DIALOG
        # At any moment a turn may open a dialog, which Enter would approve.
        if story.running or not self._terminal.at_rest:
            return TURN
        return DRAFT if typed and not typed.endswith(ending) else ""
