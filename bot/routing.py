"""Which agent, and which of its conversations, a person's message is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..comms.body import clipped
from ..queue import conversations, cursors, inbox, outbox
from ..queue.conversations import Conversation
from ..queue.inbox import Arrival
from ..queue.store import Tx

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
    if root is None:
        return Place()
    # A command that the bot answered there, or a message at a DM's top level.
    return Place(conversations.find(tx, root.conversation_id), following=root.kind == "command")


@dataclass(frozen=True)
class Router:
    agents: list[str]  # The first is the default.
    agent_of: Callable[[str], str | None]  # A channel's own agent.
    plain: Callable[[str], str]  # Wire text as people see it.

    def named(self, text: str) -> tuple[str | None, str]:
        """The agent that `api: text` picks, and the text."""
        prefix = re.match(r"([\w-]+):\s+(?=\S)", text)
        if prefix and prefix[1].lower() in self.agents:
            return prefix[1].lower(), text[prefix.end() :]
        return None, text

    def send(
        self, tx: Tx, arrival: Arrival, current: Conversation | None, agent: str | None
    ) -> Conversation:
        """Queue a message: for `agent` if one is named, else for the conversation under way."""
        choices = (agent, current and current.agent, self.agent_of(arrival.channel), *self.agents)
        agent = next(choice for choice in choices if choice and choice in self.agents)
        if current is None or current.ended_at or current.agent != agent:
            title = clipped(" ".join(self.plain(arrival.text[:1000]).split()), TITLE_LENGTH)
            switched = current is not None and current.agent != agent and bool(arrival.thread)
            arrival = replace(arrival, with_thread=arrival.with_thread or switched)
            current = conversations.at(tx, arrival.channel, arrival.thread, agent, title)
        if current.behind and arrival.with_thread:
            conversations.change(tx, current.id, behind=False)
        inbox.add(tx, replace(arrival, conversation_id=current.id))
        if arrival.thread:
            cursors.watch(tx, arrival.channel, arrival.thread, latest=arrival.written_at, ours=True)
        return current
