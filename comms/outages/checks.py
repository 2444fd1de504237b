"""Failures that show in what is stored: a queue that stands still, a job that has gone quiet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...queue import decisions, desks, inbox, outages, outbox, watched
from ...queue.outages import Failure
from ...queue.outbox import Post
from ...queue.store import Tx
from ...queue.watched import Beat
from .. import notes
from ..body import code, counted
from ..durations import spoken
from .rules import STORM_AFTER, STORM_WINDOW, storm_scope
from .tracking import Outages

MOST_LOOPS = 5
MANY_JOBS = "Many jobs missed their heartbeats"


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
    """A late job has an outage of its own, or is in the storm in whose window it fell due."""
    late = [beat for beat in watched.all_beats(tx) if tx.now > beat.due]
    known = {each.scope: each for each in outages.current(tx) if each.cause == "beat"}
    yield from (_missed(beat) for beat in late if beat.name in known)
    rest = [beat for beat in late if beat.name not in known]
    storms = [each for each in known.values() if each.title == MANY_JOBS]
    for storm in sorted(storms, key=lambda each: (bool(each.recovered_at), each.failed_at)):
        if storm.recovered_at and len(rest) > STORM_AFTER:  # A flap, which pages nobody again.
            storm = outages.change(tx, storm, failed_at=tx.now)
        closes = storm.failed_at + STORM_WINDOW
        if within := [beat for beat in rest if beat.due <= closes]:
            yield _all_missed(within, storm.scope)
        rest = [beat for beat in rest if beat.due > closes]
    if len(rest) > STORM_AFTER:
        yield _all_missed(rest, storm_scope(MANY_JOBS, tx.now))
    else:
        yield from map(_missed, rest)


def _missed(beat: Beat) -> tuple[Failure, float]:
    stop = code(f"wakeline beat {beat.name} --off")
    failure = Failure(
        cause="beat",
        scope=beat.name,
        title=f"{code(beat.name)} missed its heartbeat",
        detail=f"It should beat every {spoken(beat.every)}.",
        cure=f"See why the job has stopped or fails. If it is retired, run {stop}.",
    )
    return failure, beat.due


def _all_missed(late: list[Beat], scope: str) -> tuple[Failure, float]:
    names = ", ".join(code(beat.name) for beat in late[:20])
    failure = Failure(
        cause="beat",
        scope=scope,
        title=MANY_JOBS,
        detail=f"{counted(len(late), 'job')}: {names}{', …' if late[20:] else ''}",
        cure="See what they have in common.",
    )
    return failure, min(beat.due for beat in late)
