"""How far catch-up has read each channel's top level, and each thread."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Update, case, delete, select, text, update

from .store import Tx
from .tables import cursors

c = cursors.c


@dataclass(frozen=True)
class Cursor:
    channel: str
    thread: str
    read_through: float  # Only a completed scan moves this.
    latest: float  # The newest message that is known to be there.
    ours: bool  # The bot takes part. Other threads are read only when seen to have grown.
    scanned_at: float


# Written out, because SQLAlchemy compiles its own upsert anew on every use.
_WATCH = text("""
    INSERT INTO cursors (channel, thread, read_through, latest, ours, scanned_at)
    VALUES (:channel, :thread, coalesce((
        SELECT read_through FROM cursors
        WHERE channel = :channel AND thread = '' AND read_through < :latest
    ), :latest), :latest, :ours, 0)
    ON CONFLICT (channel, thread) DO UPDATE SET
        latest = CASE WHEN excluded.latest > cursors.latest THEN excluded.latest
                      ELSE cursors.latest END,
        ours = cursors.ours OR excluded.ours
""")


def watch(tx: Tx, channel: str, thread: str, *, latest: float, ours: bool) -> None:
    """Note a place that has a message at `latest`.

    A new thread will be read from where its channel has been read to, and anything else from there.
    """
    tx.execute(_WATCH, channel=channel, thread=thread, latest=latest, ours=ours)


def scanned(tx: Tx, cursor: Cursor, *, through: float, newest: float) -> None:
    latest = case((c.latest > newest, c.latest), else_=newest)
    tx.execute(_row(cursor).values(latest=latest), read_through=through, scanned_at=tx.now)


def skipped(tx: Tx, cursor: Cursor, *, for_good: bool) -> None:
    """Send an unreadable place to the back, and among the older ones if that is likely to last."""
    tx.execute(_row(cursor), scanned_at=tx.now, **({"latest": 0.0} if for_good else {}))


def forget(tx: Tx, gone: Collection[str]) -> None:
    tx.execute(delete(cursors).where(c.channel.in_(gone), c.thread == ""))


def _row(cursor: Cursor) -> Update:
    return update(cursors).where(c.channel == cursor.channel, c.thread == cursor.thread)


def channels(tx: Tx) -> set[str]:
    return set(tx.execute(select(c.channel).where(c.thread == "")).scalars())


def least_recently_scanned(
    tx: Tx, within: Collection[str], *, threads: bool, active_since: float, limit: int
) -> tuple[list[Cursor], list[Cursor], list[Cursor]]:
    """Up to `limit` each of the places with unread messages, the recent ones and the older ones."""

    # `+ 0` and `+ ""` keep SQLite from using a column's index. It would choose badly, as it knows
    # nothing of how many threads a channel has, or how few of them are recent.
    def pick(*conditions: ColumnElement[bool], order: ColumnElement[float]) -> list[Cursor]:
        level = c.thread != "" if threads else c.thread == ""
        query = select(cursors).where((c.channel + "").in_(within), level, *conditions)
        return tx.all(Cursor, query.order_by(order).limit(limit))

    read = (c.latest <= c.read_through) & c.ours
    return (
        pick(c.latest > c.read_through, order=c.scanned_at),
        pick(read, c.latest >= active_since, order=c.scanned_at + 0),
        pick(read, c.latest + 0 < active_since, order=c.scanned_at),
    )
