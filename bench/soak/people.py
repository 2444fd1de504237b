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

A_SECOND = 5.0  # Messages, on average.
MOST_UNANSWERED = 200  # Then they wait, so that a slow machine gets a longer soak, not a pile-up.
GIVE_UP_AFTER = 300.0
GLANCE = 0.5
LONGEST_BURST = 5
WISHES = {"chat": 88, "allow": 2, "deny": 1, "ask": 2, "task": 4, "delegate": 3}
TAPS = {"allow": "Allow", "deny": "Deny", "ask": "Left"}
TAP_AGAIN_AFTER = 5.0  # Slack drops a tap that the bot was not there for.


@dataclass(frozen=True)
class Question:
    thread: str
    wish: str


class People:
    def __init__(self, rig: Rig, chance: Random, conversations: int) -> None:
        self.questions: dict[int, Question] = {}
        self.cards: defaultdict[int, list[Json]] = defaultdict(list)  # By question.
        self.parked: list[Json] = []  # The notes that offered a Retry.
        self._rig, self._slack, self._chance = rig, rig.slack, chance
        channels = [GENERAL, PRIVATE, *(rig.slack.add_channel(f"team-{n}") for n in range(3))]
        self._channels = [channels[n % len(channels)] for n in range(conversations)]
        self._threads: dict[int, str] = {}
        self._read: set[str] = set()
        self._answers = 0
        self._to_tap: asyncio.Queue[tuple[Json, str]] = asyncio.Queue()

    async def write(self, messages: int) -> None:
        """Raises TimeoutError if the bot stops answering."""
        chance, begun = self._chance, 0
        async with asyncio.TaskGroup() as bursts:
            while begun < messages:
                size = min(messages - begun, chance.randint(1, LONGEST_BURST))
                wishes = chance.choices(list(WISHES), list(WISHES.values()), k=size)
                burst = [(wish, chance.expovariate(3)) for wish in wishes]
                bursts.create_task(self._burst(chance.randrange(len(self._channels)), burst))
                begun += size
                await asyncio.sleep(chance.expovariate(A_SECOND / size))
                async with asyncio.timeout(GIVE_UP_AFTER):
                    while begun - self._answers > MOST_UNANSWERED:
                        await asyncio.sleep(GLANCE)

    async def tap(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as taps:
            while True:
                self._catch_up()
                while not self._to_tap.empty():
                    taps.create_task(self._insist(*self._to_tap.get_nowait()))
                await asyncio.sleep(GLANCE)

    def _catch_up(self) -> None:
        for post in [each for each in self._slack.posts() if each["ts"] not in self._read]:
            self._read.add(post["ts"])
            text, buttons = self._slack.text_of(post), _buttons(post)
            self._answers += len(re.findall(r"\bA\d+", text))
            if buttons & set(TAPS.values()):
                number = int(re.findall(r"\b[RK](\d+)", text)[0])
                self.cards[number].append(post)
                self._to_tap.put_nowait((post, TAPS[self.questions[number].wish]))
            elif "Retry" in buttons:
                self.parked.append(post)
                self._to_tap.put_nowait((post, "Retry"))

    async def _burst(self, conversation: int, burst: list[tuple[str, float]]) -> None:
        channel = self._channels[conversation]
        for wish, pause in burst:
            await asyncio.sleep(pause)
            async with asyncio.timeout(GIVE_UP_AFTER):
                while self._has_open_card(thread := self._threads.get(conversation)):
                    await asyncio.sleep(GLANCE)  # What is typed under it would be its answer.
            number = len(self.questions) + 1
            text, user = f"Q{number} {wish}", TEAMMATE if number % 4 else YOU
            if thread:
                self._slack.say(text, user, channel, thread)
            else:
                thread = self._threads[conversation] = self._rig.mention(text, user, channel)["ts"]
            self.questions[number] = Question(thread, wish)

    def _has_open_card(self, thread: str | None) -> bool:
        self._catch_up()
        cards = (card for each in self.cards.values() for card in each)
        return any(card["thread_ts"] == thread and _buttons(card) for card in cards)

    async def _insist(self, post: Json, label: str) -> None:
        """Tap until a card closes. A Retry button stays, so that is tapped until it is heard."""
        while label in _buttons(post):
            earlier = len(self._slack.ephemerals)
            with suppress(TimeoutError):
                await self._slack.tap(post["channel"], post["ts"], label)
                await asyncio.sleep(TAP_AGAIN_AFTER)
                replies = map(self._slack.text_of, self._slack.ephemerals[earlier:])
                if label == "Retry" and not any("Nothing was done" in each for each in replies):
                    return


def _buttons(post: Json) -> set[str]:
    return {each["text"]["text"] for each in nodes(post.get("blocks")) if "action_id" in each}
