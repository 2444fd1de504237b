"""Time in which the bot was stopped or asleep. It counts against nothing, as nobody was looking."""

from dataclasses import dataclass

from ...queue import facts, inbox, outages, outbox, waits, watched
from ...queue.store import Tx
from ..body import Body, counted, local_time
from ..durations import MINUTE, spoken
from ..policy import OutagePolicy
from . import rules

SETTLING_IN = 10 * MINUTE  # After a return, the network may be a while in coming.


@dataclass(frozen=True)
class Absence:
    policy: OutagePolicy

    def notice(self, tx: Tx) -> None:
        """All timers fall due together on waking, so each loop that judges by time calls this."""
        last = facts.get(tx, "alive_at") or tx.now
        if (gap := tx.now - last) <= 2 * max(self.policy.probe_every, MINUTE):
            return
        facts.put(tx, "alive_at", tx.now)
        facts.put(tx, "back_at", tx.now)
        facts.put_once(tx, "unread_since", last)
        watched.forgive_beats(tx, last)
        for build in waits.every(tx, "build"):
            waits.change(tx, build, due_at=build.due_at + gap)
        for outage in outages.failing(tx):
            if outage.page_id is None and outage.cause in (*rules.PROBED, *rules.OF_A_NODE):
                outages.change(tx, outage, since=min(tx.now, outage.since + gap))

    def caught_up(self, tx: Tx, began: float) -> None:
        """Once catch-up has made a whole pass after a long absence, say what came of it."""
        self.notice(tx)
        start, end = facts.get(tx, "unread_since"), facts.get(tx, "back_at")
        if start is None or began < end - MINUTE:
            return
        facts.put(tx, "unread_since", None)
        if end - start >= self.policy.absence_after:
            outbox.add(tx, "report", outbox.ONCALL, "", _report(tx, start, end).stored())


def just_back(tx: Tx) -> bool:
    return bool(tx.now - (facts.get(tx, "back_at") or 0) < SETTLING_IN)


def catching_up(tx: Tx) -> bool:
    """Whether what people wrote meanwhile has yet to be read, and is still worth waiting for."""
    return facts.get(tx, "unread_since") is not None and just_back(tx)


def _report(tx: Tx, start: float, end: float) -> Body:
    found = inbox.written_between(tx, start, end)
    news = f"I caught up on {counted(found, 'message')}." if found else "I found no missed message."
    footer = f"On {tx.node}, from {local_time(start)} to {local_time(end)}"
    return Body(f"I was away for {spoken(end - start)}. {news}", footer)
