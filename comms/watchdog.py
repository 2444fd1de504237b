"""The watchdog goes by what can be seen from outside, not by what an agent says of itself."""

import logging
import time
from dataclasses import dataclass
from typing import Literal

from ..agents import sightings
from ..agents.sightings import Sighting
from ..queue import conversations, decisions, inbox, ledger, turns, waits
from ..queue.store import Store, Tx
from . import board, notes, owing, workers, workspace
from .body import Body, Button, clipped
from .durations import spoken
from .loops import Supervisor
from .outages.tracking import Outages
from .policy import WatchdogPolicy
from .pool import Pool
from .seats import Seat

log = logging.getLogger(__name__)

BUSY_CPU = 0.01  # Of the time between two looks. A process that only polls uses less.

Remedy = Literal["leave", "nudge", "recover", "tell"]


@dataclass(frozen=True)
class Case:
    in_turn: bool  # The agent has taken a message and not answered it.
    background: bool
    in_tool: bool = False
    excused: bool = False  # It waits on a person, a worker, a wait of the host's or an outage.
    nudged: bool = False
    awaited: bool = False  # It has an errand to answer, or a task to do.


def remedy(case: Case, quiet_for: float, policy: WatchdogPolicy) -> Remedy:
    if case.excused or case.in_tool or quiet_for < policy.nudge_after:
        return "leave"
    if case.in_turn:
        return "recover"  # A nudge would only queue behind the turn.
    if not case.background:
        return "leave"
    # Background work is never ended for being quiet: it may be a server.
    if not case.nudged:
        return "nudge"
    return "tell" if case.awaited else "leave"


@dataclass(frozen=True)
class _Look:
    at: float
    tree: str
    cpu: float
    changed_at: float


class Watchdog:
    def __init__(self, store: Store, pool: Pool, outages: Outages, policy: WatchdogPolicy) -> None:
        self._store = store
        self._pool = pool
        self._outages = outages
        self._policy = policy
        self._looks: dict[str, _Look] = {}

    def start(self, supervisor: Supervisor) -> None:
        supervisor.loop("watchdog", self.step, poll=self._policy.check_every)

    async def step(self) -> None:
        looks = {}
        waiting = await self._store.run(waits.on_processes)
        for conversation_id, seat in self._pool.working(also=waiting).items():
            seen = await sightings.beside(seat.marker)
            looks[seat.marker] = look = await self._look(seat, seen)
            running = ", ".join(clipped(each.command, 80) for each in seen[:5]) or "none"
            if hung_for := await self._store.run(self._treat, conversation_id, seat, look, running):
                log.warning("c%d: its turn has hung", conversation_id)
                await self._pool.abandon(seat, f"it hung for {spoken(hung_for)}")
        self._looks = looks

    async def _look(self, seat: Seat, seen: list[Sighting]) -> _Look:
        tree, cpu = await workspace.state(seat.agent.profile.cwd), sum(each.cpu for each in seen)
        last, now = self._looks.get(seat.marker), time.monotonic()
        if last and tree == last.tree and abs(cpu - last.cpu) <= BUSY_CPU * (now - last.at):
            return _Look(now, tree, cpu, last.changed_at)
        return _Look(now, tree, cpu, changed_at=now)

    def _treat(
        self, tx: Tx, conversation_id: int, seat: Seat, look: _Look, running: str
    ) -> float | None:
        """Returns how long its turn has hung, if its session is to be replaced."""
        conversation = conversations.get(tx, conversation_id)
        in_turn = seat.resumed or bool(inbox.in_state(tx, conversation_id, "confirmed"))
        asking = bool(decisions.blocking_in(tx, conversation_id))
        rests = conversation.ended_at or self._outages.holding(tx, conversation.agent)
        owes = bool(workers.open_errand(tx, conversation)) or board.driven(tx, conversation)
        building = seat.session.busy or (owes and bool(waits.of(tx, conversation_id, "build")))
        case = Case(
            in_turn=in_turn,
            background=building and not turns.open_in(tx, conversation_id),
            in_tool=bool(seat.step),
            excused=asking or (not in_turn and bool(rests or owing.expects(tx, conversation))),
            nudged=inbox.since_a_person(tx, conversation_id, "nudge") > 0,
            awaited=owes,
        )
        # The agent's own word is read last: it may just have resumed, or ended a long tool call.
        quiet_for = look.at - max(look.changed_at, seat.heard_at)
        seen = (
            f"for {spoken(quiet_for)} there has been no commit, no change in the working tree, no "
            f"word from the agent, and no work done by its processes ({running})"
        )
        match remedy(case, quiet_for, self._policy):
            case "nudge":
                text = (
                    f"Nobody has written; this is the watchdog. You have background work, and "
                    f"{seen}. If it is stuck or over, end it and finish. If all is well, "
                    f"{workers.with_no_news(tx, conversation)}. Invent no work."
                )
                notes.cue(tx, conversation, text, kind="nudge")
            case "tell":
                stop = Button("Stop it", f"stop {conversation.ref}", "danger")
                body = Body(f"{conversation.ref} seems stuck, even after a nudge.", buttons=(stop,))
                since = inbox.last_spoken(tx, conversation)
                notes.ping(tx, conversation, body, key=f"stuck:{conversation.id}:{since}")
            case "recover":
                story = f"its session is replaced: {seen}"
                ledger.record(tx, conversation.ref, story, conversation_id)
                return quiet_for
        return None
