"""One function for each target. To add one, write it here and name it in `LINES`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from statistics import median, quantiles
from time import perf_counter

from wakeline.sandbox.rig import Rig

from . import bots
from .bots import CHANNELS, LARGE, SHORT, Baseline, Exchange, Floor, running, timed
from .growth import growth
from .intake import CONDITIONS, FLOOD_SECONDS, flooded
from .moving import build, file, task, worker
from .report import MS, Row, ceiling, floor, ratio
from .scale import scale
from .steering import stop, tap, tool
from .team import failover, team_follow_up, team_intake
from .terminals import hook, tmux

SAMPLES = {SHORT: 15, LARGE: 9}


async def new_thread() -> AsyncIterator[Row]:
    async with running() as ours, running(Baseline) as baseline, running(Floor) as spared:
        for rig in (rigs := (ours, baseline, spared)):
            await bots.new_thread(rig, CHANNELS[-1])  # The first turn pays for what is lazy.
        for exchange in SAMPLES:
            mine, plain, least = await _in_turn(rigs, exchange, timed)
            yield ratio(f"New thread, {exchange.name}", mine, plain, "ms", at_most=0.25)
            yield ratio("  The baseline with a spare", least, plain, "ms")


async def follow_up() -> AsyncIterator[Row]:
    async with running() as ours, running(Baseline) as baseline:
        threads = {
            (rig, channel): await bots.new_thread(rig, channel)
            for channel in CHANNELS
            for rig in (ours, baseline)
        }

        async def sample(rig: Rig, exchange: Exchange, channel: str) -> float:
            return await timed(rig, exchange, channel, threads[rig, channel])

        for exchange in SAMPLES:
            mine, plain = await _in_turn((ours, baseline), exchange, sample)
            yield ratio(f"Follow-up, {exchange.name}", mine, plain, "ms", at_most=1.5)


async def memory() -> AsyncIterator[Row]:
    async def megabytes(kind: type[Rig]) -> float:
        async with running(kind) as rig:
            await bots.new_thread(rig, CHANNELS[0])
            return bots.process(rig).memory_info().rss / 1e6

    sizes = await megabytes(Rig), await megabytes(Baseline)
    yield ratio("Idle memory, without agents", *sizes, "MB", at_most=1.25)


async def intake() -> AsyncIterator[Row]:
    async with running() as rig, flooded(rig) as flood:
        start = perf_counter()
        waits = []
        for number in range(100 * FLOOD_SECONDS):
            await asyncio.sleep(start + number / 100 - perf_counter())
            waits.append(asyncio.create_task(flood.send()))
        p99 = quantiles(await asyncio.gather(*waits), n=100)[-1]
        rate = await flood.sustained()
    yield floor("Intake, sustained", rate, "events a second", at_least=500, note=CONDITIONS)
    yield ceiling("Intake, p99 at 100 a second", p99 * MS, "ms", at_most=50)


async def cli() -> AsyncIterator[Row]:
    async with running() as rig:
        times = []
        for _ in range(SAMPLES[SHORT]):
            start = perf_counter()
            ran = await rig.cli("status")
            times.append(perf_counter() - start)
            if ran.code:
                raise RuntimeError(ran.err)
    yield ceiling("`wakeline status`", median(times) * MS, "ms", at_most=300)


async def _in_turn(
    rigs: Iterable[Rig],
    exchange: Exchange,
    sample: Callable[[Rig, Exchange, str], Awaitable[float]],
) -> list[float]:
    """Each bot's median in ms. They alternate, so that a busy spell falls on both."""
    times: dict[Rig, list[float]] = {rig: [] for rig in rigs}
    for number in range(SAMPLES[exchange]):
        for rig, taken in times.items():
            taken.append(await sample(rig, exchange, CHANNELS[number % len(CHANNELS)]))
    return [median(taken) * MS for taken in times.values()]


LINES = {
    line.__name__: line
    for line in (
        new_thread,
        follow_up,
        tap,
        stop,
        tool,
        task,
        worker,
        file,
        build,
        tmux,
        hook,
        memory,
        intake,
        cli,
        growth,
        scale,
        failover,
        team_follow_up,
        team_intake,
    )
}
