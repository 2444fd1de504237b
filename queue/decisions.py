"""Decisions: what an agent waits on a person for. And the standing approvals that spare a card."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import bindparam, delete, insert, or_, select, update

from .conversations import Conversation
from .store import Tx
from .tables import decisions, grants

d, g = decisions.c, grants.c

Kind = Literal["permission", "question", "plan", "intent", "dar"]
State = Literal[
    "open",
    "decided",  # The agent has yet to be told.
    "granted",  # It has been told by a message, and gets this verdict if it asks the same again.
    "closed",
    "withdrawn",
]
LIVE: tuple[State, ...] = ("open", "decided", "granted")
SOURCES: Mapping[State, tuple[State, ...]] = {
    "decided": ("open",),
    "granted": ("decided",),
    "closed": ("decided", "granted"),
    "withdrawn": ("open", "decided"),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    kind: Kind
    title: str
    shown: str = ""
    language: str = ""
    call: str = ""
    rule: str | None = None
    questions: list[dict[str, Any]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # Those that an intent names.
    blocking: bool = False  # A turn stands still for it.
    task: str | None = None  # The one task that waits for it. Without one, they all do.
    remark: str = ""  # Why a person is asked, when autopilot would not say.


@dataclass(frozen=True, kw_only=True)
class Decision(Request):
    id: int
    conversation_id: int
    thread: str
    state: State
    post_id: int | None
    created_at: float
    allowed: bool | None
    reason: str
    answers: list[str]
    outcome: str  # Who decided what, as Markdown.

    @property
    def ref(self) -> str:
        return f"d{self.id}"

    @property
    def blocks(self) -> bool:
        """Whether a turn stands still for it now."""
        return self.blocking and self.state == "open"

    @property
    def pauses(self) -> bool:
        """Whether its agent may change nothing meanwhile. An approval needs no reading first."""
        approved = self.kind == "intent" and self.allowed
        return self.kind in ("intent", "dar") and self.state in ("open", "decided") and not approved


@dataclass(frozen=True)
class Grant:
    id: int
    node: str  # Another node's agent of that name may admit other people.
    agent: str
    conversation_id: int | None  # None: all of the agent's.
    rule: str
    author: str


_LIVE = select(decisions).where(or_(*(d.state == each for each in LIVE))).order_by(d.id)
_LIVE_IN = _LIVE.where(d.conversation_id == bindparam("conversation"))


def add(tx: Tx, request: Request, conversation_id: int, thread: str, **values: Any) -> Decision:
    tx.notify("decisions")
    place = {"conversation_id": conversation_id, "thread": thread, "created_at": tx.now}
    row = insert(decisions).returning(decisions)
    return tx.one(Decision, row, **vars(request), **place, **values)


def change(tx: Tx, decision: Decision, **values: Any) -> Decision:
    if "state" in values and decision.state not in SOURCES[values["state"]]:
        raise ValueError(f"{decision.ref} cannot go from {decision.state} to {values['state']}")
    tx.notify("decisions")
    row = update(decisions).where(d.id == decision.id).returning(decisions)
    return tx.one(Decision, row, **values)


def find(tx: Tx, decision_id: int) -> Decision | None:
    return tx.first(Decision, select(decisions).where(d.id == decision_id))


def live_in(tx: Tx, conversation_id: int) -> list[Decision]:
    """Those that are neither closed nor withdrawn, oldest first."""
    return tx.all(Decision, _LIVE_IN, conversation=conversation_id)


def open_in(tx: Tx, conversation_id: int) -> list[Decision]:
    return [each for each in live_in(tx, conversation_id) if each.state == "open"]


def blocking_in(tx: Tx, conversation_id: int) -> list[Decision]:
    return [each for each in live_in(tx, conversation_id) if each.blocks]


def all_open(tx: Tx) -> list[Decision]:
    return [each for each in tx.all(Decision, _LIVE) if each.state == "open"]


def blocked(tx: Tx) -> set[int]:
    """The conversations whose turns stand still for a person."""
    return {each.conversation_id for each in all_open(tx) if each.blocks}


def to_pass_on(tx: Tx) -> list[int]:
    """The conversations whose agents have a verdict coming."""
    return [each.conversation_id for each in tx.all(Decision, _LIVE) if each.state == "decided"]


def last_intent(tx: Tx, conversation_id: int) -> Decision | None:
    query = select(decisions).where(d.conversation_id == conversation_id, d.kind == "intent")
    return tx.first(Decision, query.order_by(d.id.desc()).limit(1))


def grant(tx: Tx, to: Conversation, rule: str, author: str, *, always: bool) -> None:
    whose = {"node": to.node, "agent": to.agent, "conversation_id": None if always else to.id}
    tx.execute(insert(grants), **whose, rule=rule, author=author)


def granted(tx: Tx, to: Conversation, rule: str) -> Grant | None:
    agents = select(grants).where(g.node == to.node, g.agent == to.agent, g.rule == rule)
    covers = or_(g.conversation_id.is_(None), g.conversation_id == to.id)
    return tx.first(Grant, agents.where(covers).order_by(g.id))


def all_grants(tx: Tx) -> list[Grant]:
    return tx.all(Grant, select(grants).order_by(g.id))


def revoke(tx: Tx, *grant_ids: int) -> int:
    return tx.execute(delete(grants).where(g.id.in_(grant_ids))).rowcount
