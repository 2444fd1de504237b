"""Keeps the Home tab current for those who have opened it lately. Nothing waits for it."""

import asyncio
import logging
from dataclasses import dataclass, field

from ...comms.durations import DAY
from ...comms.loops import POLL, Bell, Supervisor
from ...comms.posting import CallFailed
from ...queue import facts
from ...queue.database import Topic
from ...queue.store import Store, Tx
from ..commands.status import Status
from ..commands.status_text import Report
from ..masking import Mask
from . import home
from .reactions import LINGER
from .team import Team
from .views import View
from .web import Web

log = logging.getLogger(__name__)

LATELY = DAY
BETWEEN_VIEWS = 0.7  # Evenly within the method's tier, so that a busy spell ends in no long stall.
# Slack shows the last view for ever, so the last one holds nothing that could go stale.
LAPSED = "Open this tab again to see how things stand."
OFF_THE_LIST = "You are not on this bot's list, so there is nothing to show you here."
_TOPICS: list[Topic] = [
    "home",
    "reactions",
    "decisions",
    "outages",
    "outbox",
    "board",
    "waits",
    "nodes",
]


def opened(tx: Tx, user: str) -> None:
    facts.put(tx, "home_viewers", _viewers(tx) | {user: tx.now})
    tx.notify("home")


@dataclass(frozen=True)
class HomeTab:
    web: Web
    store: Store
    team: Team
    status: Status
    mask: Mask
    _shown: dict[str, tuple[float, View]] = field(default_factory=dict)

    def start(self, supervisor: Supervisor) -> None:
        bell = Bell()
        for topic in _TOPICS:
            self.store.listen(topic, bell.ring)
        supervisor.loop_for_all("home", self._step, bell)

    async def publish_next(self) -> bool:
        """Bring one person's view up to date. Returns whether one was out of date."""
        viewers, report = await self.store.run(self._read)
        live = home.view(self.mask.within(report)) if report else None
        # In turn, so that a state that keeps changing starves nobody.
        places = {user: place for place, user in enumerate(self._shown)}
        for user in sorted(viewers, key=lambda user: places.get(user, -1)):
            opened_at, allowed = viewers[user], self.team.allows(user)
            watching = allowed and self.store.clock() - opened_at < LATELY
            view = live if live and watching else home.notice(LAPSED if allowed else OFF_THE_LIST)
            if self._shown.get(user) != (opened_at, view):
                await self._publish(user, view)
                self._shown.pop(user, None)
                if watching:
                    self._shown[user] = opened_at, view
                else:
                    await self.store.run(_forget, user, opened_at)
                return True
        return False

    async def _step(self) -> float | None:
        await self.team.ready.wait()
        await asyncio.sleep(LINGER)
        try:
            while await self.publish_next():
                await asyncio.sleep(BETWEEN_VIEWS)
        except CallFailed:
            await asyncio.sleep(POLL)
            return 0.0
        return None

    async def _publish(self, user: str, view: View) -> None:
        try:
            await self.web.call("views.publish", user_id=user, view=view)
        except CallFailed as failure:
            if failure.transient:
                raise
            log.warning("Slack refused the Home tab of %s: %s", user, failure)

    def _read(self, tx: Tx) -> tuple[dict[str, float], Report]:
        viewers = _viewers(tx)
        return viewers, self.status.report(tx, None) if viewers else {}


def _viewers(tx: Tx) -> dict[str, float]:
    """When each last opened it."""
    return facts.get(tx, "home_viewers") or {}


def _forget(tx: Tx, user: str, opened_at: float) -> None:
    kept = {who: at for who, at in _viewers(tx).items() if (who, at) != (user, opened_at)}
    facts.put(tx, "home_viewers", kept)
