"""Work that Slack does later, and a signal for whoever waits on its effects."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Activity:
    def __init__(self) -> None:
        # Take this before looking at the state and wait on it after: no change can slip between.
        self.next_change = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    def changed(self) -> None:
        self.next_change.set()
        self.next_change = asyncio.Event()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False
