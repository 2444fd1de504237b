"""Outages: a row for each cause. It is suspected until it has a page, then open until it ends."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from .store import Tx
from .tables import outages

o = outages.c


@dataclass(frozen=True, kw_only=True)
class Failure:
    cause: str
    scope: str = ""  # Which one, where a cause can befall several: an account, a job, an alert.
    node: str = ""  # The one that it befalls, unless it befalls all.
    title: str  # These three are Markdown.
    detail: str = ""
    cure: str = ""
    action: list[str] | None = None  # A button for its page: the label and the command.
    until: float | None = None  # When it has said that it will be over.


@dataclass(frozen=True, kw_only=True)
class Outage(Failure):
    id: int
    since: float
    failed_at: float  # When it was last seen to fail.
    failures: int = 0
    next_try_at: float = 0.0
    recovered_at: float | None = None  # Healthy since then. It ends if that lasts.
    resumed: int = 0  # The messages that it held.
    page_id: int | None = None
    acknowledged_by: str | None = None
    escalation_id: int | None = None  # Its page to PagerDuty.
    ended_at: float | None = None

    @property
    def ref(self) -> str:
        return f"o{self.id}"


_CURRENT = select(outages).where(o.ended_at.is_(None))
_CURRENT_OF = _CURRENT.where(*(o[name] == bindparam(name) for name in ("cause", "scope", "node")))


def current(tx: Tx) -> list[Outage]:
    """Those that have not ended, oldest first."""
    return sorted(tx.all(Outage, _CURRENT), key=lambda outage: outage.id)


def find(tx: Tx, cause: str, scope: str, node: str = "") -> Outage | None:
    return tx.first(Outage, _CURRENT_OF, cause=cause, scope=scope, node=node)


def failing(tx: Tx) -> list[Outage]:
    return [outage for outage in current(tx) if outage.recovered_at is None]


def ended_since(tx: Tx, time: float) -> list[Outage]:
    found = tx.all(Outage, select(outages).where(o.ended_at >= time))
    return sorted(found, key=lambda outage: outage.id)


def add(tx: Tx, failure: Failure, since: float) -> Outage:
    tx.notify("outages")
    row = insert(outages).returning(outages)
    return tx.one(Outage, row, **vars(failure), since=since, failed_at=tx.now)


def change(tx: Tx, outage: Outage, **values: Any) -> Outage:
    """Returns the row as it now stands. A change to nothing wakes nobody."""
    if all(getattr(outage, name) == value for name, value in values.items()):
        return outage
    changed = tx.one(Outage, update(outages).where(o.id == outage.id).returning(outages), **values)
    if changed != outage:  # What is stored may be masked, and so never quite what was given.
        tx.notify("outages")
    return changed
