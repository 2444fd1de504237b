"""How much a conversation's agent may do unasked."""

from collections.abc import Mapping

# What people call the modes that they may choose.
CHOICES: Mapping[str, str] = {"plan": "plan", "ask": "default", "accept-edits": "acceptEdits"}
_RIGHTS = ("plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions")


def within(mode: str, ceiling: str) -> bool:
    return _RIGHTS.index(mode) <= _RIGHTS.index(ceiling)


def effective(chosen: str | None, ceiling: str) -> str:
    """`chosen` may be "planned": a plan was approved, so that even a planning agent goes on."""
    if chosen == "planned":
        return "default" if ceiling == "plan" else ceiling
    return chosen if chosen and within(chosen, ceiling) else ceiling
