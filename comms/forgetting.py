"""Keeps the store bounded, in steps so short and far apart that no message waits for them."""

import asyncio
import logging
from collections import Counter

from ..queue import retention
from ..queue.store import Store
from .durations import DAY
from .loops import Supervisor

log = logging.getLogger(__name__)

FIRST_AFTER = 60.0  # A start has better things to do.
PAUSE = 0.05


def start(store: Store, history: float, silence: float, supervisor: Supervisor) -> None:
    async def step() -> None:
        await asyncio.sleep(FIRST_AFTER)
        await sweep(store, history, silence)

    supervisor.loop_for_all("retention", step, poll=DAY)


async def sweep(store: Store, history: float, silence: float, pause: float = PAUSE) -> None:
    removed: Counter[str] = Counter()
    for rule in retention.rules(store.clock(), history, silence):
        after: retention.Key | None = ()
        while after is not None:
            await asyncio.sleep(pause)
            count, after = await store.run(retention.step, rule, after)
            if count and not rule.ends:
                removed[rule.table.name] += count
    if removed:
        log.info("removed old rows: %s", ", ".join(f"{n} of {t}" for t, n in removed.items()))
