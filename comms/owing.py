"""What a conversation still owes, once its messages are answered, and what gets it going again."""

from dataclasses import dataclass

from ..agents.session import Result
from ..queue import decisions, errands, inbox, ledger, outbox, pings, tasks, waits
from ..queue.conversations import Conversation
from ..queue.pings import Ping
from ..queue.store import Tx
from . import board, notes, workers
from .seats import Seat


def expects(tx: Tx, conversation: Conversation) -> bool:
    """Whether something will wake it anyway: a worker, a wait or a person."""
    return bool(
        any(each.task is None for each in decisions.open_in(tx, conversation.id))
        or errands.open_for(tx, conversation.id)
        or waits.of(tx, conversation.id, *waits.ASKED_FOR)
    )


def report(
    tx: Tx,
    conversation: Conversation,
    thread: str,
    result: Result,
    *,
    asked: bool,
    footer: str = "",
) -> str | None:
    """Send a turn's text where it belongs, and return its post's ref. `asked`: someone waits."""
    if errand := workers.open_errand(tx, conversation):
        errands.change(tx, errand, text=result.text)
        return None
    if not asked:
        if not result.text.strip():
            return None
        # More is to come, so this is news for the feed. The last word is the result, and posts.
        more = board.driven(tx, conversation) or expects(tx, conversation)
        _to_feed(tx, conversation, "update" if more else "resumed", result.text)
        if more:
            return None
    return f"p{notes.tell(tx, conversation, thread, notes.answer(result, footer), 'answer')}"


def _to_feed(tx: Tx, conversation: Conversation, kind: ledger.Kind, text: str) -> None:
    name, last = conversation.label, pings.last(tx, conversation.label)
    for answer in outbox.answers(tx, conversation.id, 1):  # An answer counts as a ping.
        if last is None or last.at < answer.created_at:
            pings.put(tx, Ping(name, answer.created_at, ""))
    ledger.news(tx, kind, name, text, conversation.id)


@dataclass(frozen=True)
class Idling:
    driver: board.Driver

    def attend(self, tx: Tx, conversation: Conversation, seat: Seat | None) -> float | None:
        """For a conversation with no turn and no message. Returns how soon to look again."""
        has_tasks = bool(tasks.owned_by(tx, conversation.id))
        if not (has_tasks or conversation.worker):
            return None
        if errand := workers.open_errand(tx, conversation):
            parked = inbox.in_state(tx, conversation.id, "parked")
            if parked or board.current(tx, conversation).paused:
                inbox.move(tx, parked, "cancelled", "its caller is told")
                workers.fail(tx, conversation, errand.text)
                return None
        if board.held(tx, conversation):
            return None
        board.ask_once(tx, conversation)
        if expects(tx, conversation):
            return None
        building = bool((seat and seat.session.busy) or waits.of(tx, conversation.id, "build"))
        soon = self.driver.drive(tx, conversation, building=building) if has_tasks else None
        if conversation.worker and not (building or _has_more_to_do(tx, conversation)):
            if seat:
                workers.conclude(tx, conversation)
            else:
                workers.recall(tx, conversation)
        return soon


def _has_more_to_do(tx: Tx, conversation: Conversation) -> bool:
    return bool(board.ready(tx, conversation) or decisions.live_in(tx, conversation.id))
