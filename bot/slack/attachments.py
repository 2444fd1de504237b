"""A message's files, brought to where its agent can read them."""

import asyncio
import re
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...agents.session import Image
from ...comms import notes
from ...comms.body import Body, code
from ...comms.posting import CallFailed
from ...comms.prompts import Unreadable
from ...queue.conversations import Conversation
from ...queue.inbox import Message
from ...queue.store import Store
from ..shelf import Shelf, safe_name
from .downloads import SIGN_IN
from .web import Web

RETRIES = 5  # After so many, a failure no longer holds up the rest of the message.
LARGEST_IMAGE = 3_750_000  # The model takes 5 MB, in base64.

# By its first bytes, since the model refuses a whole prompt for one mislabelled image.
_IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.DOTALL,
)
DELETED = "it has been deleted, or the bot may not see it"
NO_SCOPE = "Check that the Slack app has the `files:read` scope, and install it again"
_REASONS = {
    "file_deleted": DELETED,
    "file_not_found": DELETED,
    "HTTP 404": DELETED,
    SIGN_IN: f"Slack sent its sign-in page instead. {NO_SCOPE}",
    "missing_scope": f"Slack does not let the bot read files. {NO_SCOPE}",
}


class Unavailable(Exception):
    """Another try would end the same way. The text says why, as Markdown."""


@dataclass(frozen=True)
class Attachments:
    web: Web
    store: Store
    shelf: Shelf

    async def fetch(
        self, message: Message, conversation: Conversation
    ) -> tuple[list[str], list[Image]]:
        """A line for the agent about each file, and those that are images. Raises Unreadable."""
        lines, images = [], []
        for number, file in enumerate(message.files, start=1):
            place = safe_name(f"{message.key}-{number}")
            folder = self.shelf.attachments(conversation.agent) / place
            try:
                path = await self._saved(file["id"], folder, message.attempts < RETRIES)
            except Unavailable as why:
                name = code(file["name"]) if file["name"] else "a file"
                lines.append(f"[They attached {name}, which you cannot have: {why}.]")
                note = Body(f"The agent did not get {name}: {why}.")
                await self.store.insist(
                    notes.tell, conversation, message.thread, note, key=f"file:{place}"
                )
            else:
                lines.append(f"[Attached, and saved as {path}]")
                images += await asyncio.to_thread(_as_images, path)
        return lines, images

    async def _saved(self, file_id: str, folder: Path, may_retry: bool) -> Path:
        if earlier := next(folder.glob("[!.]*"), None):
            return earlier
        try:
            # An event's own description may be out of date, and over Slack Connect it is a stub.
            file = (await self.web.call("files.info", file=file_id))["file"]
            return await self._save(file, folder)
        except CallFailed as failure:
            if failure.transient and may_retry:
                raise Unreadable(f"Slack did not give a file: {failure}") from failure
            why = _REASONS.get(str(failure), f"Slack did not give it ({code(str(failure))})")
            raise Unavailable(why) from failure
        except OSError as error:
            raise Unavailable(f"the bot cannot save it ({error.strerror})") from error

    async def _save(self, file: dict[str, Any], folder: Path) -> Path:
        if file.get("is_external"):
            raise Unavailable("it is kept outside Slack. Upload a copy instead")
        if not file.get("url_private"):
            raise Unavailable(DELETED)
        self._check_size(size := file.get("size", 0))
        self.shelf.make(folder)
        partial = folder / ".partial"
        try:
            async with aclosing(self.web.download(file["url_private"], size)) as chunks:
                with partial.open("wb") as saved:
                    async for chunk in chunks:
                        self._check_size(saved.tell() + len(chunk))
                        await asyncio.to_thread(saved.write, chunk)
            return partial.rename(folder / safe_name(file.get("name") or ""))
        finally:
            partial.unlink(missing_ok=True)

    def _check_size(self, size: int) -> None:
        if size > self.shelf.policy.largest:
            raise Unavailable(self.shelf.too_large)


def _as_images(path: Path) -> list[Image]:
    """The file, if the model can take it as an image."""
    content = path.read_bytes() if path.stat().st_size <= LARGEST_IMAGE else b""
    kind = _IMAGE.match(content)
    return [Image(f"image/{kind.lastgroup}", content)] if kind else []
