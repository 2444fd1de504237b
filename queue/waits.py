"""What the host watches on an agent's behalf. A row goes when its wait is over."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, delete, insert, select, update

from .store import Tx
from .tables import waits

w = waits.c

Kind = Literal[
    "path",
    "pid",
    "time",
    "build",  # A process that the agent left running, and did not ask us to watch.
    "schedule",
]
ASKED_FOR: tuple[Kind, ...] = ("path", "pid", "time")  # By the agent, with `wait_for`.
AGENTS_OWN: tuple[Kind, ...] = (*ASKED_FOR, "build")  # They end with its work; a schedule does not.
ON_ITS_NODE: tuple[Kind, ...] = ("path", "pid", "build")  # No other machine can see these.


@dataclass(frozen=True, kw_only=True)
class Terms:
    kind: Kind
    note: str
    due_at: float  # The time, or the deadline of anything else.
    path: str | None = None
    pid: int | None = None
    pid_started: float | None = None
    cron: str | None = None
    zone: str | None = None


@dataclass(frozen=True, kw_only=True)
class Wait(Terms):
    id: int
    conversation_id: int
    ended_at: float | None  # When a build was seen to have ended.

    @property
    def ref(self) -> str:
        return f"w{self.id}"


_ALL = select(waits).order_by(w.id)
_OF = _ALL.where(w.conversation_id == bindparam("conversation"))


def add(tx: Tx, conversation_id: int, terms: Terms) -> Wait:
    tx.notify("waits")
    row = insert(waits).returning(waits)
    return tx.one(Wait, row, **vars(terms), conversation_id=conversation_id)


def change(tx: Tx, wait: Wait, **values: Any) -> None:
    tx.execute(update(waits).where(w.id == wait.id), **values)


def remove(tx: Tx, *gone: Wait) -> int:
    if not gone:
        return 0
    tx.notify("waits")
    return tx.execute(delete(waits).where(w.id.in_([wait.id for wait in gone]))).rowcount


def every(tx: Tx, *kinds: Kind) -> list[Wait]:
    """Those of these kinds, or with none, all."""
    return [wait for wait in tx.all(Wait, _ALL) if not kinds or wait.kind in kinds]


def of(tx: Tx, conversation_id: int, *kinds: Kind) -> list[Wait]:
    return [wait for wait in tx.all(Wait, _OF, conversation=conversation_id) if wait.kind in kinds]


def on_processes(tx: Tx) -> set[int]:
    """The conversations that wait on what may be a process of their own session's."""
    return {wait.conversation_id for wait in every(tx, *ON_ITS_NODE)}
