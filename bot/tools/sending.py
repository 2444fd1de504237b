"""The tool that sends a file from the workspace."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ...agents.session import ToolError
from ...comms import notes
from ...comms.body import Body
from ...comms.roster import Roster
from ...queue.conversations import Conversation
from ...queue.store import Store, Tx
from .. import workspaces
from ..masking import Mask
from ..shelf import Shelf
from .toolbox import Arguments


class Parcel(Arguments):
    path: Annotated[str, Field(min_length=1, description="Absolute, or from the workspace.")]
    comment: Annotated[str, Field(description="Markdown, posted just before the file.")] = ""


@dataclass(frozen=True)
class Sending:
    store: Store
    roster: Roster
    shelf: Shelf
    mask: Mask
    private: Sequence[Path]

    async def send_file(self, conversation: Conversation, given: Parcel) -> str:
        """Send the person a file from your workspace, as it is now: a screenshot, a log, a
        report. Hidden files and folders cannot be sent."""
        workspace = self.roster.folder(conversation)
        try:
            content = await asyncio.to_thread(self._read, workspace, given.path)
            agent, path = self.roster.of(conversation), workspace / given.path
            if not (agent and await agent.may_read(path)):
                raise workspaces.OffLimits("your permission rules do not let you read it unasked")
        except (workspaces.OffLimits, OSError) as error:
            raise ToolError(f"{given.path} was not sent: {error}.") from error
        parcel = await self.shelf.keep(self.mask(path.resolve().name), content)
        await self.store.run(_queue, conversation, Body(given.comment, file=parcel))
        return "It will be posted in the thread, ahead of your answer."

    def _read(self, workspace: Path, path: str) -> bytes:
        largest = self.shelf.policy.largest
        content = workspaces.read(workspace, path, [*self.private, self.shelf.root], largest + 1)
        if len(content) > largest:
            raise workspaces.OffLimits(self.shelf.too_large)
        if not content:
            raise workspaces.OffLimits("it is empty, and Slack takes no empty file")
        if b"\0" not in content:  # Text, whose bytes survive this even if it is not UTF-8.
            text = self.mask(content.decode(errors="surrogateescape"))
            content = text.encode(errors="surrogateescape")
        return content


def _queue(tx: Tx, conversation: Conversation, body: Body) -> None:
    notes.tell(tx, conversation, notes.last_thread(tx, conversation), body)
