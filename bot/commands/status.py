"""Status: what needs you, what is working and what is waiting. It reads the store alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...comms import cards
from ...comms.board import current, rank
from ...comms.body import clipped, code, counted, literal
from ...comms.fleet import Fleet
from ...comms.outages import pages
from ...comms.outages.rules import PROBED
from ...comms.policy import spoken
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
from ...queue.store import Tx
from ...queue.waits import Wait
from . import nodes
from .ask import ELSEWHERE, Ask, Reply, sections

SLOW_POST = 10.0  # A younger one is simply on its way.

Report = dict[str, Any]


@dataclass(frozen=True)
class Status:
    link: Callable[[str, str, str], str]
    cap: Cap
    fleet: Fleet

    def status(self, tx: Tx, ask: Ask) -> Reply:
        report = self.report(tx, ask.seen_in)
        return Reply(words(report), report)

    def report(self, tx: Tx, seen_in: str | None) -> Report:
        def about(which: int, since: float | None, **said: str) -> Report:
            found = self._about(tx, seen_in, which, since)
            return found | {
                name: "" if found["title"] == ELSEWHERE else text for name, text in said.items()
            }

        asked = decisions.all_open(tx)
        blocked = {each.conversation_id for each in asked if each.blocks}
        working = {each: about(each, None) for each in sessions.working(tx)} | {
            turn.conversation_id: about(turn.conversation_id, turn.started_at, step=turn.step)
            for turn in turns.all_open(tx)
        }
        return {
            "decisions": [
                about(
                    each.conversation_id,
                    each.created_at,
                    wants=cards.gist(each),
                    covers=cards.covers(each),
                )
                | self._card(tx, seen_in, each)
                for each in asked
            ],
            "outages": [self._outage(tx, outage) for outage in outages.failing(tx)],
            "parked": self.backlog(tx, seen_in, "parked"),
            "working": [each for which, each in working.items() if which not in blocked],
            "queued": [
                each
                for each in self.backlog(tx, seen_in, "queued")
                if int(each["conversation"][1:]) not in blocked
            ],
            "tasks": self.tasks(tx, seen_in),
            "workers": self.workers(tx, seen_in),
            "waits": [
                about(each.conversation_id, None, step=_awaited(each)) | {"wait": each.ref}
                for each in waits.every(tx, *waits.AGENTS_OWN)
            ],
            "desk": [
                about(each.conversation_id, each.since)
                | {"agent": each.program, "step": _how(each)}
                for each in desks.live(tx)
            ]
            + [
                about(each.conversation_id, each.since) | {"step": "attached"}
                for each in desks.all_attached(tx)
            ],
            "posts": [
                {
                    "post": post.ref,
                    "state": post.state,
                    "channel": post.channel,
                    "error": post.error,
                    "seconds": round(tx.now - post.created_at),
                }
                for post in outbox.in_state(tx, "parked", "pending")
            ],
            "silences": [
                {
                    "pattern": each.pattern,
                    "until": each.until,
                    "seconds_left": round(each.until - tx.now),
                }
                for each in watched.in_force(tx)
            ],
            "nodes": nodes.report(tx) if self.fleet.shared else [],
            "heartbeats": [vars(beat) for beat in watched.all_beats(tx)],
            "spend": {"today": spend.today(tx), "cap": self.cap.today(tx)},
            "sessions": len(sessions.markers(tx)),
        }

    def tasks(self, tx: Tx, seen_in: str | None, board: str | None = None) -> list[Report]:
        found = [task for task in tasks.unfinished(tx) if board in (None, task.board)]
        owners = {
            each: self._about(tx, seen_in, each, None) for each in {task.owner_id for task in found}
        }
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

    def _about(self, tx: Tx, seen_in: str | None, which: int, since: float | None) -> Report:
        each = conversations.get(tx, which)
        return {
            "conversation": each.ref,
            "agent": each.agent,
            "node": each.node if self.fleet.shared else None,
            "title": each.title if seen_in in (None, each.channel) else ELSEWHERE,
            "link": self.link(each.channel, each.thread, ""),
            "since": since,
            "seconds": None if since is None else round(tx.now - since),
        }

    def _card(self, tx: Tx, seen_in: str | None, decision: Decision) -> Report:
        """The card itself, where it holds all that is asked, and a link to it once it is posted."""
        conversation = conversations.get(tx, decision.conversation_id)
        whole = seen_in in (None, conversation.channel) and cards.fits(decision)
        channel, _, ts = (outbox.ref_of(tx, decision.post_id) or "").partition(":")
        return {
            "decision": decision.ref,
            "card": cards.card(decision, conversation.agent, ()).stored() if whole else None,
            "link": self.link(channel or conversation.channel, decision.thread, ts),
        }

    def _outage(self, tx: Tx, outage: Outage) -> Report:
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


def slow_posts(report: Report) -> list[Report]:
    waiting = [post for post in report["posts"] if post["state"] == "pending"]
    return [post for post in waiting if post["seconds"] >= SLOW_POST]


def words(report: Report) -> str:
    slow = slow_posts(report)
    silences = [
        f"{code(each['pattern'])} for {spoken(each['seconds_left'])} more"
        for each in report["silences"]
    ]
    text = sections(
        {
            "Needs you": needs(report),
            "Working": [*map(line, report["working"])],
            "Waiting": [*map(line, report["queued"]), *([_posts(slow)] if slow else [])],
            "Watching": [
                f"{each['conversation']}: {literal(each['step'] or ELSEWHERE)}"
                for each in report["waits"]
            ],
            "Workers": [line(each) for each in report["workers"] if each["state"] == "open"],
            "Tasks": [*map(task_line, report["tasks"])],
            "At the desk": [*map(line, report["desk"])],
            "Silenced": silences,
        }
    )
    quiet = "All quiet: nothing needs you, and nothing is working or waiting."
    text = text or f"{quiet} {counted(report['sessions'], 'session')} warm."
    return f"{text}\n\n{nodes.words(report['nodes'])}".strip()


def needs(report: Report) -> list[str]:
    parked = [post for post in report["posts"] if post["state"] == "parked"]
    return [
        *(
            f"{line(each)}, {literal(each['wants'] or 'waits for a decision')}"
            for each in report["decisions"]
        ),
        *map(_outage_line, report["outages"]),
        *(
            f"{line(each)}, parked. `wake {each['conversation']}` retries."
            for each in report["parked"]
        ),
        *([f"{_posts(parked)}, parked. `wake` retries."] if parked else []),
    ]


def line(each: Report) -> str:
    title = literal(each["title"])
    title = f"[{title}]({each['link']})" if each["link"] else title
    amount = f"{counted(each['messages'], 'message')}, " if "messages" in each else ""
    age = "background work" if each["seconds"] is None else spoken(each["seconds"])
    step = f", {literal(each['step'])}" if each.get("step") else ""
    return f"{title} ({whose(each)}, {each['conversation']}): {amount}{age}{step}"


def _how(desk: desks.Desk) -> str:
    return f"{desk.state} in {desk.host}" if desk.host else f"{desk.state}, not in tmux or cmux"


def whose(each: Report) -> str:
    return " on ".join(filter(None, [each["agent"], each["node"]]))


def _outage_line(each: Report) -> str:
    facts = [f"{each['title']}, for {spoken(each['seconds'])} ({each['outage']})"]
    if each["next_try_in"] is not None:
        facts.append(f"next try in {spoken(each['next_try_in'])}")
    if each["acknowledged_by"]:
        facts.append(f"acknowledged by {literal(each['acknowledged_by'])}")
    return f"{'; '.join(facts)}. {each['cure']}"


def task_line(each: Report) -> str:
    facts = ", ".join(each[name] for name in ("status", "priority", "agent", "conversation"))
    return f"`{each['task']}` {literal(each['title'])} ({facts})"


def _awaited(wait: Wait) -> str:
    return clipped(
        f"{wait.path or (f'process {wait.pid}' if wait.pid else 'the clock')}. {wait.note}", 160
    )


def _posts(posts: list[Report]) -> str:
    oldest = posts[0]
    error = f" ({code(oldest['error'])})" if oldest["error"] else ""
    return f"{counted(len(posts), 'post')} not sent for {spoken(oldest['seconds'])}{error}"
