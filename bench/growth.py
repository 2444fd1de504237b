"""The bot on a store that has seen heavy use, beside the same bot on an empty one."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from wakeline.sandbox.rig import Rig

from . import bots, history
from .bots import CHANNELS, SHORT, running
from .report import Row, ratio

CONVERSATIONS = 10_000
CONDITIONS = (
    f"The baseline is wakeline on an empty store. The other has {CONVERSATIONS:,} conversations "
    f"of {history.EXCHANGES} messages, turns and posts each, with their cursors, and "
    f"{CONVERSATIONS * history.EXCHANGES * history.ENTRIES:,} ledger rows."
)


async def growth() -> AsyncIterator[Row]:
    with TemporaryDirectory(prefix="wakeline-bench-") as folder:
        path = Path(folder, "full.db")
        await asyncio.to_thread(history.fill, path, CONVERSATIONS)
        async with running(store={"url": f"sqlite:///{path}"}) as full, running() as empty:
            channels = cycle(CHANNELS)

            async def deliver(rig: Rig) -> float:
                return await bots.timed(rig, SHORT, next(channels))

            async def compare(
                what: str, sample: Callable[[Rig], Awaitable[float]], times: int, note: str = ""
            ) -> Row:
                pairs = [(await sample(full), await sample(empty)) for _ in range(times)]
                ours, baseline = (median(each) * 1000 for each in zip(*pairs, strict=True))
                row = ratio(f"Full store, {what}", ours, baseline, "ms", at_most=2)
                return replace(row, note=note)

            for rig in (full, empty):
                await deliver(rig)  # The first turn pays for what is lazy.
            yield await compare("new thread", deliver, 9, CONDITIONS)
            yield await compare("status", _status, 9)
            yield await compare("start-up", _restart, 3)


async def _status(rig: Rig) -> float:
    start = perf_counter()
    if (ran := await rig.cli("status")).code:
        raise RuntimeError(ran.err)
    return perf_counter() - start


async def _restart(rig: Rig) -> float:
    await rig.stop()
    start = perf_counter()
    await rig.start()
    seconds = perf_counter() - start
    await bots.rest(rig)
    return seconds
