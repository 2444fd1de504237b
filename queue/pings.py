"""Each workspace's last ping."""

from dataclasses import dataclass

from sqlalchemy import select

from .store import Tx
from .tables import pings


@dataclass(frozen=True)
class Ping:
    workspace: str
    at: float
    text: str


def last(tx: Tx, workspace: str) -> Ping | None:
    return tx.first(Ping, select(pings).where(pings.c.workspace == workspace))


def put(tx: Tx, ping: Ping) -> None:
    tx.put(pings, **vars(ping))
