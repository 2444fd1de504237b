"""A node's lease, on the database's clock, and what becomes of those that let theirs run out."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ..queue import conversations, inbox, ledger, nodes
from ..queue.conversations import Conversation
from ..queue.nodes import Hearing, Node
from ..queue.outages import Failure
from ..queue.store import Store, StoreError, Tx
from . import notes
from .body import Body, Button, code
from .fleet import Fleet, line_of_succession
from .loops import Bell, Supervisor

log = logging.getLogger(__name__)

BEATS_A_LEASE = 4


class NameTaken(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"another wakeline is up as the node {name}: stop it, or change node.name here"
        )


class Membership:
    def __init__(
        self, store: Store, fleet: Fleet, lease: float, hearing: Callable[[], Hearing]
    ) -> None:
        self._evicted = asyncio.Event()
        self._store = store
        self._fleet = fleet
        self._lease = lease
        self._hearing = hearing
        self._seen: set[str] = set()

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        await self.join()
        try:
            yield
        finally:
            if self._store.shared:
                await self._leave()

    async def until_evicted(self) -> None:
        """Raises NameTaken if another process takes this one's name while it is paused."""
        await self._evicted.wait()
        raise NameTaken(self._fleet.name)

    async def join(self) -> None:
        """Raises NameTaken. A name's last holder is waited out, unless it is seen to live."""
        if not self._store.shared:
            await self._store.run(self._alone)
            return
        first = await self._store.run(self._rival)
        if first:
            log.info("waiting for the last %s to let go of its lease", first.name)
        while rival := await self._store.run(self._rival):
            if first is None or rival.lease_until > first.lease_until:
                raise NameTaken(rival.name)
            await asyncio.sleep(self._lease / BEATS_A_LEASE / 4)
        self._fleet.nodes = await self._store.run(self._renew, self._hearing(), joining=True)
        self._store.fence = self._fence

    def start(self, supervisor: Supervisor) -> None:
        async def step() -> float | None:
            led = self._fleet.leads(self._store.clock())
            try:
                await self.beat()
            except NameTaken:
                self._evicted.set()
            except StoreError:  # The vigil sees to that. A backoff here could outlast the lease.
                return None
            now = self._store.clock()
            alive = {name for name in self._fleet.nodes if self._fleet.alive(name, now)}
            if self._fleet.leads(now) and (not led or alive != self._seen):
                log.info("leading, with %s", ", ".join(sorted(alive)))
                supervisor.take_the_lead()
            self._seen = alive
            return None

        self._store.listen("nodes", (bell := Bell()).ring)
        supervisor.spawn(self._store.follow())
        supervisor.loop("lease", step, bell, self._lease / BEATS_A_LEASE)

    async def beat(self) -> None:
        self._fleet.nodes = await self._store.run(self._renew, self._hearing())

    async def _leave(self) -> None:
        """So that nobody has to wait out the lease."""

        def leave(tx: Tx) -> None:
            nodes.put(tx, replace(self._fleet.me, lease_until=tx.now, leads=False))
            tx.notify("nodes")

        try:
            await self._store.run(leave)
        except StoreError as error:
            log.warning("%s; the lease will run out by itself", error)

    def _alone(self, tx: Tx) -> None:
        nodes.inherit(tx)
        nodes.put(tx, self._fleet.me)

    def _rival(self, tx: Tx) -> Node | None:
        found = nodes.every(tx).get(tx.node)
        return found if found and found.alive(tx.now) else None

    def _fence(self, tx: Tx) -> None:
        """Nobody takes a name while its lease lasts. After that, each transaction looks."""
        me = self._fleet.me
        if not me.alive(tx.now) and nodes.every(tx).get(me.name, me).run != me.run:
            raise NameTaken(me.name)

    def _renew(self, tx: Tx, hearing: Hearing, joining: bool = False) -> dict[str, Node]:
        before = nodes.every(tx)
        last = before.get(tx.node)
        unbroken = last if last and last.alive(tx.now) else None
        if unbroken and joining:
            raise NameTaken(tx.node)
        me = replace(
            self._fleet.me,
            slack=hearing,
            leads=bool(unbroken and unbroken.leads),
            joined_at=last.joined_at if last else tx.now,
            since=unbroken.since if unbroken else tx.now,
            lease_until=tx.now + self._lease,
        )
        if not unbroken:
            ledger.housekeeping(tx, f"The node {me.name} {'started' if joining else 'came back'}")
        after = before | {me.name: me}
        leader = next(iter(line_of_succession(after.values(), tx.now)), None)
        after = {name: replace(node, leads=node is leader) for name, node in after.items()}
        for name, node in after.items():
            if node != before.get(name):
                nodes.put(tx, node)
            if not unbroken or node.leads != before[name].leads:
                tx.notify("nodes")
        return after


def absences(tx: Tx, tell_after: float) -> Iterator[tuple[Failure, float]]:
    """An outage for each node that should be there, and a note for each conversation that waits."""
    everyone = nodes.every(tx)
    away = {name: node for name, node in everyone.items() if not node.alive(tx.now)}
    away.pop(tx.node, None)
    for node in away.values():
        # While this node was away too, or the database was, it could not have seen the other.
        since = max(node.lease_until, everyone[tx.node].since)
        if tx.now - since >= tell_after:
            _tell_those_who_wait(tx, node)
        if not node.sleeps:
            forget = code(f"!nodes forget {node.name}")
            failure = Failure(
                cause="node",
                scope=node.name,
                title=f"The node {code(node.name)} is away",
                detail="Its conversations wait for it. `!move` takes one to another node.",
                cure=f"Start wakeline there. If it is gone for good, say {forget}.",
            )
            yield failure, since


def _tell_those_who_wait(tx: Tx, node: Node) -> None:
    for each in inbox.backlog(tx, "queued", "sent", "confirmed"):
        if each.node != node.name:
            continue
        conversation = conversations.get(tx, each.conversation_id)
        waiting = inbox.in_state(tx, conversation.id, each.state)
        if conversation.worker or inbox.awaited(waiting):  # A worker's caller waits in silence.
            key = f"away:{conversation.id}:{node.lease_until:.0f}"
            notes.tell(tx, conversation, waiting[-1].thread, _note(conversation, node), key=key)


def _note(conversation: Conversation, node: Node) -> Body:
    ref, where = conversation.ref, f"{code(node.name)}, which is {node.absence}"
    if conversation.worker or conversation.desk:
        stop = Button("Stop it", f"stop {ref}", "danger")
        return Body(f"{ref} is tied to {where}. It goes on when that is back.", buttons=(stop,))
    text = (
        f"This conversation is on {where}. Your message is saved, and I'll answer when it's back. "
        "Another node could go on from a summary, without its files."
    )
    return Body(text, buttons=(Button("Move it", f"move {ref}"),))
