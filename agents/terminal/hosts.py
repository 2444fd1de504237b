"""What the adapter asks of a program that holds terminals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ..session import Trouble

Ref = Sequence[str]  # Names one terminal to its host.
Key = Literal["enter", "escape", "ctrl-c"]

PATIENCE = 10.0


class Gone(Exception):
    """The host has answered, and knows no such terminal."""


class Unanswered(Exception):
    """The host gave no usable answer, which says nothing about its terminals or the request."""

    def __init__(self, detail: str, cure: str) -> None:
        super().__init__(detail)
        self.trouble = Trouble("host", detail, cure)


@dataclass(frozen=True)
class Screen:
    text: str
    blank: bool = False  # The host knows that nothing is typed, whatever hint the box shows.


class TerminalHost(Protocol):
    """Any call may raise Unanswered, and any that takes a ref, Gone."""

    name: str

    async def check(self) -> None:
        """Return if a terminal could be opened."""

    async def open(self, title: str, command: Sequence[str]) -> Ref:
        """Run a command in a new terminal, without taking the person's focus."""

    async def tty(self, ref: Ref) -> str:
        """The terminal's device, if the host tells."""

    async def screen(self, ref: Ref) -> Screen: ...

    async def paste(self, ref: Ref, pieces: Sequence[str]) -> None:
        """Put text in, in such a way that no line break submits it."""

    async def press(self, ref: Ref, key: Key) -> None: ...

    async def close(self, ref: Ref) -> None: ...
