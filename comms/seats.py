"""A session's place in the pool: what is known of it in memory, and what the store keeps."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from uuid import uuid4

from ..agents.session import Agent, Session
from ..queue import conversations, decisions, ledger, sessions, turns, waits
from ..queue.conversations import Conversation
from ..queue.store import Tx
from . import notes

Ending = Literal["cut off", "closed when idle"] | None


@dataclass(eq=False)
class Seat:
    """A place under the cap, from before its session starts until that has been cleared away."""

    name: str  # Of its agent.
    agent: Agent
    marker: str = field(default_factory=lambda: uuid4().hex)
    conversation_id: int | None = None  # None for a spare.
    in_use: bool = False
    idle_since: float = field(default_factory=time.monotonic)
    disowned: bool = False  # Its detached processes outlive it.
    exited: str | None = None  # How, if it ended by itself.
    stored_conversation: int | None = None  # These two are as its row in the store has them.
    stored_background: bool = False
    turn_id: str | None = None  # The last turn that it was given.
    heard_at: float = field(default_factory=time.monotonic)
    stopped: bool = True  # The agent's last word was `Idle`.
    used_tools: bool = False  # Since then.
    resumed: bool = False  # It is in a turn of its own.
    step: str = ""  # The tool call that is running.
    awaited: dict[int, str] = field(default_factory=dict)  # Its requests, by their decisions' ids.
    unasked: list[int] = field(default_factory=list)  # Those that it has let go of.
    starting: asyncio.Future[Session] = field(init=False)
    warming: asyncio.Task[None] | None = None
    closing: asyncio.Task[None] | None = None

    @property
    def session(self) -> Session:
        return self.starting.result()

    @property
    def resting(self) -> bool:
        return self.starting.done() and not self.in_use and not self.closing

    @property
    def idle(self) -> bool:
        return self.resting and not (self.session.busy or self.session.kept)

    @property
    def waits_for_a_person(self) -> bool:
        """Its decision outlasts it, so it can be closed, unless that would cut background work."""
        if self.closing or not self.awaited:
            return False
        return not (self.stored_background or self.session.kept)


def unneeded(tx: Tx) -> list[sessions.Stored]:
    """The stored sessions that no turn or wait has need of."""
    finishing, waiting = {turn.marker for turn in turns.all_open(tx)}, waits.on_processes(tx)
    between_turns = (each for each in sessions.ours(tx) if each.marker not in finishing)
    return [each for each in between_turns if each.conversation_id not in waiting]


def with_conversations(tx: Tx) -> list[tuple[str, Conversation]]:
    return [
        (each.marker, conversations.get(tx, each.conversation_id))
        for each in sessions.ours(tx)
        if each.conversation_id
    ]


def readmit(tx: Tx, conversation: Conversation, marker: str) -> tuple[bool, list[int]]:
    """Returns whether it had background work, and the cards that it may be waiting on."""
    sessions.add(tx, marker, conversation.agent)
    cards = [each.id for each in decisions.blocking_in(tx, conversation.id)]
    return conversation.id in sessions.working(tx), cards


def forget(tx: Tx, markers: Sequence[str], ending: Ending) -> None:
    for conversation_id in sessions.remove(tx, *markers):
        conversation = conversations.get(tx, conversation_id)
        if ending == "cut off" and not (conversation.stopping or conversation.desk):
            notes.cue(tx, conversation, notes.BACKGROUND_CUT)
    if ending:
        ledger.housekeeping(tx, f"A session was {ending}")
