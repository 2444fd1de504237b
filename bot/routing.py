"""Which agent, and which of its conversations, a person's message is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..comms.body import clipped
from ..queue import conversations, cursors, inbox, outbox
from ..queue.conversations import DESK, Conversation
from ..queue.inbox import Arrival
from ..queue.store import Tx
from .commands.ask import Ask, Unclear

TITLE_LENGTH = 60


@dataclass(frozen=True)
class Place:
    """What the bot knows of a thread, or of a channel's top level, at some moment."""

    conversation: Conversation | None = None
    agent: str | None = None  # Whom a post of the bot's that began it was about.
    following: bool = False  # A reply there needs no mention.
    entered: bool = False  # Its conversation has been given a message from it.


def place(tx: Tx, channel: str, thread: str, time: float) -> Place:
    """Judged by what was written before `time`, so the order of arrival does not matter."""
    if last := inbox.before(tx, channel, thread, time):
        conversation = conversations.find(tx, last.conversation_id)
        return Place(conversation, following=last.kind != "aside", entered=True)
    if thread and (post := outbox.by_ref(tx, f"{channel}:{thread}")):
        return Place(conversations.find(tx, post.conversation_id), post.agent, following=True)
    root = inbox.find(tx, f"{channel}:{thread}") if thread else None
    if not thread or (root and root.kind == "command"):  # It may have begun a task or a schedule.
        return Place(conversations.latest_at(tx, channel, thread), following=True)
    return Place(conversations.find(tx, root.conversation_id) if root else None)  # In a DM.


@dataclass(frozen=True)
class Router:
    agents: list[str]  # The first is the default.
    agent_of: Callable[[str], str | None]  # A channel's own agent.
    readable: Callable[[str], str]  # Wire text as people see it.
    mask: Callable[[str], str]

    def named(self, text: str) -> tuple[str | None, str]:
        """The agent that `api: text` picks, and the text."""
        prefix = re.match(r"([\w-]+):\s+(?=\S)", text)
        if prefix and prefix[1].lower() in self.agents:
            return prefix[1].lower(), text[prefix.end() :]
        return None, text

    def pick(self, channel: str, current: Conversation | None, named: str | None = None) -> str:
        choices = (named, current.agent if current else None, self.agent_of(channel), *self.agents)
        return next(choice for choice in choices if choice and choice in self.agents)

    def conversation(self, tx: Tx, ask: Ask, title: str) -> Conversation:
        """The conversation where a command was given, begun for it if there is none."""
        said, agent = ask.said, self.pick(ask.said.channel, ask.here)
        if ask.here and not ask.here.ended_at and ask.here.agent in (agent, DESK):
            return ask.here
        if not said.channel:
            raise Unclear("I have nowhere to answer: Slack is out of reach, or nobody is allowed.")
        return conversations.at(tx, said.channel, said.thread, agent, self._title(title))

    def _title(self, text: str) -> str:
        return clipped(" ".join(self.mask(text).split()), TITLE_LENGTH)

    def send(
        self, tx: Tx, arrival: Arrival, current: Conversation | None, agent: str | None
    ) -> Conversation:
        """Queue a message: for `agent` if one is named, else for the conversation under way."""
        at_desk = current is not None and current.desk and agent is None
        agent = DESK if at_desk else self.pick(arrival.channel, current, agent)
        if current is None or current.ended_at or current.agent != agent:
            title = self._title(self.readable(arrival.text[:1000]))
            switched = current is not None and current.agent != agent and bool(arrival.thread)
            arrival = replace(arrival, with_thread=arrival.with_thread or switched)
            current = conversations.at(tx, arrival.channel, arrival.thread, agent, title)
        if current.behind and arrival.with_thread:
            conversations.change(tx, current.id, behind=False)
        inbox.add(tx, replace(arrival, conversation_id=current.id))
        if arrival.thread:
            cursors.watch(tx, arrival.channel, arrival.thread, latest=arrival.written_at, ours=True)
        return current
