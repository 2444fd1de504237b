"""The agent's part, for a test that plays it on a `desk`."""

import os
from types import SimpleNamespace

from wakeline.agents.processes import Process
from wakeline.agents.session import Record, Result
from wakeline.agents.sightings import Sighting
from wakeline.comms.policy import WatchdogPolicy
from wakeline.comms.waiting import watch_builds
from wakeline.comms.watchdog import _Look
from wakeline.queue import tasks


async def mid_turn(desk, text):
    """A thread whose conversation, c1, is in the middle of a turn."""
    thread = desk.mention(text)["ts"]
    await desk.push()
    desk.order = await desk.begin()
    return thread


async def tool(desk, name, by=1, **arguments):
    return await desk.bot.toolbox.call(f"marker-{by}", name, arguments)


async def track(desk, *cards, by=1):
    return await tool(desk, "track_tasks", by, tasks=list(cards))


async def ends(desk, order, text="So far, so good.", outcome="answered"):
    await desk.settle(order, Record("taken", Result(frozenset(), outcome, text)))
    await desk.run(desk.bot.feed.review)
    await desk.post()


async def woken(desk, conversation=1):
    order = await desk.begin(conversation)
    return order, await desk.prompt(order)


async def unfinished(desk):
    return [(each.title, each.owner_id) for each in await desk.run(tasks.unfinished)]


async def a_build_ends(desk, conversation=1):
    gone = Sighting(Process(os.getpid(), started=-1), "make", age=0, cpu=0, detached=True)
    await desk.run(watch_builds, conversation, [gone], WatchdogPolicy())
    for _ in range(2):
        await desk.bot.watcher.step()
        desk.clock.ahead += 4


async def looks_stuck(desk, conversation):
    """The watchdog finds it with background work, and quiet for ten minutes."""
    seat = SimpleNamespace(resumed=False, session=SimpleNamespace(busy=True), step="", heard_at=0)
    await desk.run(desk.bot.watchdog._treat, conversation, seat, _Look(601, "", 0, 0), "npm start")
