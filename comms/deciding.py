"""One mechanism for every kind of decision: ask a person, take the first answer, pass it on."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from ..agents.session import Asked, Verdict
from ..queue import conversations, decisions, desks, inbox, ledger, outbox
from ..queue.conversations import APPROVED, Conversation
from ..queue.decisions import Decision, Request
from ..queue.store import Tx
from . import board, cards, notes
from .body import Body, clipped, literal, one_line

_ASSENT = (
    r"(y|yes|yep|yeah|ok|okay|sure|approved?|allow|go|go ahead|do it|lgtm"
    r"|(:\+1:|:thumbsup:|👍)(:skin-tone-\d:|[\U0001f3fb-\U0001f3ff])?)"
)
_YES = re.compile(rf"{_ASSENT}([,.!]? ({_ASSENT}|please|thanks)){{0,3}}[.!]*")
_NO = re.compile(r"(n|no|nope|deny|denied)[.!]*")
_NUMBERS = re.compile(r"\b[vV]?(\d+)")  # As in `#2`, `2GB` or `v2`, but not `EC2`.
_ASKS = re.compile(r"\S\?[*_)]*(\s|$)")
CANNOT_BE_SHOWN = Verdict(
    False,
    "Nobody was asked: part of that looks like a secret and would be masked, so a person could not "
    "see what they approve. Take the secret from a file or a variable instead.",
)
READING = ("Read(", "WebFetch(")  # The only standing approvals that hold in plan mode.
WHICH_CARD = Body("That does not say enough here. Answer on the card that you mean.")


@dataclass(frozen=True)
class Answer:
    allowed: bool
    reason: str = ""
    answers: Sequence[str] = ()
    standing: Literal["here", "always"] | None = None


def typed(text: str, decision: Decision, *, alone: bool) -> Answer | None:
    """What a typed reply means for one open card. `alone`: it is the only one."""
    words = _words(text)
    if alone and len(decision.questions) == 1:
        chosen = _chosen(decision.questions[0]["options"], text)
        return Answer(True, answers=[chosen]) if chosen else None
    if _YES.fullmatch(words):
        return Answer(True) if alone and not decision.questions else None
    if not (alone or decision.blocking):
        return None
    # Anything short of a plain yes is a no, and the agent gets the words.
    return Answer(False, "" if _NO.fullmatch(words) else text)


def _chosen(options: Sequence[str], text: str) -> str | None:
    """The option in that position, or else the text. None if a number could mean either."""
    number, by_position = _number(text), _positions(options)
    if number not in by_position or number in options:
        return text
    naming = {at for at, each in by_position.items() if number in _NUMBERS.findall(each)}
    amounts = all(re.match(r"\d", each) for each in options)
    return by_position[number] if naming == {number} or not (naming or amounts) else None


def ask(tx: Tx, conversation: Conversation, request: Request) -> Decision:
    """Post a card where the agent's current turn answers, and ping whoever set it going."""
    thread = notes.last_thread(tx, conversation)
    decision = decisions.add(tx, request, conversation.id, thread)
    if not cards.fits(decision):
        notes.tell(tx, conversation, thread, Body(cards.exhibit(decision)), "question")
    desk = desks.of(tx, conversation.id)
    pings = (desk.person,) if desk else inbox.last_author(tx, conversation)
    card = cards.card(decision, conversation, pings)
    post_id = notes.tell(tx, conversation, thread, card, "question")
    story = f"{decision.kind} put to a person"
    ledger.record(tx, decision.ref, story, conversation.id, f"p{post_id}")
    return decisions.change(tx, decision, post_id=post_id)


def hear(
    tx: Tx,
    conversation_id: int,
    asked: Asked,
    shown: Collection[int],
    planning: Callable[[Conversation], bool],
) -> Verdict | int:
    """The verdict that already covers an agent's request, or the id of the decision to wait for.

    `shown` are cards that it may have asked for already, in an earlier run of the bot.
    """
    conversation = conversations.get(tx, conversation_id)
    if conversation.stopping:
        return Verdict(False, "The person has said stop.")
    for decision in decisions.live_in(tx, conversation_id):
        same = (decision.kind, decision.call) == (asked.kind, asked.call)
        if same and decision.state != "granted" and decision.id in shown:
            return decision.id
        if same and decision.state == "granted":
            return _verdict(decisions.change(tx, decision, state="closed"))
    grant = decisions.granted(tx, conversation, asked.rule) if asked.rule else None
    if grant and (grant.rule.startswith(READING) or not planning(conversation)):
        ledger.record(tx, f"g{grant.id}", f"allowed {notes.detail(grant.rule)}", conversation_id)
        return Verdict(True)
    request = Request(
        kind=asked.kind,
        title=asked.title,
        shown=asked.shown,
        language=asked.language,
        call=asked.call,
        rule=asked.rule,
        questions=[vars(question) for question in asked.questions],
        blocking=True,
    )
    return ask(tx, conversation, request).id


def decide(tx: Tx, decision: Decision, answer: Answer, who: str) -> None:
    """Only a person in Slack gets here. The card must be open: the first answer wins."""
    conversation = conversations.get(tx, decision.conversation_id)
    if answer.standing and decision.rule:
        decisions.grant(tx, conversation, decision.rule, who, always=answer.standing == "always")
    if decision.kind == "plan" and answer.allowed and conversation.mode in APPROVED:
        conversations.change(tx, conversation.id, mode=APPROVED[conversation.mode])
    if decision.task:
        board.answered(tx, conversation.id, decision.task)
    given = {"allowed": answer.allowed, "reason": answer.reason, "answers": list(answer.answers)}
    _move(tx, decision, "decided", **given, outcome=_outcome(decision, answer, literal(who)))
    tx.notify("conversation", conversation.id)


def reply(tx: Tx, seen: Sequence[Decision], thread: str, text: str, who: str) -> bool:
    """Take a typed message as the answer to the open cards that its author had seen, if it is."""
    alone = len(seen) == 1 and not (thread == seen[0].thread and _another_has_asked(tx, seen[0]))
    answers = [(each, typed(text, each, alone=alone)) for each in seen]
    settled = [(each, answer) for each, answer in answers if answer]
    for decision, answer in settled:
        decide(tx, decision, answer, who)
    # Any other number may be for a question that another agent has put in words.
    picks = (_number(text) in _positions(q["options"]) for each in seen for q in each.questions)
    if seen and not settled and (any(picks) or _YES.fullmatch(_words(text))):
        notes.tell(tx, conversations.get(tx, seen[0].conversation_id), seen[0].thread, WHICH_CARD)
        return True
    return bool(settled)


def _another_has_asked(tx: Tx, card: Decision) -> bool:
    """A yes may be meant for a question in another agent's answer, further down."""
    later = outbox.answers_below(tx, card.post_id) if card.post_id else []
    others = (each for each in later if each.conversation_id != card.conversation_id)
    return any(_ASKS.search(each.body["text"]) for each in others)


def pass_on(
    tx: Tx, conversation: Conversation, live: Sequence[Decision], awaited: Collection[int]
) -> dict[int, Verdict]:
    """Returns the verdicts that a session still waits for. The rest reach the agent as messages.

    Each is spent here, before the agent has it, so that no crash can have a call run twice.
    """
    verdicts = {}
    for decision in [each for each in live if each.state == "decided"]:
        if decision.id in awaited:
            verdicts[decision.id] = _verdict(_move(tx, decision, "closed"))
        else:
            kind: inbox.Cue = "unpause" if decision.pauses else "cue"
            notes.cue(tx, conversation, cards.told(decision), decision.thread, kind=kind)
            _move(tx, decision, "granted" if decision.blocking and decision.allowed else "closed")
    return verdicts


def pausing(tx: Tx, conversation_id: int) -> bool:
    """Whether an agent has yet to take a verdict that could forbid what it is about to change."""
    coming = inbox.in_state(tx, conversation_id, "queued", "sent")
    untaken = any(each.kind == "unpause" and not each.taken for each in coming)
    return untaken or any(each.pauses for each in decisions.live_in(tx, conversation_id))


def expire_grants(tx: Tx, conversation_id: int) -> None:
    """An approval that the agent was told of and did not use is not left lying about."""
    live = [each for each in decisions.live_in(tx, conversation_id) if each.state == "granted"]
    if live and not inbox.in_state(tx, conversation_id, "queued"):
        for decision in live:
            decisions.change(tx, decision, state="closed")


def withdraw(tx: Tx, conversation_id: int, why: str, only: Collection[int] | None = None) -> int:
    """End the wait for a conversation's decisions. Returns how many were waited for."""
    live = decisions.live_in(tx, conversation_id)
    if only is not None:
        live = [each for each in live if each.id in only]
    for decision in live:
        if decision.state == "granted":
            decisions.change(tx, decision, state="closed")
        else:
            _move(tx, decision, "withdrawn", outcome=f"Withdrawn: {why}.")
    return sum(decision.state != "granted" for decision in live)


def _words(text: str) -> str:
    return one_line(text.lower())


def _number(text: str) -> str:
    return _words(text).rstrip(".")


def _positions(options: Sequence[str]) -> dict[str, str]:
    return {str(position): each for position, each in enumerate(options, 1)}


def _move(tx: Tx, decision: Decision, state: decisions.State, **values: object) -> Decision:
    decision = decisions.change(tx, decision, state=state, **values)
    story = decision.outcome if "outcome" in values else "passed on to the agent"
    ledger.record(tx, decision.ref, story, decision.conversation_id)
    if decision.post_id:
        post = outbox.get(tx, decision.post_id)
        asker = conversations.get(tx, decision.conversation_id)
        outbox.revise(tx, post, cards.card(decision, asker, tuple(post.body["pings"])).stored())
    return decision


def _verdict(decision: Decision) -> Verdict:
    if decision.allowed:
        return Verdict(True, answers=decision.answers)
    return Verdict(False, cards.denial(decision))


def _outcome(decision: Decision, answer: Answer, who: str) -> str:
    said = literal(clipped("; ".join(answer.answers) or answer.reason, 500))
    if decision.questions and said:
        return f"💬 {who} answered: {said}"
    if not answer.allowed:
        return f"🚫 Denied by {who}{f': {said}' if said else '.'}"
    scope = {"here": " for this conversation", "always": " from now on", None: ""}[answer.standing]
    return f"✅ Allowed{scope} by {who}."
