"""What a post says, free of any destination's types."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Button:
    label: str
    command: str  # A tap does what typing this would, as in `wake main`.


@dataclass(frozen=True)
class Body:
    text: str  # Markdown. Nothing in it can ping anyone.
    footer: str = ""  # Small print under the text, shown as it is.
    pings: tuple[str, ...] = ()  # Ids of the people and groups to notify.
    buttons: tuple[Button, ...] = ()
