"""The database, and the one way to use it: hand `Store.run` a function of a transaction.

Such a job runs whole on the store's own thread, so its statements cost one hop from the event loop
between them, and it cannot interleave with another. Jobs that wait together share a commit.
A job may be run again after a rollback, so it changes nothing but the database.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, CursorResult, Executable, Table, bindparam, insert, update

from . import sqlite
from .database import Database, InDoubt, Notices, Topic
from .database import StoreError as StoreError

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

LARGEST_GROUP = 100
LOG_EVERY = 30.0


@dataclass
class Tx:
    connection: Connection
    now: float
    node: str  # The one that runs this transaction.
    notices: Notices = field(default_factory=set)
    # Called on the event loop, if and when the job commits.
    afterwards: list[Callable[[], None]] = field(default_factory=list)

    def execute(self, statement: Executable, /, **values: Any) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def all(self, kind: Callable[..., T], statement: Executable, /, **values: Any) -> list[T]:
        result = self.execute(statement, **values)
        names = list(result.keys())
        return [kind(**dict(zip(names, row, strict=True))) for row in result.all()]

    def first(self, kind: Callable[..., T], statement: Executable, /, **values: Any) -> T | None:
        return next(iter(self.all(kind, statement, **values)), None)

    def one(self, kind: Callable[..., T], statement: Executable, /, **values: Any) -> T:
        return self.all(kind, statement, **values)[0]

    def put(self, table: Table, /, **row: Any) -> None:
        """Insert a row, or replace the one with its primary key."""
        key = {f"old_{column.name}": row[column.name] for column in table.primary_key}
        replacing, inserting = _puts(table)
        if not self.execute(replacing, **row, **key).rowcount:
            self.execute(inserting, **row)

    def notify(self, topic: Topic, key: int = 0) -> None:
        """Wake the topic's listeners on every node, if and when this transaction commits."""
        self.notices.add((topic, key))


@cache
def _puts(table: Table) -> tuple[Executable, Executable]:
    by_key = (column == bindparam(f"old_{column.name}") for column in table.primary_key)
    return update(table).where(*by_key), insert(table)


@dataclass
class _Job:
    work: Callable[[Tx], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None
    afterwards: list[Callable[[], None]] = field(default_factory=list)

    def finish(self) -> None:
        """What was committed has its sequel, even if nobody waits for it any longer."""
        if not self.error:
            for callback in self.afterwards:
                self.future.get_loop().call_soon(callback)
        if self.future.cancelled():
            return
        if self.error:
            self.future.set_exception(self.error)
        else:
            self.future.set_result(self.result)


class Store:
    def __init__(
        self, database: Database, node: str, clock: Callable[[], float] | None = None
    ) -> None:
        self.clock = clock or database.clock
        self.node = node
        self.shared = database.shared
        self.on_failure: Callable[[], None] = lambda: None
        self.fence: Callable[[Tx], None] = lambda tx: None  # Raises if this node may not act.
        self._database = database
        self._set_clock = clock
        self._thread = ThreadPoolExecutor(1, "store")
        self._closed = False
        self._quiet_until = 0.0
        self._waiting: list[_Job] = []
        self._listeners: defaultdict[Topic, list[Callable[[int], None]]] = defaultdict(list)

    def listen(self, topic: Topic, listener: Callable[[int], None]) -> None:
        self._listeners[topic].append(listener)

    async def run(self, job: Callable[Concatenate[Tx, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run a job in a transaction, in order of arrival. When this returns, it is on disk."""
        return await self._submit(lambda tx: job(tx, *args, **kw))

    async def insist(
        self, job: Callable[Concatenate[Tx, P], T], *args: P.args, **kw: P.kwargs
    ) -> T:
        """Run a job that records what has already happened, once, waiting out a failing store."""
        results: list[T] = []
        doubt: InDoubt | None = None

        def once(tx: Tx) -> T:
            if not (doubt and doubt.committed):
                results[:] = [job(tx, *args, **kw)]
            return results[0]

        while True:
            try:
                return await self._submit(once)
            except StoreError as error:
                if isinstance(error, InDoubt) and not (doubt and doubt.committed):
                    doubt = error
                await asyncio.sleep(1)

    async def follow(self) -> None:
        """Wake this node's listeners for other nodes' commits."""
        async for notices in self._database.others():
            self._wake(notices)

    def close(self) -> None:
        self._closed = True
        self._waiting.clear()
        self._thread.shutdown()

    async def _submit(self, work: Callable[[Tx], T]) -> T:
        if self._closed:
            raise StoreError("the store is closed")
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(work, future))
        self._thread.submit(self._write)
        try:
            return await future
        except StoreError as error:
            if time.monotonic() >= self._quiet_until:  # Every loop meets the same failure.
                self._quiet_until = time.monotonic() + LOG_EVERY
                log.error("%s", error)
            self.on_failure()
            raise

    def _write(self) -> None:
        """On the store's thread. An earlier call may have taken this one's job with its own."""
        if group := self._waiting[:LARGEST_GROUP]:
            del self._waiting[: len(group)]
            loop = group[0].future.get_loop()
            loop.call_soon_threadsafe(self._finish, group, self._commit(group))

    def _finish(self, group: list[_Job], notices: Notices) -> None:
        for job in group:
            job.finish()
        self._wake(notices)

    def _wake(self, notices: Notices) -> None:
        for topic, key in notices:
            for listener in self._listeners[topic]:
                listener(key)

    def _commit(self, group: list[_Job]) -> Notices:
        def work(connection: Connection, now: float) -> Notices:
            tx = Tx(connection, self._set_clock() if self._set_clock else now, self.node)
            self.fence(tx)
            for job in group:
                tx.afterwards = job.afterwards = []
                job.result = job.work(tx)
            return tx.notices

        try:
            return self._database.transact(work)
        except Exception as error:
            if len(group) > 1 and not isinstance(error, InDoubt):
                # One job's failure is not its neighbours'.
                return {notice for job in group for notice in self._commit([job])}
            for job in group:
                job.error = error
            return set()


@contextmanager
def open_store(
    place: Path | str,
    node: str,
    clock: Callable[[], float] | None = None,
    hide: Callable[[Any], Any] = lambda data: data,
) -> Iterator[Store]:
    """Open or create the store in a SQLite file, or at a PostgreSQL URL.

    `hide` takes this node's secrets out of what other nodes will post.
    """
    if isinstance(place, Path):
        opened = sqlite.opened(place)
    else:
        opened = _postgres().opened(place, node, hide)
    with opened as database, closing(Store(database, node, clock)) as store:
        yield store


def look_at(url: str) -> bool:
    """Whether PostgreSQL has a store there that is fit to open, or else nothing. Writes nothing."""
    with _postgres().refusals():
        return _postgres().Postgres(url, "", lambda data: data).revision() is not None


def _postgres() -> Any:
    try:
        from . import postgres
    except ImportError as error:
        raise StoreError(
            "PostgreSQL needs the postgres extra: in wakeline's checkout, run `make postgres`, "
            "or with pip, install `.[postgres]`"
        ) from error
    return postgres
