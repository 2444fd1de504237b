"""Which agent, and which of its conversations, a person's message is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..comms.body import clipped, one_line
from ..comms.fleet import Fleet
from ..queue import conversations, cursors, inbox, outbox
from ..queue.conversations import DESK, Conversation
from ..queue.inbox import Arrival
from ..queue.store import Tx
from .commands.ask import Ask, Unclear
from .slack.characters import escape


@dataclass(frozen=True)
class Place:
    """What the bot knows of a thread, or of a channel's top level, at some moment."""

    conversation: Conversation | None = None
    agent: str | None = None  # Whom a post of the bot's that began it was about.
    following: bool = False  # A reply there needs no mention.
    entered: bool = False  # Its conversation has been given a message from it.


def place(tx: Tx, channel: str, thread: str, time: float) -> Place:
    """Judged by what was written before `time`, so the order of arrival does not matter."""
    found = _as_written(tx, channel, thread, time)
    if (old := found.conversation) and old.ended_at and not old.desk:
        # A schedule or a command may have begun the next one, with no message to show for it.
        live = conversations.live_at(tx, channel, thread, old.agent)
        return replace(found, conversation=live or old)
    return found


def _as_written(tx: Tx, channel: str, thread: str, time: float) -> Place:
    if last := inbox.before(tx, channel, thread, time):
        conversation = conversations.find(tx, last.conversation_id)
        return Place(conversation, following=last.kind != "aside", entered=True)
    if thread and (post := outbox.by_ref(tx, f"{channel}:{thread}")):
        return Place(conversations.find(tx, post.conversation_id), post.agent, following=True)
    root = inbox.find(tx, f"{channel}:{thread}") if thread else None
    if not thread or (root and root.kind == "command"):  # It may have begun a task or a schedule.
        return Place(conversations.latest_at(tx, channel, thread), following=True)
    return Place(conversations.find(tx, root.conversation_id) if root else None)  # In a DM.


def follow(tx: Tx, said: Arrival) -> None:
    """Have catch-up read the thread where this was said, however old that gets."""
    if said.thread:
        cursors.watch(tx, said.channel, said.thread, latest=said.written_at, ours=True)


@dataclass(frozen=True)
class Router:
    """Its methods raise Barred, before they change anything, for an agent that is not theirs."""

    fleet: Fleet
    channel_id: Callable[[str], str | None]
    readable: Callable[[str], str]  # Wire text as people see it.
    mask: Callable[[str], str]

    @property
    def agents(self) -> list[str]:
        return self.fleet.agents()

    def named(self, text: str) -> tuple[str | None, str]:
        """The agent that `api: text` picks, and the text."""
        prefix = re.match(r"([\w-]+):\s+(?=\S)", text)
        if prefix and prefix[1].lower() in self.agents:
            return prefix[1].lower(), text[prefix.end() :]
        return None, text

    def pick(self, said: Arrival, current: Conversation | None, named: str | None = None) -> str:
        if current and current.desk and not (named or current.ended_at):
            return DESK
        agents = self.fleet.agents(said.author)
        choices = (named, current.agent if current else None, self._agent_of(said.channel), *agents)
        return next(choice for choice in choices if choice and choice in agents)

    def conversation(self, tx: Tx, ask: Ask, title: str) -> Conversation:
        """The conversation where a command was given, begun for it if there is none."""
        said = replace(ask.said, text=escape(title))
        return self._find_or_begin(tx, self.pick(said, ask.here), said, ask.here)

    def _find_or_begin(
        self, tx: Tx, agent: str, said: Arrival, current: Conversation | None
    ) -> Conversation:
        """The live conversation with that agent in that place, begun now if there is none."""
        if not said.channel:
            raise Unclear("I have nowhere to answer: Slack is out of reach, or nobody is allowed.")
        place = {"channel": said.channel, "thread": said.thread, "agent": agent}
        own = current if current and current.agent == agent else None
        if found := own if own and not own.ended_at else conversations.live_at(tx, **place):
            self.fleet.admit(found, [said.author])
        else:
            node = self.fleet.choose(tx, agent, [said.author], near=current.node if current else "")
            found = conversations.begin(tx, place, self._title(said.text), node, own)
        follow(tx, said)
        return found

    def _agent_of(self, channel: str) -> str | None:
        for node in self.fleet.nodes.values():
            for name, offer in node.offers.items():
                if channel in map(self.channel_id, offer.channels):
                    return name
        return None

    def _title(self, text: str) -> str:
        seen = self.mask(self.readable(text[:1000]))
        return clipped(one_line(seen), conversations.TITLE_LENGTH)

    def retitle(self, tx: Tx, conversation: Conversation, old: str, new: str) -> None:
        """What a person takes out of a message must not live on as its conversation's title."""
        if conversation.title == self._title(old):
            conversations.change(tx, conversation.id, title=self._title(new))

    def send(
        self, tx: Tx, arrival: Arrival, current: Conversation | None, agent: str | None
    ) -> Conversation:
        """Queue a message: for `agent` if one is named, else for the conversation under way."""
        agent = self.pick(arrival, current, agent)
        if current and current.agent != agent and arrival.thread:
            arrival = replace(arrival, with_thread=True)
        current = self._find_or_begin(tx, agent, arrival, current)
        if current.behind and arrival.with_thread:
            conversations.change(tx, current.id, behind=False)
        inbox.add(tx, replace(arrival, conversation_id=current.id))
        return current
