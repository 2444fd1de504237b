"""A command and its reply, whichever way it came."""

import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any
from uuid import uuid4

from ...comms.body import bullets, code, paragraphs
from ...comms.durations import DAY, parse_duration, spoken
from ...comms.fleet import Barred, Fleet
from ...comms.workers import Refused
from ...queue import conversations, inbox
from ...queue.conversations import Conversation
from ...queue.inbox import Arrival
from ...queue.ledger import Entry
from ...queue.store import Tx
from ..verbs import VERBS, first_word, nearest

LINES_A_SECTION = 12
LINES_ALONE = 50  # Of a list that is the whole reply.
LONGEST_DURATION = 366 * DAY
WORDS_OF_DURATION = 7  # As in `1 day, 2 hours and 30 min`.
STOPPED_SINCE = "I read that request only after a later `stop`, so I have not passed it on."
ELSEWHERE = "elsewhere"  # In place of words that a shared channel must not see.


@dataclass(frozen=True)
class Ask:
    verb: str
    said: Arrival  # Who gave the command, where and when. Its text is the argument.
    here: Conversation | None = None
    anywhere: bool = False  # It came from no place in Slack, so it is not about one.
    shared: bool = False  # The reply will be seen by a whole channel.

    def at(self, conversation: Conversation) -> Arrival:
        """What was said, as a message that is answered in that conversation's own place."""
        if self.here and self.here.id == conversation.id:
            return self.said
        return replace(
            self.said, channel=conversation.channel, thread=conversation.thread, ref=None
        )

    @property
    def seen_in(self) -> str | None:
        """The shared channel that will see the reply, and must not see what was said elsewhere."""
        return self.said.channel if self.shared else None

    def needs_conversation(self) -> "Unclear":
        return Unclear(f"Say that in a conversation's thread, or name one: `!{self.verb} c12`.")

    def stopped_since(self, tx: Tx, arrival: Arrival) -> bool:
        """Whether a later `stop` covers what it asks for. Only a message can come that late."""
        return bool(self.said.ref) and inbox.stopped_since(tx, arrival)

    def words_only(self, what: str) -> None:
        if self.said.files or self.said.enclosed:
            raise Unclear(
                f"{what} holds only words, so none was made. Send the attachment to the agent as a "
                "message, and then say this again in that thread."
            )

    def may_show(self, channel: str) -> bool:
        """Whether the reply may quote what was said in that channel."""
        return self.seen_in in (None, channel)


@dataclass(frozen=True)
class Reply:
    text: str  # Markdown.
    data: dict[str, Any] = field(default_factory=dict)
    ok: bool = True
    patch: str = ""  # Shown after the text, character for character. It is already masked.
    # Work that is too slow for a transaction. It runs after the commit, and gives the real reply.
    sequel: Callable[[], Awaitable["Reply"]] | None = None

    async def finished(self) -> "Reply":
        return await self.sequel() if self.sequel else self


class Unclear(Exception):
    """The command cannot be carried out as given. Raised before anything has changed."""


@dataclass(frozen=True)
class Commands:
    handlers: Mapping[str, Callable[[Tx, Ask], Reply]]
    fleet: Fleet

    def run(self, tx: Tx, ask: Ask) -> Reply:
        if ask.verb not in self.handlers:
            cure = f"Did you mean `{meant}`?" if (meant := nearest(ask.verb)) else "Try `help`."
            return Reply(f"{code(ask.verb)} is not a command. {cure}", ok=False)
        try:
            if VERBS[ask.verb].steers:
                named, _ = named_conversation(tx, ask.said.text)
                if subject := named or ask.here:
                    self.fleet.admit(subject, [ask.said.author])
            return self.handlers[ask.verb](tx, ask)
        except (Unclear, Barred, Refused) as error:
            return Reply(str(error), ok=False)


def said_now(author: str, argument: str, channel: str, thread: str = "") -> Arrival:
    """What is `said` by a command that is no message: a slash command, a tap or the CLI's."""
    return Arrival(
        key=f"command:{uuid4().hex}",
        channel=channel,
        thread=thread,
        author=author,
        text=argument,
        written_at=time.time(),
    )


def named_conversation(tx: Tx, argument: str) -> tuple[Conversation | None, str]:
    """The conversation that an argument begins with, if it does, and the rest of it."""
    word, rest = first_word(argument)
    if not re.fullmatch(r"c\d{1,9}", word):
        return None, argument
    if conversation := conversations.find(tx, int(word[1:])):
        return conversation, rest
    raise no_conversation(word)


def going_on(tx: Tx, old: Conversation, fleet: Fleet, who: str) -> Conversation:
    """What a choice or new work is for: after `new`, the next conversation. Raises Barred."""
    fleet.admit(old, [who])  # Before another is begun.
    if old.ended_at and (old.worker or not fleet.offer(old)):
        raise Unclear(f"{old.ref} has ended, and none can follow it. Write to an agent anew.")
    current = conversations.going_on(tx, old)
    fleet.admit(current, [who])
    return current


def no_conversation(name: str) -> Unclear:
    return Unclear(f"There is no conversation {code(name)}. `status` and `brief` list them.")


def refuse_by_hand(
    conversation: Conversation | None, instead: str = "do that in its terminal"
) -> None:
    """Its folder, mode, model and tools are a person's own, and none of the bot's."""
    if conversation and conversation.desk:
        raise Unclear(f"{conversation.ref} was started by hand: {instead}.")


def listed(words: Iterable[str]) -> str:
    return ", ".join(map(code, words))


def sections(titled: Mapping[str, list[str]], most: int = LINES_A_SECTION) -> str:
    """Lists under their titles, each cut to what a phone shows. Empty ones are left out."""
    lists = (f"**{title}**\n{bullets(lines, most)}" for title, lines in titled.items() if lines)
    return paragraphs(*lists)


def duration(text: str, example: str) -> tuple[float, str]:
    """The length of time that a text begins with, and the rest of it."""
    for word in reversed([*islice(re.finditer(r"[^\s,:]+", text), WORDS_OF_DURATION)]):
        # A bare number would be seconds, which is not what `2 months` or `30` means.
        if not word[0][-1].isalpha():
            continue
        with suppress(ValueError):
            if (length := parse_duration(text[: word.end()])) > LONGEST_DURATION:
                raise Unclear(f"That is too long: the most is {spoken(LONGEST_DURATION)}.")
            return length, text[word.end() :].lstrip(",:").strip()
    raise Unclear(f"Say how long in minutes, hours, days or weeks, as in {example}.")


def visible(tx: Tx, entry: Entry, seen_in: str | None, feed_channel: str) -> bool:
    if seen_in is None:
        return True
    if about := conversations.find(tx, entry.conversation_id):
        return about.channel == seen_in
    return entry.workspace is None or feed_channel == seen_in  # A script's news is the feed's.
