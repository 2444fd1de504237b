"""How soon an agent is reached by a tap, and how long the bot's own tools keep it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import cycle, islice
from statistics import median
from time import perf_counter

import psutil

from wakeline.sandbox.model import Request, Tool
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack.wire import Json

from .bots import CHANNELS, LAST_WORDS, new_thread, rest, running
from .report import MS, Row, ceiling

SAMPLES = 9
NEEDS_A_TAP = Tool("Bash", {"command": "touch ran"})
TAPS = (
    "From the tap leaving Slack to the model's next request. A waiting session runs the command "
    "first. A closed one is started again, and resumes its memory."
)


async def tap() -> AsyncIterator[Row]:
    async with running() as rig:
        times = [await _allow(rig, channel, closed=False) for channel in _channels()]
    yield ceiling("Tap to agent, waiting", median(times) * MS, "ms", at_most=1000, note=TAPS)
    async with running(sessions={"undecided_for": "200ms", "idle_after": "200ms"}) as rig:
        times = [await _allow(rig, channel, closed=True) for channel in _channels()]
    yield ceiling("Tap to agent, closed", median(times) * MS, "ms", at_most=1000)


async def stop() -> AsyncIterator[Row]:
    async with running() as rig:
        times = [await _stop(rig, channel) for channel in _channels()]
    yield ceiling("Stop to command ended", median(times) * MS, "ms", at_most=1000)


async def tool() -> AsyncIterator[Row]:
    async with running() as rig:
        threads = {channel: await new_thread(rig, channel) for channel in CHANNELS}
        times = [await _notify(rig, channel, threads[channel]) for channel in _channels()]
    yield ceiling("Agent tool call", median(times) * MS, "ms", at_most=100)


def _channels() -> list[str]:
    return list(islice(cycle(CHANNELS), SAMPLES))


async def _card(rig: Rig, channel: str, call: Tool) -> Json:
    """Start a conversation whose agent asks to make that call, and return the card."""

    def script(request: Request) -> Tool | str:
        return call if request.tool_result is None else LAST_WORDS

    rig.model.script = script
    thread = rig.mention("Go on.", channel=channel)["ts"]
    [card] = await rig.slack.until(lambda: rig.slack.posts(channel, thread))
    return card


async def _allow(rig: Rig, channel: str, *, closed: bool) -> float:
    card = await _card(rig, channel, NEEDS_A_TAP)
    if closed:  # Until only the spare is left.
        await rest(rig)
        await rig.slack.until(lambda: len(rig.processes()) <= 1)
    await rest(rig)
    earlier, tapped = len(rig.model.requests), perf_counter()
    await rig.slack.tap(channel, card["ts"], "Allow")
    await rig.slack.until(lambda: LAST_WORDS in rig.replies(card["thread_ts"]))
    (rig.workspace / "ran").unlink()
    woken = rig.model.requests[earlier]
    if closed != (woken.tool_result is None):
        raise RuntimeError(f"The session was not {'closed' if closed else 'waiting'} at the tap.")
    return woken.arrived - tapped


async def _stop(rig: Rig, channel: str) -> float:
    card = await _card(rig, channel, Tool("Bash", {"command": "touch ran; sleep 600"}))
    await rig.slack.tap(channel, card["ts"], "Allow")
    [command] = await rig.slack.until(lambda: rig.processes("sleep"))
    await rest(rig)
    said = perf_counter()
    rig.slack.say("stop", channel=channel, thread=card["thread_ts"])
    async with asyncio.timeout(30):
        with suppress(psutil.NoSuchProcess):  # An orphan is dead well before it is reaped.
            while command.status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.005)
    return perf_counter() - said


async def _notify(rig: Rig, channel: str, thread: str) -> float:
    """Seconds from the model calling a tool that commits to its being given the result."""
    call = Tool("mcp__wakeline__notify", {"text": "Halfway."})
    rig.model.script = lambda request: call if request.tool_result is None else LAST_WORDS
    earlier = len(rig.replies(thread))
    rig.slack.say("Go on.", channel=channel, thread=thread)
    await rig.slack.until(lambda: LAST_WORDS in rig.replies(thread)[earlier:])
    called, answered = rig.model.requests[-2:]
    if answered.tool_result != "Noted.":
        raise RuntimeError(f"The tool answered: {answered.tool_result}")
    await rest(rig)
    return answered.arrived - called.arrived
