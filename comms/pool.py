"""The warm pool: live sessions up to a cap, and spares for conversations yet to begin."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal
from uuid import uuid4

from ..agents import processes
from ..agents.session import Agent, Event, Exited, Session, StartFailed
from ..queue import conversations, ledger, sessions, turns, waits
from ..queue.conversations import Conversation
from ..queue.store import Store, StoreError, Tx
from . import notes
from .loops import POLL, Bell, Supervisor
from .outages.tracking import Outages
from .policy import SessionPolicy
from .roster import Roster

log = logging.getLogger(__name__)

# Starting a process takes a core for a moment, which the turn that took the spare has more need of.
REFILL_AFTER = 0.15
SWEEP_EVERY = 60.0

Ending = Literal["cut off", "closed when idle"] | None


class Held(Exception):
    """No session can be had until an outage is over."""


@dataclass(eq=False)
class Seat:
    """A place under the cap, from before its session starts until that has been cleared away."""

    name: str
    agent: Agent
    marker: str = field(default_factory=lambda: uuid4().hex)
    conversation_id: int | None = None  # None for a spare.
    in_use: bool = False
    idle_since: float = field(default_factory=time.monotonic)
    disowned: bool = False
    exited: str | None = None
    stored: tuple[int | None, bool] = (None, False)
    turn_id: str | None = None  # The last turn that it was given.
    heard_at: float = field(default_factory=time.monotonic)
    stopped: bool = True  # The agent's last word was `Idle`.
    used_tools: bool = False  # Since then.
    resumed: bool = False  # It is in a turn of its own.
    step: str = ""  # The tool call that is running.
    awaited: dict[int, str] = field(default_factory=dict)  # Its requests, by their decisions' ids.
    unasked: list[int] = field(default_factory=list)  # Those that it has let go of.
    starting: asyncio.Task[Session] = field(init=False)
    warming: asyncio.Task[None] | None = None
    closing: asyncio.Task[None] | None = None

    @property
    def session(self) -> Session:
        return self.starting.result()

    @property
    def resting(self) -> bool:
        return self.starting.done() and not self.in_use and not self.closing

    @property
    def idle(self) -> bool:
        return self.resting and not self.session.busy

    @property
    def waits_for_a_person(self) -> bool:
        """Its decision outlasts it, so it can be closed, unless that would cut background work."""
        return bool(self.awaited) and not self.closing and not self.stored[1]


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
        await self._sweep()
        self._store.listen("outages", self._bell.ring)
        supervisor.loop("sessions", self._step, self._bell)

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
        usual = conversation.memory is None and conversation.workspace is None
        if usual and (spares := self._spares_of(conversation.agent)):
            seat = spares[0]
            self._refill_at = time.monotonic() + REFILL_AFTER
            self._bell.ring()
        else:
            # Sessions that keep their places at rest may be waiting for this very worker.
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
                seat.in_use, seat.step = False, seat.step if seat.resumed else ""
                self._stir(seat)

    def await_decision(self, seat: Seat, decision_id: int, asked: str) -> None:
        seat.awaited[decision_id] = asked
        self._stir(seat)

    async def close(self, conversation_id: int) -> None:
        await self._close(self._of(conversation_id))

    async def abandon(self, seat: Seat, why: str) -> None:
        """Close a session as if it had died, so that its turn is continued in another."""
        self._heard(seat, Exited(why))
        await self._close([seat])

    def working(self, also: Collection[int]) -> dict[int, Seat]:
        """The sessions that have a turn or background work, and those of `also`."""
        started = (s for s in self._seats if s.starting.done() and not s.closing)
        return {
            s.conversation_id: s
            for s in started
            if s.conversation_id and (s.session.busy or s.conversation_id in also)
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
        await self._close([seat for seat in self._seats if not seat.starting.cancelled()])

    async def clear(self, *markers: str) -> None:
        """End every process of these sessions, and forget them."""
        if markers:
            await processes.clear(*markers)
            with suppress(StoreError):  # The next start looks for them again, which does no harm.
                await self._store.run(_forget, markers, "cut off")

    async def _step(self) -> float | None:
        now = time.monotonic()
        if now >= self._sweep_at:
            self._sweep_at = now + SWEEP_EVERY
            await self._sweep()
        waiting = await self._waiting([seat for seat in self._seats if self._stale(seat, now)])
        await self._close([s for s in self._seats if self._stale(s, now) and s not in waiting])
        for seat in [seat for seat in self._seats if seat.resting]:
            state = seat.conversation_id, seat.session.busy
            if state != seat.stored:
                await self._store.run(sessions.describe, seat.marker, *state)
                seat.stored = state
        if now < self._refill_at:
            return self._refill_at - now
        await self._refill()
        return min(self._policy.idle_after, self._policy.spare_for, self._policy.undecided_for)

    async def _sweep(self) -> None:
        """Clear away what an earlier run left, once no turn or wait has need of it."""
        left = await self._store.run(_unneeded)
        await self.clear(*left - {seat.marker for seat in self._seats})

    async def _waiting(self, seats: list[Seat]) -> list[Seat]:
        """Those whose conversations wait on what may be one of their own processes."""
        with suppress(StoreError):
            if any(seat.conversation_id for seat in seats):
                waiting = await self._store.run(waits.on_processes)
                return [seat for seat in seats if seat.conversation_id in waiting]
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
                if (
                    sum(seat.conversation_id is None for seat in self._seats)
                    >= self._policy.max // 2
                ):
                    return
                if await self._store.run(self._outages.holding, agent):
                    break
                async with self._door:
                    if not await self._make_room(urgent=False):
                        return
                    self._add(agent, None)

    async def _make_room(self, *, urgent: bool) -> bool:
        if len(self._seats) >= self._policy.max:
            kept = await self._waiting([seat for seat in self._seats if seat.idle])
            idle = [
                s for s in self._seats if s.idle and s not in kept and (urgent or s.conversation_id)
            ]
            idle.sort(key=lambda seat: (seat.conversation_id is None, seat.idle_since))
            waiting = [seat for seat in self._seats if urgent and seat.waits_for_a_person]
            await self._close([*idle, *waiting][:1])
        return len(self._seats) < self._policy.max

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

    async def _close(self, seats: list[Seat]) -> None:
        for seat in seats:
            seat.closing = seat.closing or asyncio.create_task(self._end(seat))
        await asyncio.gather(*(asyncio.shield(seat.closing) for seat in seats if seat.closing))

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
                await self._store.run(_forget, [] if seat.disowned else [seat.marker], ending)
        finally:
            self._seats.remove(seat)
            self._room.ring()
            if seat.conversation_id and ending == "cut off":
                self.listener(seat.conversation_id, None)

    def _of(self, conversation_id: int | None) -> list[Seat]:
        return [seat for seat in self._seats if seat.conversation_id == conversation_id]

    def _spares_of(self, agent: str) -> list[Seat]:
        return [seat for seat in self._of(None) if seat.name == agent and not seat.closing]


def _unneeded(tx: Tx) -> set[str]:
    finishing = {turn.marker for turn in turns.all_open(tx)}
    waiting = waits.on_processes(tx)
    return {
        m
        for m in sessions.markers(tx) - finishing
        if sessions.conversation_of(tx, m) not in waiting
    }


def _forget(tx: Tx, markers: Sequence[str], ending: Ending) -> None:
    for conversation_id in sessions.remove(tx, *markers):
        conversation = conversations.get(tx, conversation_id)
        if ending == "cut off" and not conversation.stopping:
            notes.cue(tx, conversation, notes.BACKGROUND_CUT)
    if ending:
        ledger.housekeeping(tx, f"A session was {ending}")
