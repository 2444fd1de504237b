"""Follows a terminal, and reports all that no prompt of the bot's is waiting to hear."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from ..session import Event, Idle, News, Resumed, Stalled, Step
from . import results
from .hosts import Gone, Screen, Unanswered
from .owner import Owner
from .requests import Requests
from .story import Turn
from .terminal import Terminal, last_key

POLL, IDLE_POLL = 0.02, 0.2
LOOK, IDLE_LOOK = 1.0, 15.0
_FOLLOWS_WITHIN = 0.3  # Background work that ended during a turn starts another at once.
_FOOTER_LINES = 6
_STILL_LOOKS = 3
_TOLD = "told"  # When the last turn ended that has been reported, or passed over.


class Watch:
    def __init__(
        self, terminal: Terminal, owner: Owner, marker: str, tell: Callable[[Event], None]
    ) -> None:
        self.requests = Requests(terminal, owner.profile, tell)
        self.expected: str | None = None  # The tag of the prompt that the bot is following.
        self.confirmed: str | None = None  # That of the last one which it knows to be taken.
        self.draft = False
        self._terminal, self._story = terminal, terminal.story
        self._owner, self._marker = owner, marker
        self._tell = tell
        self._device = terminal.device()
        self._told: float = terminal.journal.get(_TOLD) or 0.0
        self._announced: Turn | None = None
        self._idle_at: float | None = None
        self._hurry = asyncio.Event()
        self._still: list[Screen] = []

    def expect(self, tag: str) -> None:
        self.expected = tag
        self._hurry.set()

    def owe_idle(self) -> None:
        self._idle_at = time.monotonic() + _FOLLOWS_WITHIN

    async def run(self) -> str:
        """Returns how the session ended. A host that hangs does not hold up the journal."""
        tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._look())]
        try:
            return await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()

    async def _read(self) -> str:
        while True:
            ended = await self._terminal.ended()
            for entry in self._terminal.catch_up():
                if entry.event == "PreToolUse":
                    await self.requests.before_tool(entry, self._owner.tools, self._marker)
                elif entry.event == "PostToolUse" and self.expected:
                    self._tell(Step())
            if ended:
                return f"{self._terminal.dialect.title} has exited."
            await self._report()
            self._hurry.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    POLL if self.expected or self._story.running else IDLE_POLL
                ):
                    await self._hurry.wait()

    async def _report(self) -> None:
        latest = self._story.latest
        if latest and latest.tag and not latest.over and latest.tag != self.confirmed:
            return  # The receipt comes first, after a restart of the bot too.
        await self.requests.review(in_slack=not (latest and latest.at_desk) or self._away())
        running = self._story.running
        if running and not running.tag and running is not self._announced:
            self._announced = running
            self._tell(News("resumed") if running.at_desk else Resumed())
            if not running.at_desk:
                self.owe_idle()
        await self._report_ended()
        due = self._idle_at is not None and time.monotonic() >= self._idle_at
        if due and not (self.expected or (running and not running.at_desk)):
            self._idle_at = None
            self._tell(Idle())

    async def _report_ended(self) -> None:
        while self._story.unprompted and (turn := self._story.unprompted[0]).over:
            if turn.stop and turn.stop.at > self._told:
                if not await self._conclude(turn, turn.stop.at):
                    return
                self._terminal.journal.put(_TOLD, turn.stop.at)
            self._story.unprompted.pop(0)

    async def _conclude(self, turn: Turn, ended_at: float) -> bool:
        """Returns False while it is too early to say whether anyone is there to read it."""
        seen = turn is not self._story.latest or last_key(self._device) > ended_at
        if turn.at_desk and (seen or not self._away()):
            return seen
        result = await results.by_hook(self._terminal.dialect, self._owner.profile, turn)
        words = result.text.strip() or "It has finished."
        self._tell(News("update", words) if turn.at_desk else result)
        return True

    def _away(self) -> bool:
        return (
            time.time() - max(self._story.typed_at, last_key(self._device))
            >= self._owner.away_after
        )

    async def _look(self) -> str:
        terminal, looked_at = self._terminal, -IDLE_LOOK
        while True:
            await asyncio.sleep(LOOK)
            due = time.monotonic() - looked_at >= IDLE_LOOK
            if not (terminal.ref and (due or self._story.running or self._story.waiting)):
                continue
            try:
                if due or not terminal.listed:
                    looked_at = time.monotonic()
                    await terminal.check()
                self._see(self._story.running, await terminal.screen())
            except Unanswered as error:
                if due:
                    self._tell(Stalled(error.trouble))
            except Gone:
                if not self._owner.by_hand:
                    return f"Its terminal is no longer in {terminal.host.name}."
                terminal.ref = ()

    def _see(self, turn: Turn | None, screen: Screen) -> None:
        dialect = self._terminal.dialect
        typed = dialect.typed(screen)
        self.draft = bool(typed)
        self.requests.saw(box=typed is not None)
        # No hook tells of Escape. But while a turn runs, its spinner moves.
        footer = "\n".join(screen.text.rstrip().splitlines()[-_FOOTER_LINES:])
        at_rest = turn and typed is not None and not dialect.working.search(footer)
        self._still = [*(each for each in self._still if each == screen), screen] if at_rest else []
        if len(self._still) >= _STILL_LOOKS and turn is self._story.running:
            self._still = []
            self._story.end()
