"""When an outage pages, escalates, is probed and ends.

An outage is suspected from its first failure. If that lasts `page_after`, it pages. Once it has
recovered it stays the same outage through a healthy spell, so that a flap pages nobody again, and
then it ends.
"""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal

from ...queue.outages import Outage
from ...queue.watched import Silence
from ..durations import MINUTE
from ..pacing import backoff
from ..policy import OutagePolicy

# The causes that only a probe can tell to be over, by how far on the way to an answer each lies:
# a failure proves that everything before it works. Any other cause is checked at each review.
PROBED: Mapping[str, int] = {
    "host": -1,
    "spawn": 0,
    "model": 1,
    "login": 2,
    "limit": 3,
    "credit": 3,
    "slack": 0,
    "token": 1,
}
# A root cause silences what it explains. Without a network, neither Slack nor the model answers.
EXPLAINS: Mapping[str, tuple[str, ...]] = {
    "slack": ("socket", "queue", "model"),
    "token": ("socket", "queue"),
    "store": ("queue", "spawn"),
}
OF_A_NODE = ("socket", "queue")  # Each node checks these for itself, and the leader the rest.
ROOTS = (*EXPLAINS, "node", "model")
UNPOSTED_PATIENCE = MINUTE
STORM_AFTER = 4  # So many pages of one kind at once, and the rest share one.
STORM_WINDOW = 15 * MINUTE  # After this a storm takes no more, or it would hide what comes next.

Alarm = Literal["quiet", "page", "end"]


def alarm(outage: Outage, now: float, policy: OutagePolicy) -> Alarm:
    if outage.recovered_at is not None:
        return "end" if now - outage.recovered_at >= policy.healthy_spell else "quiet"
    # What counts is how long it is known to last: time in which nobody looked proves nothing.
    known_until = max(outage.failed_at if outage.cause in PROBED else now, outage.until or 0)
    lasts = known_until - outage.since >= policy.page_after
    return "page" if lasts and outage.page_id is None else "quiet"


def storm_scope(title: str, now: float) -> str:
    """Its start tells one storm from the next."""
    return f"{title}\n{now}"


def explains(root: Outage, other: Outage) -> bool:
    if root.cause == "node":
        return other.node == root.scope
    if root.cause == "model":  # Several nodes have met the same thing, and one has paged.
        alike = (other.cause, other.scope) == (root.cause, root.scope)
        return alike and root.page_id is not None and other.page_id is None
    return other.cause in EXPLAINS.get(root.cause, ())


def excuse(outage: Outage, failing: Iterable[Outage], silences: Iterable[Silence]) -> str | None:
    """Why an outage is not to page, however long it lasts."""
    for root in failing:
        if explains(root, outage):
            return f"explained by {root.ref}"
    silence = silence_of(outage.title, silences, outage.cause, outage.ref)
    return f"silenced by {silence.author}" if silence else None


def silence_of(title: str, silences: Iterable[Silence], *more: str) -> Silence | None:
    """The silence that covers a name in a title, where names are set as code, or one of `more`."""
    names = [name.lower() for name in (*more, *re.findall("`([^`]+)`", title))]
    for silence in silences:
        if any(fnmatchcase(name, silence.pattern.lower()) for name in names):
            return silence
    return None


def escalates(
    outage: Outage, age: float, ack_within: float, *, posted: bool, slack_down: bool
) -> bool:
    """Whether a page of that `age` must go round Slack."""
    if outage.cause == "cap":  # Nothing is broken, and it can wait for the morning.
        return False
    if outage.recovered_at is not None or outage.acknowledged_by or outage.escalation_id:
        return False
    return age >= ack_within or (not posted and (slack_down or age >= UNPOSTED_PATIENCE))


def next_try(outage: Outage, now: float, policy: OutagePolicy) -> float:
    if outage.until is not None and outage.until > now:
        return outage.until
    retry_at = now + backoff(outage.failures + 1, 1.0, policy.probe_every)
    page_at = outage.since + policy.page_after  # A probe just then keeps the page on time.
    return min(retry_at, page_at) if page_at > now else retry_at
