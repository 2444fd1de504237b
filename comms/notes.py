"""What the bot says in its own voice about delivery."""

from collections.abc import Sequence
from dataclasses import replace

from ..agents.session import Result
from ..queue import inbox, outbox
from ..queue.conversations import Conversation
from ..queue.inbox import Message
from ..queue.store import Tx
from .body import Body, Button, clipped, code, counted

DETAIL_LENGTH = 400
DENIALS_SHOWN = 5

MEMORY_LOST = Body(
    "I could not resume the agent's memory of this conversation, so it starts afresh from here."
)


def tell(
    tx: Tx,
    conversation: Conversation,
    thread: str,
    body: Body,
    kind: outbox.Kind = "note",
    key: str | None = None,
) -> None:
    """Queue a post in one of a conversation's threads."""
    channel = conversation.channel
    outbox.add(tx, kind, channel, thread, body.stored(), key=key, conversation_id=conversation.id)


def park(tx: Tx, conversation: Conversation, parked: Sequence[Message], why: str) -> None:
    """Set messages aside, and tell their senders once in each thread."""
    inbox.move(tx, parked, "parked")
    for thread in dict.fromkeys(message.thread for message in parked):
        there = [message for message in parked if message.thread == thread]
        text = (
            f"I could not get an answer to {counted(len(there), 'message')}: {why}\n\n"
            "Nothing is lost. Tap Retry or say `wake` to try again, or `stop` to drop it."
        )
        senders = tuple(dict.fromkeys(message.author for message in there))
        retry = Button("Retry", f"wake {conversation.ref}")
        tell(tx, conversation, thread, Body(text, pings=senders, buttons=(retry,)))


def detail(text: str) -> str:
    return code(clipped(text.strip(), DETAIL_LENGTH))


def answer(result: Result, footer: str = "") -> Body:
    text = result.text if result.text.strip() else "_The agent finished without a reply._"
    body = Body(text, footer)
    if not result.denied:
        return body
    lines = [f"- {detail(call)}" for call in result.denied[:DENIALS_SHOWN]]
    if more := len(result.denied[DENIALS_SHOWN:]):
        lines.append(f"- and {more} more")
    cure = "To permit such calls, add a rule to Claude Code's settings or set `permission_mode`."
    return replace(body, text="\n\n".join([text, "**Not permitted:**", "\n".join(lines), cure]))
