"""The one page that cannot go through the outbox: that the store has failed.

Nodes cannot confer without it. So they know this page's marker beforehand, and take turns: each
looks for it in Slack, and sends it only if it is not there. The first turn is left to the others:
if they still have the store, they page that this node is away, and that one page is enough.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from uuid import uuid4

from ...queue import facts, outages, outbox
from ...queue.outages import Failure, Outage
from ...queue.outbox import Part, Post
from ...queue.store import Tx
from ..fleet import Fleet
from ..policy import PostingPolicy
from ..posting import CallFailed, Destinations, retract_copies
from . import pages, rules
from .tracking import Outages

log = logging.getLogger(__name__)

NEXT_MARKER = "store_page"


@dataclass(frozen=True)
class Reach:
    """How a page gets to people without the outbox."""

    destinations: Destinations
    fleet: Fleet
    policy: PostingPolicy
    ack_within: float | None  # None without PagerDuty.


class UnstoredPage:
    """Kept in memory, and recorded once the store is back, so that it gets its recovery note."""

    def __init__(
        self, reach: Reach, failure: Failure, since: float, oncall: tuple[str, ...], marker: str
    ) -> None:
        self.since = since
        self._reach = reach
        self._marker = marker
        self._failure = failure
        self._outage = Outage(**vars(failure), id=0, since=since, failed_at=since)
        page = pages.page(self._outage, machine=reach.fleet.name, held=0, oncall=oncall)
        self._body = replace(page, buttons=()).stored()  # A tap could not be recorded.
        self._sent: dict[str, tuple[Post, Part]] = {}
        self._missed_in = ""  # The stint whose end the others have paged for.
        self._head_start = 0.0
        if reach.fleet.shared:  # They count from the end of this node's lease.
            self._head_start = max(0.0, reach.fleet.me.lease_until - since) + reach.policy.settle

    async def send(self, now: float, overdue: float, turn: int) -> None:
        """One more step towards one page in Slack, and one in PagerDuty if that comes to it."""
        if overdue < self._head_start + turn * self._reach.policy.settle or await self._missed():
            return
        post, part = await self._advance(outbox.ONCALL, "", now)
        if (ack_within := self._reach.ack_within) is None:
            return
        age, posted = now - post.created_at, part.ref is not None
        if rules.escalates(self._outage, age, ack_within, posted=posted, slack_down=False):
            await self._advance(outbox.PAGERDUTY, f"wakeline-store-{self._marker}", now)

    def record(self, tx: Tx, tracking: Outages) -> None:
        outage = tracking.fail(tx, self._failure, self.since)
        ids = {}
        for channel, (post, part) in self._sent.items():
            if not (recorded := outbox.part(tx, part.marker)):
                ids[channel] = outbox.adopt(tx, post, part)
            elif channel == outbox.ONCALL and part.ref not in (None, recorded.ref):
                # Another node looked at the same moment, and sent it too.
                retract_copies(tx, outbox.get(tx, recorded.post_id), part, self._reach.policy)
        if ids:
            facts.put(tx, NEXT_MARKER, uuid4().hex)
            tx.notify("nodes")
        if outbox.ONCALL in ids and outage.page_id is None:
            paged = {"page_id": ids[outbox.ONCALL], "escalation_id": ids.get(outbox.PAGERDUTY)}
            outage = outages.change(tx, outage, **paged)
        tracking.recover(tx, outage)

    async def _missed(self) -> bool:
        """Whether the others are seen to have paged for this node, before it paged itself."""
        fleet, sent = self._reach.fleet, self._sent.get(outbox.ONCALL)
        if not fleet.shared or (sent and sent[1].ref):
            return False
        if (stint := fleet.me.stint) != self._missed_in:
            post = Post(id=0, kind="page", channel=outbox.ONCALL, thread="", body={}, created_at=0)
            theirs = Part(marker=stint, content={}, sent_at=self.since)
            with suppress(CallFailed):  # Better two pages than none.
                if await self._reach.destinations(post.channel).find(post, theirs):
                    self._missed_in = stint
        return stint == self._missed_in

    async def _advance(self, channel: str, thread: str, now: float) -> tuple[Post, Part]:
        destination = self._reach.destinations(channel)
        if channel not in self._sent:
            post = Post(
                id=0, kind="page", channel=channel, thread=thread, body=self._body, created_at=now
            )
            part = Part(
                marker=f"{self._marker}-{channel}",
                content=destination.render(post)[0],
                state="sending" if self._reach.fleet.shared else "pending",
                sent_at=self.since,
            )
            self._sent[channel] = post, part
        post, part = self._sent[channel]
        searching = part.state == "sending"
        try:
            if searching:
                part = replace(part, ref=await destination.find(post, part))
                searching = False
            if not part.ref and now >= part.lease_until and not destination.reserve(post):
                lease_until = now + self._reach.policy.lease
                part = replace(part, state="sending", sent_at=now, lease_until=lease_until)
                part = replace(part, ref=await destination.send(post, part))
        except CallFailed as failure:
            log.warning("cannot page %s: %s", channel, failure)
            if failure.fault == "later" and not searching:  # There is no doubt to wait out.
                part = replace(part, state="pending", lease_until=now + failure.retry_after)
        self._sent[channel] = post, replace(part, state="posted") if part.ref else part
        return self._sent[channel]
