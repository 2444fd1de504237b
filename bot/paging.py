"""The ways round Slack: PagerDuty's Events API v2, and a dead-man ping."""

import logging
import re
import time
from dataclasses import dataclass, field

import aiohttp

from ..comms.body import Body, clipped
from ..comms.durations import MINUTE
from ..comms.pacing import Pace
from ..comms.posting import CallFailed
from ..queue.outbox import Content, Part, Post
from .client import for_terminal
from .masking import Mask

log = logging.getLogger(__name__)

ACTIONS = {"page": "trigger", "acknowledgement": "acknowledge", "recovery": "resolve"}


@dataclass(frozen=True)
class PagerDuty:
    """A post's thread is its dedup key, so an event that is sent twice counts once."""

    http: aiohttp.ClientSession
    url: str
    routing_key: str = field(repr=False)
    machine: str
    mask: Mask
    pace: Pace = field(default_factory=lambda: Pace(60, MINUTE))

    def render(self, post: Post) -> list[Content]:
        event: Content = {"event_action": ACTIONS[post.kind], "dedup_key": post.thread}
        if post.kind == "page":
            text = self.mask(for_terminal(Body.restored(post.body).text))
            title, _, details = text.partition("\n")
            event["payload"] = {
                "summary": clipped(re.sub(r"^\W+ ", "", title).replace("`", ""), 250),
                "source": self.machine,
                "severity": "critical",
                "custom_details": {"details": details.strip()},
            }
        return [event]

    def plainer(self, content: Content) -> list[Content]:
        return []

    def reserve(self, post: Post) -> float:
        if not (wait := self.pace.wait(time.monotonic())):
            self.pace.spend(time.monotonic())
        return wait

    async def send(self, post: Post, part: Part) -> str:
        if not self.routing_key:
            raise CallFailed("place", "PAGERDUTY_ROUTING_KEY is not set")
        try:
            event = part.content | {"routing_key": self.routing_key}
            async with self.http.post(self.url, json=event, allow_redirects=False) as response:
                status = response.status
        except (aiohttp.ClientError, OSError) as error:
            raise CallFailed("perhaps", f"no reply ({type(error).__name__})") from error
        if status == 202:
            return f"pagerduty:{part.marker}"
        if status in (408, 429) or status >= 500:
            raise CallFailed("later", f"HTTP {status}")
        raise CallFailed("place", f"HTTP {status}: check PAGERDUTY_ROUTING_KEY and pagerduty.url")

    async def find(self, post: Post, part: Part) -> str:
        """There is no search, and no harm in making sure."""
        return await self.send(post, part)


async def ping(http: aiohttp.ClientSession, url: str) -> None:
    """The address is a secret, so no failure quotes it."""
    try:
        async with http.get(url) as response:
            if not response.ok:
                log.warning(
                    "the dead-man ping got HTTP %d: check WAKELINE_DEADMAN_URL", response.status
                )
    except (aiohttp.ClientError, OSError) as error:
        log.warning("the dead-man ping failed: %s", type(error).__name__)
