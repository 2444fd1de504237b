"""Live sessions. Each is stored before it starts, so that a crash leaves no process unknown."""

from sqlalchemy import bindparam, delete, insert, select, true, update

from .store import Tx
from .tables import sessions, turns

s = sessions.c
_UPDATE = update(sessions).where(s.marker == bindparam("which"))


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
    in_turn = select(turns.c.conversation_id).where(
        turns.c.ended_at.is_(None), turns.c.marker == marker
    )
    at_rest = select(s.conversation_id).where(s.marker == marker)
    return tx.execute(in_turn).scalar() or tx.execute(at_rest).scalar()


def agents(tx: Tx) -> dict[str, str]:
    """Whose each of this node's sessions is, by its marker."""
    return dict(tx.execute(select(s.marker, s.agent).where(s.node == tx.node)).all())


def markers(tx: Tx) -> set[str]:
    return set(agents(tx))


def working(tx: Tx) -> list[int]:
    """The conversations whose sessions have background work."""
    query = select(s.conversation_id).where(s.background == true())
    return list(tx.execute(query.order_by(s.conversation_id)).scalars())
