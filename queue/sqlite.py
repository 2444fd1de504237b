"""The store in a SQLite file, for one process."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.exc import DatabaseError, OperationalError

from . import datafile, migrations
from .database import Notices, StoreError, Work, well_formed

log = logging.getLogger(__name__)

CURE = "put a backup in its place with `wakeline restore FILE`, or change store.url"


class Sqlite:
    shared = False

    def __init__(self, connection: Connection) -> None:
        self.has_failed = False
        self._connection = connection

    def clock(self) -> float:
        return time.time()

    def transact(self, work: Work) -> Notices:
        try:
            with transaction(self._connection):
                return work(self._connection, time.time())
        except StoreError:
            self.has_failed = True
            raise

    async def others(self) -> AsyncIterator[Notices]:
        yield set()  # There are no others.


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
def opened(path: Path) -> Iterator[Sqlite]:
    """Open the store at `path`, or create it, for this process alone."""

    def seal() -> None:
        if database and not database.has_failed:
            datafile.seal(path)

    database = None
    with ExitStack() as stack:
        with explained(path):
            stack.enter_context(locked(path))
            revision = datafile.revision(path, thorough=not datafile.unseal(path), cure=CURE)
            if revision not in (None, migrations.revisions()[-1]):
                saved = datafile.back_up(path, occasion="before-upgrade")
                log.info("upgrading the store, after a backup to %s", saved)
            stack.callback(seal)
            database = Sqlite(stack.enter_context(connected(path, revision)))
        yield database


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
    for ending in datafile.ENDINGS:
        with suppress(FileNotFoundError):
            datafile.beside(path, ending).chmod(0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"check_same_thread": False, "isolation_level": None},
        hide_parameters=True,  # They would put people's messages into the log.
        poolclass=NullPool,
    )
    event.listen(engine, "do_execute", _execute)
    with engine.connect() as connection:
        _set(connection, "journal_mode = WAL", "synchronous = FULL")
        if revision != migrations.revisions()[-1]:
            with transaction(connection):
                if revision:
                    migrations.upgrade(connection)
                else:
                    migrations.create(connection)
        _set(connection, "foreign_keys = ON")  # Only now: a migration drops a table to alter it.
        yield connection


def _execute(cursor: sqlite3.Cursor, statement: str, values: Any, _: object) -> bool:
    """Runs each statement for SQLAlchemy, mending text only if SQLite refuses it."""
    try:
        cursor.execute(statement, values)
    except UnicodeEncodeError:
        cursor.execute(statement, [well_formed(x) if isinstance(x, str) else x for x in values])
    return True  # It is done.


def _set(connection: Connection, *pragmas: str) -> None:
    for pragma in pragmas:
        connection.exec_driver_sql(f"PRAGMA {pragma}")
    connection.commit()
