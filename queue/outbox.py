"""The outbox: whatever is to reach people, and each part's way there.

A part goes `pending → sending → posted`. One that is found `sending` was perhaps posted, and its
lease says for how long a copy that nobody has seen yet may still turn up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.dialects.sqlite import insert

from .store import Tx
from .tables import parts, posts

p = posts.c

Kind = Literal["page", "recovery", "report", "answer", "note"]
PRIORITY: Mapping[Kind, int] = {"page": 0, "recovery": 1, "report": 1, "answer": 2, "note": 2}
State = Literal["pending", "posted", "parked"]
Content = dict[str, Any]

ONCALL = "oncall"  # As a channel: wherever the settings send pages when the post goes out.


@dataclass(frozen=True)
class Post:
    id: int
    key: str | None
    kind: Kind
    priority: int
    channel: str
    thread: str
    body: dict[str, Any]
    conversation_id: int | None  # With `agent`, whom a reply under it is for.
    agent: str | None
    state: State
    attempts: int
    not_before: float
    error: str | None
    created_at: float


@dataclass(frozen=True)
class Part:
    marker: str  # Goes out with it, so that a lost post can be found.
    post_id: int
    position: int
    content: Content
    state: Literal["pending", "sending", "posted"]
    sends: int
    sent_at: float
    lease_until: float
    ref: str | None  # The destination's name for it.


_INSERT = insert(posts).on_conflict_do_nothing().returning(p.id)
_UPDATE = update(posts).where(p.id == bindparam("which"))
_FIRST_IN_LANE = select(func.min(p.id)).where(p.state == "pending").group_by(p.channel, p.thread)
_HEADS = select(posts).where(p.id.in_(_FIRST_IN_LANE)).order_by(p.priority, p.id)
_PARTS = select(parts).where(parts.c.post_id == bindparam("post")).order_by(parts.c.position)
_INSERT_PART = insert(parts).returning(parts)
_UPDATE_PART = update(parts).where(parts.c.marker == bindparam("which"))


def add(
    tx: Tx,
    kind: Kind,
    channel: str,
    thread: str,
    body: dict[str, Any],
    *,
    key: str | None = None,
    conversation_id: int | None = None,
    agent: str | None = None,
) -> int | None:
    """Queue a post and return its id, or None if its key has been used."""
    post_id: int | None = tx.execute(
        _INSERT,
        key=key,
        kind=kind,
        priority=PRIORITY[kind],
        channel=channel,
        thread=thread,
        body=body,
        conversation_id=conversation_id,
        agent=agent,
        created_at=tx.now,
    ).scalar()
    if post_id is not None:
        tx.notify("outbox")
    return post_id


def change(tx: Tx, post_id: int, **values: Any) -> None:
    tx.execute(_UPDATE, which=post_id, **values)


def heads(tx: Tx) -> list[Post]:
    """The oldest pending post of each thread, most urgent first. The rest wait behind them."""
    return tx.all(Post, _HEADS)


def in_state(tx: Tx, *states: State) -> list[Post]:
    return tx.all(Post, select(posts).where(p.state.in_(states)).order_by(p.id))


def by_ref(tx: Tx, ref: str) -> Post | None:
    return tx.first(Post, select(posts).join(parts).where(parts.c.ref == ref))


def parts_of(tx: Tx, post_id: int) -> list[Part]:
    return tx.all(Part, _PARTS, post=post_id)


def add_parts(tx: Tx, post_id: int, contents: Sequence[Content], start: int = 0) -> list[Part]:
    return [
        tx.all(Part, _INSERT_PART, marker=uuid4().hex, post_id=post_id, position=at, content=c)[0]
        for at, c in enumerate(contents, start)
    ]


def replace_part(tx: Tx, part: Part, contents: Sequence[Content]) -> None:
    later = [each.content for each in parts_of(tx, part.post_id) if each.position > part.position]
    tx.execute(
        delete(parts).where(parts.c.post_id == part.post_id, parts.c.position >= part.position)
    )
    add_parts(tx, part.post_id, [*contents, *later], part.position)


def change_part(tx: Tx, marker: str, **values: Any) -> None:
    tx.execute(_UPDATE_PART, which=marker, **values)
