"""The loop that looks after outages: it pages, ends them, and probes for their recovery."""

from ..queue.store import Store
from .loops import Bell, Supervisor
from .outages import Outages


class Prober:
    def __init__(self, store: Store, outages: Outages, supervisor: Supervisor) -> None:
        self._store = store
        self._outages = outages
        self._supervisor = supervisor
        self._bell = Bell()
        self._probing: set[str] = set()  # Accounts: each has one probe at a time.

    def start(self) -> None:
        self._store.listen("outages", self._bell.ring)
        self._supervisor.loop("outages", self._step, self._bell)

    async def _step(self) -> float | None:
        busy = set(self._probing)  # As of before the review, which a probe's result may follow.
        to_probe, soon = await self._store.run(self._outages.review)
        for name in to_probe:
            account = self._outages.agents[name].account
            if account not in busy | self._probing:
                self._probing.add(account)
                self._supervisor.spawn(self._probe(name))
        return soon

    async def _probe(self, name: str) -> None:
        agent = self._outages.agents[name]
        try:
            await self._store.insist(self._outages.probed, name, await agent.probe())
        finally:
            self._probing.discard(agent.account)
        self._bell.ring()
