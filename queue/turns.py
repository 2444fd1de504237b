"""Turns. An open one is a claim on its conversation, and its id is that of its first delivery."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from . import outbox
from .store import Tx
from .tables import turns

t = turns.c


@dataclass(frozen=True)
class Turn:
    id: str
    conversation_id: int
    thread: str
    # Enough of the session to find its process and its record after a crash.
    marker: str
    memory: str
    handle: str
    node: str  # Whose claim it is. The node's own lease covers it.
    started_at: float
    quiet: bool = False  # No person waits for it.
    step: str = ""  # Its latest tool call, in words.
    progress_id: int | None = None
    ended_at: float | None = None


_OPEN = select(turns).where(t.ended_at.is_(None))
_ALL_OPEN = _OPEN.order_by(t.conversation_id)
_OPEN_IN = _OPEN.where(t.conversation_id == bindparam("conversation"))
_INSERT = insert(turns)
_UPDATE = update(turns).where(t.id == bindparam("which"), t.ended_at.is_(None))


def begin(tx: Tx, turn: Turn) -> None:
    tx.execute(_INSERT, **vars(turn))


def change(tx: Tx, turn: Turn, **values: Any) -> None:
    tx.execute(_UPDATE, which=turn.id, **values)


def end(tx: Tx, turn: Turn) -> None:
    change(tx, turn, ended_at=tx.now)
    if turn.progress_id:
        outbox.remove(tx, turn.progress_id)


def open_in(tx: Tx, conversation_id: int) -> Turn | None:
    return tx.first(Turn, _OPEN_IN, conversation=conversation_id)


def all_open(tx: Tx) -> list[Turn]:
    return tx.all(Turn, _ALL_OPEN)


def last_in(tx: Tx, conversation_id: int) -> Turn | None:
    query = select(turns).where(t.conversation_id == conversation_id)
    return tx.first(Turn, query.order_by(t.started_at.desc()).limit(1))


def ours(tx: Tx) -> list[Turn]:
    return [turn for turn in all_open(tx) if turn.node == tx.node]
