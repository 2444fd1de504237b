"""The board's tasks, and how the drive that wakes each owner stands."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, delete, exists, false, insert, or_, select, update

from . import inbox
from .conversations import find as find_conversation
from .store import Tx
from .tables import conversations, drives, messages, tasks

t = tasks.c

Status = Literal["open", "working", "waiting", "done", "cancelled"]
Priority = Literal["urgent", "high", "normal", "low"]
UNFINISHED: tuple[Status, ...] = ("open", "working", "waiting")


@dataclass(frozen=True, kw_only=True)
class Task:
    id: int
    board: str
    name: str  # The id that the agent gave it, unique on its board.
    title: str
    status: Status
    priority: Priority
    owner_id: int  # A conversation.
    parent: str | None
    asked: bool  # A person has been told what it waits for.
    changed_at: float = 0.0

    @property
    def ref(self) -> str:
        return f"t{self.id}"


@dataclass(frozen=True, kw_only=True)
class Drive:
    conversation_id: int
    heard: int = 0  # The last message before its counts began.
    paused: bool = False  # Until a person writes, or says wake.
    board_then: str = ""  # How the board stood at the last wake.
    stalls: int = 0  # Wakes in a row that changed nothing.
    next_at: float | None = None


_UNFINISHED = select(tasks).where(or_(*(t.status == each for each in UNFINISHED))).order_by(t.id)
_INSERT = insert(tasks).returning(tasks)
_UPDATE = update(tasks).where(t.id == bindparam("which")).returning(tasks)
_OWNED = _UNFINISHED.where(t.owner_id == bindparam("owner"))


def add(tx: Tx, **values: Any) -> Task:
    tx.notify("board")
    return tx.one(Task, _INSERT, **values, changed_at=tx.now)


def change(tx: Tx, task: Task, **values: Any) -> Task:
    tx.notify("board")
    return tx.one(Task, _UPDATE, which=task.id, **values, changed_at=tx.now)


def remove(tx: Tx, task: Task) -> None:
    tx.execute(delete(tasks).where(t.id == task.id))


def find(tx: Tx, task_id: int) -> Task | None:
    return tx.first(Task, select(tasks).where(t.id == task_id))


def on_board(tx: Tx, board: str) -> list[Task]:
    return tx.all(Task, select(tasks).where(t.board == board).order_by(t.id))


def unfinished(tx: Tx) -> list[Task]:
    return tx.all(Task, _UNFINISHED)


def owned_by(tx: Tx, conversation_id: int) -> list[Task]:
    return tx.all(Task, _OWNED, owner=conversation_id)


def hand_back(tx: Tx, owner_id: int, caller_id: int | None = None) -> None:
    """An owner is done for. What its caller gave it goes back, and the rest is cancelled."""
    if caller := find_conversation(tx, caller_id):
        given = update(tasks).where(t.owner_id == owner_id, t.board == caller.board)
        tx.execute(given.values(owner_id=caller.id))
    for task in owned_by(tx, owner_id):
        change(tx, task, status="cancelled")


def driven_owners(tx: Tx) -> list[int]:
    """The conversations that may be due a wake."""
    query = select(t.owner_id).outerjoin(drives, drives.c.conversation_id == t.owner_id).distinct()
    owner, m = conversations.alias(), messages.c
    spoken_since = exists().where(
        owner.c.id == t.owner_id,
        (m.channel == owner.c.channel) & (m.thread == owner.c.thread),
        (m.id > drives.c.heard) & m.kind.in_(inbox.SAID),
    )
    going = or_(drives.c.paused.is_(None), drives.c.paused == false(), spoken_since)
    return list(tx.execute(query.where(t.status.in_(("open", "working")), going)).scalars())


def drive(tx: Tx, conversation_id: int) -> Drive:
    found = tx.first(Drive, select(drives).where(drives.c.conversation_id == conversation_id))
    return found or Drive(conversation_id=conversation_id)


def put_drive(tx: Tx, row: Drive) -> None:
    tx.put(drives, **vars(row))


def restart_drive(tx: Tx, conversation_id: int, *, paused: bool) -> None:
    """Its counts begin again, from the messages that are still to come."""
    put_drive(tx, Drive(conversation_id=conversation_id, heard=inbox.last_id(tx), paused=paused))
