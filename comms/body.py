"""What a post says, free of any destination's types."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..agents.wording import clipped as clipped
from ..agents.wording import one_line as one_line


@dataclass(frozen=True)
class Button:
    label: str
    command: str  # A tap does what typing this would, as in `wake main`.
    style: str = ""  # Or "primary", or "danger".


@dataclass(frozen=True)
class Body:
    text: str  # Markdown. Nothing in it can ping anyone.
    footer: str = ""  # Small print under the text, shown as it is.
    pings: tuple[str, ...] = ()  # Ids of the people and groups to notify.
    buttons: tuple[Button, ...] = ()
    file: str = ""  # The parcel that is shared after the text, and then removed.

    def stored(self) -> dict[str, Any]:
        return vars(self) | {
            "pings": list(self.pings),
            "buttons": [vars(button) for button in self.buttons],
        }

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Body":
        buttons = tuple(Button(**button) for button in stored["buttons"])
        pings = tuple(stored["pings"])
        return cls(stored["text"], stored["footer"], pings, buttons, stored["file"])


def paragraphs(*texts: str) -> str:
    """Those that are not empty."""
    return "\n\n".join(filter(None, texts))


def bullets(lines: Sequence[str], most: int, total: int | None = None) -> str:
    """A list of the first lines, and how many more there are, in `lines` or in a `total`."""
    shown = list(lines[:most])
    if more := (total or len(lines)) - len(shown):
        shown.append(f"and {more} more")
    return "\n".join(f"- {line}" for line in shown)


def code(text: str) -> str:
    """Someone else's words as one line of Markdown code, where nothing in them is markup."""
    line = one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line or ' '}`"


def fenced(text: str, language: str) -> str:
    """Someone else's lines as a block of Markdown code, which nothing in them can end."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def literal(text: str) -> str:
    """Someone else's words as one line of Markdown text."""
    return re.sub(r"[\\`*_\[\]~|]", r"\\\g<0>", one_line(text))


def local_time(time: float) -> str:
    """In a footer, a time that each reader sees in their own zone."""
    return f"{{time:{time:.0f}}}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
