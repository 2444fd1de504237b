"""Work at a person's desk: sessions that they started, and conversations that they attached."""

from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import delete, insert, select, update

from . import conversations
from .store import Tx
from .tables import attached, desks


@dataclass(frozen=True)
class Desk:
    """A live session that was started by hand."""

    marker: str
    conversation_id: int
    person: str
    program: str
    host: str
    state: str
    since: float


@dataclass(frozen=True)
class Attached:
    """A conversation that a person has in their terminal, or is waiting to have."""

    conversation_id: int
    marker: str  # Carried by all that they run for it.
    handle: str  # Of their `wakeline attach`.
    since: float
    ready: bool = False  # The bot has let go of it.
    recalled: bool = False  # Someone in Slack has said to take over.


AtDesk = TypeVar("AtDesk", Desk, Attached)
_ALL_ATTACHED = select(attached).order_by(attached.c.conversation_id)


def live(tx: Tx) -> list[Desk]:
    return tx.all(Desk, select(desks).order_by(desks.c.conversation_id))


def ours(tx: Tx, among: list[AtDesk]) -> list[AtDesk]:
    """Those that are on this node."""
    here = conversations.ours(tx, [each.conversation_id for each in among])
    return [each for each in among if each.conversation_id in here]


def of(tx: Tx, conversation_id: int) -> Desk | None:
    return tx.first(Desk, select(desks).where(desks.c.conversation_id == conversation_id))


def put(tx: Tx, desk: Desk) -> None:
    tx.put(desks, **vars(desk))
    tx.notify("home")


def remove(tx: Tx, desk: Desk) -> None:
    tx.execute(delete(desks).where(desks.c.marker == desk.marker))
    tx.notify("home")


def all_attached(tx: Tx) -> list[Attached]:
    return tx.all(Attached, _ALL_ATTACHED)


def attach(tx: Tx, each: Attached) -> None:
    tx.execute(insert(attached), **vars(each))
    _stir(tx, each)


def change(tx: Tx, each: Attached, **values: Any) -> None:
    tx.execute(update(attached).where(attached.c.marker == each.marker), **values)
    _stir(tx, each)


def hand_back(tx: Tx, each: Attached) -> None:
    tx.execute(delete(attached).where(attached.c.marker == each.marker))
    _stir(tx, each)


def attached_to(tx: Tx, conversation_id: int) -> Attached | None:
    return next((a for a in all_attached(tx) if a.conversation_id == conversation_id), None)


def _stir(tx: Tx, each: Attached) -> None:
    tx.notify("conversation", each.conversation_id)
    tx.notify("attached")
    tx.notify("home")
