"""The files that the bot keeps: attachments beside its store, and in it what is to be sent."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path
from uuid import uuid4

from ..comms.durations import HOUR
from ..comms.policy import FilePolicy
from ..queue import outbox, parcels
from ..queue.store import Store, Tx

LONGEST_NAME = 200  # In bytes, of the 255 that file systems allow.


def safe_name(name: str) -> str:
    """A name that is one visible step of a path, and needs no quoting. It keeps its ending."""
    plain = re.sub(r"[^\w.-]+", "_", name).encode()[-LONGEST_NAME:].decode(errors="ignore")
    return plain.lstrip("._-") or "file"


class Shelf:
    """Each file has a folder to itself, so that it keeps its name and meets no other."""

    def __init__(self, store: Store, store_file: Path, policy: FilePolicy) -> None:
        self.root = Path(f"{store_file}.files")
        self._store = store
        self.policy = policy

    @property
    def too_large(self) -> str:
        limit = self.policy.largest.human_readable(decimal=True, separator=" ")
        return f"it is over the limit of {limit} (`files.largest` in the settings)"

    def attachments(self, agent: str) -> Path:
        return self.root / "attachments" / agent

    def make(self, folder: Path) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)

    async def keep(self, name: str, content: bytes) -> str:
        """Put a copy in the store, where any node can get it. Returns the parcel's key."""
        key = f"{uuid4().hex}/{name}"
        for position, start in enumerate(range(0, len(content), parcels.PIECE)):
            piece = content[start : start + parcels.PIECE]
            await self._store.run(parcels.add, key, position, piece)
        return key

    async def pieces(self, key: str) -> AsyncIterator[bytes]:
        for position in count():
            if (piece := await self._store.run(parcels.piece, key, position)) is None:
                return
            yield piece

    async def drop(self, key: str) -> None:
        await self._store.run(parcels.remove, [key])

    async def sweep(self) -> None:
        """Remove old attachments, and parcels that no post will send."""
        await self._store.run(_drop_unneeded)
        await asyncio.to_thread(self._sweep, self._store.clock())

    def _sweep(self, now: float) -> None:
        for folder in self.root.glob("attachments/*/*"):
            if folder.is_dir() and now - folder.stat().st_mtime > self.policy.keep_for:
                shutil.rmtree(folder, ignore_errors=True)  # The next sweep tries again.


def _drop_unneeded(tx: Tx) -> None:
    needed = {post.body["file"] for post in outbox.in_state(tx, "pending", "parked")}
    old = parcels.older_than(tx, tx.now - HOUR)  # A fresh one may yet get its post.
    parcels.remove(tx, old - needed)
