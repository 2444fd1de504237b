"""The two bots, each in a sandbox of its own, and how one exchange with either is timed."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import BOT, GENERAL, ONCALL, PRIVATE

# Taken in turn, so that no channel's pacing is reached.
CHANNELS = (GENERAL, ONCALL, PRIVATE)
LAST_WORDS = "That is all."
AFTERMATH = 0.4  # By then a turn's reaction, and the start of the next spare, are under way.


@dataclass(frozen=True)
class Exchange:
    name: str
    message: str
    answer: str


_TRACE = '  File "shop/cart.py", line 9, in total\n    if subtotal > FREE_SHIPPING_FROM:\n'
_PROSE = "**Shipping** is added in `total`, as [the notes](https://example.com) say it should be. "
_SECTION = (
    f"## The cart\n\n{_PROSE * 12}\n\n"
    "- An order of exactly $50 pays for it.\n- So does an empty cart.\n\n"
    "```python\nif subtotal >= FREE_SHIPPING_FROM:\n    return subtotal\n```\n\n"
)
SHORT = Exchange("short", "Are the tests green?", f"Yes. {LAST_WORDS}")
# The answer fits one post: several in a row would be timed by Slack's pace, not by the bot.
LARGE = Exchange("10 kB each way", f"Why?\n{_TRACE * 128}", f"{_SECTION * 8}{LAST_WORDS}")


class Baseline(Rig):
    arguments: tuple[str, ...] = ()

    async def start(self) -> None:
        program = Path(__file__).with_name("baseline.py")
        self.bot = await asyncio.create_subprocess_exec(
            sys.executable,
            program,
            *self.arguments,
            env=self.env,
            cwd=self.workspace,
            stdout=asyncio.subprocess.DEVNULL,
        )


class Floor(Baseline):
    arguments = ("--spare",)


@asynccontextmanager
async def running(kind: type[Rig] = Rig, **settings: object) -> AsyncIterator[Rig]:
    """A bot that is connected and at rest, on its default settings but for those given."""
    with TemporaryDirectory(prefix="wakeline-bench-") as folder:
        async with kind(Path(folder)) as rig:
            rig.settings |= settings
            await rig.start()
            await rig.slack.until(lambda: rig.slack.connected, 60)
            await rest(rig)
            yield rig


async def timed(rig: Rig, exchange: Exchange, channel: str, thread: str | None = None) -> float:
    """Seconds from a message leaving Slack to the last of its answer arriving there."""
    slack = rig.slack
    rig.model.script = lambda request: exchange.answer
    earlier = len(slack.calls)

    def arrived() -> float | None:
        posts = (call for call in slack.calls[earlier:] if call.method == "chat.postMessage")
        whole = (call for call in posts if LAST_WORDS in slack.text_of(call.args))
        return next((call.at for call in whole if call.outcome == "ok"), None)

    text = exchange.message if thread else f"<@{BOT}> {exchange.message}"
    sent = perf_counter()
    slack.say(text, channel=channel, thread=thread)
    seconds = await slack.until(arrived) - sent
    await rest(rig)
    return seconds


async def new_thread(rig: Rig, channel: str) -> str:
    """Start a conversation, untimed, and return its thread."""
    await timed(rig, SHORT, channel)
    return str(rig.slack.posts(channel)[-1]["thread_ts"])


async def rest(rig: Rig) -> None:
    """Wait, for 3 s at most, until a bot and its agents have all but stopped using the CPU."""
    await asyncio.sleep(AFTERMATH)
    for _ in range(30):
        before = _cpu_seconds(rig)
        await asyncio.sleep(0.1)
        if _cpu_seconds(rig) - before < 0.025:
            return


def process(rig: Rig) -> psutil.Process:
    assert rig.bot is not None
    return psutil.Process(rig.bot.pid)


def _cpu_seconds(rig: Rig) -> float:
    bot, total = process(rig), 0.0
    for each in [bot, *bot.children()]:
        with suppress(psutil.NoSuchProcess):
            times = each.cpu_times()
            total += times.user + times.system
    return total
