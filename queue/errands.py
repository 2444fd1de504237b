"""Errands: a task handed to a worker, which its last message answers."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, insert, select, union, update

from .store import Tx
from .tables import conversations, errands

e = errands.c

State = Literal["open", "answered", "failed"]


@dataclass(frozen=True)
class Errand:
    worker_id: int
    caller_id: int | None  # None: a person asked for it.
    depth: int
    state: State
    text: str  # The worker's last words so far; in the end its answer, or why there is none.
    created_at: float


_OPEN = select(errands).where(e.state == "open").order_by(e.worker_id)
_OPEN_FOR = _OPEN.where(e.caller_id == bindparam("caller"))


def add(tx: Tx, worker_id: int, caller_id: int | None, depth: int) -> None:
    tx.notify("board")
    tx.execute(
        insert(errands), worker_id=worker_id, caller_id=caller_id, depth=depth, created_at=tx.now
    )


def change(tx: Tx, errand: Errand, **values: Any) -> None:
    tx.notify("board")
    tx.execute(update(errands).where(e.worker_id == errand.worker_id), **values)


def of(tx: Tx, worker_id: int) -> Errand | None:
    return tx.first(Errand, select(errands).where(e.worker_id == worker_id))


def all_open(tx: Tx) -> list[Errand]:
    return tx.all(Errand, _OPEN)


def open_for(tx: Tx, caller_id: int) -> list[Errand]:
    return tx.all(Errand, _OPEN_FOR, caller=caller_id)


def listed(tx: Tx) -> list[Errand]:
    """Those that are open, and those whose worker has kept its worktree."""
    c = conversations.c
    kept = select(c.id).where(c.worker, c.ended_at.is_(None))
    either = union(kept, select(e.worker_id).where(e.state == "open"))
    return tx.all(Errand, select(errands).where(e.worker_id.in_(either)).order_by(e.worker_id))
