"""The ledger as it grows, for the log and the metrics."""

from dataclasses import dataclass

from sqlalchemy import Integer, bindparam, case, cast, func, select

from .ledger import Kind
from .store import Tx
from .tables import ledger, messages, posts

e = ledger.c


@dataclass(frozen=True)
class Happening:
    id: int
    at: float
    kind: Kind
    text: str
    subject: str | None
    conversation_id: int | None
    link: str | None
    message_id: int | None
    post_kind: str | None
    queued_at: float | None  # Of the message or the post that it is about.


_OF_A_POST = e.subject.startswith("p") & ~e.subject.contains(":")  # A message's key has one.
_POST = posts.c.id == case((_OF_A_POST, cast(func.substr(e.subject, 2), Integer)))
_AFTER = (
    select(
        *(e.id, e.at, e.kind, e.text, e.subject, e.conversation_id, e.link),
        messages.c.id.label("message_id"),
        posts.c.kind.label("post_kind"),
        func.coalesce(messages.c.queued_at, posts.c.created_at).label("queued_at"),
    )
    .select_from(ledger.outerjoin(messages, messages.c.key == e.subject).outerjoin(posts, _POST))
    .where(e.id > bindparam("after"))
    .order_by(e.id)
    .limit(bindparam("most"))
)


def last_id(tx: Tx) -> int:
    return tx.execute(select(func.max(e.id))).scalar() or 0


def after(tx: Tx, entry_id: int, limit: int) -> list[Happening]:
    return tx.all(Happening, _AFTER, after=entry_id, most=limit)
