"""The warm pool: live sessions up to a cap, and spares for conversations yet to begin."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from functools import partial

from ..agents.session import Agent, Event, Exited, Result, Session, StartFailed
from ..queue import sessions, waits
from ..queue.conversations import DESK, Conversation
from ..queue.store import Store, StoreError, Tx
from . import seats
from .loops import POLL, Bell, Supervisor
from .outages.tracking import Outages
from .policy import SessionPolicy
from .roster import Roster
from .seats import Ending, Seat

log = logging.getLogger(__name__)

# Starting a process takes a core for a moment, which the turn that took the spare has more need of.
REFILL_AFTER = 0.5
ANSWER_FIRST = 0.05  # Or that long after the turn is over, by when its answer has gone out.
SWEEP_EVERY = 60.0


class Held(Exception):
    """No session can be had until an outage is over."""


class Pool:
    def __init__(
        self,
        store: Store,
        outages: Outages,
        roster: Roster,
        spares: dict[str, int],
        policy: SessionPolicy,
    ) -> None:
        self.listener: Callable[[int, Event | None], None] = lambda conversation_id, event: None
        self._store = store
        self._outages = outages
        self._roster = roster
        self._spares = spares
        self._policy = policy
        self._seats: list[Seat] = []
        self._door = asyncio.Lock()  # Those who wait for room queue here, first come first served.
        self._room = Bell()
        self._bell = Bell()
        self._starts = asyncio.Semaphore(policy.starts_at_once)
        self._refill_at = 0.0
        self._sweep_at = time.monotonic() + SWEEP_EVERY

    async def start(self, supervisor: Supervisor) -> None:
        for marker, conversation in await self._store.run(seats.with_conversations):
            await self.rejoin(conversation, marker)
        await self._sweep()
        self._store.listen("outages", self._bell.ring)
        supervisor.loop("sessions", self._step, self._bell)

    async def rejoin(self, conversation: Conversation, marker: str) -> None:
        """Follow a session that is running already, if its agent can."""
        if self._of(conversation.id) or not (agent := self._roster.of(conversation)):
            return
        background, cards = await self._store.run(seats.readmit, conversation, marker)
        if not (session := await agent.rejoin(marker)):
            return
        seat = Seat(conversation.agent, agent, marker, conversation.id)
        seat.stored_background = background
        seat.stopped = False  # It may have turns to report, from while nobody listened.
        seat.unasked = cards  # It asks again for those that it still waits for.
        seat.starting = asyncio.Future()
        seat.starting.set_result(session)
        self._seats.append(seat)
        session.listener = partial(self._heard, seat)
        self._stir(seat)
        self.listener(conversation.id, None)

    def take(self, conversation_id: int) -> Seat | None:
        """The conversation's live session, which stays open until `rest`."""
        for seat in self._of(conversation_id):
            if not seat.closing:
                seat.in_use = True
                return seat
        return None

    async def open(self, conversation: Conversation) -> None:
        """Give a conversation a session to `take`. Raises Held or MemoryLost."""
        await self.close(conversation.id)  # One memory never has two writers.
        fresh = conversation.memory is None and conversation.workspace is None
        if fresh and (spares := self._spares_of(conversation.agent)):
            seat = spares[0]
            self._refill_at = time.monotonic() + REFILL_AFTER
            self._bell.ring()
        else:
            # A worker skips the line, and may go over the cap: every seat may be waiting for it.
            async with nullcontext() if conversation.worker else self._door:
                while not await self._make_room(urgent=True):
                    if conversation.worker and all(seat.resting for seat in self._seats):
                        break
                    await self._room.wait(POLL)
                seat = self._add(conversation.agent, conversation)
        seat.conversation_id, seat.in_use = conversation.id, True
        await seat.starting

    def rest(self, conversation_id: int) -> None:
        for seat in self._of(conversation_id):
            if seat.in_use:
                seat.in_use = False
                if not seat.resumed:
                    seat.step = ""
                if seat.warming:  # It was a spare.
                    self._refill_at = time.monotonic() + ANSWER_FIRST
                self._stir(seat)

    def await_decision(self, seat: Seat, decision_id: int, asked: str) -> None:
        seat.awaited[decision_id] = asked
        seat.unasked = [each for each in seat.unasked if each != decision_id]
        self._stir(seat)

    async def close(self, conversation_id: int) -> None:
        await self._close(self._of(conversation_id))

    async def abandon(self, seat: Seat, why: str) -> None:
        """Close a session as if it had died, so that its turn is continued in another."""
        self._heard(seat, Exited(why))
        await self._close([seat])

    def working(self, also: Collection[int]) -> dict[int, Seat]:
        """The sessions that have a turn or background work, and those of `also`."""
        ours = (s for s in self._seats if s.starting.done() and not s.closing and s.name != DESK)
        return {
            seat.conversation_id: seat
            for seat in ours
            if seat.conversation_id and (seat.session.busy or seat.conversation_id in also)
        }

    def resumed(self, conversation_id: int) -> bool:
        return any(seat.resumed and not seat.closing for seat in self._of(conversation_id))

    async def close_idle(self, account: str) -> None:
        """Close the idle sessions of an account, so that none goes on with a stale login."""
        await self._close([s for s in self._seats if s.idle and s.agent.account == account])

    async def close_all(self) -> None:
        for seat in self._seats:
            seat.starting.cancel()
        await asyncio.gather(*(seat.starting for seat in self._seats), return_exceptions=True)
        started = [seat for seat in self._seats if not seat.starting.cancelled()]
        ending = [s for s in started if not (s.conversation_id and await s.session.leave())]
        await self._close(ending)

    async def clear(self, agent: str, *markers: str) -> None:
        """End every process of these sessions, and forget them."""
        await self.keeper(agent).clear(*markers)
        with suppress(StoreError):  # The next start looks for them again, which does no harm.
            await self._store.run(seats.forget, markers, "cut off")

    def keeper(self, agent: str) -> Agent:
        """Who sees to an agent's old sessions: the first, for one that has left the settings."""
        return self._roster.named(agent) or next(iter(self._roster.agents.values()))

    async def _step(self) -> float | None:
        now = time.monotonic()
        if now >= self._sweep_at:
            self._sweep_at = now + SWEEP_EVERY
            await self._sweep()
        waiting = await self._waiting([seat for seat in self._seats if self._stale(seat, now)])
        await self._close([s for s in self._seats if self._stale(s, now) and s not in waiting])
        for seat in [seat for seat in self._seats if seat.resting]:
            state = seat.conversation_id, seat.session.busy
            if state != (seat.stored_conversation, seat.stored_background):
                await self._store.run(sessions.describe, seat.marker, *state)
                seat.stored_conversation, seat.stored_background = state
        if now < self._refill_at:
            return self._refill_at - now
        await self._refill()
        return min(self._policy.idle_after, self._policy.spare_for, self._policy.undecided_for)

    async def _sweep(self) -> None:
        """Clear away what an earlier run left, once no turn or wait has need of it."""
        unneeded = await self._store.run(seats.unneeded)
        seated = {seat.marker for seat in self._seats}
        left = [each for each in unneeded if each.marker not in seated]
        for agent in {each.agent for each in left}:
            await self.clear(agent, *(each.marker for each in left if each.agent == agent))

    async def _waiting(self, among: list[Seat]) -> list[Seat]:
        """Those whose conversations wait on what may be one of their own processes."""
        with suppress(StoreError):
            if any(seat.conversation_id for seat in among):
                waiting = await self._store.run(waits.on_processes)
                return [seat for seat in among if seat.conversation_id in waiting]
        return []

    def _stale(self, seat: Seat, now: float) -> bool:
        if seat.waits_for_a_person:
            return now - seat.idle_since >= self._policy.undecided_for
        # A spare read the user's instructions and the state of the checkout when it started.
        limit = self._policy.idle_after if seat.conversation_id else self._policy.spare_for
        return seat.idle and now - seat.idle_since >= limit

    async def _refill(self) -> None:
        for agent, wanted in self._spares.items():
            while len(self._spares_of(agent)) < wanted and not self._door.locked():
                if len(self._of(None)) >= self._policy.max // 2:
                    return
                if await self._store.run(self._outages.holding, agent):
                    break
                async with self._door:
                    if not await self._make_room(urgent=False):
                        return
                    self._add(agent, None)

    async def _make_room(self, *, urgent: bool) -> bool:
        """Close one session if the pool is full. `urgent`: for a conversation, not for a spare."""
        if self._full:
            kept = await self._waiting([seat for seat in self._seats if seat.idle])
            idle = [seat for seat in self._seats if seat.idle and seat not in kept]
            idle.sort(key=lambda seat: seat.idle_since)
            closable = [seat for seat in idle if seat.conversation_id]
            if urgent:
                closable += [seat for seat in idle if not seat.conversation_id]
                closable += [seat for seat in self._seats if seat.waits_for_a_person]
            await self._close(closable[:1])
        return not self._full

    @property
    def _full(self) -> bool:
        return sum(seat.name != DESK for seat in self._seats) >= self._policy.max

    def _add(self, name: str, conversation: Conversation | None) -> Seat:
        agent = self._roster.of(conversation) if conversation else None
        seat = Seat(name, agent or self._roster.agents[name])
        memory = conversation.memory if conversation else None
        self._seats.append(seat)
        seat.starting = asyncio.create_task(self._start(seat, memory))
        # Nobody awaits a spare, and its failure is on record as an outage.
        seat.starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return seat

    async def _start(self, seat: Seat, memory: str | None) -> Session:
        try:
            async with self._starts:
                await self._store.run(self._admit, seat)
                try:
                    session = await seat.agent.start(seat.marker, memory)
                except StartFailed as failure:
                    log.warning("agent %s cannot start: %s", seat.name, failure)
                    found = self._outages.failure(seat.name, failure.trouble)
                    await self._store.insist(self._outages.fail, found)
                    raise Held from failure
        except BaseException:
            await self._remove(seat)
            raise
        session.listener = partial(self._heard, seat)
        if seat.conversation_id is None:
            seat.warming = asyncio.create_task(session.warm())
        self._stir(seat)
        return session

    def _admit(self, tx: Tx, seat: Seat) -> None:
        # Every start of an agent passes here, so that they all share the outage's backoff.
        if self._outages.holding(tx, seat.name):
            raise Held
        sessions.add(tx, seat.marker, seat.name)

    def _heard(self, seat: Seat, event: Event) -> None:
        if seat.closing:
            return
        seat.heard_at = time.monotonic()
        if isinstance(event, Result) and not event.deliveries:
            seat.stopped = False  # At once: a plan under way must not find it done without this.
        if isinstance(event, Exited):
            log.warning("a session of %s ended", seat.name, extra={"detail": event.detail})
            seat.exited = event.detail
            seat.closing = asyncio.create_task(self._end(seat))
            self._refill_at = time.monotonic() + POLL  # Or spares that die at once would spin.
        if seat.conversation_id is not None:
            self.listener(seat.conversation_id, event)

    def _stir(self, seat: Seat) -> None:
        seat.idle_since = time.monotonic()
        self._room.ring()
        self._bell.ring()

    async def _close(self, ending: list[Seat]) -> None:
        for seat in ending:
            seat.closing = seat.closing or asyncio.create_task(self._end(seat))
        await asyncio.gather(*(asyncio.shield(seat.closing) for seat in ending if seat.closing))

    async def _end(self, seat: Seat) -> None:
        if seat.warming:
            seat.warming.cancel()
        ending: Ending = "cut off" if seat.exited or seat.session.busy else "closed when idle"
        try:
            # The build that it waits for goes on, and a sweep clears up once the wait is over.
            if ending == "closed when idle" and await self._waiting([seat]):
                seat.session.disown()
                seat.disowned = True
            await seat.session.close()
        finally:
            await self._remove(seat, ending if seat.conversation_id else None)

    async def _remove(self, seat: Seat, ending: Ending = None) -> None:
        try:
            with suppress(StoreError):
                await self._store.run(seats.forget, [] if seat.disowned else [seat.marker], ending)
        finally:
            self._seats.remove(seat)
            self._room.ring()
            if seat.conversation_id and ending == "cut off":
                self.listener(seat.conversation_id, None)

    def _of(self, conversation_id: int | None) -> list[Seat]:
        return [seat for seat in self._seats if seat.conversation_id == conversation_id]

    def _spares_of(self, agent: str) -> list[Seat]:
        return [seat for seat in self._of(None) if seat.name == agent and not seat.closing]
