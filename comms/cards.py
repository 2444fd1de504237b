"""How a decision looks to a person, and what its verdict says to the agent."""

import re
import unicodedata
from typing import Any

from ..queue.conversations import Conversation
from ..queue.decisions import Decision
from .body import Body, Button, clipped, code, fenced, literal, paragraphs

LONGEST_INLINE = 2500  # More is posted ahead of the card, which must stay one message to be edited.
MOST_BUTTONS = 8


def exhibit(decision: Decision) -> str:
    """All that is asked, as Markdown."""
    shown = _visible(decision.shown)
    if decision.language and shown:
        shown = fenced(shown, decision.language)
    return paragraphs(shown, *map(_question, decision.questions))


def fits(decision: Decision) -> bool:
    """Whether the exhibit goes on the card. Markdown of the agent's own could restyle the rest."""
    text = exhibit(decision)
    is_prose = decision.questions or not decision.language
    unruly = is_prose and (text.count("\n") > 20 or re.search(r"```|~~~|\|", text))
    return len(text) <= LONGEST_INLINE and not unruly


def gist(decision: Decision) -> str:
    """A few plain words for a list."""
    if decision.questions:
        return clipped(f"asks: {decision.questions[0]['text']}", 120)
    return clipped(f"wants to {decision.title}", 120)


def card(decision: Decision, asker: Conversation, pings: tuple[str, ...]) -> Body:
    title = literal(clipped(_visible(decision.title), 200))
    wants = "asks" if decision.questions else f"wants to {title}"
    shown = exhibit(decision) if fits(decision) else "_See above._"
    asked = paragraphs(f"**{code(asker.speaker)} {wants}**", shown)
    if decision.state != "open":
        waiting = " Passing it on…" if decision.state == "decided" else ""
        return Body(paragraphs(asked, decision.outcome + waiting), decision.ref, pings)
    footer = " ".join(filter(None, [_hint(decision, asker), covers(decision), decision.ref]))
    return Body(paragraphs(asked, decision.remark), footer, pings, buttons(decision))


def takes_replies_in(decision: Decision, asker: Conversation) -> str | None:
    """The thread, or top level, where what is typed is an answer, besides under the card itself.

    After `new`, that is for the next conversation. A DM's top level is for the DM's own agent.
    """
    return None if asker.ended_at or (asker.desk and not decision.thread) else decision.thread


def _hint(decision: Decision, asker: Conversation) -> str:
    if takes_replies_in(decision, asker) is None:
        return "" if decision.thread else "Or reply in this message's thread."
    hints = {0: "Or reply “yes”, or say why not.", 1: "Or reply here."}
    return hints.get(len(decision.questions), "Or reply to them all in your own words.")


def covers(decision: Decision) -> str:
    rule = clipped(_visible(decision.rule or ""), 300)
    return f"A standing approval covers only {rule}." if rule else ""


def buttons(decision: Decision) -> tuple[Button, ...]:
    def button(label: str, choice: str, style: str = "") -> Button:
        return Button(label, f"decide {decision.ref} {choice}", style)

    match decision.questions:
        case [{"options": options, "multiple": False}] if 0 < len(options) <= MOST_BUTTONS:
            picks = (button(_visible(each), str(number)) for number, each in enumerate(options, 1))
            return (*picks, button("Something else…", "form"))
        case [_, *_]:
            return (button("Answer…", "form", "primary"),)
    if decision.kind != "permission":
        return (
            button("Approve", "allow", "primary"),
            button("Ask for changes…", "form"),
            button("Deny", "deny", "danger"),
        )
    standing = (button("Allow in this conversation", "here"), button("Always allow", "always"))
    return (
        button("Allow", "allow", "primary"),
        button("Deny", "deny", "danger"),
        button("Deny with a reason…", "form"),
        *(standing if decision.rule else ()),
    )


def told(decision: Decision) -> str:
    """A verdict as a message, for an agent whose turn did not wait for it."""
    if decision.answers:
        pairs = zip(decision.questions, decision.answers, strict=True)
        answers = [
            f"You asked: {question['text']}\nThe answer: {answer}" for question, answer in pairs
        ]
        return "\n\n".join([*answers, "Go on from there."])
    if decision.questions:
        return f"You asked a question. {denial(decision)}"
    asked = f"asked to {decision.title}"
    if not decision.allowed:
        return f"You {asked}. It has not been done. {denial(decision)}"
    if decision.kind != "permission":
        return f"You {asked}. That is approved: go ahead."
    return (
        f"You {asked}, and your session was closed while it waited, so it has not run. It is now "
        f"approved, once. Make exactly that call again:\n{clipped(decision.shown, 2000)}"
    )


def denial(decision: Decision) -> str:
    if decision.reason and decision.questions:
        return f"The person picked no options, and replied: {decision.reason}"
    if decision.reason:
        return f"The person did not approve that. They said: {decision.reason}"
    return "The person denied that. Do not try it again, or another way round, unless they ask."


def _question(question: dict[str, Any]) -> str:
    lines, notes = [_visible(question["text"])], dict(enumerate(question["notes"], 1))
    for number, option in enumerate(question["options"], 1):
        note = f": {literal(notes[number])}" if notes.get(number) else ""
        lines.append(f"{number}. **{literal(_visible(option))}**{note}")
    return "\n".join(lines)


def _visible(text: str) -> str:
    """Spell out what would not show, or would reorder what does."""

    def spelt(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return match[0].encode("unicode_escape").decode() if hidden else match[0]

    return re.sub(r"[^\n\t -~\u200c\u200d]", spelt, text)
