"""The bot's side of `wakeline attach`, and Take over."""

from pydantic import BaseModel, Field

from ...comms.body import code, literal
from ...queue import conversations, desks, ledger
from ...queue.conversations import Conversation
from ...queue.store import Tx
from .ask import Ask, Reply, Unclear, named_conversation, no_conversation


class Attach(BaseModel):
    """It is sent again and again, to hear when the conversation is ready, and that it still is."""

    conversation: str = ""  # The latest, if none is named.
    agents: list[str]  # Those whose memories the caller can open.
    marker: str = Field(min_length=1, max_length=100)
    handle: str = Field(pattern=r"^\d+-[\d.]+$")
    first: bool


def attach(tx: Tx, asked: Attach) -> Reply:
    try:
        conversation = _openable(tx, asked)
    except Unclear as error:
        return Reply(str(error), ok=False)
    ref, held = conversation.ref, desks.attached_to(tx, conversation.id)
    if held is None:
        desks.attach(tx, desks.Attached(conversation.id, asked.marker, asked.handle, tx.now))
        ledger.record(tx, ref, "attached in a terminal", conversation.id)
    about = {
        name: getattr(conversation, name)
        for name in ("agent", "memory", "mode", "model", "workspace")
    }
    return Reply(literal(conversation.title), {"ref": ref, "ready": held and held.ready, **about})


def takeover(tx: Tx, ask: Ask) -> Reply:
    if not (conversation := _named(tx, ask.said.text) or ask.here):
        raise ask.needs_conversation()
    if not (held := desks.attached_to(tx, conversation.id)):
        return Reply(f"{conversation.ref} is not open in a terminal.")
    desks.change(tx, held, recalled=True)
    return Reply(f"Closing {conversation.ref} in the terminal. It goes on here.")


def _openable(tx: Tx, asked: Attach) -> Conversation:
    conversation = _named(tx, asked.conversation) or conversations.latest(tx, asked.agents)
    if conversation is None:
        raise Unclear("There is no conversation to attach: begin one in Slack.")
    ref, held = conversation.ref, desks.attached_to(tx, conversation.id)
    if not asked.first and (held is None or held.marker != asked.marker or held.recalled):
        raise Unclear(f"{ref} was taken over from Slack.")
    if conversation.node != tx.node:
        raise Unclear(f"{ref} is on {code(conversation.node)}: attach it there.")
    if conversation.agent not in asked.agents or conversation.worker:
        who = "a worker" if conversation.worker else code(conversation.agent)
        raise Unclear(f"{ref} is with {who}, which cannot be opened in a terminal.")
    if conversation.memory is None:
        raise Unclear(f"{ref} has no memory to open: wait for its first answer.")
    if held and held.marker != asked.marker:
        raise Unclear(f"{ref} is open in another terminal: leave it there first.")
    return conversation


def _named(tx: Tx, text: str) -> Conversation | None:
    named, rest = named_conversation(tx, text)
    if rest:
        raise no_conversation(text)
    return named
