"""The database, and the one way to use it: hand `Store.run` a function of a transaction.

Such a job runs whole on the store's own thread, so its statements cost one hop from the event loop
between them, and it cannot interleave with another. Jobs that wait together share a commit.
A job may be run again after a rollback, so it changes nothing but the database.
"""

import asyncio
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import (
    URL,
    Connection,
    CursorResult,
    Executable,
    NullPool,
    Table,
    create_engine,
)
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError, OperationalError

from . import datafile, migrations

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

# What a commit can wake. `conversation` comes with the conversation's id.
Topic = Literal[
    "conversation", "reactions", "outbox", "outages", "feed", "decisions", "home", "board", "waits"
]
LARGEST_GROUP = 100
CURE = "put a backup in its place with `wakeline restore FILE`, or change store.url"


class StoreError(Exception):
    """The store cannot be opened or written. The text names the cause."""


@dataclass
class Tx:
    connection: Connection
    now: float
    owner: str  # Who holds the claims made here.
    notices: set[tuple[Topic, int]] = field(default_factory=set)
    # Called on the event loop, if and when the job commits.
    afterwards: list[Callable[[], None]] = field(default_factory=list)

    def execute(self, statement: Executable, /, **values: Any) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def all(self, kind: Callable[..., T], statement: Executable, /, **values: Any) -> list[T]:
        return [kind(**row) for row in self.execute(statement, **values).mappings()]

    def first(self, kind: Callable[..., T], statement: Executable, /, **values: Any) -> T | None:
        return next(iter(self.all(kind, statement, **values)), None)

    def put(self, table: Table, /, **row: Any) -> None:
        """Insert a row, or replace the one with its primary key."""
        self.execute(_upsert(table), **row)

    def notify(self, topic: Topic, key: int = 0) -> None:
        """Wake the topic's listeners, if and when this transaction commits."""
        self.notices.add((topic, key))


@cache
def _upsert(table: Table) -> Executable:
    row = insert(table)
    return row.on_conflict_do_update(index_elements=table.primary_key, set_=dict(row.excluded))


@dataclass
class _Job:
    work: Callable[[Tx], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None
    afterwards: list[Callable[[], None]] = field(default_factory=list)


class Store:
    def __init__(
        self, connection: Connection, owner: str, clock: Callable[[], float] = time.time
    ) -> None:
        self.clock = clock
        self.owner = owner
        self.on_failure: Callable[[], None] = lambda: None
        self.has_failed = False
        self._connection = connection
        self._thread = ThreadPoolExecutor(1, "store")
        self._closed = False
        self._waiting: list[_Job] = []
        self._writer: asyncio.Task[None] | None = None
        self._listeners: defaultdict[Topic, list[Callable[[int], None]]] = defaultdict(list)

    def listen(self, topic: Topic, listener: Callable[[int], None]) -> None:
        self._listeners[topic].append(listener)

    async def run(self, job: Callable[Concatenate[Tx, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run a job in a transaction, in order of arrival. When this returns, it is on disk."""
        if self._closed:
            raise StoreError("the store is closed")
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(lambda tx: job(tx, *args, **kw), future))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        try:
            return await future
        except StoreError:
            self.has_failed = True
            self.on_failure()
            raise

    async def insist(
        self, job: Callable[Concatenate[Tx, P], T], *args: P.args, **kw: P.kwargs
    ) -> T:
        """Run a job that records what has already happened, waiting out a full disk."""
        while True:
            try:
                return await self.run(job, *args, **kw)
            except StoreError as error:
                log.error("%s; trying again", error)
                await asyncio.sleep(1)

    def close(self) -> None:
        self._closed = True
        self._waiting.clear()
        self._thread.shutdown()

    async def _write(self) -> None:
        loop = asyncio.get_running_loop()
        while group := self._waiting[:LARGEST_GROUP]:
            del self._waiting[:LARGEST_GROUP]
            notices = await loop.run_in_executor(self._thread, self._commit, group)
            for job in group:
                for callback in () if job.error else job.afterwards:
                    loop.call_soon(callback)
                if job.future.cancelled():
                    continue
                if job.error:
                    job.future.set_exception(job.error)
                else:
                    job.future.set_result(job.result)
            for topic, key in notices:
                for listener in self._listeners[topic]:
                    listener(key)

    def _commit(self, group: list[_Job]) -> set[tuple[Topic, int]]:
        tx = Tx(self._connection, self.clock(), self.owner)
        try:
            with transaction(self._connection):
                for job in group:
                    tx.afterwards = job.afterwards = []
                    job.result = job.work(tx)
        except Exception as error:
            if len(group) > 1:  # One job's failure is not its neighbours'.
                return {notice for job in group for notice in self._commit([job])}
            group[0].error = error
            return set()
        return tx.notices


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    try:
        with connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield
    except OperationalError as error:
        raise StoreError(f"the store cannot be written: {error.orig}") from error
    except DatabaseError as error:
        if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
            raise StoreError(f"the store is damaged: stop the bot, and {CURE}") from error
        raise


@contextmanager
def open_store(path: Path, owner: str, clock: Callable[[], float] = time.time) -> Iterator[Store]:
    """Open the SQLite store at `path`, or create it, for this process alone."""

    def seal() -> None:
        if store and not store.has_failed:
            datafile.seal(path)

    store = None
    with ExitStack() as stack:
        with explained(path):
            stack.enter_context(locked(path))
            revision = datafile.revision(path, thorough=not datafile.unseal(path), cure=CURE)
            if revision not in (None, migrations.revisions()[-1]):
                saved = datafile.back_up(path, occasion="before-upgrade")
                log.info("upgrading the store, after a backup to %s", saved)
            stack.callback(seal)
            connection = stack.enter_context(connected(path, revision))
        store = Store(connection, owner, clock)
        stack.callback(store.close)
        yield store


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Whatever goes wrong with the store's file is a StoreError that names a cure."""
    try:
        yield
    except Timeout:
        raise StoreError(
            f"another wakeline is using {path}: stop it, or give this one its own store.url"
        ) from None
    except datafile.Unfit as error:
        raise StoreError(str(error)) from error
    except (OSError, DatabaseError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        cure = "check store.url, the rights and the free space"
        raise StoreError(f"cannot use the store {path} ({cause}): {cure}") from error


def locked(path: Path) -> FileLock:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(f"{path.resolve()}.lock", timeout=0, mode=0o600)


@contextmanager
def connected(path: Path, revision: str | None) -> Iterator[Connection]:
    """A connection to a store of that revision, once it is private and in the newest format."""
    if revision is None:
        path.touch(mode=0o600)
    for ending in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            datafile.beside(path, ending).chmod(0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"check_same_thread": False, "isolation_level": None},
        hide_parameters=True,  # They would put people's messages into the log.
        poolclass=NullPool,
    )
    with engine.connect() as connection:
        _set(connection, "journal_mode = WAL", "synchronous = FULL")
        if revision != migrations.revisions()[-1]:
            with transaction(connection):
                (migrations.upgrade if revision else migrations.create)(connection)
        _set(connection, "foreign_keys = ON")  # Only now: a migration drops a table to alter it.
        yield connection


def _set(connection: Connection, *pragmas: str) -> None:
    for pragma in pragmas:
        connection.exec_driver_sql(f"PRAGMA {pragma}")
    connection.commit()
