"""Conversations: one agent's line of work each."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, true, update

from .store import Tx
from .tables import (
    attached,
    conversations,
    desks,
    drives,
    errands,
    grants,
    messages,
    posts,
    sessions,
    tasks,
    waits,
)

c = conversations.c
DESK = "desk"  # The agent of every session that was started by hand.
TITLE_LENGTH = 60
# A conversation's mode once its plan is approved, by what people had chosen until then.
APPROVED: Mapping[str | None, str] = {None: "approved", "plan": "planned"}


@dataclass(frozen=True)
class Conversation:
    id: int
    node: str  # Where its files and its memory are. That never changes: a move begins another.
    agent: str
    channel: str
    thread: str
    title: str
    memory: str | None  # What the agent resumes from; None until it has taken a prompt.
    mode: str | None  # Where people chose these, in place of the agent's own.
    model: str | None
    worker: bool
    ceiling: str | None  # The mode of whoever called it in.
    isolated: bool  # It has a worktree, or is to get one.
    workspace: str | None  # Where it works, if not in its agent's folder.
    branch: str | None
    introduced: bool  # It has answered at least once.
    behind: bool  # Its thread holds replies that the agent was not given.
    moved: bool  # From another node, and its agent has yet to be given the handover.
    stopping: bool  # Someone said stop, and the session has yet to be closed.
    started_at: float
    ended_at: float | None
    desk: str  # The marker of its one session, if that was started by hand.

    @property
    def speaker(self) -> str:
        """Whom its cards are from."""
        return self.title if self.desk else self.agent

    @property
    def ref(self) -> str:
        """What people call it in commands."""
        return f"c{self.id}"

    @property
    def label(self) -> str:
        return f"{self.title} ({self.ref})"

    @property
    def place(self) -> dict[str, str]:
        return {"channel": self.channel, "thread": self.thread, "agent": self.agent}

    @property
    def chosen_mode(self) -> str | None:
        return next((chosen for chosen, then in APPROVED.items() if then == self.mode), self.mode)

    @property
    def board(self) -> str:
        """Agents in one thread share a board. A worker has its own."""
        return self.ref if self.worker else f"{self.channel}:{self.thread}"


# Throughout `queue`, the statements on the path from a message to its answer are built only once.
_BY_ID = select(conversations).where(c.id == bindparam("which"))
_EVER_AT = select(conversations).where(
    c.channel == bindparam("channel"),
    c.thread == bindparam("thread"),
    c.agent == bindparam("agent"),
    ~c.worker,
)
_BY_PLACE = _EVER_AT.where(c.ended_at.is_(None))
_LAST_AT = _EVER_AT.order_by(c.id.desc()).limit(1)
_INSERT = insert(conversations).returning(conversations)
_UPDATE = update(conversations).where(c.id == bindparam("which"))


def find(tx: Tx, conversation_id: int | None) -> Conversation | None:
    return tx.first(Conversation, _BY_ID, which=conversation_id)


def get(tx: Tx, conversation_id: int) -> Conversation:
    return tx.one(Conversation, _BY_ID, which=conversation_id)


def live_at(tx: Tx, channel: str, thread: str, agent: str) -> Conversation | None:
    return tx.first(Conversation, _BY_PLACE, channel=channel, thread=thread, agent=agent)


def last_at(tx: Tx, channel: str, thread: str, agent: str) -> Conversation | None:
    return tx.first(Conversation, _LAST_AT, channel=channel, thread=thread, agent=agent)


def going_on(tx: Tx, old: Conversation) -> Conversation:
    """That conversation, or if it has ended, the one that follows it in its place."""
    if not old.ended_at or old.desk:  # Sessions started by hand share a place, but not their work.
        return old
    return live_at(tx, **old.place) or begin(tx, old.place, old.title, old.node)


def begin(
    tx: Tx, place: Mapping[str, str], title: str, node: str, after: Conversation | None = None
) -> Conversation:
    """With the mode and model that people last chose there, or else where `after` was."""
    last = last_at(tx, **place) or (after and last_at(tx, **after.place))
    kept = {"mode": last.chosen_mode, "model": last.model} if last else {}
    return add(tx, **place, **kept, title=title, node=node)


def latest_at(tx: Tx, channel: str, thread: str) -> Conversation | None:
    there = select(conversations).where(c.channel == channel, c.thread == thread, ~c.worker)
    return tx.first(Conversation, there.where(c.desk == "").order_by(c.id.desc()).limit(1))


def add(tx: Tx, **values: Any) -> Conversation:
    return tx.one(Conversation, _INSERT, **{"node": tx.node} | values, started_at=tx.now)


def by_hand(tx: Tx, channel: str, title: str, marker: str) -> Conversation:
    place = {"channel": channel, "thread": "", "agent": DESK}
    found = tx.first(Conversation, _BY_PLACE.where(c.desk == marker), **place)
    own = {"title": title, "desk": marker, "memory": marker, "introduced": True}
    return found or add(tx, **place, **own)


def latest(tx: Tx, agents: Collection[str]) -> Conversation | None:
    """The newest on this node that is with one of these agents, and has a memory to open."""
    live = select(conversations).where(c.node == tx.node, c.ended_at.is_(None), ~c.worker)
    query = live.where(c.agent.in_(agents), c.memory.is_not(None))
    return tx.first(Conversation, query.order_by(c.id.desc()).limit(1))


def change(tx: Tx, conversation_id: int, /, **values: Any) -> None:
    tx.execute(_UPDATE, which=conversation_id, **values)


def stopping(tx: Tx) -> set[int]:
    return set(tx.execute(select(c.id).where(c.stopping == true())).scalars())


def ours(tx: Tx, ids: Collection[int]) -> list[int]:
    """Those of them that are on this node, in the same order."""
    query = select(c.id).where(c.id.in_(ids), c.node == tx.node)
    found = set(tx.execute(query).scalars()) if ids else set()
    return [each for each in ids if each in found]


def bequeath(tx: Tx, old: Conversation, new: Conversation) -> None:
    """What was said, and what is still to do, passes from one to the other."""
    columns = [table.c.conversation_id for table in (messages, posts, drives, waits)]
    for column in (*columns, tasks.c.owner_id, errands.c.caller_id):
        tx.execute(update(column.table).where(column == old.id).values({column: new.id}))


def abandon(tx: Tx, node: str) -> None:
    """End the conversations of a node that will not be back, and forget its processes."""
    there = update(conversations).where(c.node == node, c.ended_at.is_(None))
    tx.execute(there, ended_at=tx.now)
    for table in (sessions, grants):
        tx.execute(delete(table).where(table.c.node == node))
    its = select(c.id).where(c.node == node)
    for table in (desks, attached):
        tx.execute(delete(table).where(table.c.conversation_id.in_(its)))
