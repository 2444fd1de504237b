"""Soak the real bot and Claude Code in messages and random faults, and judge the outcome."""

import argparse
import asyncio
import json
import secrets
import shutil
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import median
from tempfile import mkdtemp
from typing import get_args

import psutil

from wakeline.sandbox.paging import PagerDuty
from wakeline.sandbox.rig import Rig

from ..bots import process
from . import verdict
from .faults import HEALTHY_AFTER, PAGE_AFTER, PATIENCE, Faults
from .people import People
from .script import Script
from .verdict import Finding

LAST_LOOK = 30.0  # A post that was in doubt is sent again by then, so a double would show.
MOST_GROWTH = 1.05

# Waits of minutes are cut to seconds. Pacing, Slack's rate limits and every guarantee stay on.
SETTINGS = {
    "outage": {"page_after": PAGE_AFTER, "healthy_after": HEALTHY_AFTER, "probe_every": 3},
    "delivery": {"confirm_within": 10},
    "board": {"backoff": [5, 10, 20, 30]},
}


class Soak:
    def __init__(self, rig: Rig, pagerduty: PagerDuty, seed: int, conversations: int) -> None:
        self.rig, self.pagerduty = rig, pagerduty
        self.people = People(rig, Random(f"people {seed}"), conversations)
        self.faults = Faults(rig, pagerduty, Random(f"faults {seed}"))
        self.script = rig.model.script = Script(rig.model, Random(f"model {seed}"))
        self.sizes: list[tuple[int, float]] = []  # The bot's pid and its MB, every second.
        rig.settings |= SETTINGS | {"pagerduty": {"url": pagerduty.url}}
        rig.env["PAGERDUTY_ROUTING_KEY"] = pagerduty.routing_key

    async def run(self, messages: int, faults: int) -> None:
        await self.rig.start()
        await self.rig.slack.until(lambda: self.rig.slack.connected)
        async with asyncio.TaskGroup() as group:
            tapping, weighing = map(group.create_task, (self.people.tap(), self._weigh()))
            writing = group.create_task(self.people.write(messages))
            await self.faults.strike(faults, lambda: len(self.people.questions) / messages)
            await writing
            weighing.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    while any(kind == "lost" for kind, _ in self.findings()):
                        await asyncio.sleep(2)
            await asyncio.sleep(LAST_LOOK)
            tapping.cancel()

    def findings(self) -> list[Finding]:
        rig, people = self.rig, self.people
        memories = self.script.memories.values()
        return [
            *verdict.of_posts(rig, people),
            *verdict.of_commands(rig, people),
            *(finding for memory in memories for finding in verdict.of_memory(memory, people)),
            *verdict.of_pages(rig, self.pagerduty.incidents, self.faults.outages),
        ]

    def memory(self) -> tuple[float, float]:
        """The last process's MB in the last two quarters of its life. Before, its caches fill."""
        sizes = [size for pid, size in self.sizes if pid == self.sizes[-1][0]]
        quarter = max(1, len(sizes) // 4)
        return median(sizes[-2 * quarter : -quarter] or sizes), median(sizes[-quarter:])

    def keep_evidence(self) -> None:
        slack, folder = self.rig.slack, self.rig.folder
        said = [
            (float(each["ts"]), f"{each.get('thread_ts')} {each['user']} {slack.text_of(each)!r}")
            for channel in slack.channels.values()
            for each in channel.messages.values()
        ]
        story = sorted([*said, *((at, f"FAULT {what}") for at, what in self.faults.story)])
        lines = (
            f"{time.strftime('%X', time.localtime(at))} {at:.3f} {what}\n" for at, what in story
        )
        (folder / "story.log").write_text("".join(lines))
        (folder / "sizes.json").write_text(json.dumps(self.sizes))
        memories = {name: each.raw["messages"] for name, each in self.script.memories.items()}
        (folder / "memories.json").write_text(json.dumps(memories, indent=1))

    async def _weigh(self) -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                bot = process(self.rig)
                self.sizes.append((bot.pid, bot.memory_info().rss / 1e6))
            await asyncio.sleep(1)


async def passes(folder: Path, seed: int, conversations: int, messages: int, faults: int) -> bool:
    began = time.monotonic()
    async with PagerDuty() as pagerduty, Rig(folder) as rig:
        soak = Soak(rig, pagerduty, seed, conversations)
        try:
            await soak.run(messages, faults)
        except* TimeoutError:
            print("The bot stopped answering, so the soak ended early.")
        finally:
            soak.keep_evidence()
        code, left = await rig.stop(), len(rig.processes())
    findings, (early, late) = soak.findings(), soak.memory()
    wishes = Counter(question.wish for question in soak.people.questions.values())
    rows = {
        "minutes": f"{(time.monotonic() - began) / 60:.1f}",
        "messages": _tally(wishes),
        "faults": _tally(soak.faults.struck),
        "parked, then revived": str(len(soak.people.parked)),
        **{kind: _named([n for k, n in findings if k == kind]) for kind in get_args(verdict.Kind)},
        "exit code": str(code),
        "processes left": str(left),
        "memory": f"{early:.0f} MB, then {late:.0f} MB",
    }
    print(*(f"{name:<22}{value}" for name, value in rows.items()), sep="\n")
    whole = wishes.total() == messages
    return whole and not (findings or code or left) and late <= early * MOST_GROWTH


def _tally(counts: Counter[str]) -> str:
    return f"{counts.total()}: {', '.join(f'{n} {name}' for name, n in counts.most_common())}"


def _named(names: list[str]) -> str:
    return f"{len(names)}: {', '.join(names[:20])}" if names else "0"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--conversations", type=int, default=20)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=220)
    given = vars(parser.parse_args())
    if min(given["conversations"], given["messages"]) < 1 or given["faults"] < 0:
        parser.error("give at least one conversation and one message, and no negative count")
    if not hasattr(psutil.Process, "rlimit"):
        parser.error("it needs Linux, to limit the size of another process's files")
    again = " ".join(f"--{name} {value}" for name, value in given.items())
    folder = Path(mkdtemp(prefix="wakeline-soak-"))
    print(f'make soak ARGS="{again}"', f"in {folder}", sep="\n", flush=True)
    if not asyncio.run(passes(folder, **given)):
        sys.exit(f"FAILED with seed {given['seed']}. The story and the bot's log are in {folder}.")
    shutil.rmtree(folder)
    print("Passed.")


if __name__ == "__main__":
    main()
