"""Status: what needs you, what is working and what is waiting. It reads the store alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...comms import cards
from ...comms.board import current, rank
from ...comms.body import clipped
from ...comms.fleet import Fleet
from ...comms.outages import pages
from ...comms.outages.rules import PROBED
from ...comms.spending import Cap
from ...queue import (
    conversations,
    decisions,
    desks,
    errands,
    inbox,
    outages,
    outbox,
    sessions,
    spend,
    tasks,
    turns,
    waits,
    watched,
)
from ...queue.decisions import Decision
from ...queue.outages import Outage
from ...queue.outbox import Post
from ...queue.store import Tx
from ...queue.waits import Wait
from ...queue.watched import Silence
from . import nodes
from .ask import ELSEWHERE, Ask, Reply
from .status_text import Report, words


@dataclass(frozen=True)
class Status:
    link: Callable[[str, str, str], str]
    cap: Cap
    fleet: Fleet

    def status(self, tx: Tx, ask: Ask) -> Reply:
        report = self.report(tx, ask.seen_in)
        return Reply(words(report), report)

    def report(self, tx: Tx, seen_in: str | None) -> Report:
        queued, blocked = self.backlog(tx, seen_in, "queued"), decisions.blocked(tx)
        blocked_refs = {f"c{each}" for each in blocked}
        return {
            "decisions": [self._decision(tx, seen_in, each) for each in decisions.all_open(tx)],
            "outages": [_outage(tx, outage) for outage in outages.failing(tx)],
            "parked": self.backlog(tx, seen_in, "parked"),
            "working": self._working(tx, seen_in, but=blocked),
            "queued": [each for each in queued if each["conversation"] not in blocked_refs],
            "tasks": self.tasks(tx, seen_in),
            "workers": self.workers(tx, seen_in),
            "waits": [self._wait(tx, seen_in, each) for each in waits.every(tx, *waits.AGENTS_OWN)],
            "desk": list(self._desk(tx, seen_in)),
            "posts": [_post(tx, post) for post in outbox.in_state(tx, "parked", "pending")],
            "silences": [_silence(tx, each) for each in watched.in_force(tx)],
            "nodes": nodes.report(tx) if self.fleet.shared else [],
            "heartbeats": [vars(beat) for beat in watched.all_beats(tx)],
            "spend": {"today": spend.today(tx), "cap": self.cap.today(tx)},
            "sessions": len(sessions.ours(tx)),
        }

    def tasks(self, tx: Tx, seen_in: str | None, board: str | None = None) -> list[Report]:
        found = [task for task in tasks.unfinished(tx) if board in (None, task.board)]
        owner_ids = {task.owner_id for task in found}
        owners = {each: self._about(tx, seen_in, each, None) for each in owner_ids}
        paused = {each for each in owners if current(tx, conversations.get(tx, each)).paused}
        return [
            {
                **(owner := owners[task.owner_id]),
                "task": task.ref,
                "title": ELSEWHERE if owner["title"] == ELSEWHERE else task.title,
                "status": "paused" if task.owner_id in paused else task.status,
                "priority": task.priority,
            }
            for task in sorted(found, key=rank)
        ]

    def workers(self, tx: Tx, seen_in: str | None) -> list[Report]:
        reports = []
        for errand in errands.listed(tx):
            branch = conversations.get(tx, errand.worker_id).branch
            caller = f"for c{errand.caller_id}" if errand.caller_id else ""
            step = " ".join(filter(None, [errand.state, caller, branch and f"on {branch}"]))
            about = self._about(tx, seen_in, errand.worker_id, errand.created_at)
            reports.append(about | {"state": errand.state, "branch": branch, "step": step})
        return reports

    def backlog(
        self, tx: Tx, seen_in: str | None, state: inbox.State, since: float = 0.0
    ) -> list[Report]:
        return [
            self._about(tx, seen_in, each.conversation_id, each.oldest) | {"messages": each.count}
            for each in inbox.backlog(tx, state, since=since)
        ]

    def _working(self, tx: Tx, seen_in: str | None, but: set[int]) -> list[Report]:
        found = {each: self._about(tx, seen_in, each, None) for each in sessions.working(tx)}
        for turn in turns.all_open(tx):
            which = turn.conversation_id
            found[which] = self._about(tx, seen_in, which, turn.started_at, step=turn.step)
        return [each for which, each in found.items() if which not in but]

    def _wait(self, tx: Tx, seen_in: str | None, wait: Wait) -> Report:
        what = wait.path or (f"process {wait.pid}" if wait.pid else "the clock")
        step = clipped(f"{what}. {wait.note}", 160)
        return self._about(tx, seen_in, wait.conversation_id, None, step=step) | {"wait": wait.ref}

    def _desk(self, tx: Tx, seen_in: str | None) -> Iterator[Report]:
        for desk in desks.live(tx):
            where = f" in {desk.host}" if desk.host else ", not in tmux or cmux"
            about = self._about(tx, seen_in, desk.conversation_id, desk.since)
            yield about | {"agent": desk.program, "step": desk.state + where}
        for held in desks.all_attached(tx):
            yield self._about(tx, seen_in, held.conversation_id, held.since) | {"step": "attached"}

    def _about(
        self, tx: Tx, seen_in: str | None, which: int, since: float | None, **said: str
    ) -> Report:
        """What every row has. Its title and all that was `said` are kept from other channels."""
        each = conversations.get(tx, which)
        shown = seen_in in (None, each.channel)
        return {
            "conversation": each.ref,
            "agent": each.agent,
            "node": each.node if self.fleet.shared else None,
            "title": each.title if shown else ELSEWHERE,
            "link": self.link(each.channel, each.thread, ""),
            "since": since,
            "seconds": None if since is None else round(tx.now - since),
            **{name: text if shown else "" for name, text in said.items()},
        }

    def _decision(self, tx: Tx, seen_in: str | None, decision: Decision) -> Report:
        """With its card, where that holds all that is asked, and a link to it once it is posted."""
        conversation = conversations.get(tx, decision.conversation_id)
        whole = seen_in in (None, conversation.channel) and cards.fits(decision)
        channel, _, ts = (outbox.ref_of(tx, decision.post_id) or "").partition(":")
        said = {"wants": cards.gist(decision), "covers": cards.covers(decision)}
        return {
            **self._about(tx, seen_in, conversation.id, decision.created_at, **said),
            "decision": decision.ref,
            "card": cards.card(decision, conversation, ()).stored() if whole else None,
            "link": self.link(channel or conversation.channel, decision.thread, ts),
        }


def _outage(tx: Tx, outage: Outage) -> Report:
    probed = outage.cause in PROBED
    return {
        "outage": outage.ref,
        "cause": outage.cause,
        "title": outage.title,
        "cure": outage.cure,
        "since": outage.since,
        "seconds": round(tx.now - outage.since),
        "next_try_in": max(0, round(outage.next_try_at - tx.now)) if probed else None,
        "paged": outage.page_id is not None,
        "acknowledged_by": outage.acknowledged_by,
        "buttons": [vars(each) for each in pages.buttons(outage)] if outage.page_id else [],
    }


def _post(tx: Tx, post: Post) -> Report:
    return {
        "post": post.ref,
        "state": post.state,
        "channel": post.channel,
        "error": post.error,
        "seconds": round(tx.now - post.created_at),
    }


def _silence(tx: Tx, silence: Silence) -> Report:
    left = round(silence.until - tx.now)
    return {"pattern": silence.pattern, "until": silence.until, "seconds_left": left}
