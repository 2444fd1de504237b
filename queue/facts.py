"""Single values that outlast the process."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from .store import Tx
from .tables import facts


def get(tx: Tx, name: str) -> Any:
    return tx.execute(select(facts.c.value).where(facts.c.name == name)).scalar()


def put(tx: Tx, name: str, value: Any) -> None:
    row = insert(facts).values(name=name, value=value)
    tx.execute(row.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def put_once(tx: Tx, name: str, value: Any) -> Any:
    """Store a value unless there is one. Returns the one that stands."""
    tx.execute(insert(facts).values(name=name, value=value).on_conflict_do_nothing())
    return get(tx, name)
