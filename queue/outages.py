"""Outages: a row for each cause. It is suspected until it has a page, then open until it ends."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select, update

from .store import Tx
from .tables import outages

o = outages.c


@dataclass(frozen=True, kw_only=True)
class Outage:
    id: int
    cause: str
    scope: str  # What is broken: an agent, or the account that several share.
    detail: str
    cure: str
    since: float
    failed_at: float  # When it was last seen to fail.
    failures: int
    until: float | None = None  # When it has said that it will be over.
    next_try_at: float
    recovered_at: float | None = None  # Healthy since then. It ends if that lasts.
    page_id: int | None = None
    ended_at: float | None = None


_CURRENT = select(outages).where(o.ended_at.is_(None))


def current(tx: Tx) -> list[Outage]:
    """Those that have not ended, oldest first."""
    return sorted(tx.all(Outage, _CURRENT), key=lambda outage: outage.id)


def add(tx: Tx, **values: Any) -> Outage:
    tx.notify("outages")
    return tx.all(Outage, insert(outages).returning(outages), **values)[0]


def change(tx: Tx, outage: Outage, **values: Any) -> Outage:
    tx.notify("outages")
    return tx.all(Outage, update(outages).where(o.id == outage.id).returning(outages), **values)[0]
