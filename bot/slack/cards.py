"""A person settles a decision: by a tap, or in a modal. Nothing but Slack leads here."""

import re
from typing import Any

from ...comms import deciding
from ...comms.body import clipped
from ...comms.cards import takes_replies_in
from ...comms.deciding import Answer
from ...comms.fleet import Fleet
from ...queue import conversations, decisions, outbox
from ...queue.database import well_formed
from ...queue.decisions import Decision
from ...queue.store import Tx
from ..masking import Mask

CALLBACK = "decision"
_TEXT = {"type": "plain_text_input", "multiline": True}
_CHOICES = {
    "allow": Answer(True),
    "here": Answer(True, standing="here"),
    "always": Answer(True, standing="always"),
    "deny": Answer(False),
}

Json = dict[str, Any]


class Stale(Exception):
    """The card is no longer open. The text says what became of it."""


def seen(tx: Tx, channel: str, thread: str, time: float) -> list[Decision]:
    """The open cards that a message follows. What was written before one is no answer to it."""
    found = []
    for decision in decisions.all_open(tx):
        if ref := outbox.ref_of(tx, decision.post_id):
            where, ts = ref.split(":")
            beside = takes_replies_in(decision, conversations.get(tx, decision.conversation_id))
            if where == channel and float(ts) < time and thread in (beside, ts):
                found.append(decision)
    return found


def tap(tx: Tx, ref: str, choice: str, who: str, mask: Mask) -> Json | None:
    """Carry out a button's choice, or return the modal that it opens."""
    decision = _open(tx, ref)
    if choice == "form":
        return _form(decision.ref, mask.within(decision.questions))
    if decision.questions:
        answer = Answer(True, answers=[decision.questions[0]["options"][int(choice) - 1]])
    else:
        answer = _CHOICES[choice]
    deciding.decide(tx, decision, answer, who)
    return None


def submit(tx: Tx, ref: str, values: Json, who: str) -> dict[str, str]:
    """Take a modal's values. Returns what is missing, by block, if it cannot be taken."""
    decision = _open(tx, ref)

    def given(block: str) -> Json:
        return dict(values.get(block, {}).get("value", {}))

    answers = []
    for number, question in enumerate(decision.questions):
        ticked = given(f"pick{number}")
        picks = filter(None, ticked.get("selected_options") or [ticked.get("selected_option")])
        chosen = [question["options"][int(pick["value"])] for pick in picks]
        own = (given(f"text{number}").get("value") or "").strip()
        answers.append(", ".join(filter(None, [*chosen, own])))
    if missing := [f"text{number}" for number, answer in enumerate(answers) if not answer]:
        return dict.fromkeys(missing, "Choose or write an answer.")
    reason = given("reason").get("value") or ""
    deciding.decide(tx, decision, Answer(bool(answers), reason, answers), who)
    return {}


def admit(tx: Tx, ref: str, user: str, fleet: Fleet) -> None:
    """Raises Stale or Barred."""
    fleet.admit(conversations.get(tx, _open(tx, ref).conversation_id), [user])


def _open(tx: Tx, ref: str) -> Decision:
    decision = decisions.find(tx, int(ref[1:])) if re.fullmatch(r"d\d{1,9}", ref) else None
    if decision is None or decision.state != "open":
        outcome = decision.outcome if decision else ""
        raise Stale(f"Nothing changed: that is no longer open. {outcome}")
    return decision


def _form(ref: str, questions: list[Json]) -> Json:
    blocks = [block for each in enumerate(questions) for block in _inputs(*each)]
    reason = _input("reason", "What should the agent know?", _TEXT, optional=False)
    return {
        "type": "modal",
        "callback_id": CALLBACK,
        "private_metadata": ref,
        "title": _plain("Answer" if blocks else "Not like this"),
        "submit": _plain("Send"),
        "blocks": blocks or [reason],
    }


def _inputs(number: int, question: Json) -> list[Json]:
    options = [
        {"text": _plain(clipped(option, 35)), "value": str(place)}
        for place, option in enumerate(question["options"][:10])
    ]
    if not options:
        return [_input(f"text{number}", question["text"], _TEXT)]
    picker = {"type": "checkboxes" if question["multiple"] else "radio_buttons", "options": options}
    return [
        _input(f"pick{number}", question["text"], picker),
        _input(f"text{number}", "Or in your own words", _TEXT | {"multiline": False}),
    ]


def _input(block: str, label: str, element: Json, optional: bool = True) -> Json:
    return {
        "type": "input",
        "block_id": block,
        "label": _plain(clipped(label, 900)),
        "element": element | {"action_id": "value"},
        "optional": optional,
    }


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": well_formed(text).strip() or "…"}
