"""Posting: each part of each post exactly once, in order within its thread."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal, Protocol

from ..queue import ledger, outbox
from ..queue.outbox import Content, Part, Post
from ..queue.store import Store, Tx
from .body import Body, code
from .durations import DAY, spoken
from .loops import Bell, Supervisor
from .pacing import backoff
from .policy import PostingPolicy

log = logging.getLogger(__name__)

MOST_SENDS = 4  # Of a part that is never refused, and never found either.
NOTABLE_WAIT = 1.0

Fault = Literal[
    "later",  # Not done, and may work later: a rate limit, no connection.
    "perhaps",  # It may have been done.
    "content",  # Not done, and never will be in this form.
    "place",  # Not done, and never will be in this place.
    "blocked",  # Not done, and nothing will be until a person mends the app.
]


class CallFailed(Exception):
    def __init__(self, fault: Fault, detail: str, retry_after: float = 0.0) -> None:
        super().__init__(detail)
        self.fault = fault
        self.retry_after = retry_after
        self.transient = fault in ("later", "perhaps")


class Destination(Protocol):
    def render(self, post: Post) -> list[Content]: ...

    def plainer(self, content: Content) -> list[Content]:
        """What to try in place of content that was refused; nothing if it is already plain."""

    def reserve(self, post: Post) -> float:
        """Take a turn to send and return 0, or else return how long until there is one."""

    async def send(self, post: Post, part: Part) -> str | None:
        """Returns the part's ref, or None if only `find` can tell. Raises CallFailed.

        The part of an edit comes with the ref of what it replaces. That of a retraction says to
        delete all `copies_of` a marker, sent `since` a time, `but` the one with a certain ref.
        """

    async def find(self, post: Post, part: Part) -> str | None:
        """The ref of a part that was perhaps posted, if it shows. Raises CallFailed."""


Destinations = Callable[[str], Destination]  # By channel.


class Poster:
    def __init__(
        self,
        store: Store,
        destinations: Destinations,
        slack_is_out: Callable[[Tx], object],
        policy: PostingPolicy,
        supervisor: Supervisor,
    ) -> None:
        self._store = store
        self._destinations = destinations
        self._slack_is_out = slack_is_out
        self._policy = policy
        self._supervisor = supervisor
        self._bell = Bell()
        self._under_way: set[str] = set()

    def start(self) -> None:
        self._store.listen("outbox", self._bell.ring)
        self._supervisor.loop_for_all("posting", self._step, self._bell)

    def heads(self, tx: Tx) -> list[Post]:
        heads = outbox.heads(tx)
        if heads and self._slack_is_out(tx):
            return [post for post in heads if post.channel == outbox.PAGERDUTY]
        return heads

    async def _step(self) -> float | None:
        busy = set(self._under_way)  # As of before the read, which their outcomes may follow.
        waits = []
        for post in await self._store.run(self.heads):
            if post.lane in busy:
                continue
            backing_off = max(0.0, post.not_before - self._store.clock())
            if wait := backing_off or self._destinations(post.channel).reserve(post):
                waits.append(wait)
            else:
                self._under_way.add(post.lane)
                self._supervisor.spawn(self._work_on(post), finish=True)
        return min(waits, default=None)

    async def _work_on(self, post: Post) -> None:
        try:
            await self._supervisor.persevere(f"post {post.ref}", lambda: self.advance(post))
        finally:
            self._under_way.discard(post.lane)
            self._bell.ring()

    async def advance(self, post: Post) -> None:
        """Take a post's next part one step on: send it, or look for it."""
        if not (part := await self._store.run(self._claim, post.id)):
            return
        destination = self._destinations(post.channel)
        sending = part.state == "pending"
        started = self._store.clock()
        if sending and started >= part.lease_until:
            return  # This node was paused, and by now another may have sent it.
        outcome: Callable[[Tx], None]
        try:
            ref = await (destination.send if sending else destination.find)(post, part)
        except CallFailed as failure:
            log.warning("post %s to %s: %s (%s)", post.ref, post.channel, failure, failure.fault)
            outcome = partial(self._failed, post=post, part=part, failure=failure)
        else:
            if ref:
                outcome = partial(self._posted, post=post, part=part, ref=ref)
            elif sending or started < part.lease_until:  # An empty search is no proof as yet.
                outcome = partial(self._put_off, post=post)
            else:
                outcome = partial(self._never_posted, post=post, part=part)
        await self._store.insist(self._conclude, post, part, outcome)

    def _conclude(self, tx: Tx, post: Post, part: Part, outcome: Callable[[Tx], None]) -> None:
        """Record an outcome, unless the claim has passed to another node meanwhile."""
        stored, claim = outbox.part(tx, part.marker), ("sending", part.sent_at, part.sends)
        if stored and (stored.state, stored.sent_at, stored.sends) == claim:
            outcome(tx)
        elif part.state == "pending" and not post.edits and post.channel != outbox.PAGERDUTY:
            _record(tx, post, f"{tx.node} was paused while it sent this: any copy will be deleted")
            retract_copies(tx, post, part, self._policy)

    def _claim(self, tx: Tx, post_id: int) -> Part | None:
        """The next part, as it was found. If that is `pending`, it is now ours to send."""
        post = outbox.get(tx, post_id)  # It may have been revised or withdrawn since it was read.
        if post.state != "pending" or not self._supervisor.leads():
            return None
        parts = outbox.parts_of(tx, post.id)
        if not parts and (waited := tx.now - max(post.created_at, post.not_before)) > NOTABLE_WAIT:
            _record(tx, post, f"waited {spoken(waited)} for pacing, for Slack or for its thread")
        parts = parts or outbox.add_parts(tx, post.id, self._render(tx, post))
        part = next(part for part in parts if part.state != "posted")
        if post.kind == "edit" and post.edits:
            part = replace(part, ref=outbox.ref_of(tx, post.edits))
        if part.state == "sending" and not post.edits:  # An edit does no harm twice.
            return part
        if not post.wanted or (post.kind == "edit" and not part.ref):
            self._close(tx, post, "withdrawn", "withdrawn: it was out of date before it went out")
            return None
        until = tx.now + self._policy.lease
        outbox.change_part(tx, part.marker, state="sending", sent_at=tx.now, lease_until=until)
        return replace(part, state="pending", sent_at=tx.now, lease_until=until)

    def _render(self, tx: Tx, post: Post) -> list[Content]:
        if post.kind != "retraction":
            return self._destinations(post.channel).render(post)
        kept = outbox.part(tx, post.body["copies_of"])
        return [post.body | {"but": kept and kept.ref}]

    def _posted(self, tx: Tx, post: Post, part: Part, ref: str) -> None:
        outbox.change_part(tx, part.marker, state="posted", ref=ref)
        if outbox.parts_of(tx, post.id)[-1].marker == part.marker:
            found = ": a search found it" if part.state == "sending" else ""
            self._close(tx, post, "posted", f"{post.kind} posted{found}")
        else:
            outbox.change(tx, post.id, attempts=0, error=None)

    def _never_posted(self, tx: Tx, post: Post, part: Part) -> None:
        if part.sends + 1 < MOST_SENDS:
            outbox.change_part(tx, part.marker, state="pending", sends=part.sends + 1)
        else:
            outbox.change_part(tx, part.marker, state="pending", sends=0)
            self._simplify(tx, post, part, f"sent {MOST_SENDS} times, and never seen")

    def _failed(self, tx: Tx, post: Post, part: Part, failure: CallFailed) -> None:
        sending = part.state == "pending"  # A search that fails leaves the doubt as it was.
        if sending and failure.fault == "perhaps":
            outbox.change_part(tx, part.marker, lease_until=tx.now + self._policy.settle)
        elif sending:
            outbox.change_part(tx, part.marker, state="pending")
        if failure.fault == "place":
            self._park(tx, post, str(failure))
        elif sending and failure.fault == "content":
            self._simplify(tx, post, part, str(failure))
        else:
            ledger.record_once(tx, post.ref, f"put off: {code(str(failure))}", post.conversation_id)
            self._put_off(tx, post, failure)

    def _put_off(self, tx: Tx, post: Post, failure: CallFailed | None = None) -> None:
        attempts = post.attempts + 1
        wait = backoff(attempts, 0.5, self._policy.longest_retry)
        if failure is None:  # Slack is answering, so there is no call to wait out a long backoff.
            wait = min(wait, self._policy.settle / 2)
        elif failure.retry_after:
            wait = failure.retry_after
        error = str(failure) if failure else None
        outbox.change(tx, post.id, attempts=attempts, not_before=tx.now + wait, error=error)

    def _simplify(self, tx: Tx, post: Post, part: Part, error: str) -> None:
        if plainer := self._destinations(post.channel).plainer(part.content):
            _record(tx, post, f"made plainer after {code(error)}")
            outbox.replace_part(tx, part, plainer)
        else:
            self._park(tx, post, error)

    def _park(self, tx: Tx, post: Post, error: str) -> None:
        """Set a post aside, so that its thread moves on, and say so once."""
        if post.edits:
            self._close(tx, post, "withdrawn", f"withdrawn: {code(error)}")
            return
        if post.kind == "page" and post.channel == outbox.ONCALL:
            _record(tx, post, f"sent to the first person instead, after {code(error)}")
            outbox.change(tx, post.id, channel=outbox.HOME)
            return
        log.error("post %s to %s is parked: %s", post.ref, post.channel, error)
        self._close(tx, post, "parked", f"parked: {code(error)}", error)
        if post.kind != "report":
            text = (
                f"I cannot post to {code(post.channel)}: {code(error)}. What I had to say is "
                "kept, and `wake` sends it once that is mended."
            )
            # One report a day for a channel, however many posts it refuses.
            key = f"parked:{post.channel}:{error}:{tx.now // DAY:.0f}"
            to = outbox.HOME if post.channel == outbox.ONCALL else outbox.ONCALL
            outbox.add(tx, "report", to, "", Body(text).stored(), key=key)

    def _close(
        self, tx: Tx, post: Post, state: outbox.State, story: str, error: str | None = None
    ) -> None:
        outbox.change(tx, post.id, state=state, error=error)
        _record(tx, post, story)
        if post.kind == "page":
            tx.notify("outages")  # What its outage says next depends on this.


def retract_copies(tx: Tx, post: Post, part: Part, policy: PostingPolicy) -> None:
    """Have all copies of a part deleted but the one on record, once they have had time to show."""
    body = Body("").stored() | {"copies_of": part.marker, "since": part.sent_at}
    place, later = (post.channel, post.thread), tx.now + policy.settle
    outbox.add(tx, "retraction", *place, body, edits=post.id, not_before=later)


def _record(tx: Tx, post: Post, story: str) -> None:
    ledger.record(tx, post.ref, story, post.conversation_id)
