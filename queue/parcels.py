"""Files on their way to or from Slack, in pieces so small that no transaction is slow for one."""

from collections.abc import Collection

from sqlalchemy import delete, insert, select

from .store import Tx
from .tables import parcels

p = parcels.c
PIECE = 2**18


def add(tx: Tx, key: str, position: int, content: bytes) -> None:
    tx.execute(insert(parcels), key=key, position=position, content=content, created_at=tx.now)


def piece(tx: Tx, key: str, position: int) -> bytes | None:
    return tx.execute(select(p.content).where(p.key == key, p.position == position)).scalar()


def older_than(tx: Tx, time: float) -> set[str]:
    return set(tx.execute(select(p.key).where(p.position == 0, p.created_at < time)).scalars())


def remove(tx: Tx, keys: Collection[str]) -> None:
    if keys:
        tx.execute(delete(parcels).where(p.key.in_(keys)))
