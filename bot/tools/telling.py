"""The tools that tell people something, or tell the agent how things stand."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ...queue import ledger
from ...queue.conversations import Conversation
from ...queue.store import Store
from ..commands.status import Status
from ..commands.status_text import words
from .toolbox import Arguments


class Notice(Arguments):
    text: Annotated[str, Field(min_length=1)]


@dataclass(frozen=True)
class Telling:
    store: Store
    reports: Status

    async def notify(self, conversation: Conversation, given: Notice) -> str:
        """Tell the person something during long work that should not wait for your answer.
        At most one is posted in 15 minutes, so keep it for what matters."""
        await self.store.run(ledger.news, "update", conversation.label, given.text, conversation.id)
        return "Noted."

    async def status(self, conversation: Conversation, given: Arguments) -> str:
        """What the bot's agents are working on, what waits, and what is broken."""
        return words(await self.store.run(self.reports.report, conversation.channel))
