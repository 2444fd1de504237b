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
_STILL_LOOKS = 3
_TOLD = "told"  # When the last turn ended that has been reported, or passed over.


class Watch:
    def __init__(
        self, terminal: Terminal, owner: Owner, marker: str, tell: Callable[[Event], None]
    ) -> None:
        self.requests = Requests(terminal, owner.profile, tell)
        self.expected: str | None = None  # The tag of the prompt that the bot is following.
        self.confirmed: str | None = None  # That of the last one which it knows to be taken.
        self.occupied = False  # When last seen, its screen showed a draft, a dialog or a turn.
        self._terminal, self._story = terminal, terminal.story
        self._owner, self._marker = owner, marker
        self._tell = tell
        self._device = terminal.device()
        self._told: float = terminal.journal.get(_TOLD) or 0.0
        self._announced: Turn | None = None
        self._owes_idle = asyncio.Event()
        self._hurry = asyncio.Event()
        self._still: list[Screen] = []

    def expect(self, tag: str) -> None:
        self.expected = tag
        self._hurry.set()

    def owe_idle(self) -> None:
        self._owes_idle.set()

    async def run(self) -> str:
        """Returns how the session ended. A host that hangs does not hold up the journal."""
        tasks = [asyncio.create_task(each()) for each in (self._read, self._look, self._rest)]
        try:
            return await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()

    async def _read(self) -> str:
        while True:
            ended = await self._terminal.ended()
            await self._catch_up()
            if ended:
                return f"{self._terminal.dialect.title} has exited."
            await self._report()
            self._hurry.clear()
            poll = POLL if self.expected or self._story.running else IDLE_POLL
            with suppress(TimeoutError):
                async with asyncio.timeout(poll):
                    await self._hurry.wait()

    async def _catch_up(self) -> None:
        for entry in self._terminal.catch_up():
            if entry.event == "PreToolUse":
                await self.requests.before_tool(entry, self._owner.tools, self._marker)
            elif entry.event == "PostToolBatch":
                self.requests.step(entry)

    async def _rest(self) -> str:
        """A worker answers at `Idle`, so that waits until the screen agrees with the journal."""
        terminal = self._terminal
        while True:
            await self._owes_idle.wait()
            await asyncio.sleep(_FOLLOWS_WITHIN)
            if self.expected or self._story.running:
                continue
            with suppress(Unanswered, Gone):
                if terminal.ref and not self._see(await terminal.screen()):
                    await asyncio.sleep(LOOK)
                    continue
            await self._catch_up()
            if not (self.expected or self._story.owing):
                self._owes_idle.clear()
                self._tell(Idle())

    async def _report(self) -> None:
        latest = self._story.latest
        if latest and latest.tag and not latest.over and latest.tag != self.confirmed:
            return  # The receipt comes first, after a restart of the bot too.
        await self.requests.review(in_slack=not (latest and latest.at_desk) or self._away())
        running = self._story.running
        if running and not running.tag and running is not self._announced:
            self._announced = running
            self._tell(News("resumed") if running.at_desk else Resumed())
        await self._report_ended()

    async def _report_ended(self) -> None:
        while self._story.unprompted and (turn := self._story.unprompted[0]).over:
            ended_at = (turn.stop or turn.opening).at
            if ended_at > self._told and (turn.stop or not turn.at_desk):
                if not await self._conclude(turn, ended_at):
                    return
                self._terminal.journal.put(_TOLD, ended_at)
            self._story.unprompted.pop(0)

    async def _conclude(self, turn: Turn, ended_at: float) -> bool:
        """Returns False while it is too early to say whether anyone is there to read it."""
        seen = turn is not self._story.latest or last_key(self._device) > ended_at
        if turn.at_desk and (seen or not self._away()):
            return seen
        result = await results.by_hook(self._terminal.dialect, self._owner.profile, turn)
        if turn.at_desk:
            self._tell(News("update", result.text.strip() or "It has finished."))
        else:
            self._tell(Step())
            self._tell(result)
        return True

    def _away(self) -> bool:
        last_there = max(self._story.typed_at, last_key(self._device))
        return time.time() - last_there >= self._owner.away_after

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
                self._mind_escape(self._story.running, await terminal.screen())
            except Unanswered as error:
                if due:
                    self._tell(Stalled(error.trouble))
            except Gone:
                if not self._owner.by_hand:
                    return f"Its terminal is no longer in {terminal.host.name}."
                terminal.ref = ()

    def _see(self, screen: Screen) -> bool:
        """Returns whether it shows an agent at rest."""
        dialect = self._terminal.dialect
        typed, at_rest = dialect.typed(screen), dialect.at_rest(screen)
        self.occupied = bool(typed) or not at_rest
        return at_rest

    def _mind_escape(self, turn: Turn | None, screen: Screen) -> None:
        """No hook tells of it. But while a turn runs, its spinner moves."""
        self.requests.saw(box=self._terminal.dialect.typed(screen) is not None)
        paused = self._see(screen) and turn
        self._still = [*(each for each in self._still if each == screen), screen] if paused else []
        if len(self._still) >= _STILL_LOOKS and turn is self._story.running:
            self._still = []
            self._story.end()
