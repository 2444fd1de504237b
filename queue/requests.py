"""What one node asks of another. Nothing depends on one: whoever asked gives up and asks again."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from sqlalchemy import delete, insert, select, update

from .store import Tx
from .tables import requests

r = requests.c


@dataclass(frozen=True)
class Relayed:
    id: str
    node: str
    service: str
    given: dict[str, Any]
    answer: dict[str, Any] | None
    until: float


def add(tx: Tx, node: str, service: str, given: dict[str, Any], until: float) -> str:
    tx.execute(delete(requests).where(r.until < tx.now))
    key = uuid4().hex
    tx.execute(insert(requests), id=key, node=node, service=service, given=given, until=until)
    tx.notify("requests")
    return key


def to_answer(tx: Tx) -> list[Relayed]:
    ours = select(requests).where(r.node == tx.node, r.answer.is_(None), r.until >= tx.now)
    return tx.all(Relayed, ours)


def answer(tx: Tx, key: str, content: dict[str, Any]) -> None:
    tx.execute(update(requests).where(r.id == key), answer=content)
    tx.notify("requests")


def collect(tx: Tx, key: str) -> dict[str, Any] | None:
    """The answer, if it has come."""
    if (found := tx.execute(select(r.answer).where(r.id == key)).scalar()) is not None:
        tx.execute(delete(requests).where(r.id == key))
    return found
