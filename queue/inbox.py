"""The inbox: whatever is to reach an agent, and its way there."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, get_args

from sqlalchemy import (
    ColumnCollection,
    ColumnElement,
    Executable,
    bindparam,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from . import facts, ledger
from .conversations import Conversation
from .store import Tx
from .tables import conversations, messages

c, m = conversations.c, messages.c

State = Literal["queued", "sent", "confirmed", "answered", "cancelled", "parked"]

# The whole lifecycle: each state, and those that it may be reached from.
SOURCES: Mapping[State, tuple[State, ...]] = {
    "queued": ("queued", "sent", "confirmed", "parked"),
    "sent": ("queued",),
    "confirmed": ("sent",),
    "answered": ("sent", "confirmed"),
    "cancelled": ("queued", "sent", "confirmed", "parked"),
    "parked": ("queued", "sent", "confirmed"),
}
UNFINISHED = SOURCES["cancelled"]

# From the bot to an agent. A `cue` goes with a person's matter and a `schedule` is one, so their
# answers post at once, as does that to an `unpause`: a verdict that its agent must take before it
# changes anything. The rest set an agent going with nobody waiting.
Cue = Literal["cue", "unpause", "schedule", "errand", "wake", "report", "waited", "nudge"]
QUIET: tuple[Cue, ...] = ("errand", "wake", "report", "waited", "nudge")
# These reach no agent, and are kept so that a second copy is known.
Noted = Literal[
    "verdict", "command", "refused", "barred", "deleted", "stopped", "looping", "aside", "failed"
]
Kind = Literal["person", "bot", "compact", Cue, Noted]
FOR_AGENT: tuple[Kind, ...] = ("person", "bot", "compact", *get_args(Cue))
SAID: tuple[Kind, ...] = ("person", "verdict", "schedule")  # A person has had a say.
# The last of these in a thread says where the next reply goes.
ROUTING: tuple[Kind, ...] = ("person", "bot", "verdict", "aside")
_FIRST_STATE: Mapping[Kind, State] = {**dict.fromkeys(FOR_AGENT, "queued"), "verdict": "answered"}
_RECEIVED: Mapping[Kind, str] = {
    **dict.fromkeys(FOR_AGENT, "queued"),
    **{kind: f"queued by the bot ({kind})" for kind in get_args(Cue)},
    "verdict": "taken as the answer to a decision",
    "looping": "dropped: bots have written too often since a person last did",
    "refused": "refused: its author is not in `slack.allow`",
    "barred": "refused: its author is not in that agent's `allow`",
    "stopped": "stopped before it arrived",
    "command": "carried out as a command",
    "deleted": "deleted before it arrived",
    "aside": "addressed to someone else, so the bot keeps out of the thread until it is named",
    "failed": "dropped, and its author told: it met a fault in wakeline, which the log shows",
}


@dataclass(frozen=True, kw_only=True)
class Arrival:
    key: str
    second_key: str | None = None
    kind: Kind = "person"
    conversation_id: int | None = None
    channel: str
    thread: str  # Where the answer goes.
    ref: str | None = None  # The source's own name for it, if it can show a reaction.
    author: str
    text: str
    enclosed: list[str] = field(default_factory=list)  # Others' words that came with it.
    files: list[dict[str, str]] = field(default_factory=list)  # The `id` and `name` of each.
    with_thread: bool = False  # The agent needs the thread so far to make sense of it.
    written_at: float
    edited_at: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Message(Arrival):
    id: int
    queued_at: float
    state: State
    shown: State | Literal[""] | None  # The state that its reaction shows. None: it gets none.
    turn_id: str | None
    delivery: str | None
    taken: bool  # The agent has had it, so it is continued and never sent again.
    attempts: int
    resumes: int
    failing_since: float | None
    next_try_at: float


@dataclass(frozen=True)
class Backlog:
    """One conversation's messages in one state."""

    conversation_id: int
    node: str
    agent: str
    channel: str
    thread: str
    title: str
    state: State
    count: int
    oldest: float


_INSERT = insert(messages)
_BY_KEY = select(messages).where(
    or_(m.key == bindparam("key"), m.second_key == bindparam("second_key"))
)


def routes(row: ColumnCollection[str, Any]) -> ColumnElement[bool]:
    """Whether a message says where the next reply goes. A worker only shares its thread."""
    guest = exists().where(c.id == row.conversation_id, c.worker, c.thread == row.thread)
    return or_(*(row.kind == kind for kind in ROUTING)) & ~guest.correlate_except(conversations)


_BEFORE = (
    select(messages)
    .where(m.channel == bindparam("channel"), m.thread == bindparam("thread"))
    .where(m.written_at < bindparam("before"), routes(m))
    .order_by(m.written_at.desc(), m.id.desc())
    .limit(1)
)
_IN_STATE = (
    select(messages)
    .where(m.state == bindparam("state"), m.conversation_id == bindparam("conversation"))
    .order_by(m.written_at, m.id)
)
_OF_TURN = select(messages).where(m.turn_id == bindparam("turn")).order_by(m.written_at, m.id)
_UPDATE = update(messages).where(m.id == bindparam("which"))


def add(tx: Tx, arrival: Arrival) -> None:
    state = _FIRST_STATE.get(arrival.kind, "cancelled")
    reacts = state != "cancelled" and arrival.ref
    tx.execute(
        _INSERT, **vars(arrival), queued_at=tx.now, state=state, shown="" if reacts else None
    )
    ledger.record(tx, arrival.key, _RECEIVED[arrival.kind], arrival.conversation_id)
    if state != "cancelled":
        _announce(tx, arrival)


def find(tx: Tx, key: str, second_key: str | None = None) -> Message | None:
    return tx.first(Message, _BY_KEY, key=key, second_key=second_key)


def by_id(tx: Tx, message_id: int) -> Message | None:
    return tx.first(Message, select(messages).where(m.id == message_id))


def before(tx: Tx, channel: str, thread: str, time: float) -> Message | None:
    """The last message or aside that was written in that place before `time`."""
    return tx.first(Message, _BEFORE, channel=channel, thread=thread, before=time)


def in_state(tx: Tx, conversation_id: int, *states: State) -> list[Message]:
    """A conversation's messages, in the order that they were written within each state."""
    return [
        message
        for state in states
        for message in tx.all(Message, _IN_STATE, conversation=conversation_id, state=state)
    ]


def next_queued(tx: Tx, conversation_id: int) -> Message | None:
    return next(iter(in_state(tx, conversation_id, "queued")), None)


def awaited(batch: Iterable[Message]) -> bool:
    """Whether a person waits for the answer to any of these."""
    return any(message.kind not in QUIET for message in batch)


def in_flight(tx: Tx, turn_id: str) -> list[Message]:
    """What a turn still has to answer."""
    found = tx.all(Message, _OF_TURN, turn=turn_id)
    return [message for message in found if message.state in SOURCES["answered"]]


def move(
    tx: Tx,
    moved: Iterable[Message],
    state: State,
    why: str = "",
    /,
    *,
    link: str | None = None,
    **values: Any,
) -> None:
    for message in moved:
        if message.state not in SOURCES[state]:
            raise ValueError(f"message {message.id} cannot go from {message.state} to {state}")
        change(tx, message.id, state=state, **values)
        said = f"{state}: {why}" if why else state
        ledger.record(tx, message.key, said, message.conversation_id, link)
        tx.notify("reactions")
        if state == "queued":
            _announce(tx, message)


def requeue(tx: Tx, moved: Iterable[Message], why: str, **values: Any) -> None:
    """Queue messages as if they had just come, with their failures forgotten."""
    values |= {"attempts": 0, "resumes": 0, "failing_since": None, "next_try_at": 0.0}
    move(tx, moved, "queued", why, **values, queued_at=tx.now)


def retry(tx: Tx, message: Message) -> None:
    """Revive a parked message, or end a queued one's backoff."""
    if message.state == "parked":
        requeue(tx, [message], "revived")
    else:
        move(tx, [message], "queued", "woken", next_try_at=0.0)


def change(tx: Tx, message_id: int, /, **values: Any) -> None:
    tx.execute(_UPDATE, which=message_id, **values)


def backlog(tx: Tx, *states: State, since: float = 0.0) -> list[Backlog]:
    """Who has messages in these states, longest waiting first."""
    return tx.all(Backlog, _backlog(states), since=since)


@cache
def _backlog(states: tuple[State, ...]) -> Executable:
    groups = (m.conversation_id, c.node, c.agent, c.channel, c.thread, c.title, m.state)
    oldest = func.min(m.queued_at).label("oldest")
    query = select(*groups, func.count().label("count"), oldest).join_from(messages, conversations)
    query = query.where(m.state.in_(states), m.queued_at >= bindparam("since"))
    return query.group_by(*groups).order_by(oldest, m.conversation_id, m.state)


def longest_wait(tx: Tx) -> float:
    """Seconds since the oldest message that no agent has taken was queued."""
    query = select(func.min(m.queued_at)).where(m.state.in_(("queued", "sent")))
    return tx.now - (tx.execute(query).scalar() or tx.now)


def written_between(tx: Tx, start: float, end: float) -> int:
    query = select(func.count()).where(m.state.in_(SOURCES), m.queued_at >= start)
    query = query.where(m.kind == "person", m.written_at.between(start, end))
    return tx.execute(query).scalar() or 0


def last_written_at(tx: Tx, conversation_id: int) -> float:
    """When a person last wrote to a conversation, or 0."""
    query = select(func.max(m.written_at)).where(m.conversation_id == conversation_id)
    return tx.execute(query.where(m.kind == "person")).scalar() or 0.0


def stop_all_before(tx: Tx, time: float) -> None:
    facts.put(tx, "stopped_all_at", max(time, facts.get(tx, "stopped_all_at") or 0))


def stopped_since(tx: Tx, arrival: Arrival) -> bool:
    """Whether someone said `stop all`, or a plain `stop` in that place, after this was written."""
    if max(arrival.written_at, arrival.edited_at) < (facts.get(tx, "stopped_all_at") or 0):
        return True
    place = (m.channel == arrival.channel) & (m.thread == arrival.thread)
    later = select(m.id).where(place, m.written_at > arrival.written_at)
    return tx.execute(later.where(m.kind == "command", m.text == "stop")).first() is not None


def last_author(tx: Tx, conversation: Conversation) -> tuple[str, ...]:
    """The person who last wrote to any agent in that thread, if one has."""
    query = select(m.author).where(_beside(conversation), m.kind == "person")
    return tuple(tx.execute(query.order_by(m.id.desc()).limit(1)).scalars())


def since_a_person(tx: Tx, conversation_id: int, *kinds: Kind) -> int:
    """How many messages of these kinds a conversation has had since a person last wrote to it."""
    ours = m.conversation_id == conversation_id
    last = select(func.max(m.id)).where(ours, m.kind.in_(("person", "verdict"))).scalar_subquery()
    later = select(func.count()).where(ours, m.kind.in_(kinds), m.id > func.coalesce(last, 0))
    return tx.execute(later).scalar() or 0


def last_id(tx: Tx) -> int:
    return tx.execute(select(func.max(m.id))).scalar() or 0


def last_spoken(tx: Tx, conversation: Conversation) -> int:
    """The id of the last message in which a person had a say, with any agent in that thread."""
    said = m.kind.in_(SAID)
    return tx.execute(select(func.max(m.id)).where(_beside(conversation), said)).scalar() or 0


def wakes_after(tx: Tx, conversation: Conversation, message_id: int) -> int:
    later = select(func.count()).where(_beside(conversation), m.id > message_id)
    return tx.execute(later.where(m.kind.in_(QUIET))).scalar() or 0


def _beside(conversation: Conversation) -> ColumnElement[bool]:
    there = select(c.id).where(c.channel == conversation.channel, c.thread == conversation.thread)
    return m.conversation_id.in_(there)


def to_show(tx: Tx, limit: int) -> list[Message]:
    """Messages whose reaction is out of date, newest first: that is where people are looking."""
    query = select(messages).where(m.shown != m.state).order_by(m.id.desc()).limit(limit)
    return tx.all(Message, query)


def _announce(tx: Tx, message: Arrival) -> None:
    assert message.conversation_id is not None
    tx.notify("conversation", message.conversation_id)
    tx.notify("reactions")
