"""The host watches paths, processes and the clock, so that no agent polls or sleeps."""

import asyncio
import os
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from ..agents import processes
from ..agents.processes import Process
from ..agents.sightings import Sighting
from ..queue import conversations, inbox, ledger, nodes, waits
from ..queue.conversations import Conversation
from ..queue.store import Store, Tx
from ..queue.waits import Terms, Wait
from . import notes, workers
from .board import Driver
from .body import Body, code
from .loops import Bell, Supervisor
from .outages import absence
from .policy import WatchdogPolicy

LOOK_EVERY = 0.25
MOST_BUILDS = 10


def next_run(cron: str, zone: str, now: float) -> float:
    """Raises ValueError for an expression that is wrong, or never comes."""
    from cronsim import CronSim, CronSimError

    try:
        runs = map(datetime.timestamp, CronSim(cron, datetime.fromtimestamp(now, ZoneInfo(zone))))
        return next(run for run in runs if run > now)  # In an hour that repeats, one may be past.
    except (CronSimError, StopIteration) as error:
        raise ValueError(str(error) or "it never comes") from error


def watch_builds(
    tx: Tx, conversation_id: int, found: Sequence[Sighting], policy: WatchdogPolicy
) -> None:
    """An agent has ended its turn with these still running. It may be waiting on them."""
    watched = {wait.pid for wait in waits.of(tx, conversation_id, "pid", "build")}
    for each in [each for each in found if each.process.pid not in watched][:MOST_BUILDS]:
        # A daemon never ends, so it is watched only while it is young enough to be a build.
        if (due_at := tx.now - each.age + policy.build_for) > tx.now:
            pid, at = each.process.pid, each.process.started
            terms = Terms(kind="build", note=each.command, due_at=due_at, pid=pid, pid_started=at)
            waits.add(tx, conversation_id, terms)


def resumed(tx: Tx, conversation_id: int) -> None:
    """The agent has resumed by itself, so a build that has ended needs no wake."""
    waits.remove(tx, *(wait for wait in waits.of(tx, conversation_id, "build") if wait.ended_at))


class Watcher:
    def __init__(
        self, store: Store, policy: WatchdogPolicy, driver: Driver, resuming: Callable[[int], bool]
    ) -> None:
        self._store = store
        self._driver = driver
        self._policy = policy
        self._resuming = resuming
        self._bell = Bell()

    def start(self, supervisor: Supervisor) -> None:
        self._store.listen("waits", self._bell.ring)
        supervisor.loop("waits", self.step, self._bell)

    async def step(self) -> float | None:
        watched, now = await self._store.run(_watched), self._store.clock()
        met = {wait.id for wait in watched if await _met(wait)}
        if met or any(wait.due_at <= now for wait in watched):
            resuming = set(filter(self._resuming, {wait.conversation_id for wait in watched}))
            await self._store.run(self._fire, met, resuming)
        looking = any(wait.path or wait.pid for wait in watched)
        return LOOK_EVERY if looking else min((wait.due_at - now for wait in watched), default=None)

    def _fire(self, tx: Tx, met: Collection[int], resuming: Collection[int]) -> None:
        for wait in _watched(tx):  # Read again: a stop may have come between.
            ended = wait.id in met
            if wait.kind == "build":
                self._build(tx, wait, ended=ended, resuming=wait.conversation_id in resuming)
            elif wait.kind == "schedule" and wait.due_at <= tx.now:
                _run(tx, wait)
            elif ended or wait.due_at <= tx.now:
                _wake(tx, wait, _outcome(wait, met=ended))

    def _build(self, tx: Tx, wait: Wait, *, ended: bool, resuming: bool) -> None:
        if (ended and resuming) or (not ended and wait.due_at <= tx.now):
            waits.remove(tx, wait)
            tx.notify("conversation", wait.conversation_id)
        elif ended and wait.ended_at is None:
            waits.change(tx, wait, ended_at=tx.now)
        elif wait.ended_at and tx.now - wait.ended_at >= self._policy.resume_within:
            waits.remove(tx, wait)
            self._tell_of_build(tx, wait)

    def _tell_of_build(self, tx: Tx, wait: Wait) -> None:
        conversation = conversations.get(tx, wait.conversation_id)
        left = f"{code(wait.note)} has ended. Write here to go on."
        if conversation.ended_at or self._driver.out_of_wakes(tx, conversation, left):
            return
        text = (
            f"A process that you left running has ended: {wait.note} (pid {wait.pid}). If you were "
            "waiting for it, see how it went and go on. If not, "
            f"{workers.with_no_news(tx, conversation)}."
        )
        notes.cue(tx, conversation, text, kind="waited")


def _watched(tx: Tx) -> list[Wait]:
    """A path or a process is its own node's to see. A schedule is for whichever node is first."""
    absence.notice(tx)
    every = [wait for wait in waits.every(tx) if not _held(tx, wait)]
    ours = set(conversations.ours(tx, {wait.conversation_id for wait in every}))
    return [wait for wait in every if wait.kind == "schedule" or wait.conversation_id in ours]


def _held(tx: Tx, wait: Wait) -> bool:
    """A run that was missed may have been called off, in a message that is yet to be fetched."""
    due = wait.kind == "schedule" and wait.due_at <= tx.now
    return due and absence.unread_before(tx, wait.due_at)


async def _met(wait: Wait) -> bool:
    if wait.path:
        return await asyncio.to_thread(os.path.lexists, wait.path)
    if wait.pid and wait.pid_started is not None:
        return await processes.liveness(Process(wait.pid, wait.pid_started)) == "gone"
    return False


def _outcome(wait: Wait, *, met: bool) -> str:
    if wait.kind == "time":
        return "the time has come"
    if met:
        return f"{wait.path} exists" if wait.path else f"process {wait.pid} has ended"
    what = f"{wait.path} has not appeared" if wait.path else f"process {wait.pid} still runs"
    return f"the deadline has passed, and {what}"


def _wake(tx: Tx, wait: Wait, what: str) -> None:
    waits.remove(tx, wait)
    text = f"Your wait is over: {what}. Your note was: {wait.note}"
    notes.cue(tx, conversations.get(tx, wait.conversation_id), text, kind="waited")


def _run(tx: Tx, wait: Wait) -> None:
    """Runs that were missed, or that still wait their turn, are one."""
    if wait.cron and wait.zone:
        waits.change(tx, wait, due_at=next_run(wait.cron, wait.zone, tx.now))
    else:
        waits.remove(tx, wait)
    made_in = conversations.get(tx, wait.conversation_id)
    conversation = conversations.going_on(tx, made_in)
    text = f"A scheduled request ({wait.ref}): {wait.note}"
    if conversation.node != made_in.node and not _admits_as_many(tx, conversation, made_in):
        waits.remove(tx, wait)
        why = f"`{wait.ref}` has ended: this thread is now with an agent that admits fewer people."
        notes.tell(tx, conversation, conversation.thread, Body(why))
    elif any(each.text == text for each in inbox.in_state(tx, conversation.id, "queued", "parked")):
        ledger.record(tx, wait.ref, "merged into the run that still waits", conversation.id)
    else:
        notes.cue(tx, conversation, text, conversation.thread, kind="schedule")


def _admits_as_many(tx: Tx, one: Conversation, other: Conversation) -> bool:
    offers = {name: node.offers for name, node in nodes.every(tx).items()}
    ones, others = (offers.get(each.node, {}).get(each.agent) for each in (one, other))
    return bool(ones and others and ones.admits(others.allow))
