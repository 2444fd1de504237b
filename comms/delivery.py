"""Delivery: a courier for each conversation that has work, so that none waits on another."""

from ..agents.session import Event
from ..queue import conversations, decisions, errands, inbox, tasks, turns
from ..queue.store import Tx
from .courier import Courier, Kit
from .loops import Supervisor


class Delivery:
    def __init__(self, kit: Kit, supervisor: Supervisor) -> None:
        self._kit = kit
        self._supervisor = supervisor
        self._couriers: dict[int, Courier] = {}
        kit.pool.listener = self._hand_over

    def start(self) -> None:
        self._kit.store.listen("conversation", self._hand_over)
        self._supervisor.loop("delivery", self._sweep)

    def _hand_over(self, conversation_id: int, event: Event | None = None) -> None:
        if conversation_id not in self._couriers:
            self._couriers[conversation_id] = Courier(self._kit, conversation_id)
            self._supervisor.spawn(self._serve(conversation_id))
        self._couriers[conversation_id].receive(event)

    async def _serve(self, conversation_id: int) -> None:
        courier, name = self._couriers[conversation_id], f"conversation c{conversation_id}"
        while True:
            wait = await self._supervisor.persevere(name, courier.step)
            if wait is None and courier.done:
                del self._couriers[conversation_id]
                return
            await courier.bell.wait(wait)

    async def _sweep(self) -> None:
        """Find the work that no notice announced, such as that of an earlier run."""
        for conversation_id in await self._kit.store.run(_with_work):
            self._hand_over(conversation_id)


def _with_work(tx: Tx) -> list[int]:
    working = [turn.conversation_id for turn in turns.all_open(tx)]
    waiting = [each.conversation_id for each in inbox.backlog(tx, "queued")]
    owing = [*tasks.driven_owners(tx), *(each.worker_id for each in errands.all_open(tx))]
    found = [*working, *owing, *conversations.stopping(tx), *decisions.to_pass_on(tx), *waiting]
    return conversations.ours(tx, dict.fromkeys(found).keys())
