"""Other systems' alerts. Those of one name and group share an outage, and so does a storm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...queue import outages, watched
from ...queue.outages import Failure
from ...queue.store import Tx
from ...queue.watched import Alert
from ..body import counted
from ..policy import DAY, MINUTE

STORM = "A storm of alerts"
STORM_AFTER, STORM_WINDOW = 4, 15 * MINUTE  # So many pages in that time, and the rest share one.
LINES_A_PAGE = 8
RETRY_WINDOW = 4 * MINUTE  # A sender retries for less than its group interval, five by default.
UNHEARD_LIMIT = DAY  # Firing alerts are repeated, every four hours by default.


def receive(tx: Tx, alerts: Sequence[Alert], resolved_batch: str | None) -> None:
    """Store what a webhook says. One that resolves a whole batch covers alerts that it left out."""
    current = [each for each in outages.current(tx) if each.cause == "alert"]
    scopes = {each.scope for each in current} | {each.scope for each in watched.firing(tx)}
    # An outage that the next review will open is as recent as can be.
    recent = scopes - {each.scope for each in current if tx.now - each.failed_at > STORM_WINDOW}
    for alert in alerts:
        known = watched.alert(tx, alert.key)
        if known and known.resolved_at and tx.now - known.resolved_at < RETRY_WINDOW:
            continue  # A late copy of the news that it was firing.
        scope = known.scope if known else alert.scope
        if scope not in scopes and alert.resolved_at is None:
            scope = scope if len(recent) < STORM_AFTER else STORM
            scopes.add(scope)
            recent.add(scope)
        watched.put_alert(tx, replace(alert, scope=scope, started_at=min(alert.started_at, tx.now)))
    if resolved_batch is not None:
        watched.resolve_batch(tx, resolved_batch)
    tx.notify("outages")


def check(tx: Tx) -> Iterator[tuple[Failure, float]]:
    watched.resolve_unheard(tx, tx.now - UNHEARD_LIMIT)
    for firing in watched.firing(tx):
        lines = watched.firing_lines(tx, firing.scope, LINES_A_PAGE)
        if more := firing.count - len(lines):
            lines.append(f"and {more} more")
        failure = Failure(
            cause="alert",
            scope=firing.scope,
            title=firing.scope,
            detail="\n".join(
                [f"{counted(firing.count, 'alert')}:", *(f"- {line}" for line in lines)]
            ),
            cure="Reply under this page, and an agent will look into it.",
        )
        yield failure, firing.since
