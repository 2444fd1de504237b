"""The transactions that begin and end a turn."""

from dataclasses import dataclass
from itertools import takewhile
from uuid import uuid4

from ..agents.session import Record, Result
from ..queue import conversations, inbox, ledger, turns
from ..queue.conversations import Conversation
from ..queue.inbox import Message
from ..queue.store import Tx
from ..queue.turns import Turn
from . import notes
from .body import Body, counted
from .outages.tracking import Outages
from .policy import DeliveryPolicy, spoken
from .pool import Seat
from .retry import Setback, fate

LARGEST_BATCH = 100_000  # Characters. What is over waits for the next turn.


@dataclass(frozen=True)
class Wait:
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
    conversation: Conversation
    turn: Turn
    messages: list[Message]


@dataclass(frozen=True)
class Recover:
    """A turn is open that nobody is following."""

    conversation: Conversation
    turn: Turn


def together(queued: list[Message]) -> list[Message]:
    """The first message, and those behind it whose answer goes to the same thread."""
    batch, size = queued[:1], len(queued[0].text)
    for message in takewhile(lambda each: each.thread == queued[0].thread, queued[1:]):
        if (size := size + len(message.text)) > LARGEST_BATCH:
            break
        batch.append(message)
    return batch


@dataclass(frozen=True)
class Turns:
    outages: Outages
    policy: DeliveryPolicy

    def plan(
        self, tx: Tx, conversation_id: int, seat: Seat | None
    ) -> Wait | Stop | Start | Deliver | Recover:
        """What a conversation needs next. If that is a turn and it has a session, begin it."""
        conversation = conversations.get(tx, conversation_id)
        if turn := turns.open_in(tx, conversation_id):
            return Recover(conversation, turn) if turn.claimable(tx) else Wait()
        if conversation.stopping:
            return Stop()
        if not (queued := inbox.in_state(tx, conversation_id, "queued")):
            return Wait()
        if conversation.agent not in self.outages.agents:
            why = f"the agent {notes.detail(conversation.agent)} is no longer in the settings."
            notes.park(tx, conversation, queued, why)
            return Wait()
        if self.outages.hold(tx, conversation, queued):
            return Wait()
        if queued[0].next_try_at > tx.now:
            return Wait(queued[0].next_try_at - tx.now)
        if seat is None:
            return Start(conversation)
        batch = together(queued)
        turn = Turn(
            id=str(uuid4()),
            conversation_id=conversation_id,
            thread=batch[0].thread,
            marker=seat.marker,
            memory=seat.session.memory,
            pid=seat.session.process.pid,
            pid_started=seat.session.process.started,
            owner=tx.owner,
            lease_until=tx.now + turns.LEASE,
            started_at=tx.now,
        )
        turns.begin(tx, turn)
        inbox.move(tx, batch, "sent", turn_id=turn.id)
        return Deliver(conversation, turn, batch)

    def confirm(self, tx: Tx, turn: Turn) -> None:
        inbox.move(tx, inbox.in_state(tx, turn.conversation_id, "sent"), "confirmed")

    def settle(self, tx: Tx, turn: Turn, record: Record, why: str, footer: str) -> None:
        """End a turn, with the posts that it causes. `why` explains a record without a result."""
        if not turns.end(tx, turn):
            return
        conversation = conversations.get(tx, turn.conversation_id)
        messages = inbox.in_flight(tx, turn.id)  # Without those that a stop has cancelled.
        result = record.result
        if record.receipt == "taken" and conversation.memory != turn.memory:
            conversations.change(tx, conversation.id, memory=turn.memory)
        if result is None:
            setback: Setback = "cut" if record.receipt == "taken" else record.receipt
            self._set_back(tx, conversation, messages, setback, why)
        elif result.outcome == "answered":
            post = notes.tell(tx, conversation, turn.thread, notes.answer(result, footer), "answer")
            inbox.move(tx, messages, "answered", link=f"p{post}")
            if not conversation.introduced:
                conversations.change(tx, conversation.id, introduced=True)
        elif result.trouble:
            self.outages.fail(tx, self.outages.failure(conversation.agent, result.trouble))
            self._set_back(tx, conversation, messages, "outage", result.text)
        else:
            setback = "refused" if result.outcome == "refused" else "cut"
            self._set_back(tx, conversation, messages, setback, result.text)

    def unprompted(self, tx: Tx, conversation_id: int, result: Result) -> None:
        """Post what came of a turn that the agent began itself, when its background work ended."""
        conversation = conversations.get(tx, conversation_id)
        last = turns.last_in(tx, conversation_id)
        thread = last.thread if last else conversation.thread
        if result.trouble:
            self.outages.fail(tx, self.outages.failure(conversation.agent, result.trouble))
        if result.outcome != "answered":
            text = f"The agent could not follow up its background work: {notes.detail(result.text)}"
            notes.tell(tx, conversation, thread, Body(text))
        elif result.text.strip() or result.denied:
            notes.tell(tx, conversation, thread, notes.answer(result), "answer")

    def no_room(self, tx: Tx, conversation: Conversation) -> None:
        for first in inbox.in_state(tx, conversation.id, "queued")[:1]:
            ledger.record_once(tx, first.key, "held: every session is busy", conversation.id)
            notes.tell(tx, conversation, first.thread, notes.NO_ROOM, key=f"room:{first.id}")

    def forget(self, tx: Tx, conversation: Conversation) -> None:
        """Go on without a memory that cannot be resumed. The thread so far stands in for it."""
        conversations.change(tx, conversation.id, memory=None)
        for first in inbox.in_state(tx, conversation.id, "queued")[:1]:
            inbox.change(tx, first.id, with_thread=bool(first.thread))
            notes.tell(tx, conversation, first.thread, notes.MEMORY_LOST)

    def _set_back(
        self,
        tx: Tx,
        conversation: Conversation,
        messages: list[Message],
        setback: Setback,
        detail: str,
    ) -> None:
        parked = []
        for message in messages:
            values = vars(fate(message, setback, tx.now, self.policy)).copy()
            if values.pop("state") == "queued":
                inbox.move(tx, [message], "queued", f"{setback}, {notes.detail(detail)}", **values)
            else:
                inbox.change(tx, message.id, **values)
                parked.append(message)
        reasons = {
            "absent": f"the agent did not take it in {spoken(self.policy.retry_for)} of trying",
            "cut": f"its turn broke off {counted(self.policy.resumes + 1, 'time')}",
            "refused": "the agent could not go on (`!new` starts afresh)",
            "unknown": "I cannot read the agent's record, to see whether it has already run",
        }
        if parked:
            notes.park(tx, conversation, parked, f"{reasons[setback]}. {notes.detail(detail)}")
