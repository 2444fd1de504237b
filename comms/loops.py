"""Loops that wake on events, and the supervisor that owns every task."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from ..queue.store import StoreError
from .pacing import backoff

log = logging.getLogger(__name__)

POLL = 5.0  # The backstop, should a wake-up ever be missed.
LAST_ORDERS = 5.0  # How long a stop waits for work that should not be cut.

# One step of a loop. It may return how soon it wants to run again.
LoopStep = Callable[[], Awaitable[float | None]]


class Bell:
    """A wake-up that is kept until it is heard. Many rings are heard as one."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self, *_: object) -> None:
        self._rung.set()

    async def wait(self, timeout: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._rung.wait()
        self._rung.clear()


class Supervisor:
    def __init__(self, leads: Callable[[], bool] = lambda: True) -> None:
        self.failing: dict[str, str] = {}  # The loops whose last step failed, and why.
        self.steps: Counter[str] = Counter()  # How many each loop has ended, well or badly.
        self._tasks: dict[asyncio.Task[None], bool] = {}  # And whether a stop lets it finish.
        self._closed = False
        self.leads = leads
        self._for_all: list[Bell] = []

    def loop(self, name: str, step: LoopStep, bell: Bell | None = None, poll: float = POLL) -> None:
        """Run `step` now, whenever the bell rings, and at least every `poll` seconds."""
        bell = bell or Bell()

        async def counted() -> float | None:
            try:
                return await step()
            finally:
                self.steps[name] += 1

        async def forever() -> None:
            while True:
                soon = await self.persevere(name, counted)
                await bell.wait(poll if soon is None else min(soon, poll))

        self.spawn(forever())

    def loop_for_all(
        self, name: str, step: LoopStep, bell: Bell | None = None, poll: float = POLL
    ) -> None:
        """A loop whose steps only the leading node takes."""

        async def if_leading() -> float | None:
            return await step() if self.leads() else None

        bell = bell or Bell()
        self._for_all.append(bell)
        self.loop(name, if_leading, bell, poll)

    def take_the_lead(self) -> None:
        for bell in self._for_all:
            bell.ring()

    async def persevere(self, name: str, step: LoopStep) -> float | None:
        """Run a step until it gets through. It is reported for as long as it keeps failing."""
        failures, later = 0, asyncio.get_running_loop().call_later
        forgiving: asyncio.TimerHandle | None = None
        try:
            while True:
                try:
                    return await step()
                except Exception as error:
                    if forgiving:
                        forgiving.cancel()
                    failures += 1
                    if not isinstance(error, StoreError):  # The store says that itself.
                        log.error("%s failed: %s", name, error, exc_info=failures == 1)
                    self.failing[name] = str(error) or type(error).__name__
                    await asyncio.sleep(backoff(failures, 0.5, POLL))
                    # A try may wait long for a session or for Slack's pace, and that is no failure.
                    forgiving = later(POLL, self.failing.pop, name, None)
        finally:
            if forgiving:
                forgiving.cancel()
            self.failing.pop(name, None)

    def spawn(self, work: Coroutine[Any, Any, None], *, finish: bool = False) -> None:
        if self._closed:  # What it was to do is on disk, for the next start.
            work.close()
            return
        task = asyncio.create_task(work)
        self._tasks[task] = finish
        task.add_done_callback(self._finished)

    async def close(self) -> None:
        self._closed = True
        for task, finish in self._tasks.items():
            if finish:
                asyncio.get_running_loop().call_later(LAST_ORDERS, task.cancel)
            else:
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("a task failed: %s", error, exc_info=error)
