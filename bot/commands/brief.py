"""The brief: what finished, what needs you, and all that was not worth a post."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from ...comms.body import Body, counted
from ...comms.durations import spoken
from ...comms.feed import headline
from ...queue import facts, ledger, outages, outbox
from ...queue.store import Tx
from .ask import Ask, Reply, Unclear, duration, sections, visible
from .status import Status
from .status_text import line, needs

MOST_NEWS = 5000


def last_due(at: time, now: float) -> float:
    """The latest moment up to `now` at which this machine's clock showed `at`."""
    today = datetime.combine(datetime.fromtimestamp(now), at)
    return (today if today.timestamp() <= now else today - timedelta(days=1)).timestamp()


@dataclass(frozen=True)
class Brief:
    status: Status
    daily_at: time | None
    feed_channel: Callable[[], str]

    def brief(self, tx: Tx, ask: Ask) -> Reply:
        span, rest = duration(ask.said.text or "24h", "`!brief 12h`")
        if rest:
            raise Unclear("Say only how far back, as in `!brief 12h`.")
        found = self._compile(tx, span, ask.seen_in)
        text = sections(found) or f"Nothing happened in the last {spoken(span)}."
        return Reply(text, {"sections": found})

    def post_daily(self, tx: Tx) -> None:
        """Post the brief that is due, once however long the bot was away, unless it is empty."""
        if self.daily_at is None:
            return
        due, last = last_due(self.daily_at, tx.now), facts.put_once(tx, "briefed_at", tx.now)
        if last < due:
            facts.put(tx, "briefed_at", tx.now)
            if text := sections(self._compile(tx, tx.now - last, self.feed_channel())):
                body = Body(text, f"The brief for the last {spoken(tx.now - last)}")
                outbox.add(tx, "update", outbox.FEED, "", body.stored())

    def _compile(self, tx: Tx, span: float, seen_in: str | None) -> dict[str, list[str]]:
        since = tx.now - span
        everywhere = ledger.news_since(tx, since, MOST_NEWS)
        news = [each for each in everywhere if visible(tx, each, seen_in, self.feed_channel())]
        answered = self.status.backlog(tx, seen_in, "answered", since)
        latest = {each.workspace: each for each in news}.values()
        unposted = [each for each in news if each.fate != "posted" and each.kind != "resumed"]
        counts = Counter(each.workspace for each in unposted)
        return {
            "Needs you": [
                *needs(self.status.report(tx, seen_in)),
                *(headline(each) for each in latest if each.kind == "question"),
            ],
            "Finished": [
                *(f"{line(each)} ago" for each in reversed(answered)),
                *(headline(each) for each in latest if each.kind == "update"),
            ],
            "Outages that ended": [
                f"{each.title}: {spoken((each.recovered_at or tx.now) - each.since)} ({each.ref})"
                for each in outages.ended_since(tx, since)
                if each.page_id
            ],
            "Held back": [
                f"{headline(each)} ({counted(counts[each.workspace], 'update')}; `why e{each.id}`)"
                for each in {each.workspace: each for each in unposted}.values()
            ],
            "Housekeeping": [
                f"{text}: {count}" for text, count in ledger.housekeeping_since(tx, since).items()
            ],
        }
