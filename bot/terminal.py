"""Colour and progress, where there is a terminal that wants them. Text is never read as markup."""

from contextlib import AbstractContextManager

from rich.console import Console
from rich.text import Text

from .client import harmless


def say(*parts: str | tuple[str, str]) -> None:
    """Print a line. A pair is some text and its style."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    line = Text.assemble(*((harmless(text), style) for text, style in pairs))
    Console(soft_wrap=True).print(line)


def working(doing: str) -> AbstractContextManager[object]:
    """A spinner on standard error, which leaves no trace, and shows only on a terminal."""
    return Console(stderr=True).status(Text(harmless(doing)))
