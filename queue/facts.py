"""Single values that outlast the process."""

from typing import Any

from sqlalchemy import bindparam, select

from .store import Tx
from .tables import facts

_GET = select(facts.c.value).where(facts.c.name == bindparam("name"))


def get(tx: Tx, name: str) -> Any:
    return tx.execute(_GET, name=name).scalar()


def put(tx: Tx, name: str, value: Any) -> None:
    tx.put(facts, name=name, value=value)


def put_once(tx: Tx, name: str, value: Any) -> Any:
    """Store a value unless there is one. Returns the one that stands."""
    if (found := get(tx, name)) is not None:
        return found
    put(tx, name, value)
    return value
