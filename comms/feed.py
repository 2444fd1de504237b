"""The quiet feed: of all that workspaces have to say, the little that is worth a post."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from ..queue import conversations, facts, inbox, ledger, outbox, pings
from ..queue.ledger import Entry
from ..queue.pings import Ping
from ..queue.store import Tx
from .body import Body, clipped, counted, literal
from .durations import spoken
from .policy import FeedPolicy

UPDATES_A_PASS = 5
ENTRIES_A_PASS = 5000
LONGEST_PING = 3000
LINES_A_SUMMARY = 15

Ruling = Literal["ask", "ping", "hold", "moot", "repeat"]


def ruling(
    entry: Entry, last: Ping | None, *, overtaken: bool, now: float, policy: FeedPolicy
) -> Ruling:
    """`overtaken`: the workspace has since gone back to work, answered, or been written to."""
    if overtaken or entry.kind == "resumed":
        return "moot"
    recent = last is not None and entry.at - last.at < policy.ping_every
    if last and recent and entry.text == last.text:
        return "repeat"
    if entry.kind == "question":
        return "ask"
    return "hold" if last and now - last.at < policy.ping_every else "ping"


@dataclass(frozen=True)
class Feed:
    policy: FeedPolicy
    oncall: Callable[[Tx], tuple[str, ...]]

    def review(self, tx: Tx) -> float | None:
        """One pass over the news. Returns how soon there will be more to post."""
        workspaces: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in ledger.undecided(tx, ENTRIES_A_PASS):
            workspaces[entry.workspace or ""].append(entry)
        due, times = [], []
        for workspace, entries in workspaces.items():
            if not (updates := self._sift(tx, workspace, entries)):
                continue
            last = pings.last(tx, workspace)
            fate = ruling(updates[-1], last, overtaken=False, now=tx.now, policy=self.policy)
            if last and fate == "hold":
                rule = f"a workspace pings once in {spoken(self.policy.ping_every)}"
                ledger.decide(tx, updates, "held", rule)
                times.append(last.at + self.policy.ping_every)
            else:
                due.append(updates)
        next_pass = (facts.get(tx, "feed_posted_at") or 0) + self.policy.every
        if due and tx.now < next_pass:
            times.append(next_pass)
        elif due:
            facts.put(tx, "feed_posted_at", tx.now)
            for updates in due[:UPDATES_A_PASS]:
                self._ping(tx, updates)
            rest = due[UPDATES_A_PASS:]
            public = [updates for updates in rest if _is_public(tx, updates[-1])]
            self._summarise(tx, public)
            if public != rest:  # A thread's news is not for the feed's readers, so it waits.
                times.append(tx.now + self.policy.every)
        return min(times) - tx.now if times else None

    def _sift(self, tx: Tx, workspace: str, entries: list[Entry]) -> list[Entry]:
        """Ask a workspace's questions and drop what no longer matters. Returns its updates."""
        resumed = max((entry.id for entry in entries if entry.kind == "resumed"), default=0)
        last = pings.last(tx, workspace)
        overtaken_at = cache(partial(_overtaken_at, tx))
        updates: list[Entry] = []
        for entry in entries:
            moved_on = overtaken_at(entry.conversation_id, entry.kind)
            overtaken = entry.id < resumed or entry.at < moved_on
            match ruling(entry, last, overtaken=overtaken, now=tx.now, policy=self.policy):
                case "moot":
                    if last and entry.kind == "resumed":  # The same words will be news again.
                        last = replace(last, text="")
                        pings.put(tx, last)
                    ledger.decide(tx, [entry], "dropped", "it no longer matters")
                case "repeat":
                    ledger.decide(tx, [*updates, entry], "dropped", "the last ping still stands")
                    updates = []
                case "ask":
                    self._ping(tx, [*updates, entry])
                    last, updates = pings.last(tx, workspace), []
                case _:
                    updates.append(entry)
        return updates

    def _ping(self, tx: Tx, entries: Sequence[Entry]) -> None:
        """Post a workspace's last word, which stands for those before it."""
        *earlier, entry = entries
        asks = entry.kind == "question"
        lead = f"**{literal(entry.workspace or '')}**{' asks' if asks else ''}"
        text = f"{lead}\n\n{clipped(entry.text, LONGEST_PING)}"
        folded = [f"after {counted(len(earlier), 'earlier update')}"] if earlier else []
        body = Body(text, " · ".join([*folded, f"e{entry.id}"]), self.oncall(tx) if asks else ())
        about = conversations.find(tx, entry.conversation_id)
        channel, thread = (about.channel, about.thread) if about else (outbox.FEED, "")
        kind: outbox.Kind = "question" if asks else "update"
        post_id = outbox.add(
            tx, kind, channel, thread, body.stored(), conversation_id=entry.conversation_id
        )
        rule = "a question always posts" if asks else "its workspace was due a ping"
        ledger.decide(tx, [entry], "posted", rule, f"p{post_id}")
        ledger.decide(tx, earlier, "folded", "a later word stood for it", f"p{post_id}")
        pings.put(tx, Ping(entry.workspace or "", tx.now, entry.text))

    def _summarise(self, tx: Tx, rest: Sequence[Sequence[Entry]]) -> None:
        if not rest:
            return
        latest = [updates[-1] for updates in rest]
        lines = [f"- {headline(entry)}" for entry in latest[:LINES_A_SUMMARY]]
        if more := len(latest[LINES_A_SUMMARY:]):
            lines.append(f"- and {more} more: see `brief`")
        text = "\n".join([f"**{counted(len(rest), 'more workspace')} had news**", *lines])
        post_id = outbox.add(tx, "update", outbox.FEED, "", Body(text).stored())
        rule = f"a pass posts {UPDATES_A_PASS} updates and one summary"
        for updates in rest:
            ledger.decide(tx, updates, "summarised", rule, f"p{post_id}")
            pings.put(tx, Ping(updates[-1].workspace or "", tx.now, updates[-1].text))


def _is_public(tx: Tx, entry: Entry) -> bool:
    """Whether its own ping would go to the feed's channel."""
    about = conversations.find(tx, entry.conversation_id)
    return about is None or bool(about.desk)


def _overtaken_at(tx: Tx, conversation_id: int | None, kind: str) -> float:
    """A person's message overtakes all earlier news, and an answer overtakes updates."""
    if conversation_id is None:
        return 0.0
    answers = outbox.answers(tx, conversation_id, 1) if kind == "update" else []
    return max([inbox.last_written_at(tx, conversation_id), *(a.created_at for a in answers)])


def drop_news_of(tx: Tx, conversation_id: int, why: str) -> None:
    ledger.decide(tx, ledger.undecided_of(tx, conversation_id, ENTRIES_A_PASS), "dropped", why)


def headline(entry: Entry) -> str:
    return f"**{literal(entry.workspace or '')}**: {literal(clipped(entry.text, 120))}"
