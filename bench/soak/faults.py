"""The soak's faults. They overlap freely, but for two on one thing, which would be one fault."""

import asyncio
import resource
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from random import Random

import psutil

from wakeline.sandbox.model import Fault
from wakeline.sandbox.paging import PagerDuty
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import ONCALL

from ..bots import process

PAGE_AFTER, HEALTHY_AFTER = 20.0, 4.0
BLIP = 2.0  # At most. Far short of a page.
BETWEEN_BLIPS = 15.0  # Or the bot would rightly add them up to an outage.
PATIENCE = 120.0
KILLS_UNTIL = 0.25  # Of the run. After that one process lives on, so that a leak can show.
FAULTS_AN_OUTAGE = 70

METHODS = {"chat.postMessage": 6, "chat.update": 1, "conversations.replies": 2, "reactions.add": 1}
MODEL_FAULTS: tuple[Fault, ...] = ("login", "overloaded", "error", "credit", "unreachable")

Strike = Callable[[Random], Awaitable[None]]


@dataclass
class Outage:
    """A fault that lasted until it was paged for. Times are Slack's."""

    title: str  # What its page must say.
    began: float


class Faults:
    def __init__(self, rig: Rig, pagerduty: PagerDuty, chance: Random) -> None:
        self.struck: Counter[str] = Counter()
        self.outages: list[Outage] = []
        self.story: list[tuple[float, str]] = []
        self._rig, self._slack, self._pagerduty, self._chance = rig, rig.slack, pagerduty, chance
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._kills: dict[str, tuple[int, Strike]] = {
            "kill -9 of the bot": (6, partial(self._kill_bot, children=False)),
            "kill -9 of the bot and its agents": (4, partial(self._kill_bot, children=True)),
        }
        self._others: dict[str, tuple[int, Strike]] = {
            "kill -9 of an agent": (16, self._kill_agent),
            "SIGSTOP of the bot": (5, self._stop_bot),
            "SIGSTOP of an agent": (8, self._stop_agent),
            "socket reset": (8, self._reset_socket),
            "Slack 429": (10, self._rate_limit),
            "Slack 5xx": (10, self._refuse),
            "lost response": (12, self._lose_response),
            "Slack down": (3, partial(self._blip, "slack")),
            "model error": (4, partial(self._blip, "model")),
            "full disk": (3, partial(self._blip, "disk")),
        }

    async def strike(self, count: int, progress: Callable[[], float]) -> None:
        """Spread that many faults, and a few outages, over a progress from 0 to 1."""
        chance, kinds = self._chance, self._kills | self._others
        names = chance.choices(list(kinds), [weight for weight, _ in kinds.values()], k=count)
        things = chance.sample(["model", "disk", "slack"], 3)
        outages = [things[n % 3] for n in range(count // FAULTS_AN_OUTAGE)]
        plan: list[tuple[float, str, Strike]] = [
            (chance.uniform(0, KILLS_UNTIL if name in self._kills else 1), name, kinds[name][1])
            for name in names
        ]
        plan += [
            ((n + chance.random() / 2) / len(outages), "long outage", partial(self._outage, thing))
            for n, thing in enumerate(outages)
        ]
        async with asyncio.TaskGroup() as group:
            for at, name, strike in sorted(plan, key=itemgetter(0)):
                while progress() < at:
                    await asyncio.sleep(0.05)
                group.create_task(self._count(name, strike, Random(chance.random())))

    async def _count(self, name: str, strike: Strike, chance: Random) -> None:
        with suppress(TimeoutError):  # It found nothing to strike, and so does not count.
            await strike(chance)
            self.struck[name] += 1

    def _note(self, what: str) -> None:
        self.story.append((time.time(), what))

    async def _kill_bot(self, chance: Random, *, children: bool) -> None:
        async with self._locks["bot"]:
            self._note(f"kill the bot, {children=}")
            await self._rig.kill(children=children)
            await self._restart()
            await asyncio.sleep(chance.uniform(0, 5))

    async def _restart(self) -> None:
        """A bot will not start on a full disk, and its service manager tries again."""
        earlier = len(self.story)
        try:
            await self._rig.start()
        except RuntimeError:
            if not any(what == "break the disk" for _, what in self.story[earlier:]):
                raise
            await self._restart()

    async def _stop_bot(self, chance: Random) -> None:
        async with self._locks["bot"]:
            await self._suspend(process(self._rig), chance.uniform(0.5, 5))

    async def _kill_agent(self, chance: Random) -> None:
        with suppress(psutil.NoSuchProcess):
            (agent := await self._agent(chance)).kill()
            self._note(f"kill {agent.pid}")

    async def _stop_agent(self, chance: Random) -> None:
        await self._suspend(await self._agent(chance), chance.uniform(1, 20))

    async def _agent(self, chance: Random) -> psutil.Process:
        """Half the time one that is at work, if any is. Most of them are idle."""

        def agents() -> list[psutil.Process]:
            found = []
            for each in self._rig.processes():
                with suppress(psutil.NoSuchProcess):
                    if "claude" in each.name():
                        found.append((each.status() == psutil.STATUS_RUNNING, each))
            busy = [each for running, each in found if running and at_work]
            return busy or [each for _, each in found]

        at_work = chance.random() < 0.5
        return chance.choice(await self._slack.until(agents, PATIENCE))

    async def _suspend(self, victim: psutil.Process, seconds: float) -> None:
        self._note(f"stop {victim.pid} for {seconds:.1f} s")
        with suppress(psutil.NoSuchProcess):
            victim.suspend()
            await asyncio.sleep(seconds)
            victim.resume()

    async def _reset_socket(self, chance: Random) -> None:
        await self._slack.until(lambda: self._slack.connected, PATIENCE)
        self._note("reset the socket")
        self._slack.reset_sockets()

    async def _rate_limit(self, chance: Random) -> None:
        async with self._meeting(chance, "ratelimited") as method:
            self._slack.faults.rate_limit(method, retry_after=chance.randint(1, 4))

    async def _refuse(self, chance: Random) -> None:
        status = chance.choice([500, 502, 503])
        async with self._meeting(chance, f"http_{status}") as method:
            self._slack.faults.fail(method, status=status)

    async def _lose_response(self, chance: Random) -> None:
        async with self._meeting(chance, "lost") as method:
            self._slack.faults.lose_response(method)

    @asynccontextmanager
    async def _meeting(self, chance: Random, outcome: str) -> AsyncIterator[str]:
        """Pick a method to order a fault for, and then wait for a call to meet it."""
        [method] = chance.choices(list(METHODS), list(METHODS.values()))
        async with self._locks[method], asyncio.timeout(PATIENCE / 2):
            calls, earlier = self._slack.calls, len(self._slack.calls)
            yield method
            while not any((c.method, c.outcome) == (method, outcome) for c in calls[earlier:]):
                await asyncio.sleep(0.5)
        self._note(f"{method}: {outcome}")

    async def _blip(self, thing: str, chance: Random) -> None:
        async with self._locks[thing]:
            with self._broken(thing, chance.choice(MODEL_FAULTS)):
                await asyncio.sleep(chance.uniform(0.2, BLIP))
            await asyncio.sleep(BETWEEN_BLIPS)

    async def _outage(self, thing: str, chance: Random) -> None:
        """Break a thing until someone is paged, and for a while longer."""
        title = {"model": "cannot log in", "disk": "store cannot", "slack": "Slack cannot"}[thing]
        incidents = self._pagerduty.incidents

        def said(*words: str) -> bool:
            posts = (post for post in self._slack.posts(ONCALL) if float(post["ts"]) > began)
            return any(all(word in self._slack.text_of(post) for word in words) for post in posts)

        def paged() -> bool:
            return said(title) or any(
                i.state == "triggered" and title in i.summary for i in incidents
            )

        # A killed bot forgets that it paged for its store, as docs/guarantees.md says.
        spared = self._locks["bot"] if thing == "disk" else asyncio.Lock()
        async with self._locks["outage"], self._locks[thing]:
            async with spared:
                self.outages.append(Outage(title, began := time.time()))
                with self._broken(thing, "login"):
                    await self._slack.until(paged, PATIENCE)
                    await asyncio.sleep(chance.uniform(0, PAGE_AFTER / 2))
                await asyncio.sleep(BLIP)
            await self._slack.until(
                lambda: said(title, "Recovered") or said(title, "Over already"), PATIENCE
            )

    @contextmanager
    def _broken(self, thing: str, how: Fault) -> Iterator[None]:
        self._note(f"break the {thing}{f': {how}' if thing == 'model' else ''}")
        self._set(thing, how)
        try:
            yield
        finally:
            self._set(thing, None)
            self._note(f"mend the {thing}")

    def _set(self, thing: str, fault: Fault | None) -> None:
        if thing == "model":
            self._rig.model.fault = fault
        elif thing == "slack":
            self._slack.faults.down = bool(fault)
        else:
            # What the bot starts meanwhile inherits the limit, and must lose it again.
            limit = 1 if fault else resource.RLIM_INFINITY
            with suppress(psutil.NoSuchProcess):
                _limit_files(process(self._rig), limit)
            for each in () if fault else self._rig.processes():
                _limit_files(each, limit)


def _limit_files(victim: psutil.Process, size: int) -> None:
    with suppress(psutil.NoSuchProcess):
        victim.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
