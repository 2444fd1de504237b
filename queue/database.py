"""What the store needs of SQLite or PostgreSQL: transactions that act as if run one by one."""

from collections.abc import AsyncIterator, Callable
from typing import Literal, Protocol

from sqlalchemy import Connection

# What a commit can wake. `conversation` comes with the conversation's id.
Topic = Literal[
    "conversation",
    "reactions",
    "outbox",
    "outages",
    "feed",
    "decisions",
    "home",
    "missed",
    "board",
    "waits",
    "nodes",
    "requests",
    "attached",
]
Notices = set[tuple[Topic, int]]
Work = Callable[[Connection, float], Notices]  # It is given the time.


class StoreError(Exception):
    """The store cannot be opened or written. The text names the cause."""


class InDoubt(StoreError):
    """The answer to a commit was lost. The next transaction finds out what it was."""

    committed = False


def well_formed(text: str) -> str:
    """JSON can carry half a surrogate pair, as when an agent cuts an emoji in two. UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


class Database(Protocol):
    shared: bool  # Other nodes may be using it.

    def clock(self) -> float: ...

    def transact(self, work: Work) -> Notices:
        """Run `work`, perhaps more than once, and commit it once. Raises StoreError."""

    def others(self) -> AsyncIterator[Notices]:
        """What other nodes' commits wake. Some may be missed."""
