"""Failures that show in what is stored: a queue that stands still, a job that has gone quiet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...queue import inbox, outages, outbox, watched
from ...queue.outages import Failure
from ...queue.store import Tx
from .. import notes
from ..body import code, counted
from ..policy import spoken
from .tracking import Outages


@dataclass(frozen=True)
class Checks:
    outages: Outages
    failing_loops: Callable[[], dict[str, str]]
    awake_since: Callable[[], float]

    def queue(self, tx: Tx) -> Iterator[tuple[Failure, float]]:
        limit = self.outages.policy.stuck_after
        # Behind a turn that the agent has taken, or an outage, a message is not stuck but waiting.
        working = {each.conversation_id for each in inbox.backlog(tx, "confirmed")}
        messages = sum(
            each.count
            for each in inbox.backlog(tx, "queued", "sent")
            if tx.now - each.oldest >= limit
            and each.conversation_id not in working
            and not self.outages.holding(tx, each.agent)
        )
        posts = [post for post in outbox.heads(tx) if tx.now - post.created_at >= limit]
        lines = [
            f"{name} is failing: {notes.detail(why)}" for name, why in self.failing_loops().items()
        ][:5]
        if messages:
            lines.append(f"{counted(messages, 'message')} not taken by an agent in {spoken(limit)}")
        if posts:
            error = f": {notes.detail(posts[0].error)}" if posts[0].error else ""
            lines.append(f"{counted(len(posts), 'post')} not sent in {spoken(limit)}{error}")
        if lines:
            cure = (
                "`status` shows what waits, and `!why` says what holds it. If every session is "
                "busy, stop one or raise `sessions.max`. The bot's log has the rest."
            )
            detail = "\n".join(f"- {line}" for line in lines)
            yield (
                Failure(cause="queue", title="The queue is not draining", detail=detail, cure=cure),
                tx.now,
            )

    def beats(self, tx: Tx) -> Iterator[tuple[Failure, float]]:
        missed = {outage.scope for outage in outages.failing(tx) if outage.cause == "beat"}
        for beat in watched.all_beats(tx):
            # A job cannot be blamed for a beat that the bot was not there to hear.
            heard_from = (
                beat.last_at if beat.name in missed else max(beat.last_at, self.awake_since())
            )
            if tx.now > (due := heard_from + beat.every):
                name = code(beat.name)
                stop = code(f"wakeline beat {beat.name} --off")
                failure = Failure(
                    cause="beat",
                    scope=beat.name,
                    title=f"{name} missed its heartbeat",
                    detail=f"It should beat every {spoken(beat.every)}.",
                    cure=f"See why the job has stopped or fails. If it is retired, run {stop}.",
                )
                yield failure, due
