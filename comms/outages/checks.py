"""Failures that show in what is stored: a queue that stands still, a job that has gone quiet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...queue import decisions, desks, inbox, outages, outbox, watched
from ...queue.outages import Failure
from ...queue.outbox import Post
from ...queue.store import Tx
from .. import notes
from ..body import code, counted
from ..durations import spoken
from .rules import STORM_AFTER
from .tracking import Outages

MOST_LOOPS = 5
MANY = ""  # The scope that a crowd of jobs share. No job has this name.


@dataclass(frozen=True)
class Queue:
    outages: Outages
    failing_loops: Callable[[], dict[str, str]]

    def check(self, tx: Tx) -> Iterator[tuple[Failure, float]]:
        limit = self.outages.policy.stuck_after
        failing = list(self.failing_loops().items())[:MOST_LOOPS]
        lines = [f"{name} is failing: {notes.detail(why)}" for name, why in failing]
        if messages := self._stuck_messages(tx, limit):
            lines.append(f"{counted(messages, 'message')} not taken by an agent in {spoken(limit)}")
        if posts := self._stuck_posts(tx, limit):
            error = f": {notes.detail(posts[0].error)}" if posts[0].error else ""
            lines.append(f"{counted(len(posts), 'post')} not sent in {spoken(limit)}{error}")
        if lines:
            failure = Failure(
                cause="queue",
                title="The queue is not draining",
                detail="\n".join(f"- {line}" for line in lines),
                cure="`status` shows what waits, and `!why` says what holds it. If every session "
                "is busy, stop one or raise `sessions.max`. The bot's log has the rest.",
            )
            yield failure, tx.now

    def _stuck_messages(self, tx: Tx, limit: float) -> int:
        # Behind a turn that the agent has taken, a decision or an outage, it is not stuck.
        working = {each.conversation_id for each in inbox.backlog(tx, "confirmed")}
        working |= decisions.blocked(tx)
        working |= {each.conversation_id for each in desks.all_attached(tx)}
        return sum(
            each.count
            for each in inbox.backlog(tx, "queued", "sent")
            if tx.now - each.oldest >= limit
            and each.node == tx.node
            and each.conversation_id not in working
            and not self.outages.holding(tx, each.agent)
        )

    def _stuck_posts(self, tx: Tx, limit: float) -> list[Post]:
        heads = outbox.heads(tx) if self.outages.fleet.leads(tx.now) else []
        return [post for post in heads if tx.now - post.created_at >= limit]


def beats(tx: Tx) -> Iterator[tuple[Failure, float]]:
    late = [beat for beat in watched.all_beats(tx) if tx.now > beat.due]
    known = {each.scope for each in outages.current(tx) if each.cause == "beat"}
    new = [beat for beat in late if beat.name not in known]
    crowded = MANY in known or len(new) > STORM_AFTER
    crowd = new if crowded else []
    for beat in [each for each in late if each not in crowd]:
        stop = code(f"wakeline beat {beat.name} --off")
        failure = Failure(
            cause="beat",
            scope=beat.name,
            title=f"{code(beat.name)} missed its heartbeat",
            detail=f"It should beat every {spoken(beat.every)}.",
            cure=f"See why the job has stopped or fails. If it is retired, run {stop}.",
        )
        yield failure, beat.due
    if crowd:
        names = ", ".join(code(beat.name) for beat in crowd[:20])
        failure = Failure(
            cause="beat",
            scope=MANY,
            title="Many jobs missed their heartbeats",
            detail=f"{counted(len(crowd), 'job')}: {names}{', …' if crowd[20:] else ''}",
            cure="See what they have in common.",
        )
        yield failure, min(beat.due for beat in crowd)
