"""What the store forgets. Each rule walks its table a few rows a transaction.

Finished rows go after `history`. A conversation keeps its gist, and its thread its routing, until
nothing has happened there for `silence`; then it ends, and goes as any ended one does.
No row goes while another refers to it, so the rules take children before parents.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Table,
    and_,
    bindparam,
    case,
    delete,
    exists,
    func,
    or_,
    select,
    true,
    tuple_,
    update,
)

from . import decisions, facts, inbox, spend, tasks
from . import tables as t
from .store import Tx

ROWS_A_STEP = 100
GIST = 6  # How many of a conversation's latest messages and posts of each kind it keeps.

Condition = ColumnElement[bool]
Key = tuple[Any, ...]
ALWAYS = true()
c, m, p = t.conversations.c, t.messages.c, t.posts.c


@dataclass(frozen=True)
class Rule:
    table: Table
    old: Condition
    unneeded: Condition = ALWAYS
    in_order: bool = False  # Its rows age in the order of their ids, so a walk can stop early.
    ends: bool = False  # The row is ended, not removed.


def rules(now: float, history: float, silence: float) -> Iterator[Rule]:
    past, long_past = now - history, now - max(history, silence)

    def over(conversation_id: Column[int]) -> Condition:
        return exists().where(c.id == conversation_id, c.ended_at < past)

    idle = c.ended_at.is_(None) & (c.started_at < long_past)
    yield Rule(t.conversations, idle, ~_in_use(long_past), ends=True)
    e = t.ledger.c
    decided = e.fate.is_(None) | e.fate.not_in(("new", "held"))
    yield Rule(t.ledger, e.at < past, decided, in_order=True)
    routes = _routes() & ((m.queued_at >= long_past) | _live_at(m.channel, m.thread))
    gist = _live(m.conversation_id) & _in_gist(t.messages, "kind", "state")
    finished = m.state.not_in(inbox.UNFINISHED)
    yield Rule(t.messages, m.queued_at < past, finished & ~routes & ~gist, in_order=True)
    turn, later = t.turns.c, t.turns.alias().c
    followed = exists().where(
        later.conversation_id == turn.conversation_id, later.started_at > turn.started_at
    )
    yield Rule(t.turns, turn.ended_at < past, followed | ~_live(turn.conversation_id))
    d = t.decisions.c
    gist = _live(d.conversation_id) & _in_gist(t.decisions, "kind")
    finished = d.state.not_in(decisions.LIVE)
    yield Rule(t.decisions, d.created_at < past, finished & ~gist, in_order=True)
    yield Rule(t.outages, t.outages.c.ended_at < past)
    gist = _live(p.conversation_id) & _in_gist(t.posts, "kind")
    finished = p.state.in_(("posted", "withdrawn"))
    yield Rule(t.posts, p.created_at < past, finished & ~gist, in_order=True)
    task, part = t.tasks.c, t.tasks.alias().c
    parent = exists().where(part.board == task.board, part.parent == task.name)
    yield Rule(t.tasks, task.changed_at < past, task.status.not_in(tasks.UNFINISHED) & ~parent)
    yield Rule(t.errands, over(t.errands.c.worker_id), t.errands.c.state != "open")
    yield Rule(t.drives, over(t.drives.c.conversation_id))
    yield Rule(t.grants, over(t.grants.c.conversation_id))
    yield Rule(t.spend, t.spend.c.day < spend.day(max(0.0, long_past)))
    yield Rule(t.conversations, c.ended_at < past)
    at = t.cursors.c
    read = ~at.ours & (at.latest <= at.read_through)
    quiet = (at.latest < long_past) | (read & (at.latest < past))
    yield Rule(t.cursors, quiet, (at.thread != "") & ~_live_at(at.channel, at.thread))
    yield Rule(t.alerts, t.alerts.c.resolved_at < past)
    yield Rule(t.silences, t.silences.c.until < past)
    yield Rule(t.pings, t.pings.c.at < past)


def step(tx: Tx, rule: Rule, after: Key) -> tuple[int, Key | None]:
    """Apply a rule to the next rows. Returns how many it took, and where to go on from."""
    table, key = rule.table, list(rule.table.primary_key)
    free = and_(rule.unneeded, *(() if rule.ends else _unreferenced(table)))
    # As a column and not a filter, so that no index tempts SQLite beyond these rows.
    fate = case((rule.old, case((free, "goes"), else_="stays")), else_="young")
    rows = select(fate, *key).where(tuple_(*key) > after if after else true()).order_by(*key)
    seen = tx.execute(rows.limit(ROWS_A_STEP)).all()
    doomed = [tuple(row[1:]) for row in seen if row[0] == "goes"]
    if doomed:
        _take(tx, rule, doomed)
    done = all(row[0] == "young" for row in seen) if rule.in_order else not seen
    return len(doomed), None if done else tuple(seen[-1][1:])


def _take(tx: Tx, rule: Rule, keys: list[Key]) -> None:
    table, firsts = rule.table, [key[0] for key in keys]
    if table is t.posts:
        tx.execute(delete(t.parts).where(t.parts.c.post_id.in_(firsts)))
    if table is t.messages:
        newest = tx.execute(select(func.max(m.written_at)).where(m.id.in_(firsts))).scalar_one()
        facts.put(tx, "horizon", max(newest, horizon(tx)))
    change = update(table).values(ended_at=tx.now) if rule.ends else delete(table)
    one = change.where(*(each == bindparam(f"k{n}") for n, each in enumerate(table.primary_key)))
    tx.connection.execute(one, [{f"k{n}": each for n, each in enumerate(key)} for key in keys])


def horizon(tx: Tx) -> float:
    """A message from this time or before, if it is not in the store, may have been forgotten."""
    return facts.get(tx, "horizon") or 0.0


def _unreferenced(table: Table) -> Iterator[Condition]:
    for other in t.metadata.tables.values():
        for link in other.foreign_keys:
            if link.column.table is table and other is not t.parts:  # They go with their post.
                yield ~exists().where(other.alias().c[link.parent.name] == link.column)
    if (number := table.autoincrement_column) is not None:  # Or SQLite would use its id again.
        yield number < select(func.max(table.alias().c[number.name])).scalar_subquery()


def _in_use(since: float) -> Condition:
    """Of a conversation: something has happened in it since then, or is still to happen."""
    errand = t.errands.c
    uses = (
        (m.conversation_id, (m.queued_at >= since) | m.state.in_(inbox.UNFINISHED)),
        (p.conversation_id, (p.created_at >= since) | p.state.in_(("pending", "parked"))),
        (t.turns.c.conversation_id, t.turns.c.ended_at.is_(None)),
        (t.decisions.c.conversation_id, t.decisions.c.state.in_(decisions.LIVE)),
        (t.tasks.c.owner_id, t.tasks.c.status.in_(tasks.UNFINISHED)),
        (errand.worker_id, errand.state == "open"),
        (errand.caller_id, errand.state == "open"),
        (t.sessions.c.conversation_id, true()),
        (t.waits.c.conversation_id, true()),
        (t.desks.c.conversation_id, true()),
        (t.attached.c.conversation_id, true()),
    )
    return or_(*(exists().where(whose == c.id, state) for whose, state in uses))


def _live(conversation_id: Column[int]) -> Condition:
    return exists().where(c.id == conversation_id, c.ended_at.is_(None))


def _live_at(channel: Column[str], thread: Column[str]) -> Condition:
    return exists().where(c.channel == channel, c.thread == thread, c.ended_at.is_(None))


def _routes() -> Condition:
    """Of a message: where the next reply in its thread goes depends on it."""
    later = t.messages.alias().c
    replaced = exists().where(
        later.channel == m.channel,
        later.thread == m.thread,
        later.written_at > m.written_at,
        inbox.routes(later),
    )
    began_it = (m.kind == "command") & (m.key == m.channel + ":" + m.thread)
    return began_it | (inbox.routes(m) & ~replaced)


def _in_gist(table: Table, *alike: str) -> Condition:
    """Of a row: it is the first of its sort in its conversation, or one of the latest."""
    other = table.alias().c
    same = (other[name] == table.c[name] for name in ("conversation_id", *alike))
    peers = select(other.id).where(*same).correlate(table)
    many_since = peers.where(other.id > table.c.id).limit(1).offset(GIST - 1).scalar_subquery()
    return many_since.is_(None) | ~peers.where(other.id < table.c.id).exists()
