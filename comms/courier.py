"""A courier stands between one conversation and its session.

It writes down what the session reports, asks the planner what is next, and does that.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..agents import sightings
from ..agents.session import (
    Asked,
    Event,
    Exited,
    Idle,
    MemoryLost,
    News,
    Record,
    Result,
    Resumed,
    Stalled,
    Step,
    Taken,
    Unasked,
    Verdict,
)
from ..queue import conversations, inbox
from ..queue.conversations import Conversation
from ..queue.inbox import Message
from ..queue.store import Store
from . import deciding, handover, notes, waiting, workspace
from .loops import Bell
from .planning import Attend, Deliver, Planner, Recover, Sleep, Start, Stop
from .policy import WatchdogPolicy
from .pool import Held, Pool
from .prompts import Reading, Source, Unreadable, compose
from .roster import Roster
from .seats import Seat
from .settling import Settler

log = logging.getLogger(__name__)

ORPHAN_POLL = 0.2
POST_FIRST = 0.01  # After a turn, the store is left to its answer's post for this long.


@dataclass(frozen=True)
class Kit:
    """What all couriers share."""

    store: Store
    pool: Pool
    planner: Planner
    settler: Settler
    source: Source
    obscures: Callable[[str], bool]  # Whether a card could not show all of this.
    roster: Roster
    watchdog: WatchdogPolicy


class Courier:
    def __init__(self, kit: Kit, conversation_id: int) -> None:
        self.bell = Bell()
        self._id = conversation_id
        self._kit = kit
        self._store, self._pool = kit.store, kit.pool
        self._policy = kit.planner.policy
        self._events: deque[Event] = deque()
        self._stale = True  # Something has changed since the last plan.
        self._due: float | None = None  # When to plan again, if nothing does.
        self._conversation: Conversation | None = None  # As of the turn that is being followed.
        self._unconfirmed: set[str] = set()
        self._confirm_by = 0.0
        self._why_over = "the bot was restarted"  # Said of a turn that ends with no result.
        self._orphan_since: float | None = None

    @property
    def done(self) -> bool:
        return not (self._stale or self._events or self._conversation)

    def receive(self, event: Event | None) -> None:
        """What the session reports, or None when the conversation has changed in the store."""
        if event:
            self._events.append(event)
        else:
            self._stale = True
        self.bell.ring()

    async def step(self) -> float | None:
        """Do all that is due. Returns how soon more will be, if that is known."""
        try:
            await self._mind_the_time()
            while self._events or self._stale:
                if self._events:
                    await self._hear(self._events.popleft())
                else:
                    self._stale, self._due = False, None
                    await self._act()
        except Exception:
            self._stale, self._why_over = True, "the bot met an error"
            await self._pool.close(self._id)  # Its record tells the next step where things stand.
            raise
        finally:
            if self._conversation is None:
                self._pool.rest(self._id)
        times = filter(None, (self._due, self._confirm_by if self._unconfirmed else None))
        return min((each - time.monotonic() for each in times), default=None)

    async def _mind_the_time(self) -> None:
        now = time.monotonic()
        seat = self._pool.take(self._id) if self._unconfirmed else None
        self._stale |= self._due is not None and now >= self._due
        if seat and seat.session.busy:  # A prompt may be behind a turn of the agent's own.
            self._confirm_by = now + self._policy.confirm_within
        elif self._unconfirmed and now >= self._confirm_by and not self._events:
            self._stale, self._why_over = True, "it gave no receipt"
            await self._pool.close(self._id)

    async def _hear(self, event: Event) -> None:
        seat = self._pool.take(self._id)
        match event:
            case Taken(delivery) if delivery in self._unconfirmed:
                self._unconfirmed.remove(delivery)
                await self._store.insist(self._kit.settler.confirm, self._id, delivery)
            case Step(doing) if seat:
                seat.step = doing
                self._stale |= bool(doing)
                seat.used_tools = True
            case Resumed() if seat:
                seat.stopped, seat.resumed = False, True
                await self._store.insist(waiting.resumed, self._id)
            case Idle() if seat:
                await self._come_to_rest(seat)
            case Asked() if seat:
                await self._ask(seat, event)
            case Unasked(asked) if seat:
                seat.unasked += [key for key, each in seat.awaited.items() if each == asked]
                seat.awaited = {key: each for key, each in seat.awaited.items() if each != asked}
            case Result(deliveries) if not deliveries:
                await self._store.insist(self._kit.settler.unprompted, self._id, event)
            case Result(deliveries) if self._conversation:
                self._unconfirmed -= deliveries
                await self._settle(self._conversation, {deliveries: Record("taken", event)})
            case News() | Stalled():
                await self._store.insist(self._kit.settler.aside, self._id, event)
            case Exited(detail):
                self._stale, self._why_over = True, detail
        # A dying session lets go of its requests too, and those cards must stay.
        if seat and seat.unasked and isinstance(event, Step | Asked | Result):
            gone, seat.unasked = seat.unasked, []
            await self._store.insist(deciding.withdraw, self._id, "the agent went on", gone)
            self._stale = True

    async def _ask(self, seat: Seat, asked: Asked) -> None:
        if asked.kind == "permission" and self._kit.obscures(asked.shown):
            seat.session.decide(asked.id, deciding.CANNOT_BE_SHOWN)
            return
        planning = self._kit.roster.planning
        match await self._store.insist(deciding.hear, self._id, asked, seat.unasked, planning):
            case Verdict() as verdict:
                seat.session.decide(asked.id, verdict)
            case decision_id:
                self._pool.await_decision(seat, decision_id, asked.id)
                self._stale = True  # In case it has been decided already.

    async def _come_to_rest(self, seat: Seat) -> None:
        if seat.used_tools:
            seat.used_tools = False
            await self._watch(await sightings.beside(seat.marker))
        seat.stopped = self._conversation is None  # An `Idle` may be from before the last prompt.
        seat.resumed, self._stale = False, True

    async def _watch(self, seen: list[sightings.Sighting]) -> None:
        if left := [each for each in seen if each.detached]:
            await self._store.insist(waiting.watch_builds, self._id, left, self._kit.watchdog)

    async def _act(self) -> None:
        seat = self._pool.take(self._id)
        match await self._store.insist(self._kit.planner.plan, self._id, seat):
            case Sleep(seconds):
                self._due = seconds and time.monotonic() + seconds
            case Stop():
                await self._pool.close(self._id)
                await self._store.insist(conversations.change, self._id, stopping=False)
                self._conversation, self._unconfirmed = None, set()  # A move ends a turn itself.
                self._stale = True
            case Start(conversation) if conversation.isolated and not conversation.branch:
                await self._pool.close(self._id)
                await self._kit.planner.isolation.move(self._store, conversation)
                self._stale = True
            case Start(conversation):
                await self._start(conversation)
                self._stale = True
            case Deliver() as order if seat:
                await self._deliver(order, seat)
            case Attend(conversation, verdicts) if seat:
                for decision_id, verdict in verdicts.items():
                    seat.session.decide(seat.awaited.pop(decision_id), verdict)
                    self._stale = True
                await self._configure(conversation, seat)
            case Recover() as order:
                await self._recover(order)

    async def _start(self, conversation: Conversation) -> None:
        async def tell_of_the_wait() -> None:
            await asyncio.sleep(self._policy.tell_after)
            await self._store.insist(self._kit.settler.no_room, conversation)

        telling = asyncio.create_task(tell_of_the_wait())
        try:
            with suppress(Held):  # The next plan finds the outage.
                await self._pool.open(conversation)
        except MemoryLost:
            await self._store.insist(handover.start_afresh, conversation, notes.MEMORY_LOST)
        finally:
            telling.cancel()

    async def _configure(self, conversation: Conversation, seat: Seat) -> None:
        model = conversation.model or seat.agent.profile.model
        await seat.session.configure(mode=self._kit.roster.mode(conversation), model=model)

    async def _deliver(self, order: Deliver, seat: Seat) -> None:
        conversation, delivery = order.conversation, order.delivery
        self._conversation, seat.turn_id, seat.stopped = conversation, order.turn.id, False
        try:
            batch = await self._read_unless_stopped(order)
        except Unreadable as error:
            await self._settle(conversation, {frozenset([delivery]): Record("absent")}, str(error))
            seat.stopped = self._conversation is None
            return
        if batch is None:
            return
        await self._configure(conversation, seat)
        self._unconfirmed.add(delivery)
        self._confirm_by = time.monotonic() + self._policy.confirm_within
        with suppress(TimeoutError):
            async with asyncio.timeout(self._policy.confirm_within):
                if order.messages[0].kind == "compact":
                    await seat.session.compact(delivery)
                else:
                    remembered = conversation.memory is not None and not seat.agent.forgets
                    prompt = replace(compose(batch, remembered), steers=delivery != order.turn.id)
                    await seat.session.send(delivery, prompt)

    async def _read_unless_stopped(self, order: Deliver) -> list[tuple[Message, Reading]] | None:
        """Fetching what belongs with a message can be slow, and a turn that it steers runs on."""

        async def read() -> list[tuple[Message, Reading]]:
            source = self._kit.source
            return [(each, await source.read(each, order.conversation)) for each in order.messages]

        reading = asyncio.create_task(read())
        reading.add_done_callback(self.bell.ring)
        try:
            while not reading.done():
                await self.bell.wait(None)
                if self._stale and (await self._store.insist(conversations.get, self._id)).stopping:
                    return None
            return reading.result()
        finally:
            reading.cancel()

    async def _recover(self, order: Recover) -> None:
        """Settle a turn by the agent's record, once no process can add to that."""
        conversation, turn = order.conversation, order.turn
        await self._pool.close(self._id)
        self._unconfirmed.clear()
        # A busy agent outlives a killed bot, and its answer is worth waiting for.
        liveness = await self._pool.keeper(conversation.agent).liveness(turn.handle)
        if liveness != "gone" and not (conversation.stopping or order.undecided):
            now = time.monotonic()
            self._orphan_since = self._orphan_since or now
            if liveness == "unknown" or now - self._orphan_since < self._policy.orphan_wait:
                self._due = now + ORPHAN_POLL
                return
        self._orphan_since = None
        left = await sightings.of(turn.marker) if liveness == "gone" else []
        await self._pool.clear(conversation.agent, turn.marker)
        flying = await self._store.insist(inbox.in_flight, turn.id)
        records = await self._records(order, flying)
        why = "it was stopped" if conversation.stopping else self._why_over
        log.info(
            "%s: settling its turn by the agent's record", conversation.ref, extra={"detail": why}
        )
        if flying and all(record.result for record in records.values()):
            await self._watch(left)  # No later turn would find these gone.
        await self._settle(conversation, records, why, order.undecided)

    async def _records(self, order: Recover, flying: list[Message]) -> dict[frozenset[str], Record]:
        """Deliveries that joined one turn share its record, so that its result is posted once."""
        agent, turn = self._kit.roster.of(order.conversation), order.turn
        alike: defaultdict[Record, set[str]] = defaultdict(set)
        for delivery in dict.fromkeys([each.delivery or turn.id for each in flying] or [turn.id]):
            record = await agent.record(turn.memory, delivery) if agent else Record("unknown")
            result = record.result and replace(record.result, deliveries=frozenset())
            alike[Record(record.receipt, result)].add(delivery)
        return {frozenset(deliveries): record for record, deliveries in alike.items()}

    async def _settle(
        self,
        conversation: Conversation,
        records: dict[frozenset[str], Record],
        why: str = "",
        undecided: bool = False,
    ) -> None:
        results = [record.result for record in records.values() if record.result]
        agent = self._kit.roster.of(conversation)
        footer = await self._introduction(conversation) if results else ""
        settle = partial(self._kit.settler.settle, why=why, undecided=undecided, footer=footer)
        if await self._store.insist(settle, self._id, records):
            self._conversation = None
            await asyncio.sleep(POST_FIRST)
            self._pool.rest(self._id)
        self._stale = True
        if any(result.outcome == "overflowed" for result in results):
            await self._pool.close(self._id)
        if agent and any(each.trouble and each.trouble.cause == "login" for each in results):
            await self._pool.close_idle(agent.account)

    async def _introduction(self, conversation: Conversation) -> str:
        """A first answer says who gave it and where they work, if it could have been another."""
        agent, fleet = self._kit.roster.of(conversation), self._kit.roster.fleet
        if not agent or conversation.introduced or not fleet.has_choices:
            return ""
        return f"{fleet.title(conversation)} · {await workspace.describe(agent.profile.cwd)}"
