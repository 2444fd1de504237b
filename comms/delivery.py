"""Delivery: a courier for each conversation that has work, so that none waits on another."""

import asyncio
import logging
import time
from contextlib import suppress

from ..agents import processes
from ..agents.session import Agent, Event, Exited, MemoryLost, Record, Result, Taken
from ..queue import conversations, inbox, turns
from ..queue.conversations import Conversation
from ..queue.store import Store, Tx
from ..queue.turns import Turn
from . import workspace
from .loops import Bell, Supervisor
from .pool import Held, Pool, Seat
from .prompts import Source, Unreadable, compose
from .turns import Deliver, Recover, Start, Stop, Turns, Wait

log = logging.getLogger(__name__)

ORPHAN_POLL = 0.2


class Delivery:
    def __init__(
        self, store: Store, pool: Pool, turns: Turns, source: Source, supervisor: Supervisor
    ) -> None:
        self.store = store
        self.pool = pool
        self.turns = turns
        self.source = source
        self._supervisor = supervisor
        self._couriers: dict[int, Courier] = {}

    def start(self) -> None:
        self.pool.listener = self._hand_over
        self.store.listen("conversation", self._hand_over)
        self._supervisor.loop("delivery", self._sweep, Bell())

    def _hand_over(self, conversation_id: int, event: Event | None = None) -> None:
        if conversation_id not in self._couriers:
            self._couriers[conversation_id] = Courier(self, conversation_id)
            self._supervisor.spawn(self._serve(conversation_id))
        self._couriers[conversation_id].mailbox.put_nowait(event)

    async def _serve(self, conversation_id: int) -> None:
        courier = self._couriers[conversation_id]
        while True:
            wait = await self._supervisor.persevere(
                f"conversation c{conversation_id}", courier.step
            )
            if wait is None and courier.mailbox.empty():
                del self._couriers[conversation_id]
                return
            await courier.listen(wait)

    async def _sweep(self) -> None:
        """Find the work that no notice announced, such as that of an earlier run."""
        for conversation_id in await self.store.run(_with_work):
            self._hand_over(conversation_id)


def _with_work(tx: Tx) -> list[int]:
    working = [turn.conversation_id for turn in turns.hold(tx)]
    waiting = [each.conversation_id for each in inbox.backlog(tx, "queued")]
    return [*working, *conversations.stopping(tx), *waiting]


class Courier:
    """Takes one conversation's messages to its session, a turn at a time."""

    def __init__(self, delivery: Delivery, conversation_id: int) -> None:
        # What the session reports; None when the conversation has changed in the store.
        self.mailbox: asyncio.Queue[Event | None] = asyncio.Queue()
        self._id = conversation_id
        self._store, self._pool, self._turns = delivery.store, delivery.pool, delivery.turns
        self._source = delivery.source
        self._agents = delivery.turns.outages.agents
        self._policy = delivery.turns.policy

    async def step(self) -> float | None:
        """Do all that is due. Returns how soon more will be, if that is known."""
        try:
            while True:
                while not self.mailbox.empty():
                    await self.listen(None)
                seat = self._pool.take(self._id)
                match await self._store.run(self._turns.plan, self._id, seat):
                    case Wait(seconds):
                        return seconds
                    case Stop():
                        await self._pool.close(self._id)
                        await self._store.run(conversations.change, self._id, stopping=False)
                    case Start(conversation):
                        await self._start(conversation)
                    case Deliver() as order if seat:
                        await self._deliver(order, seat)
                    case Recover(conversation, turn):
                        await self._recover(conversation, turn, "the bot was restarted")
        finally:
            self._pool.rest(self._id)

    async def listen(self, timeout: float | None) -> Event | None:
        """The next piece of news, if any comes in time."""
        event = None
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                event = await self.mailbox.get()
        if isinstance(event, Result) and not event.deliveries:
            await self._store.insist(self._turns.unprompted, self._id, event)
        return event

    async def _start(self, conversation: Conversation) -> None:
        telling = asyncio.create_task(self._tell_of_the_wait(conversation))
        try:
            with suppress(Held):  # The next plan finds the outage.
                await self._pool.open(conversation)
        except MemoryLost:
            await self._store.run(self._turns.forget, conversation)
        finally:
            telling.cancel()

    async def _tell_of_the_wait(self, conversation: Conversation) -> None:
        await asyncio.sleep(self._policy.tell_after)
        await self._store.insist(self._turns.no_room, conversation)

    async def _deliver(self, order: Deliver, seat: Seat) -> None:
        conversation, turn = order.conversation, order.turn
        try:
            batch = [(message, await self._source.read(message)) for message in order.messages]
        except Unreadable as error:
            await self._settle(conversation, turn, Record("absent"), str(error))
            return
        if not self.mailbox.empty() and await self._stopping():
            await self._settle(conversation, turn, Record("absent"))
            return
        prompt = compose(batch, remembered=conversation.memory is not None)
        if result := await self._follow(turn, prompt, seat):
            await self._settle(conversation, turn, Record("taken", result))
        else:
            await self._recover(conversation, turn, seat.exited or "it gave no receipt")

    async def _follow(self, turn: Turn, prompt: str, seat: Seat) -> Result | None:
        """Send a prompt and wait for its result. None if that will not be coming."""
        patience: float | None = self._policy.confirm_within
        deadline = time.monotonic() + self._policy.confirm_within
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await seat.session.send(turn.id, prompt)
        while True:
            match await self.listen(patience and deadline - time.monotonic()):
                case Taken(turn.id):
                    patience = None
                    await self._store.insist(self._turns.confirm, turn)
                case Result(deliveries) as result if turn.id in deliveries:
                    return result
                case Exited() if seat.exited is not None:
                    return None
                case None if await self._stopping():
                    return None
            if patience and seat.session.busy:  # Our turn is behind one of the agent's own.
                deadline = time.monotonic() + patience
            elif patience and time.monotonic() >= deadline and self.mailbox.empty():
                return None

    async def _recover(self, conversation: Conversation, turn: Turn, why: str) -> None:
        """Settle a turn by the agent's record, once no process can add to that."""
        await self._pool.close(self._id)
        process = processes.Process(turn.pid, turn.pid_started)
        deadline = time.monotonic() + self._policy.orphan_wait
        # A busy agent outlives a killed bot, and its answer is worth waiting for.
        while (liveness := await processes.liveness(process)) != "gone":
            if (liveness == "alive" and time.monotonic() >= deadline) or await self._stopping():
                break
            await self.listen(ORPHAN_POLL)
        await self._pool.clear(turn.marker)
        agent = self._agents.get(conversation.agent)
        record = await agent.record(turn.memory, turn.id) if agent else Record("unknown")
        log.info("%s: %s; by the agent's record: %s", conversation.ref, why, record.receipt)
        await self._settle(conversation, turn, record, why)

    async def _settle(
        self, conversation: Conversation, turn: Turn, record: Record, why: str = ""
    ) -> None:
        agent = self._agents.get(conversation.agent)
        footer = await self._signature(conversation, agent) if agent and record.result else ""
        await self._store.insist(self._turns.settle, turn, record, why, footer)
        trouble = record.result and record.result.trouble
        if agent and trouble and trouble.cause == "login":
            self._pool.rest(self._id)
            await self._pool.close_idle(agent.account)

    async def _signature(self, conversation: Conversation, agent: Agent) -> str:
        if conversation.introduced or len(self._agents) == 1:
            return ""
        return f"{conversation.agent} · {await workspace.describe(agent.profile.cwd)}"

    async def _stopping(self) -> bool:
        return (await self._store.insist(conversations.get, self._id)).stopping
