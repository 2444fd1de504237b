"""A fresh session for a memory that is lost or full, with the gist of what went before."""

from ..queue import conversations, inbox, outbox
from ..queue.conversations import Conversation
from ..queue.store import Tx
from . import notes
from .body import Body, clipped
from .prompts import Quote, quoted

EXCHANGES = 6
LONGEST_ENTRY = 1500

OPENING = (
    "You are taking over a conversation whose memory could not be kept. Its work so far is in the "
    "working folder. Quoted below are its first and latest exchanges, all answered already."
)


def start_afresh(tx: Tx, conversation: Conversation, note: Body) -> None:
    conversations.change(tx, conversation.id, memory=None)
    asked = [m for m in inbox.in_state(tx, conversation.id, "answered") if m.kind == "person"]
    said = [
        (m.queued_at, "The person", m.text)
        for m in {m.id: m for m in asked[:1] + asked[-EXCHANGES:]}.values()
    ]
    said += [
        (p.created_at, "You", p.body["text"])
        for p in outbox.answers(tx, conversation.id, EXCHANGES)
    ]
    entries = [quoted(Quote(who, clipped(text, LONGEST_ENTRY))) for _, who, text in sorted(said)]
    for first in inbox.in_state(tx, conversation.id, "queued")[:1]:
        notes.tell(tx, conversation, first.thread, note)
        if entries:
            notes.cue(
                tx,
                conversation,
                "\n\n".join([OPENING, *entries]),
                first.thread,
                first.written_at - 1,
            )
