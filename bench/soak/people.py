"""The soak's people, who write in their threads and tap whatever waits for them."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import GENERAL, PRIVATE, TEAMMATE, YOU
from wakeline.sandbox.slack.reading import nodes
from wakeline.sandbox.slack.wire import Json

A_SECOND = 4.5  # Messages, on average.
LONGEST_BURST = 5
WISHES = {"chat": 88, "allow": 2, "deny": 1, "ask": 2, "task": 4, "delegate": 3}
TAP_AGAIN_AFTER = 5.0  # Slack drops a tap that the bot was not there for.


@dataclass(frozen=True)
class Question:
    thread: str
    wish: str


class People:
    def __init__(self, rig: Rig, chance: Random, conversations: int) -> None:
        self.questions: dict[int, Question] = {}
        self.cards: defaultdict[int, set[str]] = defaultdict(set)  # Those tapped, by question.
        self.revived: set[str] = set()  # The notes of parked messages whose Retry was tapped.
        self._rig, self._slack, self._chance = rig, rig.slack, chance
        channels = [GENERAL, PRIVATE, *(rig.slack.add_channel(f"team-{n}") for n in range(3))]
        self._channels = [channels[n % len(channels)] for n in range(conversations)]
        self._threads: dict[int, str] = {}

    async def write(self, messages: int) -> None:
        chance = self._chance
        async with asyncio.TaskGroup() as bursts:
            while messages:
                size = min(messages, chance.randint(1, LONGEST_BURST))
                wishes = chance.choices(list(WISHES), list(WISHES.values()), k=size)
                burst = [(wish, chance.expovariate(3)) for wish in wishes]
                bursts.create_task(self._burst(chance.randrange(len(self._channels)), burst))
                messages -= size
                await asyncio.sleep(chance.expovariate(A_SECOND / size))

    async def tap(self) -> None:
        """Until cancelled."""
        tapping: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as taps:
            while True:
                for post in self._slack.posts():
                    if post["ts"] not in tapping and "thread_ts" in post and _buttons(post):
                        tapping[post["ts"]] = taps.create_task(self._settle(post))
                await asyncio.sleep(0.5)

    async def _burst(self, conversation: int, burst: list[tuple[str, float]]) -> None:
        channel = self._channels[conversation]
        for wish, pause in burst:
            await asyncio.sleep(pause)
            # What is typed under an open card would be taken as its answer.
            while (thread := self._threads.get(conversation)) and any(
                _is_card(post) for post in self._slack.posts(channel, thread)
            ):
                await asyncio.sleep(0.5)
            number = len(self.questions) + 1
            text, user = f"Q{number} {wish}", TEAMMATE if number % 4 else YOU
            if thread:
                self._slack.say(text, user, channel, thread)
            else:
                thread = self._threads[conversation] = self._rig.mention(text, user, channel)["ts"]
            self.questions[number] = Question(thread, wish)

    async def _settle(self, post: Json) -> None:
        if about := _is_card(post) and re.search(r"\b[RK](\d+)", self._slack.text_of(post)):
            number = int(about[1])
            self.cards[number].add(post["ts"])
            label = {"allow": "Allow", "deny": "Deny", "ask": "Left"}[self.questions[number].wish]
            while _is_card(post):
                await self._tapped(post, label)
        elif "Retry" in _buttons(post):
            self.revived.add(post["ts"])
            while not await self._tapped(post, "Retry"):
                pass

    async def _tapped(self, post: Json, label: str) -> bool:
        """Whether the bot took the tap, and did not whisper that it could do nothing."""
        earlier = len(self._slack.ephemerals)
        with suppress(TimeoutError):
            await self._slack.tap(post["channel"], post["ts"], label)
            await asyncio.sleep(TAP_AGAIN_AFTER)
            replies = map(self._slack.text_of, self._slack.ephemerals[earlier:])
            return not any("Nothing was done" in reply for reply in replies)
        return False


def _buttons(post: Json) -> set[str]:
    return {each["text"]["text"] for each in nodes(post.get("blocks")) if "action_id" in each}


def _is_card(post: Json) -> bool:
    return bool(_buttons(post) & {"Allow", "Left"})
