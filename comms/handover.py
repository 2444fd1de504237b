"""A fresh session for a memory that is lost, full or on another node, with the gist of it."""

from ..queue import conversations, inbox, ledger, outbox, turns, waits
from ..queue.conversations import Conversation
from ..queue.store import Tx
from . import notes
from .body import Body, clipped
from .ending import let_go
from .prompts import Quote, quoted

EXCHANGES = 6
LONGEST_ENTRY = 1500

LOST = "whose memory could not be kept. Its work so far is in the working folder"
MOVED = "from another machine. Whatever was not pushed from there is not in your working folder"
EXCHANGES_FOLLOW = "Quoted below are its first and latest exchanges, all answered already."


def start_afresh(tx: Tx, conversation: Conversation, note: Body) -> None:
    conversations.change(tx, conversation.id, memory=None)
    if first := inbox.next_queued(tx, conversation.id):
        notes.tell(tx, conversation, first.thread, note)
    _brief(tx, conversation, LOST)


def move(tx: Tx, old: Conversation, agent: str, node: str) -> Conversation:
    """End a conversation, and go on with it in a new one.

    Whenever its old node comes back, that finds only something to stop, and no claim to act on.
    """
    if turn := turns.open_in(tx, old.id):
        turns.end(tx, turn)
    let_go(tx, old.id, f"the conversation has moved to {node}", waits.ON_ITS_NODE)
    conversations.change(tx, old.id, ended_at=tx.now, stopping=True)
    kept = {name: getattr(old, name) for name in ("channel", "thread", "title", "mode", "ceiling")}
    model = old.model if agent == old.agent else None
    new = conversations.add(tx, **kept, agent=agent, node=node, model=model, moved=True)
    conversations.bequeath(tx, old, new)
    for each in inbox.in_state(tx, new.id, *inbox.UNFINISHED):
        taken = each.taken or each.state in ("sent", "confirmed")
        inbox.requeue(tx, [each], f"moved to {node}", taken=taken)
    for each_id in (old.id, new.id):
        ledger.record(tx, f"c{each_id}", f"{old.ref} goes on as {new.ref}, on {node}", each_id)
        tx.notify("conversation", each_id)
    return new


def arrive(tx: Tx, conversation: Conversation) -> None:
    """Only now that there is something to do: a handover alone wakes nobody."""
    conversations.change(tx, conversation.id, moved=False)
    _brief(tx, conversation, MOVED)


def _brief(tx: Tx, conversation: Conversation, why: str) -> None:
    answered = inbox.in_state(tx, conversation.id, "answered")
    asked = [each for each in answered if each.kind in ("person", "schedule")]
    first_and_latest = asked[:1] + asked[1:][-EXCHANGES:]
    answers = outbox.answers(tx, conversation.id, EXCHANGES)
    said = [(each.queued_at, "The person", each.text) for each in first_and_latest]
    said += [(each.created_at, "You", each.body["text"]) for each in answers]
    entries = [quoted(Quote(who, clipped(text, LONGEST_ENTRY))) for _, who, text in sorted(said)]
    entries = [EXCHANGES_FOLLOW, *entries] if entries else []
    entries += [f"Your task was:\n{each.text}" for each in answered if each.kind == "errand"]
    if entries and (first := inbox.next_queued(tx, conversation.id)):
        text = "\n\n".join([f"You are taking over a conversation {why}.", *entries])
        notes.preface(tx, conversation, text, first)
