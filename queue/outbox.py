"""The outbox: whatever is to reach people, and each part's way there.

A part goes `pending → sending → posted`. One that is found `sending` was perhaps posted, and its
lease says for how long a copy that nobody has seen yet may still turn up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from sqlalchemy import bindparam, delete, func, insert, select, update

from .store import Tx
from .tables import parts, posts

p = posts.c

Kind = Literal[
    "page",
    "question",
    "acknowledgement",
    "recovery",
    "report",
    "answer",
    "note",
    "edit",
    "retraction",
    "update",
    "progress",
]
PRIORITY: Mapping[Kind, int] = {
    **dict.fromkeys(("page", "question"), 0),
    **dict.fromkeys(("acknowledgement", "recovery", "report"), 1),
    **dict.fromkeys(("answer", "note"), 2),
    **dict.fromkeys(("edit", "retraction", "update", "progress"), 3),
}
State = Literal["pending", "posted", "parked", "withdrawn"]
Content = dict[str, Any]

# As channels: wherever the settings send such posts at the time that they go out.
ONCALL, FEED, HOME, PAGERDUTY = "oncall", "feed", "home", "pagerduty"
EDIT_EVERY = 2.0


@dataclass(frozen=True, kw_only=True)
class Post:
    id: int
    key: str | None = None
    kind: Kind
    priority: int = 0
    channel: str
    thread: str
    body: dict[str, Any]
    conversation_id: int | None = None  # With `agent`, whom a reply under it is for.
    agent: str | None = None
    state: State = "pending"
    attempts: int = 0
    not_before: float = 0.0
    error: str | None = None
    lane: str = ""  # Posts in one lane go in order, one at a time.
    edits: int | None = None
    wanted: bool = True  # If not, it is withdrawn as soon as it is known not to have gone out.
    created_at: float

    @property
    def ref(self) -> str:
        return f"p{self.id}"


@dataclass(frozen=True, kw_only=True)
class Part:
    marker: str  # Goes out with it, so that a lost post can be found.
    post_id: int = 0
    position: int = 0
    content: Content
    state: Literal["pending", "sending", "posted"] = "pending"
    sends: int = 0
    sent_at: float = 0.0
    lease_until: float = 0.0
    ref: str | None = None  # The destination's name for it.


_INSERT = insert(posts).returning(p.id)
_BY_KEY = select(p.id).where(p.key == bindparam("key"))
_UPDATE = update(posts).where(p.id == bindparam("which"))
_FIRST_IN_LANE = select(func.min(p.id)).where(p.state == "pending").group_by(p.lane)
_BY_ID = select(posts).where(p.id == bindparam("which"))
_HEADS = select(posts).where(p.id.in_(_FIRST_IN_LANE)).order_by(p.priority, p.id)
_PARTS = select(parts).where(parts.c.post_id == bindparam("post")).order_by(parts.c.position)
_PART = select(parts).where(parts.c.marker == bindparam("which"))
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
    edits: int | None = None,
    not_before: float = 0.0,
) -> int | None:
    """Queue a post and return its id, or None if its key has been used."""
    if key and tx.execute(_BY_KEY, key=key).first():
        return None
    lane = f"edit:{edits}" if edits else f"{channel}:{thread}"
    if kind in ("page", "progress") and channel != PAGERDUTY:
        lane = uuid4().hex  # A page waits for nothing, and nothing waits for progress.
    post_id: int = tx.execute(
        _INSERT,
        key=key,
        kind=kind,
        priority=PRIORITY[kind],
        channel=channel,
        thread=thread,
        body=body,
        conversation_id=conversation_id,
        agent=agent,
        lane=lane,
        edits=edits,
        not_before=not_before,
        created_at=tx.now,
    ).scalar_one()
    tx.notify("outbox")
    return post_id


def adopt(tx: Tx, post: Post, part: Part) -> int | None:
    """Record a post of one part that was sent, or perhaps sent, without the outbox."""
    post_id = add(tx, post.kind, post.channel, post.thread, post.body)
    tx.execute(_UPDATE, which=post_id, state="posted" if part.ref else "pending")
    tx.execute(insert(parts), **vars(part) | {"post_id": post_id})
    return post_id


def revise(tx: Tx, post: Post, body: dict[str, Any]) -> None:
    """Make a post say `body`: before it goes out, or by an edit after. The newest edit wins."""
    edits = select(posts).where(p.edits == post.id, p.kind == "edit")
    last = tx.first(Post, edits.order_by(p.id.desc()).limit(1)) or post
    if body == last.body:
        return
    if last is post and all(part.state == "pending" for part in parts_of(tx, post.id)):
        tx.execute(delete(parts).where(parts.c.post_id == post.id))
        change(tx, post.id, body=body)
        return
    unsent = last is not post and last.state == "pending"
    if unsent:
        change(tx, last.id, state="withdrawn")
    at = last.not_before if unsent else max(last.created_at, last.not_before) + EDIT_EVERY
    add(tx, "edit", post.channel, post.thread, body, edits=post.id, not_before=at)


def remove(tx: Tx, post_id: int) -> None:
    """Take a post back, by deleting it if it has gone out. An edit to no text is a deletion."""
    want(tx, post_id, False)
    if (post := get(tx, post_id)).state != "withdrawn":
        revise(tx, post, post.body | {"text": ""})


def answers_below(tx: Tx, post_id: int) -> list[Post]:
    above = get(tx, post_id)
    there = select(posts).where(p.channel == above.channel, p.thread == above.thread)
    return tx.all(Post, there.where(p.id > post_id, p.kind == "answer"))


def answers(tx: Tx, conversation_id: int, limit: int) -> list[Post]:
    query = select(posts).where(p.conversation_id == conversation_id, p.kind == "answer")
    return tx.all(Post, query.order_by(p.id.desc()).limit(limit))


def want(tx: Tx, post_id: int, wanted: bool) -> None:
    """Withdraw a post if it has not gone out, or take that back."""
    post = get(tx, post_id)
    if post.wanted == wanted or post.state == "posted":
        return
    in_doubt = any(part.state != "pending" for part in parts_of(tx, post_id))
    state = "pending" if wanted or (in_doubt and post.state == "pending") else "withdrawn"
    change(tx, post_id, wanted=wanted, state=state)
    tx.notify("outbox")


def retry(tx: Tx, post: Post) -> None:
    """Revive a parked post, or end a pending one's backoff."""
    change(tx, post.id, state="pending", attempts=0, not_before=0.0)
    tx.notify("outbox")


def hasten(tx: Tx) -> int:
    """End the backoff of all that is pending. Returns how many new posts that is."""
    backing_off = update(posts).where(p.state == "pending", p.attempts > 0)
    tx.execute(backing_off, attempts=0, not_before=0.0)
    tx.notify("outbox")
    return sum(post.wanted and not post.edits for post in in_state(tx, "pending"))


def find(tx: Tx, post_id: int) -> Post | None:
    return tx.first(Post, _BY_ID, which=post_id)


def get(tx: Tx, post_id: int) -> Post:
    return tx.one(Post, _BY_ID, which=post_id)


def change(tx: Tx, post_id: int, **values: Any) -> None:
    tx.execute(_UPDATE, which=post_id, **values)


def heads(tx: Tx) -> list[Post]:
    """The oldest pending post of each lane, most urgent first. The rest wait behind them."""
    found = tx.all(Post, _HEADS)
    return [post for post in found if not post.edits or get(tx, post.edits).state != "pending"]


def in_state(tx: Tx, *states: State) -> list[Post]:
    return tx.all(Post, select(posts).where(p.state.in_(states)).order_by(p.id))


def by_ref(tx: Tx, ref: str) -> Post | None:
    return tx.first(Post, select(posts).join(parts).where(parts.c.ref == ref).order_by(p.id))


def ref_of(tx: Tx, post_id: int | None) -> str | None:
    """The destination's name for a post, once its first part is there."""
    return next((part.ref for part in parts_of(tx, post_id)), None) if post_id else None


def parts_of(tx: Tx, post_id: int) -> list[Part]:
    return tx.all(Part, _PARTS, post=post_id)


def part(tx: Tx, marker: str) -> Part | None:
    return tx.first(Part, _PART, which=marker)


def add_parts(tx: Tx, post_id: int, contents: Sequence[Content], start: int = 0) -> list[Part]:
    return [
        tx.one(Part, _INSERT_PART, marker=uuid4().hex, post_id=post_id, position=at, content=each)
        for at, each in enumerate(contents, start)
    ]


def replace_part(tx: Tx, part: Part, contents: Sequence[Content]) -> None:
    later = [each.content for each in parts_of(tx, part.post_id) if each.position > part.position]
    from_there = (parts.c.post_id == part.post_id) & (parts.c.position >= part.position)
    tx.execute(delete(parts).where(from_there))
    add_parts(tx, part.post_id, [*contents, *later], part.position)


def change_part(tx: Tx, marker: str, **values: Any) -> None:
    tx.execute(_UPDATE_PART, which=marker, **values)
