"""Live sessions. Each is stored before it starts, so that a crash leaves no process unknown."""

from dataclasses import dataclass

from sqlalchemy import bindparam, delete, insert, select, true, update

from .store import Tx
from .tables import sessions

s = sessions.c
_UPDATE = update(sessions).where(s.marker == bindparam("which"))


@dataclass(frozen=True)
class Stored:
    marker: str
    agent: str
    conversation_id: int | None


def add(tx: Tx, marker: str, agent: str) -> None:
    if not tx.execute(select(s.marker).where(s.marker == marker)).first():
        tx.execute(insert(sessions), marker=marker, node=tx.node, agent=agent)


def assign(tx: Tx, marker: str, conversation_id: int) -> None:
    tx.execute(_UPDATE, which=marker, conversation_id=conversation_id)


def describe(tx: Tx, marker: str, conversation_id: int | None, background: bool) -> None:
    tx.execute(_UPDATE, which=marker, conversation_id=conversation_id, background=background)


def remove(tx: Tx, *markers: str) -> list[int]:
    """Returns the conversations in which they had background work."""
    gone = delete(sessions).where(s.marker.in_(markers)).returning(s.conversation_id, s.background)
    return [conversation_id for conversation_id, background in tx.execute(gone) if background]


def conversation_of(tx: Tx, marker: str) -> int | None:
    """A spare has none."""
    return tx.execute(select(s.conversation_id).where(s.marker == marker)).scalar()


def ours(tx: Tx) -> list[Stored]:
    return tx.all(Stored, select(s.marker, s.agent, s.conversation_id).where(s.node == tx.node))


def working(tx: Tx) -> list[int]:
    """The conversations whose sessions have background work."""
    query = select(s.conversation_id).where(s.background == true())
    return list(tx.execute(query.order_by(s.conversation_id)).scalars())
