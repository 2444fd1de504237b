"""The files that the bot keeps beside its store: what people attach, and what waits to be sent."""

import asyncio
import re
import shutil
from pathlib import Path
from uuid import uuid4

from ..comms.policy import HOUR, FilePolicy
from ..queue import outbox
from ..queue.store import Store

LONGEST_NAME = 200  # In bytes, of the 255 that file systems allow.


def safe_name(name: str) -> str:
    """A name that is one visible step of a path, and needs no quoting. It keeps its ending."""
    plain = re.sub(r"[^\w.-]+", "_", name).encode()[-LONGEST_NAME:].decode(errors="ignore")
    return plain.lstrip("._-") or "file"


class Shelf:
    """Each file has a folder to itself, so that it keeps its name and meets no other."""

    def __init__(self, store_file: Path, policy: FilePolicy) -> None:
        self.root = Path(f"{store_file}.files")
        self.outgoing = self.root / "outgoing"
        self.policy = policy

    @property
    def too_large(self) -> str:
        limit = self.policy.largest.human_readable(decimal=True, separator=" ")
        return f"it is over the limit of {limit} (`files.largest` in the settings)"

    def attachments(self, agent: str) -> Path:
        return self.root / "attachments" / agent

    def make(self, folder: Path) -> None:
        self.root.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)

    def keep(self, name: str, content: bytes) -> Path:
        """Put by a copy for the outbox to send. It blocks."""
        copy = self.outgoing / uuid4().hex / name
        self.make(copy.parent)
        copy.write_bytes(content)
        return copy

    async def sweep(self, store: Store) -> None:
        """Remove old attachments, and copies that no post will send."""
        waiting = await store.run(outbox.in_state, "pending", "parked")
        needed = {Path(post.body["file"]).parent for post in waiting if post.body["file"]}
        await asyncio.to_thread(self._sweep, needed, store.clock())

    def _sweep(self, needed: set[Path], now: float) -> None:
        # A fresh copy may have yet to get its post.
        for pattern, age in (("attachments/*/*", self.policy.keep_for), ("outgoing/*", HOUR)):
            for folder in set(self.root.glob(pattern)) - needed:
                if folder.is_dir() and now - folder.stat().st_mtime > age:
                    discard(folder)


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # The next sweep tries again.
