"""A long turn's one progress message: edited in place while it runs, and removed when it ends."""

from functools import partial

from ..queue import conversations, decisions, outbox, turns
from ..queue.store import Store, Tx
from ..queue.turns import Turn
from . import notes
from .body import Body, Button, clipped, literal
from .durations import spoken
from .loops import Supervisor
from .policy import ProgressPolicy

BLOCKED = "Waiting for you"


def start(store: Store, policy: ProgressPolicy, supervisor: Supervisor) -> None:
    supervisor.loop_for_all("progress", partial(store.run, review, policy), poll=policy.every)


def doing(tx: Tx, turn: Turn) -> str:
    if decisions.blocking_in(tx, turn.conversation_id):
        return BLOCKED
    return clipped(turn.step, 100) or "Thinking"


def review(tx: Tx, policy: ProgressPolicy) -> None:
    for turn in turns.all_open(tx):
        if turn.quiet or (age := tx.now - turn.started_at) < policy.after:
            continue
        conversation, step = conversations.get(tx, turn.conversation_id), doing(tx, turn)
        stop = Button("Stop", f"stop {conversation.ref}", "danger")
        body = Body(f"⏳ {literal(step)} · {spoken(age)}", buttons=(stop,))
        if turn.progress_id:
            outbox.revise(tx, outbox.get(tx, turn.progress_id), body.stored())
        elif step != BLOCKED:  # The card says that.
            post_id = notes.tell(tx, conversation, turn.thread, body, "progress")
            turns.change(tx, turn, progress_id=post_id)
