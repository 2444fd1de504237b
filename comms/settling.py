"""What came of a turn: its messages' fates and the posts that it causes, in one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..agents.session import News, Record, Result, Stalled
from ..queue import conversations, inbox, ledger, spend, turns
from ..queue.conversations import Conversation
from ..queue.inbox import Message
from ..queue.store import Tx
from . import deciding, handover, notes, owing, restarts, workers
from .body import Body, counted
from .durations import spoken
from .outages.tracking import Outages
from .policy import DeliveryPolicy
from .retry import Setback, fate
from .spending import Cap


@dataclass(frozen=True)
class Settler:
    outages: Outages
    cap: Cap
    policy: DeliveryPolicy

    def confirm(self, tx: Tx, conversation_id: int, delivery: str) -> None:
        sent = inbox.in_state(tx, conversation_id, "sent")
        inbox.move(tx, [message for message in sent if message.delivery == delivery], "confirmed")

    def settle(
        self,
        tx: Tx,
        conversation_id: int,
        records: Mapping[frozenset[str], Record],
        *,
        why: str = "",
        undecided: bool = False,
        footer: str = "",
    ) -> bool:
        """Settle each set of deliveries by its record. Returns whether the turn is over.

        `why` explains a record that has no result.
        """
        if not (turn := turns.open_in(tx, conversation_id)):
            return True
        conversation = conversations.get(tx, conversation_id)
        flying = inbox.in_flight(tx, turn.id)  # Without those that a stop has cancelled.
        had_memory = conversation.memory is not None
        taken = any(record.receipt == "taken" for record in records.values())
        if taken and conversation.memory != turn.memory:
            conversations.change(tx, conversation.id, memory=turn.memory)
        for deliveries, record in records.items():
            messages = [message for message in flying if message.delivery in deliveries]
            flying = [message for message in flying if message.delivery not in deliveries]
            if record.receipt == "taken" and undecided:
                self._set_back(tx, conversation, messages, "excused", "it waits for a decision")
            elif record.result is None:
                setback: Setback = "cut" if record.receipt == "taken" else record.receipt
                if setback == "cut" and restarts.excuses(tx, turn):
                    setback = "excused"
                self._set_back(tx, conversation, messages, setback, why)
            elif record.result.outcome == "overflowed" and had_memory:
                self._set_back(tx, conversation, messages, "excused", record.result.text)
                handover.start_afresh(tx, conversation, notes.OVERFLOWED)
            else:
                self._conclude(tx, conversation, messages, record.result, footer)
        if not flying:
            turns.end(tx, turn)
            deciding.expire_grants(tx, conversation.id)
        return not flying

    def unprompted(self, tx: Tx, conversation_id: int, result: Result) -> None:
        """Post what came of a turn that the agent began itself, when its background work ended."""
        conversation = conversations.get(tx, conversation_id)
        self._account(tx, conversation, result)
        if conversation.stopping and conversation.ended_at:
            return  # It was moved while this node was away, and another has taken up its work.
        thread = notes.last_thread(tx, conversation)
        if result.outcome != "answered" and workers.open_errand(tx, conversation):
            workers.fail(tx, conversation, f"its last turn failed: {notes.detail(result.text)}")
        elif result.outcome != "answered":
            text = f"The agent could not follow up its background work: {notes.detail(result.text)}"
            notes.tell(tx, conversation, thread, Body(text))
        elif result.text.strip() or result.denied or conversation.worker:
            # It goes on with the work of the last turn, for whoever waited for that.
            last = turns.last_in(tx, conversation_id)
            owing.report(tx, conversation, thread, result, asked=not (last and last.quiet))

    def aside(self, tx: Tx, conversation_id: int, event: News | Stalled) -> None:
        conversation = conversations.get(tx, conversation_id)
        if isinstance(event, Stalled):
            self.outages.fail(tx, self.outages.failure(conversation.agent, event.trouble))
        else:
            ledger.news(tx, event.kind, conversation.label, event.text, conversation.id)

    def no_room(self, tx: Tx, conversation: Conversation) -> None:
        if first := inbox.next_queued(tx, conversation.id):
            ledger.record_once(tx, first.key, "held: every session is busy", conversation.id)
            notes.tell(tx, conversation, first.thread, notes.NO_ROOM, key=f"room:{first.id}")

    def _conclude(
        self,
        tx: Tx,
        conversation: Conversation,
        messages: list[Message],
        result: Result,
        footer: str,
    ) -> None:
        self._account(tx, conversation, result)
        if result.outcome != "answered":
            self._set_back(tx, conversation, messages, _setback(result), result.text)
        elif messages:
            thread, asked = messages[0].thread, inbox.awaited(messages)
            post = owing.report(tx, conversation, thread, result, asked=asked, footer=footer)
            inbox.move(tx, messages, "answered", link=post)
            if not conversation.introduced:
                conversations.change(tx, conversation.id, introduced=True)

    def _account(self, tx: Tx, conversation: Conversation, result: Result) -> None:
        if result.trouble:
            self.outages.fail(tx, self.outages.failure(conversation.agent, result.trouble))
        if result.cost:
            spend.add(tx, conversation.id, result.cost)
            for failure, since in self.cap.check(tx):
                self.outages.fail(tx, failure, since)

    def _set_back(
        self,
        tx: Tx,
        conversation: Conversation,
        messages: Collection[Message],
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
        model = ", and `!model default` undoes the choice of model" if conversation.model else ""
        afresh = "" if conversation.desk else f" (`!new` starts afresh{model})"
        reasons = {
            "absent": f"the agent did not take it in {spoken(self.policy.retry_for)} of trying",
            "cut": f"its turn broke off {counted(self.policy.resumes + 1, 'time')}",
            "refused": f"the agent could not go on{afresh}",
            "unknown": "I cannot read the agent's record, to see whether it has already run",
        }
        if parked:
            notes.park(tx, conversation, parked, f"{reasons[setback]}. {notes.detail(detail)}")


def _setback(result: Result) -> Setback:
    if result.trouble:
        return "excused"
    return "cut" if result.outcome == "failed" else "refused"
