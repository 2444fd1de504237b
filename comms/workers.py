"""Workers. One gets a brief, and its last message is its answer."""

from dataclasses import dataclass

from ..queue import conversations, errands, inbox, ledger, tasks, turns, waits
from ..queue.conversations import Conversation
from ..queue.errands import Errand
from ..queue.inbox import Arrival
from ..queue.store import Tx
from . import feed, notes
from .body import Body, clipped, literal, one_line
from .ending import let_go
from .policy import WorkerPolicy

LONGEST_ANSWER = 16_000
OVER = "its errand is over"
NO_WORDS = "it finished without a word."

# Nothing in a brief tells the worker how to reply: it has only to finish.
BRIEF = (
    "{task}\n\nDo not end your turn on a watcher that you set up yourself. Poll within the turn, "
    "or hand the wait to `wait_for`."
)
RECALL = (
    "Your session ended before your work was handed in, and any background work ended with it. "
    "See how things stand, finish, and say how it went, in full."
)
MOST_RECALLS = 3


class Refused(Exception):
    """No worker was opened. The text says why, to a person or a model."""


@dataclass(frozen=True, kw_only=True)
class Commission:
    task: str
    agent: str
    node: str
    isolated: bool
    channel: str  # Where its cards go, and its answer if a person asked for it.
    thread: str
    caller: Conversation | None = None
    said: Arrival | None = None  # A person's command, whose files and thread the worker gets.
    beside: Conversation | None = None  # It works where this does, if it is the same agent.
    ceiling: str | None = None  # The mode of that: a worker has no more rights.


def open_worker(tx: Tx, order: Commission, policy: WorkerPolicy) -> Conversation:
    caller, beside = order.caller, order.beside
    above = errands.of(tx, caller.id) if caller else None
    depth = above.depth + 1 if above else 1
    if depth > policy.depth:
        raise Refused(f"Workers go {policy.depth} deep at most. Do this one yourself.")
    if len(errands.all_open(tx)) >= policy.most:
        raise Refused(f"{policy.most} workers are open, which is the most. Wait for one to answer.")
    alike = beside and (beside.agent, beside.node) == (order.agent, order.node)
    worker = conversations.add(
        tx,
        agent=order.agent,
        node=order.node,
        channel=order.channel,
        thread=order.thread,
        title=clipped(one_line(order.task[:1000]), conversations.TITLE_LENGTH),
        worker=True,
        isolated=order.isolated,
        workspace=beside.workspace if beside and alike else None,
        ceiling=order.ceiling,
    )
    errands.add(tx, worker.id, caller.id if caller else None, depth)
    notes.cue(tx, worker, BRIEF.format(task=order.task), kind="errand", about=order.said)
    return worker


def conclude(tx: Tx, worker: Conversation) -> None:
    """A worker has come to rest, and owes nothing more."""
    if (errand := open_errand(tx, worker)) and not answer(tx, worker, errand.text):
        fail(tx, worker, NO_WORDS)


def recall(tx: Tx, worker: Conversation) -> None:
    """Its session has gone, and only that could tell whether its last words were its answer."""
    recalls = sum(each.text == RECALL for each in inbox.in_state(tx, worker.id, "answered"))
    if recalls >= MOST_RECALLS:
        fail(tx, worker, "its session kept ending.")
    elif open_errand(tx, worker):
        notes.cue(tx, worker, RECALL, kind="wake")


def answer(tx: Tx, worker: Conversation, text: str) -> bool:
    """The one way in which an errand is answered. The first answer wins, and a blank is none."""
    if not text.strip() or not (errand := open_errand(tx, worker)):
        return False
    cut = text
    if len(text) > LONGEST_ANSWER:
        rest = f'read_answer(worker="{worker.ref}", offset={LONGEST_ANSWER})'
        cut = f"{text[:LONGEST_ANSWER]}\n[truncated: {rest} has the rest]"
    _report(tx, worker, errand, "answered", text, f"has answered:\n\n{cut}")
    return True


def fail(tx: Tx, worker: Conversation, why: str, *, tell: bool = True) -> None:
    if errand := open_errand(tx, worker):
        _report(tx, worker, errand, "failed", why, f"gave no answer: {why}" if tell else None)


def by_session(tx: Tx, session_id: str) -> Conversation | None:
    """The worker with an open errand whose agent calls its session that."""
    lasts = (turns.last_in(tx, errand.worker_id) for errand in errands.all_open(tx))
    found = next((turn for turn in lasts if turn and turn.memory == session_id), None)
    return conversations.get(tx, found.conversation_id) if found else None


def open_errand(tx: Tx, worker: Conversation) -> Errand | None:
    errand = errands.of(tx, worker.id) if worker.worker else None
    return errand if errand and errand.state == "open" else None


def with_no_news(tx: Tx, conversation: Conversation) -> str:
    """How to answer a needless wake. A worker's last message is its answer, so not with a blank."""
    return "give your last message again" if open_errand(tx, conversation) else "reply with nothing"


def _report(
    tx: Tx, worker: Conversation, errand: Errand, state: errands.State, text: str, told: str | None
) -> None:
    """End an errand. `told` is what its caller hears, after the worker's name, if anything."""
    errands.change(tx, errand, state=state, text=text)
    ledger.record(tx, worker.ref, f"its errand is {state}", worker.id)
    tasks.hand_back(tx, worker.id, errand.caller_id)
    where = f"on branch {worker.branch}, in {worker.workspace}" if worker.branch else ""
    if told and errand.caller_id:
        about = ", ".join(filter(None, [f'"{worker.title}"', where]))
        caller = conversations.get(tx, errand.caller_id)
        notes.cue(tx, caller, f"Your worker {worker.ref} ({about}) {told}", kind="report")
    elif told:
        words = text if state == "answered" else f"The worker {told}"
        footer = " · ".join(filter(None, [worker.agent, where, worker.ref]))
        body = Body(f"**{literal(worker.title)}**\n\n{words}", footer)
        notes.tell(tx, worker, worker.thread, body, "answer")
    if worker.isolated:  # It can be asked for more.
        feed.drop_news_of(tx, worker.id, OVER)
    else:
        _close(tx, worker, errand.caller_id)


def _close(tx: Tx, worker: Conversation, caller_id: int | None) -> None:
    """Nothing is left that could wake it. Its own workers answer to its caller."""
    inbox.move(tx, inbox.in_state(tx, worker.id, *inbox.UNFINISHED), "cancelled", OVER)
    let_go(tx, worker.id, OVER, waits.AGENTS_OWN)
    for errand in errands.open_for(tx, worker.id):
        errands.change(tx, errand, caller_id=caller_id)
    conversations.change(tx, worker.id, ended_at=tx.now, stopping=True)
    tx.notify("conversation", worker.id)
