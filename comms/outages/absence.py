"""Time in which the bot was stopped or asleep. It counts against nothing, as nobody was looking."""

from ...queue import (
    conversations,
    cursors,
    decisions,
    facts,
    inbox,
    outages,
    outbox,
    waits,
    watched,
)
from ...queue.store import Tx
from ..body import Body, counted, local_time
from ..durations import MINUTE, spoken
from . import rules

SIGN_OF_LIFE_EVERY = 20.0
SHORTEST = MINUTE
SETTLING_IN = 10 * MINUTE  # After a return, the network may be a while in coming.


def notice(tx: Tx) -> None:
    """All timers fall due together on waking, so each loop that judges by time calls this first."""
    last = facts.get(tx, "alive_at") or tx.now
    if (gap := tx.now - last) >= SIGN_OF_LIFE_EVERY:
        facts.put(tx, "alive_at", tx.now)
    if gap <= SHORTEST:
        return
    facts.put(tx, "back_at", tx.now)
    facts.put_once(tx, "unread_since", last)
    watched.forgive_beats(tx, last)
    for build in waits.every(tx, "build"):
        waits.change(tx, build, due_at=build.due_at + gap)
    for outage in outages.failing(tx):
        if outage.page_id is None and outage.cause in (*rules.PROBED, *rules.OF_A_NODE):
            outages.change(tx, outage, since=min(tx.now, outage.since + gap))
    _read_first(tx)


def just_back(tx: Tx) -> bool:
    return bool(tx.now - (facts.get(tx, "back_at") or 0) < SETTLING_IN)


def catching_up(tx: Tx) -> bool:
    """Whether what people wrote meanwhile has yet to be read, and is still worth waiting for."""
    return facts.get(tx, "unread_since") is not None and just_back(tx)


def unread_before(tx: Tx, time: float) -> bool:
    """Whether catch-up has yet to get as far as `time`. A pass may span several short wakes."""
    return catching_up(tx) and time > (facts.get(tx, "read_until") or 0)


def caught_up(tx: Tx, began: float, worth_telling: float) -> None:
    """Catch-up has made a whole pass. After a long absence, say what came of it."""
    facts.put(tx, "read_until", began)
    tx.notify("waits")
    start, end = facts.get(tx, "unread_since"), facts.get(tx, "back_at")
    if start is None or began < end:
        return
    facts.put(tx, "unread_since", None)
    unwritable = outages.find(tx, "store", "")  # Its own recovery note tells of that part.
    if min(end, unwritable.since if unwritable else end) - start >= worth_telling:
        outbox.add(tx, "report", outbox.ONCALL, "", _report(tx, start, end).stored())


def _read_first(tx: Tx) -> None:
    """However old they are, the threads where something is about to run or to be approved."""
    ids = {wait.conversation_id for wait in waits.every(tx)}
    ids |= {card.conversation_id for card in decisions.all_open(tx)}
    for each in (conversations.get(tx, each_id) for each_id in ids):
        if each.thread:
            cursors.watch(tx, each.channel, each.thread, latest=tx.now, ours=True)


def _report(tx: Tx, start: float, end: float) -> Body:
    found = inbox.written_between(tx, start, end)
    news = f"I caught up on {counted(found, 'message')}." if found else "I found no missed message."
    footer = f"On {tx.node}, from {local_time(start)} to {local_time(end)}"
    return Body(f"I was away for {spoken(end - start)}. {news}", footer)
