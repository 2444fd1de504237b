"""The bot's watch on itself: a store that fails, a long absence, and the dead-man ping."""

import logging
from collections.abc import Awaitable, Callable

from ...queue import facts, inbox, outages, outbox
from ...queue.outages import Failure
from ...queue.store import Store, StoreError, Tx
from .. import notes
from ..body import Body, counted, local_time
from ..loops import Bell, Supervisor
from ..policy import spoken
from .pager import Pager
from .tracking import SLACK
from .unstored import UnstoredPage

log = logging.getLogger(__name__)

WHILE_FAILING = 1.0


class Vigil:
    def __init__(
        self,
        store: Store,
        pager: Pager,
        page: Callable[[Failure, float, tuple[str, ...]], UnstoredPage],
        ping: Callable[[], Awaitable[None]] | None,
        supervisor: Supervisor,
    ) -> None:
        self.awake_since = store.clock()
        self._store = store
        self._pager = pager
        self._policy = pager.outages.policy
        self._new_page = page
        self._ping = ping
        self._supervisor = supervisor
        self._bell = Bell()
        self._oncall: tuple[str, ...] = ()
        self._page: UnstoredPage | None = None  # From the store's failure until that is recorded.
        self._paged = False  # The store's outage has a page on record.

    def start(self) -> None:
        self._store.on_failure = self._bell.ring
        self._supervisor.loop("vigil", self._step, self._bell, self._policy.probe_every)

    async def _step(self) -> float | None:
        await self.step()
        return WHILE_FAILING if self._page else None

    async def step(self) -> None:
        """Prove that the store can be written, and only then vouch for the bot."""
        try:
            self._oncall, self._paged, heard, away = await self._store.run(self._alive, self._page)
        except StoreError as error:
            await self._failing(error)
            return
        self._page = None
        if away:
            self.awake_since = self._store.clock()
        if self._ping and heard and not self._supervisor.failing:
            await self._ping()

    async def _failing(self, error: StoreError) -> None:
        now = self._store.clock()
        if self._page is None:
            failure = Failure(
                cause="store",
                title="The store cannot be written",
                detail=f"{notes.detail(str(error))}\n\nMessages wait in Slack until it can.",
                cure="Free some space on that machine, or mend its disk. No restart is needed.",
            )
            self._page = self._new_page(failure, now, self._oncall)
        if not self._paged and now - self._page.since >= self._policy.page_after:
            await self._page.send(now)

    def _alive(self, tx: Tx, page: UnstoredPage | None) -> tuple[tuple[str, ...], bool, bool, bool]:
        gap = tx.now - (facts.get(tx, "alive_at") or tx.now)
        facts.put(tx, "alive_at", tx.now)
        if page:
            page.record(tx, self._pager.outages)
        elif gap >= self._policy.absence_after and not facts.get(tx, "away"):
            facts.put(tx, "away", [tx.now - gap, tx.now])
        current = outages.current(tx)
        paged = any(each.cause == "store" and each.page_id for each in current)
        # With Slack down and no way round it, a missed ping is the only page that is left.
        cut_off = any(each.page_id for each in self._pager.outages.holding(tx, SLACK))
        heard = not cut_off or self._pager.ack_within is not None
        return self._pager.oncall(tx), paged, heard, gap > 2 * self._policy.probe_every


def caught_up(tx: Tx, began: float) -> None:
    """Once catch-up has made a whole pass after a long absence, say what came of it."""
    start, end = facts.get(tx, "away") or (0, None)
    if end is None or began < end - 60:
        return
    facts.put(tx, "away", None)
    found = inbox.written_between(tx, start, end)
    news = f"I caught up on {counted(found, 'message')}." if found else "I found no missed message."
    footer = f"On {tx.owner}, from {local_time(start)} to {local_time(end)}"
    body = Body(f"I was away for {spoken(end - start)}. {news}", footer)
    outbox.add(tx, "report", outbox.ONCALL, "", body.stored())
