"""How much a conversation's agent may do unasked."""

import re
from collections.abc import Mapping

from ..queue.conversations import APPROVED

# What people call the modes that they may choose.
CHOICES: Mapping[str, str] = {"plan": "plan", "ask": "default", "accept-edits": "acceptEdits"}
_RIGHTS = ("plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions")


def named(typed: str) -> str | None:
    """By our name for it or by Claude Code's, however that is spaced or capitalised."""
    squeezed = re.sub(r"[\W_]", "", typed.lower())
    return next((mode for name, mode in CHOICES.items() if squeezed in (name, mode.lower())), None)


def within(mode: str, ceiling: str) -> bool:
    return _RIGHTS.index(mode) <= _RIGHTS.index(ceiling)


def effective(chosen: str | None, ceiling: str) -> str:
    """Once a plan is approved, even a planning agent goes on."""
    if chosen in APPROVED.values():
        return "default" if ceiling == "plan" else ceiling
    return chosen if chosen and within(chosen, ceiling) else ceiling
