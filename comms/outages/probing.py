"""The loop that reviews outages and probes for their recovery."""

from collections.abc import Awaitable, Callable

from ...queue.conversations import DESK
from ...queue.outages import Failure
from ...queue.store import Store
from ..loops import Bell, Supervisor
from ..roster import Roster
from .pager import Pager
from .tracking import SLACK
from .vigil import Vigil

Probe = Callable[[], Awaitable[Failure | None]]


class Prober:
    def __init__(
        self,
        store: Store,
        pager: Pager,
        vigil: Vigil,
        roster: Roster,
        slack: Probe,
        supervisor: Supervisor,
    ) -> None:
        self._agents = {**roster.agents, DESK: roster.desk}
        self._store = store
        self._pager = pager
        self._vigil = vigil
        self._outages = pager.outages
        self._probe_slack = slack
        self._supervisor = supervisor
        self._bell = Bell()
        self._doubted = False
        self._probing: set[str] = set()  # Accounts, and SLACK: each has one probe at a time.

    def start(self) -> None:
        self._store.listen("outages", self._bell.ring)
        self._store.listen("nodes", self._bell.ring)
        self._supervisor.loop("outages", self._step, self._bell)

    def doubt_slack(self) -> None:
        """A call has failed. A probe tells whether that was the call's fault or Slack's."""
        self._doubted = self._outages.fleet.leads(self._store.clock())  # No other node posts.
        self._bell.ring()

    async def probe(self, needed: str) -> None:
        if needed == SLACK:
            failure = await self._probe_slack()
        else:
            trouble = await self._agents[needed].probe()
            failure = self._outages.failure(needed, trouble) if trouble else None
        await self._store.insist(self._outages.probed, needed, failure)

    async def _step(self) -> float | None:
        await self._vigil.until_well()
        busy = set(self._probing)  # As of before the review, which a probe's result may follow.
        to_probe, soon = await self._store.run(self._pager.review)
        doubted, self._doubted = self._doubted, False
        if doubted and not await self._store.run(self._outages.holding, SLACK):
            to_probe.append(SLACK)
        for needed in to_probe:
            account = SLACK if needed == SLACK else self._agents[needed].account
            if account not in busy | self._probing:
                self._probing.add(account)
                self._supervisor.spawn(self._probe_alone(needed, account))
        return soon

    async def _probe_alone(self, needed: str, account: str) -> None:
        try:
            await self._supervisor.persevere(f"probing {needed}", lambda: self.probe(needed))
        finally:
            self._probing.discard(account)
            self._bell.ring()
