"""What the bot says in its own voice about delivery."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from ..agents.session import Result
from ..queue import errands, inbox, outbox, tasks, turns
from ..queue.conversations import Conversation
from ..queue.inbox import Arrival, Message
from ..queue.store import Tx
from .body import Body, Button, bullets, clipped, code, counted, paragraphs

DETAIL_LENGTH = 400
DENIALS_SHOWN = 5

MEMORY_LOST = Body(
    "I could not resume the agent's memory of this conversation, so it starts afresh, with a "
    "handover of the last few exchanges."
)
OVERFLOWED = Body(
    "This conversation no longer fits the agent's memory, so it goes on in a fresh session, with "
    "a handover of the last few exchanges."
)
NO_ROOM = Body(
    "Every session is busy, so this waits for a free one. `status` shows what they are doing."
)
DESK_ENDED = "that session has ended, so there is no terminal to type into."
HOW_TO_PERMIT = (
    "To permit such calls, add a rule to the agent's own settings or set `permission_mode`."
)
BACKGROUND_CUT = (
    "Your session ended while you had background work, so that work was cut off, or your report "
    "of it never reached the person. See how it stands, and tell them. Start nothing new."
)


def tell(
    tx: Tx,
    conversation: Conversation,
    thread: str,
    body: Body,
    kind: outbox.Kind = "note",
    key: str | None = None,
) -> int | None:
    """Queue a post in one of a conversation's threads."""
    channel = conversation.channel
    return outbox.add(
        tx, kind, channel, thread, body.stored(), key=key, conversation_id=conversation.id
    )


def ping(tx: Tx, conversation: Conversation, body: Body, key: str | None = None) -> None:
    """Put something to the person who last wrote, where the agent last answered."""
    body = replace(body, pings=inbox.last_author(tx, conversation))
    tell(tx, conversation, last_thread(tx, conversation), body, "question", key)


def last_thread(tx: Tx, conversation: Conversation) -> str:
    last = turns.last_in(tx, conversation.id)
    return last.thread if last else conversation.thread


def cue(
    tx: Tx,
    conversation: Conversation,
    text: str,
    thread: str | None = None,
    at: float | None = None,
    *,
    kind: inbox.Cue = "cue",
    about: Arrival | None = None,
) -> None:
    """Give an agent a message from the bot, by default to answer where it last did.

    It carries whatever came with the person's message that it is `about`.
    """
    arrival = Arrival(
        key=f"cue:{uuid4().hex}",
        kind=kind,
        conversation_id=conversation.id,
        channel=conversation.channel,
        thread=last_thread(tx, conversation) if thread is None else thread,
        author="wakeline",
        text=text,
        enclosed=about.enclosed if about else [],
        files=about.files if about else [],
        with_thread=about is not None and about.thread not in ("", about.ref),
        written_at=about.written_at if about else at or tx.now,
    )
    inbox.add(tx, arrival)


def preface(tx: Tx, conversation: Conversation, text: str, message: Message) -> None:
    """Give an agent a message from the bot, just ahead of one that is queued."""
    cue(tx, conversation, text, message.thread, message.written_at - 1)


def park(tx: Tx, conversation: Conversation, parked: Sequence[Message], why: str) -> None:
    """Set messages aside, and tell their senders once in each thread."""
    inbox.move(tx, parked, "parked", why)
    if _left_for_caller(tx, conversation, why):
        return
    for thread in dict.fromkeys(message.thread for message in parked):
        there = [message for message in parked if message.thread == thread]
        text = (
            f"I could not get an answer to {counted(len(there), 'message')}: {why}\n\n"
            "Nothing is lost. Tap Retry or say `wake` to try again, or `stop` to drop it."
        )
        senders = tuple(dict.fromkeys(each.author for each in there if each.kind == "person"))
        retry = Button("Retry", f"wake {conversation.ref}")
        tell(tx, conversation, thread, Body(text, pings=senders, buttons=(retry,)))


def give_up(tx: Tx, conversation: Conversation, why: str) -> None:
    """Say that an agent will not be woken again."""
    if not _left_for_caller(tx, conversation, why):
        go_on = Button("Keep going", f"wake {conversation.ref}")
        buttons = (go_on,) if tasks.owned_by(tx, conversation.id) else ()
        ping(tx, conversation, Body(f"{why} I have stopped waking the agent.", buttons=buttons))


def _left_for_caller(tx: Tx, conversation: Conversation, why: str) -> bool:
    """A worker's caller is told in place of a person, when the worker comes to rest."""
    if not (errand := errands.of(tx, conversation.id)) or errand.state != "open":
        return False
    errands.change(tx, errand, text=why)
    tx.notify("conversation", conversation.id)
    return True


def agent_gone(conversation: Conversation) -> str:
    return (
        f"the agent {detail(conversation.agent)} is no longer in the settings. Put it back before "
        "a retry, or give another agent the message or the schedule anew."
    )


def attached(conversation: Conversation) -> Body:
    text = (
        "This conversation is open in a terminal, so your message waits until it is handed back. "
        "Take over closes it there, mid-turn if need be."
    )
    return Body(text, buttons=(Button("Take over", f"takeover {conversation.ref}"),))


def detail(text: str) -> str:
    return code(clipped(text.strip(), DETAIL_LENGTH))


def answer(result: Result, footer: str = "") -> Body:
    text = result.text if result.text.strip() else "_The agent finished without a reply._"
    if result.denied:
        calls = bullets([detail(call) for call in result.denied], DENIALS_SHOWN)
        text = paragraphs(text, "**Not permitted:**", calls, HOW_TO_PERMIT)
    return Body(text, footer)
