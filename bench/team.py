"""Nodes on PostgreSQL: how soon one stands in for another, and what sharing a store costs."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from wakeline.sandbox.postgres import Postgres
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import TEAMMATE

from .bots import CHANNELS, SHORT, new_thread, rest, running, timed
from .intake import flooded
from .report import MS, Row, ceiling, ratio

KILLS, EXCHANGES = 5, 15
APART: dict[str, dict[str, Any]] = {"front": {"owner": TEAMMATE}, "back": {"tokens": False}}


@asynccontextmanager
async def team(nodes: Mapping[str, Mapping[str, Any]]) -> AsyncIterator[dict[str, Rig]]:
    """These nodes, connected and at rest, on a server of their own that syncs its commits."""
    with TemporaryDirectory(prefix="wakeline-bench-") as folder, Postgres() as server:
        async with AsyncExitStack() as stack:
            rigs: dict[str, Rig] = {}
            for name, how in nodes.items():
                rig = Rig(Path(folder, name), beside=next(iter(rigs.values()), None))
                rigs[name] = await stack.enter_async_context(rig)
                rig.join(server.url(), name, **how)
                await _start(rig)
            yield rigs


async def failover() -> AsyncIterator[Row]:
    times = []
    async with team({"a": {}, "b": {}}) as rigs:
        for _ in range(KILLS):
            nodes = json.loads((await rigs["a"].cli("nodes", "--json")).out)["nodes"]
            [leader] = [rigs[each["node"]] for each in nodes if each["leads"]]
            times.append(await _until_another_posts(leader))
            await _start(leader)
    yield ceiling("Failover, the slowest", max(times), "s", at_most=15)


async def team_follow_up() -> AsyncIterator[Row]:
    async with running() as alone, team({"only": {}}) as one, team(APART) as two:
        times: dict[Rig, list[float]] = {alone: [], one["only"]: [], two["front"]: []}
        threads = {(rig, each): await new_thread(rig, each) for each in CHANNELS for rig in times}
        for number in range(EXCHANGES):
            channel = CHANNELS[number % len(CHANNELS)]
            for rig, taken in times.items():
                taken.append(await timed(rig, SHORT, channel, threads[rig, channel]))
    sqlite, together, apart = (median(each) * MS for each in times.values())
    yield ratio("Follow-up, 1 node", together, sqlite, "ms", of="SQLite")
    yield ratio("Follow-up, across 2 nodes", apart, sqlite, "ms", of="SQLite")


async def team_intake() -> AsyncIterator[Row]:
    for what, names in (("1 node", "a"), ("3 nodes", "abc")):
        async with team({name: {} for name in names}) as rigs, flooded(rigs["a"]) as flood:
            rate = await flood.sustained()
        yield Row(f"Intake, {what}", f"{rate:.0f} events a second")


async def _start(rig: Rig) -> None:
    connections = rig.log.count("connected to Slack")
    await rig.start()
    if "SLACK_APP_TOKEN" in rig.env:
        await rig.slack.until(lambda: rig.log.count("connected to Slack") > connections, 60)
    await rest(rig)


async def _until_another_posts(leader: Rig) -> float:
    slack, earlier, killed = leader.slack, len(leader.slack.calls), perf_counter()

    def posted() -> float | None:
        posts = (call for call in slack.calls[earlier:] if call.method == "chat.postMessage")
        return next((call.at for call in posts if call.outcome == "ok"), None)

    await leader.kill(children=True)
    leader.mention("status")
    return await slack.until(posted, 60) - killed
