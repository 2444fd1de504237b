"""A stored message as its author saw it, with the thread so far when the agent needs that."""

from dataclasses import dataclass
from typing import Any, get_args

from ...comms.body import clipped
from ...comms.posting import CallFailed
from ...comms.prompts import Quote, Reading, Unreadable
from ...queue.conversations import Conversation
from ...queue.inbox import Cue, Message
from . import markup
from .attachments import Attachments
from .team import Team
from .web import Web

LONGEST_QUOTE = 8_000
LONGEST_THREAD = 40_000


@dataclass(frozen=True)
class SlackSource:
    web: Web
    team: Team
    attachments: Attachments

    async def read(self, message: Message, conversation: Conversation) -> Reading:
        cue = message.kind in get_args(Cue)  # Its words are the bot's, and not in Slack's markup.
        if cue and not (message.files or message.enclosed or message.with_thread):
            return Reading(message.author, message.text)
        await self.team.ready.wait()
        quotes = await self._thread_so_far(message) if message.with_thread else []
        quotes += [Quote("A message that they shared", text) for text in message.enclosed]
        people = set() if cue else {message.author, *markup.ids(message.text)}
        await self.team.learn(people.union(*(markup.ids(quote.text) for quote in quotes)))
        files, images = await self.attachments.fetch(message, conversation)
        return Reading(
            author=self.team.name(message.author),
            text="\n".join([message.text if cue else self.team.readable(message.text), *files]),
            images=images,
            quotes=[
                Quote(quote.origin, clipped(self.team.readable(quote.text), LONGEST_QUOTE))
                for quote in quotes
            ],
        )

    async def _thread_so_far(self, message: Message) -> list[Quote]:
        listing = self.web.messages(message.channel, message.thread)
        try:
            found = {each["ts"]: each async for each in listing}
        except CallFailed as failure:
            if failure.fault == "place":
                return [Quote("The thread so far", f"(It cannot be read: {failure}.)")]
            raise Unreadable(f"Slack did not give the thread: {failure}") from failure
        earlier = [found[ts] for ts in sorted(found, key=float) if float(ts) < message.written_at]
        # The first message says what it is all about, and the last ones where it stands.
        first, replies = earlier[:1], earlier[1:]
        last = _last_that_fit(replies)
        await self.team.learn(each["user"] for each in first + last if each.get("user"))
        left_out = len(replies) - len(last)
        gap = [Quote("Left out", f"{left_out} replies")] if left_out else []
        return [*map(self._quote, first), *gap, *map(self._quote, last)]

    def _quote(self, message: dict[str, Any]) -> Quote:
        user = message.get("user")
        name = self.team.names.get(user or "") or user or message.get("username") or "An app"
        # A name is whatever its owner typed, so the standing comes first.
        if user == self.team.bot:
            return Quote("This bot", markup.content(message))
        standing = "Someone who may use this bot" if self.team.allows(user) else "An outsider"
        return Quote(f"{standing}, {name}", markup.content(message))


def _last_that_fit(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept, room = [], LONGEST_THREAD
    for message in reversed(messages):
        room -= min(len(markup.content(message)), LONGEST_QUOTE)
        if room <= 0:
            break
        kept.append(message)
    return kept[::-1]
