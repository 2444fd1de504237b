"""Putting a backup in the store's place.

Whatever was under way when the backup was made may have been finished since, and nothing says
which. So it is all closed without a word, and the next start listens as a first one does.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, Table, delete, select, text, true, update

from . import conversations, datafile, decisions, errands, inbox, ledger, tasks, waits
from . import tables as t
from .datafile import Unfit
from .sqlite import connected, locked, transaction
from .store import Tx

ID_GAP = 10_000
# Without these, a start takes nothing that was written before it, and owes no report or brief.
TIMES = (
    "first_start",
    "channels_listed_at",
    "alive_at",
    "back_at",
    "unread_since",
    "read_until",
    "briefed_at",
)

NextRun = Callable[[str, str, float], float]  # Of a cron expression in a zone, after a time.


@dataclass(frozen=True)
class Restored:
    closed: dict[str, int]  # How many of each thing were under way.
    replaced: Path | None  # Where the store that was there has gone.


def restore(backup: Path, store: Path, next_run: NextRun) -> Restored:
    cure = "name another backup"
    if not (revision := datafile.revision(backup, thorough=True, cure=cure)):
        raise Unfit(f"there is no backup in {backup}: see {datafile.backups(store)}")
    with locked(store), datafile.staged(backup, store) as copy:
        with connected(copy, revision) as connection, transaction(connection):
            closed = _close_all(Tx(connection, time.time(), "restore"), next_run)
        replaced = datafile.backup_place(store, "replaced") if store.exists() else None
        for ending in datafile.ENDINGS:  # A log left behind would be played into the copy.
            part = datafile.beside(store, ending)
            if replaced and part.exists():
                part.replace(datafile.beside(replaced, ending))
            part.unlink(missing_ok=True)
        copy.replace(store)
    datafile.prune(store, "replaced")
    return Restored(closed, replaced)


def _close_all(tx: Tx, next_run: NextRun) -> dict[str, int]:
    def change(table: Table, which: ColumnElement[bool], **values: object) -> int:
        return tx.execute(update(table).where(which), **values).rowcount

    m, p, d, e = t.messages.c, t.posts.c, t.decisions.c, t.errands.c
    unfinished = tx.all(inbox.Message, select(t.messages).where(m.state.in_(inbox.UNFINISHED)))
    inbox.move(tx, unfinished, "cancelled", "it was under way when the backup was made")
    change(t.messages, m.shown != m.state, shown=None)
    change(t.turns, t.turns.c.ended_at.is_(None), ended_at=tx.now)
    change(t.sessions, true(), background=False)
    change(t.ledger, t.ledger.c.fate.in_(("new", "held")), fate="dropped", rule="of a restore")
    change(t.alerts, t.alerts.c.resolved_at.is_(None), resolved_at=tx.now)
    change(t.beats, true(), last_at=tx.now)
    change(t.tasks, t.tasks.c.status == "waiting", asked=True)
    for errand in reversed(errands.all_open(tx)):  # A worker's own workers come first.
        tasks.hand_back(tx, errand.worker_id, errand.caller_id)
        conversations.change(tx, errand.worker_id, ended_at=tx.now)
    owners = {task.owner_id for task in tasks.unfinished(tx)}
    for owner in owners:
        tasks.restart_drive(tx, owner, paused=True)
    tx.execute(delete(t.facts).where(t.facts.c.name.in_(TIMES)))
    _skip_ids(tx)
    ledger.housekeeping(tx, "The store was restored from a backup")
    unsent = p.state.in_(("pending", "parked"))
    return {
        "message": len(unfinished),
        "post": change(t.posts, unsent, state="withdrawn", wanted=False),
        "decision": change(t.decisions, d.state.in_(decisions.LIVE), state="withdrawn"),
        "outage": change(t.outages, t.outages.c.ended_at.is_(None), ended_at=tx.now),
        "errand": change(t.errands, e.state == "open", state="failed", text="cut by a restore."),
        "wait": _end_waits(tx, next_run),
        "standing approval": tx.execute(delete(t.grants)).rowcount,  # It may have been revoked.
        "board": len(owners),
    }


def _end_waits(tx: Tx, next_run: NextRun) -> int:
    """Only the future runs of schedules are sure not to have happened."""
    ended = []
    for wait in waits.every(tx):
        if wait.cron and wait.zone:
            waits.change(tx, wait, due_at=next_run(wait.cron, wait.zone, tx.now))
        elif wait.kind != "schedule" or wait.due_at <= tx.now:
            ended.append(wait)
    return waits.remove(tx, *ended)


def _skip_ids(tx: Tx) -> None:
    """Slack still shows buttons made after the backup. Their refs must not come to mean another."""
    for name, table in t.metadata.tables.items():
        if table.dialect_options["sqlite"]["autoincrement"]:
            row = text("DELETE FROM sqlite_sequence WHERE name = :name RETURNING seq")
            last = tx.execute(row, name=name).scalar() or 0
            row = text("INSERT INTO sqlite_sequence VALUES (:name, :last)")
            tx.execute(row, name=name, last=last + ID_GAP)
