"""What the bot makes of a Slack message, however it came: pushed, retried or fetched."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ...comms import deciding, notes
from ...comms.body import Body
from ...comms.durations import HOUR
from ...comms.fleet import Barred
from ...queue import conversations, inbox, retention
from ...queue.conversations import Conversation
from ...queue.inbox import Arrival, Message
from ...queue.store import Tx
from .. import routing, verbs
from ..commands.ask import Ask, Commands, Reply
from ..commands.replies import Replies
from . import cards, markup
from .characters import escape
from .events import Heard
from .team import Team

Outcome = Literal["stored", "known", "ignored", "refused"]
Audience = Literal["bot", "someone else", "nobody"]

OVERTAKEN_AFTER = 1.0  # A message that comes later than this may come after its `stop`.
FAULT = (
    "I could not act on that, through a fault in wakeline, so nothing was done. Try it in other "
    "words. The bot's log has the details."
)
EDITED_AWAY = (
    "An edit cannot make a command of a message, or give it to another agent, so I have dropped "
    "it. Send it again as a new message."
)

_TO_SOMEONE = re.compile(r"(?:(?:hey|hi|cc|fyi|thanks)\W+)?<(?:@|!subteam\^)", re.IGNORECASE)


def audience(text: str, *, named: bool, direct: bool, following: bool) -> Audience:
    """Whom a message is for. A name further on is spoken of, not to."""
    if named or direct:
        return "bot"
    if not following:
        return "nobody"
    return "someone else" if _TO_SOMEONE.match(text) else "bot"


@dataclass(frozen=True)
class Intake:
    team: Team
    commands: Commands
    replies: Replies
    router: routing.Router
    slash_names: Mapping[str, str]
    bot_turns: int

    def concerns_us(self, heard: Heard) -> bool:
        """False for most of a channel's talk, which then costs no transaction."""
        if heard.user == self.team.bot or float(heard.ts) < self.team.first_start:
            return False
        for_us = heard.direct or self.team.bot in heard.text or heard.text.startswith(("/", "!"))
        return for_us or heard.deleted or bool(heard.thread or heard.edited_at)

    def hear(self, tx: Tx, heard: Heard) -> Outcome:
        arrival = self._arrival(heard)
        if known := inbox.find(tx, arrival.key, arrival.second_key):
            self._revise(tx, known, heard, arrival)
            return "known"
        if tx.now - arrival.written_at > HOUR and arrival.written_at <= retention.horizon(tx):
            return "ignored"  # It may have been answered, and then forgotten.
        if heard.deleted:
            if self.team.allows(heard.user):  # The message itself may yet come, as a retry.
                inbox.add(tx, replace(arrival, kind="deleted"))
            return "ignored"
        place = routing.Place()
        if heard.thread or heard.direct:
            place = routing.place(tx, heard.channel, heard.thread, arrival.written_at)
        named = self.team.bot in markup.mentions(heard.text)
        if self.team.allows(heard.user):
            return self._from_allowed(tx, heard, arrival, place, named)
        self._pass_over(tx, place)
        if not heard.user or not (named or heard.direct):
            return "ignored"
        inbox.add(tx, _without_words(arrival, "refused"))
        return "refused"

    def give_up(self, tx: Tx, heard: Heard) -> None:
        """On a message that makes `hear` fail."""
        arrival = self._arrival(heard)
        if self.team.allows(heard.user) and not inbox.find(tx, arrival.key, arrival.second_key):
            inbox.add(tx, replace(arrival, kind="failed"))
            self.replies.post(tx, Reply(FAULT), arrival.channel, arrival.thread)

    def _from_allowed(
        self, tx: Tx, heard: Heard, arrival: Arrival, place: routing.Place, named: bool
    ) -> Outcome:
        to = audience(heard.text, named=named, direct=heard.direct, following=place.following)
        agents, addressed = self.router.agents, to == "bot"
        command = verbs.from_message(arrival.text, self.slash_names, agents, addressed=addressed)
        if command and arrival.kind == "person":
            self._obey(tx, *command, arrival, place, shared=not heard.direct)
            return "stored"
        if not addressed:
            self._pass_over(tx, place)
            if to == "someone else":
                self._keep_out(tx, arrival, place)
            return "ignored"
        try:
            return self._for_agent(tx, heard, arrival, place, named)
        except Barred as why:
            self._pass_over(tx, place)
            inbox.add(tx, _without_words(arrival, "barred"))
            if arrival.kind == "person":
                self.replies.post(tx, Reply(str(why)), arrival.channel, arrival.thread)
            return "stored"

    def _for_agent(
        self, tx: Tx, heard: Heard, arrival: Arrival, place: routing.Place, named: bool
    ) -> Outcome:
        current = place.conversation
        agent, text = self.router.named(arrival.text)
        if tx.now - arrival.written_at > OVERTAKEN_AFTER and inbox.stopped_since(tx, arrival):
            inbox.add(tx, replace(arrival, kind="stopped"))
            return "ignored"
        if current and arrival.kind == "bot" and self._loops(tx, arrival, current):
            return "ignored"
        may_decide = arrival.kind == "person" and not agent
        if may_decide and self._decides(tx, heard, arrival, current):
            return "stored"
        behind = named and current is not None and current.behind
        with_thread = bool(heard.thread) and (behind or not place.entered)
        arrival = replace(arrival, text=text, with_thread=with_thread)
        self.router.send(tx, arrival, current, agent or place.agent)
        return "stored"

    def _decides(
        self, tx: Tx, heard: Heard, arrival: Arrival, current: Conversation | None
    ) -> bool:
        """Settle what a reply answers. Returns whether that is all there is to it."""
        seen = cards.seen(tx, arrival.channel, arrival.thread, arrival.written_at)
        for card in seen:
            self.router.fleet.admit(conversations.get(tx, card.conversation_id), [arrival.author])
        text, who = self.team.readable(arrival.text), self.team.name(arrival.author)
        # An edit could turn an old "no" into a "yes" that nobody would notice.
        if heard.edited_at or not deciding.reply(tx, seen, arrival.thread, text, who):
            return False
        if arrival.enclosed or arrival.files:
            return False
        of = current.id if current else seen[0].conversation_id
        inbox.add(tx, replace(arrival, kind="verdict", conversation_id=of))
        return True

    def _loops(self, tx: Tx, arrival: Arrival, conversation: Conversation) -> bool:
        """Two bots would answer each other for ever."""
        if inbox.since_a_person(tx, conversation.id, "bot") < self.bot_turns:
            return False
        inbox.add(tx, replace(arrival, kind="looping", conversation_id=conversation.id))
        if inbox.since_a_person(tx, conversation.id, "looping") == 1:
            text = f"After {self.bot_turns} messages from bots, I wait for a person to write."
            notes.tell(tx, conversation, arrival.thread, Body(text))
        return True

    def _arrival(self, heard: Heard) -> Arrival:
        name = rf"<@{self.team.bot}(?:\|[^>]*)?>"
        unaddressed = re.sub(rf"^{name}[\s,:]*", "", heard.text)
        if one_word := re.fullmatch(rf"(\S+?),? {name}", unaddressed):  # As in "stop @wakeline".
            unaddressed = one_word[1]
        names = ", ".join(file.name or "a file" for file in heard.files)
        caption = names and escape(f"(Sent {names})")  # A title or a card's answer needs words.
        return Arrival(
            key=heard.key,
            kind="bot" if heard.user in self.team.bots else "person",
            # One send has been seen to arrive under two timestamps.
            second_key=heard.client_id and f"{heard.channel}:{heard.client_id}",
            channel=heard.channel,
            thread=heard.thread or ("" if heard.direct else heard.ts),
            ref=heard.ts,
            author=heard.user or "",
            text=unaddressed or caption or heard.text,
            enclosed=list(heard.enclosed),
            files=[{"id": file.id, "name": file.name or ""} for file in heard.files],
            written_at=float(heard.ts),
            edited_at=heard.edited_at,
        )

    def _revise(self, tx: Tx, known: Message, heard: Heard, arrival: Arrival) -> None:
        """An edit or a deletion applies for as long as the message waits."""
        if known.state not in ("queued", "parked"):
            return
        assert known.conversation_id is not None
        conversation = conversations.get(tx, known.conversation_id)
        if heard.deleted:
            self.router.retitle(tx, conversation, known.text, "A deleted message")
            inbox.move(tx, [known], "cancelled", "deleted")
        elif heard.edited_at > known.edited_at:
            text = self._as_edited(arrival, conversation)
            self.router.retitle(tx, conversation, known.text, text or arrival.text)
            if text:
                inbox.change(tx, known.id, text=text, edited_at=heard.edited_at)
            else:
                inbox.move(tx, [known], "cancelled", "edited into a command, or for another agent")
                self.replies.post(tx, Reply(EDITED_AWAY), arrival.channel, arrival.thread)

    def _as_edited(self, arrival: Arrival, conversation: Conversation) -> str:
        """The new words for that conversation. Blank if the message is no longer for it."""
        command = verbs.from_message(arrival.text, self.slash_names, (), addressed=True)
        verb, text = command if command and arrival.kind == "person" else ("", arrival.text)
        agent, text = self.router.named(text)
        only_passes_on = verb in ("", "wake") or (verb == "new" and not conversation.memory)
        return text if only_passes_on and agent in (None, conversation.agent) else ""

    def _obey(
        self, tx: Tx, verb: str, argument: str, arrival: Arrival, place: routing.Place, shared: bool
    ) -> None:
        said = replace(arrival, text=argument)
        reply = self.commands.run(tx, Ask(verb, said, place.conversation, shared=shared))
        if not inbox.find(tx, arrival.key):  # Unless its text has become a message.
            inbox.add(tx, replace(arrival, kind="command", text=f"{verb} {argument}".strip()))
        self.replies.post(tx, reply, arrival.channel, arrival.thread)

    def _pass_over(self, tx: Tx, place: routing.Place) -> None:
        """The agent misses this one, so it gets the thread when it is next named."""
        if place.conversation and not place.conversation.behind:
            conversations.change(tx, place.conversation.id, behind=True)

    def _keep_out(self, tx: Tx, arrival: Arrival, place: routing.Place) -> None:
        # Under a key of its own, so that an edit which names the bot is still heard.
        key = f"{arrival.key}:aside"
        if not inbox.find(tx, key):
            conversation_id = place.conversation.id if place.conversation else None
            aside = replace(arrival, key=key, second_key=None, conversation_id=conversation_id)
            inbox.add(tx, _without_words(aside, "aside"))


def _without_words(arrival: Arrival, kind: inbox.Noted) -> Arrival:
    """Enough to know a second copy by. What was not for an agent is not kept."""
    return replace(arrival, kind=kind, text="", enclosed=[], files=[])
