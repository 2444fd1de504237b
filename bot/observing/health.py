"""`GET /healthz`: whether the bot itself is at fault. An outage that it is handling is not that."""

import asyncio
from dataclasses import dataclass
from typing import Any

from ...comms.outages.pager import Pager
from ...comms.outages.rules import EXPLAINS
from ...queue import facts, inbox, outages
from ...queue.store import Store, StoreError, Tx

PATIENCE = 5.0
_PROBLEMS = {"socket": "deaf", "queue": "jammed"}  # By the pager's check that finds it.


@dataclass(frozen=True)
class Health:
    store: Store
    pager: Pager

    async def report(self) -> dict[str, Any]:
        try:
            async with asyncio.timeout(PATIENCE):
                return await self.store.run(self._report)
        except (StoreError, TimeoutError) as error:
            return _said({"jammed": str(error) or "the store does not answer"}, [], None)

    def problems(self, tx: Tx) -> dict[str, str]:
        """Looked for anew, because the loop that would record them may be what is stuck."""
        explained = {c for each in outages.failing(tx) for c in EXPLAINS.get(each.cause, ())}
        return {
            name: failure.title
            for cause, name in _PROBLEMS.items()
            if cause not in explained
            for failure, _ in self.pager.checks[cause](tx)
        }

    def _report(self, tx: Tx) -> dict[str, Any]:
        facts.put(tx, "checked_at", tx.now)  # A full disk can still be read.
        causes = sorted({each.cause for each in outages.failing(tx)})
        return _said(self.problems(tx), causes, round(inbox.longest_wait(tx), 1))


def _said(problems: dict[str, str], causes: list[str], waited: float | None) -> dict[str, Any]:
    return {
        "ok": not problems,
        "problems": problems,
        "outages": causes,
        "oldest_waiting_seconds": waited,
    }
