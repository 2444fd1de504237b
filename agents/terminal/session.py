"""An agent in a terminal, behind the Session interface."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from ..claude.turn import compaction
from ..processes import Process
from ..session import (
    Event,
    Exited,
    Prompt,
    Result,
    Stalled,
    Step,
    Taken,
    Verdict,
)
from . import results, text
from .hosts import Gone, Unanswered
from .owner import Manner, Owner
from .terminal import Terminal
from .typist import Typist
from .watch import LOOK, POLL, Watch

log = logging.getLogger(__name__)

NO_TERMINAL = "There is no terminal to type into: this session runs outside tmux and cmux."


class TerminalSession:
    steerable = False  # Enter is not safe to press while a turn may open a dialog.

    def __init__(self, owner: Owner, terminal: Terminal, marker: str) -> None:
        self.listener: Callable[[Event], None] = lambda _: None
        self.terminal = terminal
        self._owner = owner
        self._marker = marker
        self._manner: Manner = owner.profile.permission_mode, owner.profile.model
        self._obstacle = ""
        self._sending: asyncio.Task[None] | None = None
        self._ending: asyncio.Task[None] | None = None
        self._follow()
        self._watch.owe_idle()

    @property
    def memory(self) -> str:
        return self._marker if self._owner.by_hand else self.terminal.story.memory

    @property
    def process(self) -> Process:
        return self.terminal.process

    @property
    def handle(self) -> str:
        return self.process.handle

    @property
    def over(self) -> bool:
        return self._ending is not None

    @property
    def busy(self) -> bool:
        story = self.terminal.story
        background = story.background and story.latest and not story.latest.at_desk
        return bool(not self.over and (story.owing or background or self._obstacle))

    @property
    def kept(self) -> bool:
        story = self.terminal.story
        in_use = story.running or story.background or self._watch.occupied
        return bool(self._owner.by_hand or in_use or self.terminal.trouble)

    async def warm(self) -> None:
        """Its start has done all that can be done."""

    async def configure(self, *, mode: str, model: str | None) -> None:
        self._manner = mode, model or self._owner.profile.model  # From the next prompt on.

    async def send(self, delivery: str, prompt: Prompt) -> None:
        self._begin(self._deliver(delivery, prompt))

    async def compact(self, delivery: str) -> None:
        self._begin(self._compact(delivery))

    def decide(self, asked: str, verdict: Verdict) -> None:
        self._watch.requests.decide(asked, verdict)

    def disown(self) -> None:
        self.terminal.disowned = True

    async def close(self) -> None:
        await asyncio.shield(self._end("It was closed."))

    async def leave(self) -> bool:
        tasks = [task for task in (self._watching, self._sending) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        return not self.over

    def _follow(self) -> None:
        self._watch = Watch(self.terminal, self._owner, self._marker, self._tell)
        self._watching = asyncio.create_task(self._watch.run())
        self._watching.add_done_callback(self._finished)

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        self._sending = asyncio.create_task(work)
        self._sending.add_done_callback(self._finished)
        if self._ending:
            self._sending.cancel()

    def _finished(self, task: asyncio.Task[Any]) -> None:
        if task.cancelled():
            return
        if error := task.exception():
            log.error("Ending the session %s", self._marker, exc_info=error)
        if why := error or task.result():
            self._end(str(why))

    def _end(self, why: str) -> asyncio.Task[None]:
        async def end() -> None:
            await self.leave()
            self._watch.requests.withdraw()
            await self._owner.end(self.terminal, self._watch.expected)
            self.listener(Exited(why))

        self._ending = self._ending or asyncio.create_task(end())
        return self._ending

    def _tell(self, event: Event) -> None:
        if isinstance(event, Result):
            self._watch.owe_idle()
        match event:
            case Stalled() if self._owner.by_hand and not self._obstacle:
                pass  # A person's own terminal is nobody's outage until a message needs it.
            case Result() if self._owner.by_hand:  # Nor is their login, which no probe can try.
                self.listener(replace(event, trouble=None))
            case _:
                self.listener(event)

    def _wait_for(self, obstacle: str) -> None:
        if obstacle != self._obstacle:
            self._obstacle = obstacle
            self._tell(Step(obstacle))

    async def _deliver(self, delivery: str, prompt: Prompt) -> None:
        """After a restart of the bot, this takes a delivery up wherever it had got to."""
        tag, dialect = text.tag(delivery), self.terminal.dialect
        if tag not in self.terminal.story.tagged:
            if await self._refused(delivery):
                return
            let_go = partial(self._let_go, tag)
            suited = await self._owner.suited(self.terminal, self._manner, let_go)
            if suited is not self.terminal:
                self.terminal = suited
                self._follow()
        self._watch.expect(tag)
        terminal, story = self.terminal, self.terminal.story
        pieces = text.pieces(self._owner.preface(terminal) + prompt.text, delivery)
        await Typist(terminal, self._wait_for).submit(pieces, tag, lambda: tag in story.tagged)
        self._tell(Taken(delivery))
        self._watch.confirmed, result = tag, None
        while result is None:
            turn = story.tagged[tag]
            while not turn.over:
                await asyncio.sleep(POLL / 2)
            result = await results.by_transcript(dialect, self._owner.profile, turn, delivery)
            if result is None:
                story.reopen(turn)
        self._watch.expected = None
        self._tell(Step())  # No hook tells of the end of a call that was denied.
        self._tell(result)

    async def _refused(self, delivery: str) -> bool:
        reaches = await Typist(self.terminal, self._wait_for).reaches()
        why = self._owner.refusal(self.terminal, self._manner) if reaches else NO_TERMINAL
        if why:
            self._tell(Result(frozenset({delivery}), "refused", why))
        return bool(why)

    async def _let_go(self, tag: str) -> None:
        await Typist(self.terminal, self._wait_for).until_clear(tag)
        self._watching.cancel()

    async def _compact(self, delivery: str) -> None:
        terminal, tag = self.terminal, text.tag(delivery)
        if await self._refused(delivery):
            return
        before, deliveries = terminal.story.compactions, frozenset({delivery})
        command = f"{terminal.dialect.compact} {tag}"
        await Typist(terminal, self._wait_for).submit([command], tag, taken=None)
        self._tell(Taken(delivery))
        screen, changed_at = None, time.monotonic()
        while terminal.story.compactions == before and time.monotonic() - changed_at < 3 * LOOK:
            await asyncio.sleep(LOOK / 4)
            try:
                if screen != (screen := await terminal.screen()):
                    changed_at = time.monotonic()
            except (Unanswered, Gone):
                changed_at = time.monotonic()
        failed = Result(deliveries, "answered", "Nothing was compacted: the terminal says why.")
        self._tell(failed if terminal.story.compactions == before else compaction(deliveries, None))
