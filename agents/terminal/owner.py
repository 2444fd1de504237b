"""What a session asks of whoever put its agent in a terminal."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from ..session import Host, Profile
from .terminal import Terminal

Manner = tuple[str, str | None]  # A permission mode and a model.
LetGo = Callable[[], Awaitable[None]]


class Owner(Protocol):
    profile: Profile
    tools: Host
    away_after: float
    by_hand: bool  # A person did, and not the bot.

    def refusal(self, terminal: Terminal, manner: Manner) -> str | None:
        """Why the agent cannot be had to run in that manner, if so."""

    async def suited(self, terminal: Terminal, manner: Manner, let_go: LetGo) -> Terminal:
        """This terminal, or after `let_go` another with its memory. Raises StartFailed."""

    def preface(self, terminal: Terminal) -> str:
        """What the agent has to be told before a prompt."""

    async def end(self, terminal: Terminal, tag: str | None) -> None:
        """Stop what the bot has set going. `tag` is of the prompt that it was following."""
