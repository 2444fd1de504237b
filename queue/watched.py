"""What other systems have asked us to page for, and the silences that cover planned work."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, delete, func, select, update

from .store import Tx
from .tables import alerts, beats, silences

a = alerts.c
SLACKNESS = 0.1  # A job that runs on the minute does not beat on it.


@dataclass(frozen=True, kw_only=True)
class Alert:
    key: str  # The fingerprint and the start: firing again later is another alert.
    batch: str  # The sender's own group.
    scope: str  # The outage that it belongs to.
    line: str  # Markdown.
    started_at: float
    heard_at: float
    resolved_at: float | None = None


@dataclass(frozen=True)
class Firing:
    scope: str
    count: int
    since: float


@dataclass(frozen=True)
class Beat:
    name: str
    every: float
    last_at: float
    forgiven: bool  # Its last beat was taken on trust.

    @property
    def due(self) -> float:
        return self.last_at + self.every * (1 + SLACKNESS) + 1


@dataclass(frozen=True)
class Silence:
    pattern: str
    until: float
    author: str


_FIRING = a.resolved_at.is_(None)
_SUMMARY = select(a.scope, func.count().label("count"), func.min(a.started_at).label("since"))
_BY_SCOPE = _SUMMARY.where(_FIRING).group_by(a.scope)
_UNHEARD = select(a.key).where(_FIRING, a.heard_at < bindparam("since"))
_BEATS = select(beats)
_IN_FORCE = select(silences).where(silences.c.until > bindparam("now"))
_ALERT = select(alerts).where(a.key == bindparam("which"))


def alert(tx: Tx, key: str) -> Alert | None:
    return tx.first(Alert, _ALERT, which=key)


def put_alert(tx: Tx, row: Alert) -> None:
    tx.put(alerts, **vars(row))


def firing(tx: Tx) -> list[Firing]:
    found = tx.all(Firing, _BY_SCOPE)
    return sorted(found, key=lambda each: each.scope)  # Not by the database's own collation.


def firing_lines(tx: Tx, scope: str, limit: int) -> list[str]:
    query = select(a.line).where(_FIRING, a.scope == scope).order_by(a.started_at, a.key)
    return list(tx.execute(query.limit(limit)).scalars())


def resolve_batch(tx: Tx, batch: str) -> None:
    _resolve(tx, a.batch == batch)


def resolve_unheard(tx: Tx, since: float) -> None:
    # Each review asks this, and on PostgreSQL even an update of nothing holds up other nodes.
    if tx.execute(_UNHEARD, since=since).first():
        _resolve(tx, a.heard_at < since)


def _resolve(tx: Tx, condition: ColumnElement[bool]) -> None:
    tx.execute(update(alerts).where(_FIRING, condition), resolved_at=tx.now)


def all_beats(tx: Tx) -> list[Beat]:
    return sorted(tx.all(Beat, _BEATS), key=lambda each: each.name)


def put_beat(tx: Tx, name: str, every: float) -> None:
    tx.put(beats, name=name, every=every, last_at=tx.now, forgiven=False)
    tx.notify("outages")


def forgive_beats(tx: Tx, away_since: float) -> None:
    """A job is not to blame for one beat that came while the bot was not there to hear it."""
    for beat in all_beats(tx):
        earliest = beat.last_at + beat.every * (1 - SLACKNESS)
        if not beat.forgiven and away_since <= beat.due and earliest <= tx.now:
            tx.put(beats, name=beat.name, every=beat.every, last_at=tx.now, forgiven=True)


def remove_beat(tx: Tx, name: str) -> bool:
    tx.notify("outages")
    return tx.execute(delete(beats).where(beats.c.name == name)).rowcount > 0


def in_force(tx: Tx) -> list[Silence]:
    found = tx.all(Silence, _IN_FORCE, now=tx.now)
    return sorted(found, key=lambda each: each.pattern)


def put_silence(tx: Tx, silence: Silence) -> None:
    tx.put(silences, **vars(silence))
    tx.notify("outages")
