"""The store in PostgreSQL, for several nodes.

The rules are written for one transaction at a time, and here they get that without reads waiting
for anyone. A transaction begins on a snapshot. Before its first write it locks one row, which every
writer changes. That fails if the snapshot is out of date, and then it is run again, lock first.
"""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import psycopg
from psycopg.adapt import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ProgramLimitExceeded, SerializationFailure
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, NullPool, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError, OperationalError

from . import migrations, tables
from .database import InDoubt, Notices, StoreError, Work, well_formed

log = logging.getLogger(__name__)
tables.speak_postgresql()

CHANNEL = "wakeline"
NOTICES_A_PAYLOAD = 200  # Of 8,000 bytes at most.
RECONNECT_EVERY = 0.5
FRESH = 1.0
CURE = "check store.url, WAKELINE_STORE_PASSWORD, and that PostgreSQL is running and admits you"
NEWER = "the store is from a newer wakeline: upgrade this node"

# A server that vanishes is given up within seconds. The URL may say otherwise.
_CLIENT = {
    "application_name": "wakeline",
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
# A node that is paused, or cut off, while it holds the lock loses it well within a lease.
_SESSION = """
    SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '3s';
    SET synchronous_commit = on; SET default_transaction_isolation = 'read committed'
"""
_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"
_MAY_WRITE = """
    SELECT NOT current_setting('transaction_read_only')::bool AND coalesce(
        has_table_privilege(to_regclass('alembic_version'), 'UPDATE'),
        has_schema_privilege(current_schema(), 'CREATE')
    )
"""
# The row that is locked holds the schema's version, so a node that is left behind writes nothing.
# The stamp tells afterwards whether a commit whose answer was lost went through.
_LOCK = """
    WITH locked AS (UPDATE alembic_version SET version_num = version_num RETURNING version_num)
    INSERT INTO facts SELECT %(name)s, to_json(%(stamp)s::text) FROM locked
    WHERE version_num = %(revision)s
    ON CONFLICT (name) DO UPDATE SET value = excluded.value
"""
# Any other error is the store's, as when it has turned read-only or a right has been revoked.
_OF_ONE_JOB = (psycopg.IntegrityError, psycopg.DataError, ProgramLimitExceeded)
# Other nodes post what is in these, and cannot mask secrets that only this one knows.
_PROSE = frozenset(
    "body call detail line note questions remark rule shown step text title".split()  # noqa: SIM905
)


class Postgres:
    shared = True

    def __init__(self, url: str, node: str, hide: Callable[[Any], Any]) -> None:
        self._options: dict[str, Any] = _CLIENT | conninfo_to_dict(url)
        self._hide = hide
        self._stamp_name = f"stamp:{node}"
        self._revision = migrations.revisions()[-1]
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._dial,
            isolation_level="AUTOCOMMIT",  # So that each transaction is begun here.
            hide_parameters=True,
            poolclass=NullPool,
        )
        self._connection: Connection | None = None
        self._refusal: tuple[float, str] = (0.0, "")
        self._stamp: str | None = None  # Of the transaction under way, once it has the lock.
        self._doubt: tuple[str, InDoubt] | None = None
        self._ahead = 0.0
        self._sender = uuid4().hex

    def clock(self) -> float:
        return time.time() + self._ahead

    def transact(self, work: Work) -> Notices:
        with self._explained():
            connection = self._connection or self._reconnect()
            try:
                return self._attempt(connection, work, lock_first=False)
            except OperationalError as error:
                if not isinstance(error.orig, SerializationFailure):
                    raise
            return self._attempt(connection, work, lock_first=True)

    async def others(self) -> AsyncIterator[Notices]:
        while True:
            with suppress(psycopg.Error):  # A transaction reports that, and polls stand in.
                async with await psycopg.AsyncConnection.connect(
                    **self._options, autocommit=True
                ) as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    yield {("nodes", 0)}  # One may have joined unheard, and routing must know it.
                    async for notification in connection.notifies():
                        sender, notices = json.loads(notification.payload)
                        if sender != self._sender:
                            yield {(topic, key) for topic, key in notices}
            await asyncio.sleep(RECONNECT_EVERY)

    def prepare(self) -> None:
        """Make the tables or bring them up to date. Of nodes that start together, one does."""
        with self._explained(), self._engine.connect() as connection, connection.begin():
            connection.exec_driver_sql(
                "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'"
            )
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('wakeline'))")
            if (found := _revision(connection)) is None:
                migrations.create(connection)
            elif found != self._revision:
                log.info("upgrading the store")
                connection.exec_driver_sql("SELECT FROM alembic_version FOR UPDATE")
                migrations.upgrade(connection)
            self._read_clock(connection)

    def revision(self) -> str | None:
        """The format of a store that this version can use, or None if it is empty."""
        with self._explained(), self._engine.connect() as connection:
            return _revision(connection)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _attempt(self, connection: Connection, work: Work, *, lock_first: bool) -> Notices:
        self._stamp = None
        with connection.begin() as transaction:
            level = "READ COMMITTED" if lock_first else "REPEATABLE READ"
            connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL {level}")
            if lock_first:
                self._lock(connection)
            notices = work(connection, self._read_clock(connection))
            self._announce(connection, notices)
            try:
                transaction.commit()
            except DBAPIError as error:
                if not (self._stamp and error.connection_invalidated):
                    raise
                self.close()
                self._doubt = self._stamp, InDoubt(f"PostgreSQL went away: {_said(error)}")
                raise self._doubt[1] from error
        return notices

    def _lock(self, connection: Connection) -> None:
        self._stamp = uuid4().hex
        given = {"name": self._stamp_name, "stamp": self._stamp, "revision": self._revision}
        if not connection.exec_driver_sql(_LOCK, given).rowcount:
            raise StoreError(NEWER)

    def _before(
        self, connection: Connection, statement: Any, many: Any, values: dict[str, Any], _: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        if not statement.is_select:
            if not self._stamp:
                self._lock(connection)
            if getattr(statement, "table", None) is not tables.messages:  # Those are for agents.
                values = values | {name: self._hide(values[name]) for name in _PROSE & {*values}}
        return statement, many, values

    def _announce(self, connection: Connection, notices: Notices) -> None:
        listed = list(notices)
        for start in range(0, len(listed), NOTICES_A_PAYLOAD):
            payload = json.dumps([self._sender, listed[start : start + NOTICES_A_PAYLOAD]])
            connection.exec_driver_sql("SELECT pg_notify(%s, %s)", (CHANNEL, payload))

    def _read_clock(self, connection: Connection) -> float:
        asked = time.time()
        now: float = connection.exec_driver_sql(_NOW).scalar_one()
        # A pause just here would set this node's clock back, and revive its claims.
        if (heard := time.time()) - asked < FRESH:
            self._ahead = now - heard
        return now

    def _reconnect(self) -> Connection:
        until, why = self._refusal
        if time.monotonic() < until:  # Or each waiting job would sit out its own timeout.
            raise StoreError(why)
        self._connection = connection = self._engine.connect()
        event.listen(connection, "before_execute", self._before, retval=True)
        if self._doubt:
            stamp, doubt = self._doubt
            with connection.begin():
                # This waits for the lost transaction, if the server is still at it.
                connection.exec_driver_sql("SELECT FROM alembic_version FOR SHARE")
                query = "SELECT value FROM facts WHERE name = %s"
                doubt.committed = (
                    connection.exec_driver_sql(query, (self._stamp_name,)).scalar() == stamp
                )
            self._doubt = None
        return connection

    def _dial(self) -> psycopg.Connection:
        connection = psycopg.connect(**self._options, autocommit=True)
        connection.execute(_SESSION)
        connection.adapters.register_dumper(str, _WithoutNul)
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if isinstance(error.orig, _OF_ONE_JOB):
                raise
            why = f"PostgreSQL cannot be used: {_said(error)}"
            self._refusal = time.monotonic() + (0 if self._connection else RECONNECT_EVERY), why
            self.close()  # The name may lead to another server by now.
            raise StoreError(why) from error


class _WithoutNul(StrDumperUnknown):
    """People can type, and programs print, the one character that PostgreSQL's text cannot hold."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(well_formed(obj).replace("\0", "\ufffd"))


@contextmanager
def opened(url: str, node: str, hide: Callable[[Any], Any]) -> Iterator[Postgres]:
    with refusals():
        database = Postgres(url, node, hide)
        database.prepare()
    try:
        yield database
    finally:
        database.close()


@contextmanager
def refusals() -> Iterator[None]:
    """Whatever keeps the store from opening is a StoreError of one line, with the cure."""
    try:
        yield
    except psycopg.ProgrammingError:  # Its text may quote the password.
        raise StoreError(
            "store.url is malformed: write it like postgresql://user@host:5432/wakeline"
        ) from None
    except DBAPIError as error:
        raise StoreError(f"PostgreSQL refuses ({_said(error)}): {CURE}") from None
    except StoreError as error:
        raise StoreError(f"{error}: {CURE}" if error.__cause__ else str(error)) from None


def _revision(connection: Connection) -> str | None:
    if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
        raise StoreError("that database is not in UTF8: make one with `createdb -E UTF8`")
    if not connection.exec_driver_sql(_MAY_WRITE).scalar():
        raise StoreError(
            "that user cannot write in that database: name the primary server in store.url, "
            "and make the user the database's owner"
        )
    if not (names := set(inspect(connection).get_table_names())):
        return None
    if not names >= migrations.OURS:
        raise StoreError("that database holds other tables: name an empty one in store.url")
    found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if found not in migrations.revisions():
        raise StoreError(NEWER)
    return str(found)


def _said(error: DBAPIError) -> str:
    return " ".join(str(error.orig).partition("\n")[0].split())
