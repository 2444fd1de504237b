"""What a person can do to work in hand: wake it, or stop it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..queue import (
    conversations,
    decisions,
    errands,
    inbox,
    outages,
    outbox,
    sessions,
    tasks,
    turns,
    waits,
)
from ..queue.conversations import Conversation
from ..queue.inbox import Message
from ..queue.store import Tx
from . import board, workers
from .ending import let_go
from .outages.rules import PROBED
from .outages.tracking import Outages

Scope = Conversation | str | None  # One conversation, one agent's, or all.
_ONLY_WAKES = ("wake", "waited", "nudge")  # A worker's report has a result in it.


@dataclass
class Woken:
    probes: int = 0
    retried: int = 0
    revived: int = 0
    posts: int = 0
    boards: int = 0


@dataclass
class Stopped:
    stopped: int = 0
    dropped: int = 0
    paused: int = 0


def busy(tx: Tx, scope: Scope) -> list[Conversation]:
    """The conversations that have anything in hand."""
    ids = [each.conversation_id for each in inbox.backlog(tx, *inbox.UNFINISHED)]
    ids += [*sessions.working(tx), *(each.conversation_id for each in decisions.all_open(tx))]
    ids += [task.owner_id for task in tasks.unfinished(tx)]
    ids += [each.conversation_id for each in waits.every(tx, *waits.AGENTS_OWN)]
    ids += [who for each in errands.all_open(tx) for who in (each.caller_id, each.worker_id) if who]
    found = (conversations.get(tx, each) for each in dict.fromkeys(ids))
    wanted = scope.id if isinstance(scope, Conversation) else scope
    return [each for each in found if wanted in (None, each.id, each.agent)]


def wake(tx: Tx, scope: Scope, rules: Outages) -> Woken:
    """Skip every backoff once, and revive what is parked."""
    woken = Woken()
    agent = scope.agent if isinstance(scope, Conversation) else scope
    for outage in outages.failing(tx):
        if outage.cause in PROBED and agent in (None, *rules.affected(outage)):
            outages.change(tx, outage, next_try_at=tx.now)
            woken.probes += 1
    for conversation in busy(tx, scope):
        queued = inbox.in_state(tx, conversation.id, "queued")
        waiting = [message for message in queued if message.next_try_at > tx.now]
        parked = inbox.in_state(tx, conversation.id, "parked")
        for message in waiting + parked:
            inbox.retry(tx, message)
        if tasks.owned_by(tx, conversation.id):
            board.restart(tx, conversation, paused=False)
            woken.boards += board.driven(tx, conversation)
        woken.retried += len(waiting)
        woken.revived += len(parked)
    for post in outbox.in_state(tx, "parked", "pending"):
        elsewhere = isinstance(scope, Conversation) and post.conversation_id != scope.id
        if post.error and not elsewhere:
            outbox.retry(tx, post)
            woken.posts += 1
    return woken


def stop(tx: Tx, targets: Iterable[Conversation], as_of: float) -> Stopped:
    """Catch-up may find a stop late, and it says nothing of what was written after `as_of`."""
    done, pending = Stopped(), {each.id: each for each in targets}
    stopping = set(pending)
    while pending:
        _, conversation = pending.popitem()
        unfinished = inbox.in_state(tx, conversation.id, *inbox.UNFINISHED)
        earlier = [each for each in unfinished if not _written_after(each, as_of)]
        inbox.move(tx, earlier, "cancelled", "stopped")
        waiting = sum(message.state in ("queued", "parked") for message in earlier)
        done.dropped += waiting
        in_turn = turns.open_in(tx, conversation.id) is not None
        turn_is_earlier = in_turn and waiting < len(earlier)
        if len(earlier) < len(unfinished) and not turn_is_earlier:
            continue  # What it is doing now was asked for after the stop.
        for errand in errands.open_for(tx, conversation.id):
            pending[errand.worker_id] = conversations.get(tx, errand.worker_id)
            stopping.add(errand.worker_id)
        done.paused += board.driven(tx, conversation)
        done.stopped += _halt(tx, conversation, in_turn, stopping)
    return done


def end(tx: Tx, conversation: Conversation, as_of: float) -> Stopped:
    """It answers what it has been sent, and nothing wakes it for more.

    Its open cards are withdrawn, so a turn that waits on one is stopped, as are its workers. A
    verdict that has been given still reaches it.
    """
    conversations.change(tx, conversation.id, ended_at=tx.now)
    called = [conversations.get(tx, e.worker_id) for e in errands.open_for(tx, conversation.id)]
    cards = decisions.open_in(tx, conversation.id)
    holding_nothing = [each.id for each in cards if not (each.blocks or each.pauses)]
    cut = conversation.worker or len(holding_nothing) < len(cards)
    done = stop(tx, [conversation] if cut else called, as_of)
    let_go(tx, conversation.id, "the conversation has ended", waits.ASKED_FOR, holding_nothing)
    tasks.hand_back(tx, conversation.id)
    parked = inbox.in_state(tx, conversation.id, "parked")
    wakes = [e for e in inbox.in_state(tx, conversation.id, "queued") if e.kind in _ONLY_WAKES]
    inbox.move(tx, parked + wakes, "cancelled", "left behind by `new`")
    done.dropped += len(parked)
    return done


def _written_after(message: Message, time: float) -> bool:
    """The bot's own cues follow from earlier work, whenever they were made."""
    return message.kind in ("person", "bot") and message.written_at > time


def _halt(tx: Tx, conversation: Conversation, in_turn: bool, stopping: Collection[int]) -> bool:
    """End all that would set it going again. Returns whether anything was under way."""
    errand = workers.open_errand(tx, conversation)
    under_way = [
        in_turn or conversation.id in sessions.working(tx),
        let_go(tx, conversation.id, "the work was stopped", waits.AGENTS_OWN),
        errand,
    ]
    if errand:
        caller = conversations.find(tx, errand.caller_id)
        caller_goes_on = caller is not None and caller.id not in stopping and not caller.ended_at
        workers.fail(tx, conversation, "a person stopped it.", tell=caller_goes_on)
    board.restart(tx, conversation, paused=True)
    if any(under_way):
        conversations.change(tx, conversation.id, stopping=True)
    return any(under_way)
