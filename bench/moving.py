"""How soon an agent that has ended its turn is set going again."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from statistics import median
from time import perf_counter

from wakeline.sandbox.model import Request, Tool
from wakeline.sandbox.rig import Rig

from .bots import CHANNELS, LAST_WORDS, new_thread, rest, running
from .report import MS, Row, ceiling

SAMPLES = 9
STAGGER = 0.03  # So that the samples fall all over the time between two of the host's looks.
ERRAND = "Count the sheep."

# Leaves an agent at rest in that channel, and returns what is to wake it.
Arrange = Callable[[Rig, str], Awaitable[Callable[[], object]]]


async def task() -> AsyncIterator[Row]:
    yield ceiling("Task ready to wake", await _timed(_task, "the board"), "ms", at_most=1000)


async def worker() -> AsyncIterator[Row]:
    time = await _timed(_worker, "has answered")
    yield ceiling("Worker's answer to caller", time, "ms", at_most=1000)


async def file() -> AsyncIterator[Row]:
    yield ceiling("File to wake", await _timed(_file, "exists"), "ms", at_most=2000)


async def build() -> AsyncIterator[Row]:
    time = await _timed(_build, "has ended")
    note = "The agent is first given `watchdog.resume_within`, 3 s, to resume by itself."
    yield ceiling("Build's end to wake", time, "ms", at_most=10_000, note=note)


async def _timed(arrange: Arrange, cue: str) -> float:
    """The median ms from the cause to the model's being given a prompt with `cue` in it."""

    async def sample(rig: Rig, number: int) -> float:
        cause = await arrange(rig, CHANNELS[number % len(CHANNELS)])
        await rest(rig)
        await asyncio.sleep(number * STAGGER)
        earlier, caused = len(rig.model.requests), perf_counter()
        cause()
        [woken, *_] = await rig.slack.until(
            lambda: [each for each in rig.model.requests[earlier:] if cue in each.prompt]
        )
        await rest(rig)
        return woken.arrived - caused

    async with running() as rig:
        return median([await sample(rig, number) for number in range(SAMPLES)]) * MS


async def _task(rig: Rig, channel: str) -> Callable[[], object]:
    def script(request: Request) -> Tool | str:
        if request.tool_result is not None:
            return LAST_WORDS
        [name] = re.findall(r"next task is (\S+)", request.prompt)
        return Tool("mcp__wakeline__track_tasks", {"tasks": [{"id": name, "status": "done"}]})

    thread = await new_thread(rig, channel)
    rig.model.script = script
    return lambda: rig.slack.say("!tasks add tidy up", channel=channel, thread=thread)


async def _worker(rig: Rig, channel: str) -> Callable[[], object]:
    may_answer = asyncio.Event()
    await _ends_on(rig, channel, Tool("mcp__wakeline__delegate", {"task": ERRAND}), may_answer)
    return may_answer.set


async def _file(rig: Rig, channel: str) -> Callable[[], object]:
    path = rig.workspace / "ready"
    path.unlink(missing_ok=True)
    await _ends_on(rig, channel, Tool("mcp__wakeline__wait_for", {"path": path.name}))
    return path.touch


async def _build(rig: Rig, channel: str) -> Callable[[], object]:
    await _ends_on(rig, channel, Tool("Bash", {"command": "nohup sleep 600 >/dev/null 2>&1 &"}))
    [process] = rig.processes("sleep")
    return process.terminate


async def _ends_on(
    rig: Rig, channel: str, call: Tool, worker_may_answer: asyncio.Event | None = None
) -> None:
    """Start a conversation whose agent makes that call and ends its turn."""

    async def script(request: Request) -> Tool | str:
        if request.prompt.endswith("Go on.") and request.tool_result is None:
            return call
        if worker_may_answer and f"\n{ERRAND}" in request.prompt:
            await worker_may_answer.wait()
        return LAST_WORDS

    rig.model.script = script
    thread = rig.mention("Go on.", channel=channel)["ts"]
    [first] = await rig.slack.until(lambda: rig.slack.posts(channel, thread))
    if call.name == "Bash":
        await rig.slack.tap(channel, first["ts"], "Allow")
    await rig.slack.until(lambda: LAST_WORDS in rig.replies(thread))
