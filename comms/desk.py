"""The desk: sessions that people start by hand, and conversations that they take there."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..agents.session import DeskAgent, Found
from ..queue import conversations, desks, ledger
from ..queue.conversations import Conversation
from ..queue.store import Store, Tx
from . import deciding
from .loops import Bell, Supervisor
from .pool import Pool

LOOK_EVERY = 1.0


class DeskWatch:
    """Gives each session that was started by hand a conversation, and has the pool follow it."""

    def __init__(
        self, store: Store, pool: Pool, desk: DeskAgent, channel: Callable[[], str], person: str
    ) -> None:
        """`channel` is where they ping, or blank until that is known."""
        self._store, self._pool, self._desk = store, pool, desk
        self._channel, self._person = channel, person
        self._found: Sequence[Found] | None = None
        self._live: list[Conversation] = []

    def start(self, supervisor: Supervisor) -> None:
        supervisor.loop("desk", self._step, poll=LOOK_EVERY)

    async def _step(self) -> None:
        if not (channel := self._channel()):
            return
        if (found := self._desk.survey()) != self._found:
            self._live = await self._store.run(self._note, found, channel)
            self._found = found
        for conversation in self._live:
            await self._pool.rejoin(conversation, conversation.desk)

    def _note(self, tx: Tx, found: Sequence[Found], channel: str) -> list[Conversation]:
        known = {desk.marker: desk for desk in desks.ours(tx, desks.live(tx))}
        for marker in known.keys() - {each.marker for each in found}:
            desks.remove(tx, known[marker])
            deciding.withdraw(tx, known[marker].conversation_id, "the session has ended")
            tx.notify("conversation", known[marker].conversation_id)
        for each in found:
            if not (desk := known.get(each.marker)):
                which = conversations.by_hand(tx, channel, each.title, each.marker).id
                desk = desks.Desk(each.marker, which, self._person, each.program, "", "", 0.0)
            if (desk.host, desk.state) != (each.host, each.state):
                desks.put(tx, replace(desk, host=each.host, state=each.state, since=tx.now))
        live = desks.ours(tx, desks.live(tx))
        return [conversations.get(tx, each.conversation_id) for each in live]


class Attaching:
    """Hands an attached conversation back, once nothing in the terminal can write to it."""

    def __init__(self, store: Store, pool: Pool) -> None:
        self._store, self._pool = store, pool

    def start(self, supervisor: Supervisor) -> None:
        self._store.listen("attached", (bell := Bell()).ring)
        supervisor.loop("attached", self._step, bell)

    async def _step(self) -> float | None:
        everything = await self._store.run(lambda tx: desks.ours(tx, desks.all_attached(tx)))
        for each in everything:
            conversation = await self._store.run(conversations.get, each.conversation_id)
            agent = self._pool.keeper(conversation.agent)
            if each.recalled or await agent.liveness(each.handle) == "gone":
                await agent.clear(each.marker)
                await self._store.run(_hand_back, each)
        return LOOK_EVERY if everything else None


def _hand_back(tx: Tx, each: desks.Attached) -> None:
    desks.hand_back(tx, each)
    how = "taken over from Slack" if each.recalled else "handed back"
    ledger.record(tx, f"c{each.conversation_id}", how, each.conversation_id)
