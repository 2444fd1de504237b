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
from tempfile import mkdtemp
from typing import get_args

import psutil

from wakeline.sandbox.paging import PagerDuty
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import ONCALL

from ..bots import process
from . import verdict
from .faults import HEALTHY_AFTER, PAGE_AFTER, PATIENCE, Faults
from .people import People
from .script import RUNS, Script, calls, given
from .verdict import Finding, Post, Weighing

LAST_LOOK = 30.0  # A post that was in doubt is sent again by then, so a double would show.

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
        self.weighings: list[Weighing] = []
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
        questions, file = self.people.questions, self.rig.workspace / RUNS
        cards = Counter({number: len(each) for number, each in self.people.cards.items()})
        runs = Counter(file.read_text().split() if file.exists() else ())
        found = [
            *verdict.of_answers(questions, cards, self._posts()),
            *verdict.of_commands(questions, cards, runs),
            *verdict.of_pages(self._posts(ONCALL), self.pagerduty.incidents, self.faults.outages),
        ]
        for memory in self.script.memories.values():
            found += verdict.of_agent(given(memory), calls(memory.blocks()), cards)
        return found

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
        (folder / "weighings.json").write_text(json.dumps(self.weighings))
        memories = {name: each.raw["messages"] for name, each in self.script.memories.items()}
        (folder / "memories.json").write_text(json.dumps(memories, indent=1))

    def _posts(self, channel: str | None = None) -> list[Post]:
        slack = self.rig.slack
        posts = slack.posts(channel)
        return [Post(float(p["ts"]), p.get("thread_ts"), slack.text_of(p)) for p in posts]

    async def _weigh(self) -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                bot, messages = process(self.rig), len(self.people.questions)
                self.weighings.append(Weighing(bot.pid, messages, bot.memory_info().rss))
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
    findings, growth = soak.findings(), verdict.growth(soak.weighings)
    wishes = Counter(question.wish for question in soak.people.questions.values())
    rows = {
        "minutes": f"{(time.monotonic() - began) / 60:.1f}",
        "messages": _tally(wishes),
        "faults": _tally(soak.faults.struck),
        "parked, then revived": str(len(soak.people.parked)),
        **{kind: _named([n for k, n in findings if k == kind]) for kind in get_args(verdict.Kind)},
        "exit code": str(code),
        "processes left": str(left),
        "memory at most": f"{max((each.size for each in soak.weighings), default=0) / 1e6:.0f} MB",
        "memory once warm": _spoken(growth),
    }
    print(*(f"{name:<22}{value}" for name, value in rows.items()), sep="\n")
    whole = wishes.total() == messages
    return whole and not (findings or code or left or verdict.leaks(growth))


def _spoken(growth: float | None) -> str:
    if growth is None:
        return f"NOT JUDGED: no process lived for {verdict.WARM_UP + verdict.LEAST_FITTED} messages"
    return f"{growth / 1000:+.1f} kB a message, of at most {verdict.MOST_GROWTH / 1000:g}"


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
    sizes = vars(parser.parse_args())
    if min(sizes["conversations"], sizes["messages"]) < 1 or sizes["faults"] < 0:
        parser.error("give at least one conversation and one message, and no negative count")
    if not hasattr(psutil.Process, "rlimit"):
        parser.error("it needs Linux, to limit the size of another process's files")
    again = " ".join(f"--{name} {value}" for name, value in sizes.items())
    folder = Path(mkdtemp(prefix="wakeline-soak-"))
    print(f'make soak ARGS="{again}"', f"in {folder}", sep="\n", flush=True)
    if not asyncio.run(passes(folder, **sizes)):
        sys.exit(f"FAILED with seed {sizes['seed']}. The story and the bot's log are in {folder}.")
    shutil.rmtree(folder)
    print("Passed.")


if __name__ == "__main__":
    main()
