"""Posting a command's reply: with its transaction, or after it if there is slow work to do."""

from dataclasses import dataclass

from ...comms.body import Body, fenced
from ...comms.loops import Supervisor
from ...queue import outbox
from ...queue.store import Store, StoreError, Tx
from ..shelf import Shelf
from .ask import Reply

LONGEST_SHOWN = 3_000  # A longer patch is easier to read as a file.


@dataclass(frozen=True)
class Replies:
    store: Store
    shelf: Shelf
    supervisor: Supervisor

    def post(self, tx: Tx, reply: Reply, channel: str, thread: str) -> None:
        if reply.sequel:
            tx.afterwards.append(lambda: self.follow(reply, channel, thread))
        else:
            outbox.add(tx, "note", channel, thread, Body(reply.text).stored())

    def follow(self, reply: Reply, channel: str, thread: str) -> None:
        """Finish a reply in the background, and post it."""

        async def finish() -> None:
            body = await self._body(await reply.finished())
            await self.store.insist(outbox.add, "note", channel, thread, body.stored())

        self.supervisor.spawn(finish())

    async def _body(self, reply: Reply) -> Body:
        if not reply.patch:
            return Body(reply.text)
        if len(reply.patch) <= LONGEST_SHOWN:
            return Body(f"{reply.text}\n\n{fenced(reply.patch.rstrip(), 'diff')}")
        try:
            parcel = await self.shelf.keep("changes.diff", reply.patch.encode())
        except StoreError as error:
            return Body(f"{reply.text}\n\nI cannot send the diff, because {error}.")
        return Body(reply.text, file=parcel)
