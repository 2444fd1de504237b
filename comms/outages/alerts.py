"""Other systems' alerts. Those of one name and group share an outage, and so does a storm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...queue import outages, watched
from ...queue.outages import Failure
from ...queue.store import Tx
from ...queue.watched import Alert, Silence
from ..body import bullets, code, counted
from ..durations import DAY, MINUTE
from .rules import STORM_AFTER, STORM_WINDOW, silence_of, storm_scope

LINES_A_PAGE = 8
RETRY_WINDOW = 4 * MINUTE  # A sender retries for less than its group interval, five by default.
UNHEARD_LIMIT = DAY  # Firing alerts are repeated, every four hours by default.


def receive(tx: Tx, alerts: Sequence[Alert], resolved_batch: str | None) -> None:
    """Store what a webhook says. One that resolves a whole batch covers alerts that it left out."""
    scopes = _Scopes(tx)
    for alert in alerts:
        known = watched.alert(tx, alert.key)
        if known and known.resolved_at and tx.now - known.resolved_at < RETRY_WINDOW:
            continue  # A late copy of the news that it was firing.
        if known and known.resolved_at is None:
            scope = known.scope  # It stays with its outage for as long as it fires.
        else:
            scope = alert.scope if alert.resolved_at else scopes.of(alert)
        watched.put_alert(tx, replace(alert, scope=scope, started_at=min(alert.started_at, tx.now)))
    if resolved_batch is not None:
        watched.resolve_batch(tx, resolved_batch)
    tx.notify("outages")


class _Scopes:
    """Gives each new alert its outage. What is silenced makes a storm apart from what is not."""

    def __init__(self, tx: Tx) -> None:
        current = [each for each in outages.current(tx) if each.cause == "alert"]
        self._now = tx.now
        self._silences = watched.in_force(tx)
        self._known = {each.scope for each in current} | {each.scope for each in watched.firing(tx)}
        # A storm that is old, or that someone has looked at, would hide what comes next.
        self._recent = self._known - {
            each.scope
            for each in current
            if tx.now - each.failed_at > STORM_WINDOW
            or (_is_storm(each.scope) and each.acknowledged_by)
        }

    def of(self, alert: Alert) -> str:
        if alert.scope in self._known:
            return alert.scope
        silence = self._silence(alert.scope)
        alike = [scope for scope in self._recent if self._silence(scope) == silence]
        if storm := next(filter(_is_storm, alike), None):
            return storm
        title = f"A storm of {code(silence.pattern)} alerts" if silence else "A storm of alerts"
        scope = alert.scope if len(alike) < STORM_AFTER else storm_scope(title, self._now)
        self._known.add(scope)
        self._recent.add(scope)
        return scope

    def _silence(self, scope: str) -> Silence | None:
        return silence_of(scope, self._silences, "alert")


def _is_storm(scope: str) -> bool:
    """Any other alert's scope is its title, which is one line."""
    return "\n" in scope


def check(tx: Tx) -> Iterator[tuple[Failure, float]]:
    watched.resolve_unheard(tx, tx.now - UNHEARD_LIMIT)
    for firing in watched.firing(tx):
        lines = watched.firing_lines(tx, firing.scope, LINES_A_PAGE)
        listing = bullets(lines, LINES_A_PAGE, total=firing.count)
        failure = Failure(
            cause="alert",
            scope=firing.scope,
            title=firing.scope.partition("\n")[0],
            detail=f"{counted(firing.count, 'alert')}:\n{listing}",
            cure="Reply under this page, and an agent will look into it.",
        )
        yield failure, firing.since
