"""What a person can do to work in hand: wake it, or stop it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..queue import conversations, decisions, inbox, outages, outbox, sessions, turns
from ..queue.conversations import Conversation
from ..queue.store import Tx
from . import deciding
from .outages.rules import PROBED
from .outages.tracking import SLACK, Outages

Scope = Conversation | str | None  # One conversation, one agent's, or all.
AFRESH: dict[str, Any] = {"attempts": 0, "resumes": 0, "failing_since": None, "next_try_at": 0.0}


@dataclass
class Woken:
    probes: int = 0
    retried: int = 0
    revived: int = 0
    posts: int = 0


@dataclass
class Stopped:
    stopped: int = 0
    dropped: int = 0


def busy(tx: Tx, scope: Scope) -> list[Conversation]:
    """The conversations that have unfinished messages, background work or an open decision."""
    ids = [each.conversation_id for each in inbox.backlog(tx, *inbox.UNFINISHED)]
    ids += [*sessions.working(tx), *(each.conversation_id for each in decisions.all_open(tx))]
    found = (conversations.get(tx, each) for each in dict.fromkeys(ids))
    wanted = scope.id if isinstance(scope, Conversation) else scope
    return [each for each in found if wanted in (None, each.id, each.agent)]


def wake(tx: Tx, scope: Scope, rules: Outages) -> Woken:
    """Skip every backoff once, and revive what is parked."""
    woken = Woken()
    agent = scope.agent if isinstance(scope, Conversation) else scope
    for outage in rules.holding(tx, *([agent] if agent else [*rules.agents, SLACK])):
        if outage.cause in PROBED:
            outages.change(tx, outage, next_try_at=tx.now)
            woken.probes += 1
    for conversation in busy(tx, scope):
        queued = inbox.in_state(tx, conversation.id, "queued")
        waiting = [message for message in queued if message.next_try_at > tx.now]
        inbox.move(tx, waiting, "queued", "woken", next_try_at=0.0)
        parked = inbox.in_state(tx, conversation.id, "parked")
        inbox.move(tx, parked, "queued", "revived", **AFRESH, queued_at=tx.now)
        woken.retried += len(waiting)
        woken.revived += len(parked)
    for post in outbox.in_state(tx, "parked", "pending"):
        elsewhere = isinstance(scope, Conversation) and post.conversation_id != scope.id
        if post.error and not elsewhere:
            outbox.change(tx, post.id, state="pending", attempts=0, not_before=0.0)
            tx.notify("outbox")
            woken.posts += 1
    return woken


def stop(tx: Tx, targets: Iterable[Conversation], as_of: float) -> Stopped:
    """Catch-up may find a stop late, and it says nothing of what was written after `as_of`."""
    done = Stopped()
    for conversation in targets:
        unfinished = inbox.in_state(tx, conversation.id, *inbox.UNFINISHED)
        earlier = [message for message in unfinished if message.written_at <= as_of]
        inbox.move(tx, earlier, "cancelled", "stopped")
        waiting = sum(message.state in ("queued", "parked") for message in earlier)
        done.dropped += waiting
        if turns.open_in(tx, conversation.id):
            running = waiting < len(earlier)
        else:
            running = conversation.id in sessions.working(tx)
        overtaken = len(earlier) < len(unfinished) and not running
        if (
            not overtaken and deciding.withdraw(tx, conversation.id, "the work was stopped")
        ) or running:
            conversations.change(tx, conversation.id, stopping=True)
            tx.notify("conversation", conversation.id)
            done.stopped += 1
    return done
