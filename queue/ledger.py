"""The ledger: what happened, and why. It feeds `why`, the brief and the feed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, func, insert, or_, select, update

from . import facts
from .store import Tx
from .tables import ledger

e = ledger.c

# `history` explains a message, post or outage. `housekeeping` is counted in the brief.
# The rest is news from a workspace, which the feed's rules may post.
Kind = Literal["history", "housekeeping", "update", "question", "resumed"]
Fate = Literal["new", "held", "posted", "folded", "summarised", "dropped"]
SUPPRESSED: tuple[Fate, ...] = ("folded", "summarised", "dropped")


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: int
    at: float
    kind: Kind
    text: str
    subject: str | None = None  # A message's key, or a ref such as p5 or o3.
    link: str | None = None  # Another subject, which goes on with the story.
    conversation_id: int | None = None
    workspace: str | None = None
    fate: Fate | None = None
    rule: str | None = None  # Why it met that fate.


_UNDECIDED = e.fate.in_(("new", "held"))
_INSERT = insert(ledger)


def record(
    tx: Tx, subject: str, text: str, conversation_id: int | None = None, link: str | None = None
) -> None:
    about = {"subject": subject, "conversation_id": conversation_id, "link": link}
    tx.execute(_INSERT, at=tx.now, kind="history", text=text, **about)


def record_once(tx: Tx, subject: str, text: str, conversation_id: int | None = None) -> None:
    if not tx.execute(select(e.id).where(e.subject == subject, e.text == text)).first():
        record(tx, subject, text, conversation_id)


def housekeeping(tx: Tx, text: str) -> None:
    tx.execute(_INSERT, at=tx.now, kind="housekeeping", text=text)


def news(tx: Tx, kind: Kind, workspace: str, text: str, conversation_id: int | None = None) -> int:
    row = _INSERT.returning(e.id)
    about = {"workspace": workspace, "conversation_id": conversation_id}
    tx.notify("feed")
    return int(tx.execute(row, at=tx.now, kind=kind, text=text, fate="new", **about).scalar_one())


def decide(
    tx: Tx, entries: Iterable[Entry], fate: Fate, rule: str, link: str | None = None
) -> None:
    if ids := [entry.id for entry in entries if (entry.fate, entry.rule) != (fate, rule)]:
        tx.execute(update(ledger).where(e.id.in_(ids)), fate=fate, rule=rule, link=link)
        if fate in SUPPRESSED:
            counts = suppressed(tx)
            facts.put(tx, "suppressed", counts | {fate: counts[fate] + len(ids)})


def suppressed(tx: Tx) -> dict[str, int]:
    """How much news has ever met each fate that spares a post."""
    counts = facts.get(tx, "suppressed") or {}
    return {fate: counts.get(fate, 0) for fate in SUPPRESSED}


def undecided(tx: Tx, limit: int) -> list[Entry]:
    """News that is yet to be posted or dropped: the newest, if there is more than `limit`."""
    return _latest(tx, _UNDECIDED, limit)


def undecided_of(tx: Tx, conversation_id: int, limit: int) -> list[Entry]:
    return _latest(tx, _UNDECIDED & (e.conversation_id == conversation_id), limit)


def by_id(tx: Tx, entry_id: int) -> list[Entry]:
    return _latest(tx, e.id == entry_id, 1)


def about(tx: Tx, subjects: Iterable[str], limit: int) -> list[Entry]:
    wanted = list(subjects)
    return _latest(tx, or_(e.subject.in_(wanted), e.link.in_(wanted)), limit)


def of_conversation(tx: Tx, conversation_id: int, limit: int) -> list[Entry]:
    return _latest(tx, e.conversation_id == conversation_id, limit)


def news_since(tx: Tx, since: float, limit: int) -> list[Entry]:
    return _latest(tx, e.kind.in_(("update", "question", "resumed")) & (e.at >= since), limit)


def housekeeping_since(tx: Tx, since: float) -> dict[str, int]:
    """How often each thing happened, commonest first."""
    query = select(e.text, func.count()).where(e.kind == "housekeeping", e.at >= since)
    order = func.count().desc(), func.min(e.id)
    return dict(tx.execute(query.group_by(e.text).order_by(*order)).all())


def _latest(tx: Tx, condition: ColumnElement[bool], limit: int) -> list[Entry]:
    return tx.all(Entry, select(ledger).where(condition).order_by(e.id.desc()).limit(limit))[::-1]
