"""What a conversation needs next. One transaction decides that, and claims it if it is a turn."""

from dataclasses import dataclass
from uuid import uuid4

from ..agents.session import Verdict
from ..queue import conversations, decisions, desks, inbox, sessions, turns
from ..queue.conversations import Conversation
from ..queue.decisions import Decision
from ..queue.desks import Attached
from ..queue.inbox import Message
from ..queue.store import Tx
from ..queue.turns import Turn
from . import deciding, handover, notes
from .isolation import Isolation
from .outages.tracking import Outages
from .owing import Idling
from .policy import DeliveryPolicy
from .seats import Seat

ATTACH_POLL = 0.5
LARGEST_BATCH = 100_000  # Characters. What is over waits for the next turn.


@dataclass(frozen=True)
class Sleep:
    seconds: float | None = None  # None: until something changes.


@dataclass(frozen=True)
class Stop:
    """Someone said stop, and there is no turn to end: only a session to close."""


@dataclass(frozen=True)
class Start:
    """Messages are due, and need a session."""

    conversation: Conversation


@dataclass(frozen=True)
class Deliver:
    """Messages are claimed: for a new turn, whose id is the delivery's, or to steer one."""

    conversation: Conversation
    turn: Turn
    delivery: str
    messages: list[Message]


@dataclass(frozen=True)
class Attend:
    """The session goes on, with these verdicts and as the conversation now stands."""

    conversation: Conversation
    verdicts: dict[int, Verdict]


@dataclass(frozen=True)
class Recover:
    """A turn is open that is not to be followed, or cannot be."""

    conversation: Conversation
    turn: Turn
    # Its session was waiting for a decision. What it did without one counts for nothing.
    undecided: bool = False


Order = Sleep | Stop | Start | Deliver | Attend | Recover


def together(queued: list[Message]) -> list[Message]:
    """The first message, and those behind it that can share its prompt and its answer."""
    first = queued[0]
    batch, size = [first], len(first.text)
    for message in queued[1:]:
        size += len(message.text)
        alike = message.thread == first.thread and "compact" not in (message.kind, first.kind)
        if not alike or size > LARGEST_BATCH:
            break
        batch.append(message)
    return batch


@dataclass(frozen=True)
class Planner:
    outages: Outages
    idling: Idling
    isolation: Isolation
    policy: DeliveryPolicy

    def plan(self, tx: Tx, conversation_id: int, seat: Seat | None) -> Order:
        conversation = conversations.get(tx, conversation_id)
        if conversation.node != tx.node:
            return Sleep()
        live = decisions.live_in(tx, conversation_id)
        turn = turns.open_in(tx, conversation_id)
        if turn and (order := _unfollowed(tx, conversation, turn, seat, live)):
            return order
        if conversation.stopping:
            return Stop()
        awaited = seat.awaited.copy() if seat else {}  # The event loop may change it meanwhile.
        # A session that was rejoined mid-turn is about to ask again, or to show that it went on.
        unsure = seat.unasked if seat and seat.session.busy else []
        due = [each for each in live if each.id not in unsure]
        if verdicts := deciding.pass_on(tx, conversation, due, awaited):
            return Attend(conversation, verdicts)
        blocked = any(each.blocks for each in live)
        if turn and seat:
            return self._mid_turn(tx, conversation, turn, seat, blocked)
        queued = [] if blocked else inbox.in_state(tx, conversation_id, "queued")
        if attached := desks.attached_to(tx, conversation_id):
            return _while_attached(tx, conversation, seat, attached, queued)
        if not (queued or blocked) and (seat is None or seat.stopped):
            soon = self.idling.attend(tx, conversation, seat)
            if not (queued := inbox.in_state(tx, conversation_id, "queued")):
                return Sleep(soon)
        return self._between_turns(tx, conversation, seat, queued) if queued else Sleep()

    def _mid_turn(
        self, tx: Tx, conversation: Conversation, turn: Turn, seat: Seat, blocked: bool
    ) -> Order:
        if seat.step and seat.step != turn.step:
            turns.change(tx, turn, step=seat.step)
        # Handed over while a tool runs, a message joins the turn. Until then it can be edited.
        can_steer = self.policy.mid_turn == "steer" and seat.session.steerable and seat.step
        queued = inbox.in_state(tx, conversation.id, "queued") if can_steer and not blocked else []
        if not queued or queued[0].thread != turn.thread:
            return Attend(conversation, {})
        if queued[0].kind == "compact" or queued[0].next_try_at > tx.now:
            return Attend(conversation, {})
        return _claim(tx, conversation, turn, str(uuid4()), together(queued))

    def _between_turns(
        self, tx: Tx, conversation: Conversation, seat: Seat | None, queued: list[Message]
    ) -> Order:
        if not self.outages.fleet.offer(conversation):
            why = notes.agent_gone(conversation)
            notes.park(tx, conversation, queued, why)
            return Sleep()
        if conversation.desk and seat is None:  # If it lives, it is about to be rejoined.
            if not desks.of(tx, conversation.id):
                notes.park(tx, conversation, queued, notes.DESK_ENDED)
            return Sleep()
        if self.outages.hold(tx, conversation, queued):
            return Sleep()
        if queued[0].next_try_at > tx.now:
            return Sleep(queued[0].next_try_at - tx.now)
        if conversation.moved:
            handover.arrive(tx, conversation)
            queued = inbox.in_state(tx, conversation.id, "queued")
        if seat is None:
            conversation = self.isolation.consider(tx, conversation, queued[0].thread)
        if seat is None or (conversation.isolated and not conversation.branch):
            return Start(conversation)
        batch = together(queued)
        turn = Turn(
            id=str(uuid4()),
            conversation_id=conversation.id,
            thread=queued[0].thread,
            marker=seat.marker,
            memory=seat.session.memory,
            handle=seat.session.handle,
            node=tx.node,
            started_at=tx.now,
            quiet=not inbox.awaited(batch),
        )
        turns.begin(tx, turn)
        if seat.turn_id is None:  # For its tool calls, and so that a restart knows it for no spare.
            sessions.assign(tx, seat.marker, conversation.id)
        return _claim(tx, conversation, turn, turn.id, batch)


def _unfollowed(
    tx: Tx, conversation: Conversation, turn: Turn, seat: Seat | None, live: list[Decision]
) -> Deliver | Recover | None:
    """What becomes of an open turn, unless a session is following it and is to go on."""
    if seat and not conversation.stopping:
        if seat.turn_id == turn.id:
            return None
        rejoined = seat.marker == turn.marker and seat.turn_id is None
        if rejoined and (sent := inbox.in_flight(tx, turn.id)):
            return Deliver(conversation, turn, turn.id, sent)  # It goes on from where it is.
    undecided = any(each.blocking and each.state in ("open", "decided") for each in live)
    return Recover(conversation, turn, undecided)


def _while_attached(
    tx: Tx, conversation: Conversation, seat: Seat | None, held: Attached, queued: list[Message]
) -> Order:
    """A person has the conversation in their terminal, or will once its session is closed."""
    if seat:
        return Sleep(ATTACH_POLL) if seat.session.busy or seat.session.kept else Stop()
    if not held.ready:
        desks.change(tx, held, ready=True)
    for thread in dict.fromkeys(each.thread for each in queued if each.kind == "person"):
        key = f"attached:{held.marker}:{thread}"
        notes.tell(tx, conversation, thread, notes.attached(conversation), key=key)
    return Sleep()


def _claim(
    tx: Tx, conversation: Conversation, turn: Turn, delivery: str, batch: list[Message]
) -> Deliver:
    inbox.move(tx, batch, "sent", turn_id=turn.id, delivery=delivery)
    return Deliver(conversation, turn, delivery, batch)
