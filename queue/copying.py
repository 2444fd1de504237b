"""Moving a SQLite store into an empty one on PostgreSQL, whole or not at all."""

from pathlib import Path

from sqlalchemy import Connection, Table, func, insert, select, text

from . import datafile, nodes, sqlite
from . import tables as t
from .store import StoreError, Tx

ROWS_AT_ONCE = 2000


def copy(tx: Tx, source: Path) -> dict[str, int]:
    """What the old store's machine had becomes this node's. Returns each table's rows."""
    if any(_count(tx.connection, table) for table in (t.nodes, t.messages, t.conversations)):
        raise StoreError("that database is in use already: copy into a new, empty one")
    tx.execute(text("SET LOCAL idle_in_transaction_session_timeout = '1min'"))
    with sqlite.explained(source):
        if not (revision := datafile.revision(source, thorough=True, cure="name another file")):
            raise StoreError(f"there is no store at {source}: name its file")
        lock = sqlite.locked(source).acquire()
    # From a copy, so that an older store is brought up to date without being touched.
    with (
        lock,
        datafile.staged(source, source) as staged,
        sqlite.connected(staged, revision) as old,
    ):
        counts = {table.name: _table(tx, old, table) for table in t.metadata.sorted_tables}
    nodes.inherit(tx)
    nodes.remove(tx, tx.node)  # It has yet to join.
    return counts


def _table(tx: Tx, old: Connection, table: Table) -> int:
    rows = old.execute(select(table).order_by(*table.primary_key)).mappings()
    for batch in rows.partitions(1 if table is t.parcels else ROWS_AT_ONCE):
        tx.connection.execute(insert(table), [dict(row) for row in batch])
    if (number := table.autoincrement_column) is not None:
        # Slack still shows the refs of rows that have been removed, so those stay used.
        used = old.scalar(
            text("SELECT seq FROM sqlite_sequence WHERE name = :n"), {"n": table.name}
        )
        if last := used or old.scalar(select(func.max(number))):
            tx.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), last)))
    return _count(old, table)


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()
