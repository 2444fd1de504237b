"""The bot's watch on itself: a store that fails, a sign of life, and the dead-man ping."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from uuid import uuid4

from ...queue import facts, outages, outbox, watched
from ...queue.outages import Failure, Outage
from ...queue.store import Store, StoreError, Tx
from .. import notes
from ..loops import Bell, Supervisor
from . import absence
from .pager import Pager
from .tracking import SLACK
from .unstored import NEXT_MARKER, Reach, UnstoredPage

WHILE_FAILING = 1.0
PATIENCE = 15.0  # For a database that neither answers nor hangs up.


@dataclass(frozen=True)
class _Known:
    """What the store said when it last could."""

    oncall: tuple[str, ...] = ()
    paged: bool = False  # Of an outage of the store that has yet to see out its healthy spell.
    failed_for: float = 0.0
    marker: str = field(default_factory=lambda: uuid4().hex)  # Of its next page, on every node.
    can_page: bool = True  # If neither Slack nor PagerDuty hears, a missed ping is the only page.


class Vigil:
    def __init__(
        self,
        store: Store,
        pager: Pager,
        reach: Reach,
        ping: Callable[[], Awaitable[None]] | None,
        supervisor: Supervisor,
    ) -> None:
        self._store = store
        self._pager = pager
        self._policy = pager.outages.policy
        self._fleet = pager.outages.fleet
        self._reach = reach
        self._ping = ping
        self._supervisor = supervisor
        self._bell = Bell()
        self._page: UnstoredPage | None = None  # From the store's failure until that is recorded.
        self._known: _Known | None = None
        self._well = asyncio.Event()
        self._well.set()

    def start(self) -> None:
        self._store.on_failure = self._doubt
        self._store.listen("nodes", self._bell.ring)
        self._supervisor.loop("vigil", self._step, self._bell, self._policy.probe_every)

    async def until_well(self) -> None:
        """Wait out a failure of the store until it is on record, to explain what it has caused."""
        await self._well.wait()

    def _doubt(self) -> None:
        if not self._page:  # Or its own failures would wake it, without a pause.
            self._bell.ring()

    async def _step(self) -> float | None:
        await self.step()
        return WHILE_FAILING if self._page else None

    async def step(self) -> None:
        """Prove that the store can be written, and only then vouch for the bot."""
        try:
            async with asyncio.timeout(PATIENCE):
                self._known = await self._store.run(self._alive, self._page, self._known is None)
        except (StoreError, TimeoutError) as error:
            await self._failing(str(error) or "it does not answer", self._known or _Known())
            return
        except Exception:
            self._well.set()  # The store answers, so a review can page for this loop's failure.
            raise
        if self._page:
            self._supervisor.failing.clear()  # A loop that fails by itself will do so again.
        self._page = None
        self._well.set()
        if self._ping and self._known.can_page and not self._supervisor.failing:
            await self._ping()

    async def _failing(self, error: str, known: _Known) -> None:
        now = self._store.clock()
        self._well.clear()
        if self._page is None:
            cure = "Free some space on that machine, or mend its disk."
            if self._fleet.shared:
                cure = "See to PostgreSQL, and to the network between it and that machine."
            failure = Failure(
                cause="store",
                title="The store cannot be written",
                detail=f"{notes.detail(error)}\n\nMessages wait in Slack until it can.",
                cure=f"{cure} No restart is needed.",
            )
            self._page = UnstoredPage(self._reach, failure, now, known.oncall, known.marker)
        overdue = known.failed_for + now - self._page.since - self._policy.page_after
        if not known.paged and (turn := self._fleet.turn_to_page()) is not None:
            await self._page.send(now, overdue, turn)

    def _alive(self, tx: Tx, page: UnstoredPage | None, starting: bool) -> _Known:
        last = facts.get(tx, "alive_at") or tx.now
        absence.notice(tx)
        if page:
            page.record(tx, self._pager.outages)
        if starting or page:  # However short the gap was, no beat could be heard in it.
            watched.forgive_beats(tx, min(last, page.since) if page else last)
        facts.put(tx, "alive_at", tx.now)
        flapping = outages.find(tx, "store", "")
        cut_off = [each for each in self._pager.outages.holding(tx, SLACK) if each.page_id]
        escalated = all(_escalated(tx, each) for each in cut_off)
        return _Known(
            oncall=self._pager.oncall(tx),
            paged=bool(flapping and flapping.page_id),
            failed_for=(flapping.recovered_at or tx.now) - flapping.since if flapping else 0.0,
            marker=facts.put_once(tx, NEXT_MARKER, uuid4().hex),
            can_page=self._fleet.leader(tx.now) is not None and escalated,
        )


def _escalated(tx: Tx, outage: Outage) -> bool:
    post_id = outage.escalation_id
    return post_id is not None and outbox.get(tx, post_id).state == "posted"
