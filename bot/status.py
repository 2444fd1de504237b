"""Status: what needs you, what is working and what is waiting. It reads the store alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..comms.body import code, counted, literal
from ..comms.outages import Outages
from ..comms.policy import spoken
from ..queue import conversations, inbox, outages, outbox, sessions, turns
from ..queue.store import Tx

LINES_A_SECTION = 12
SLOW_POST = 10.0  # A younger one is simply on its way.

Report = dict[str, Any]


@dataclass(frozen=True)
class Status:
    outages: Outages
    problems: Callable[[], list[str]]  # What is wrong with the process itself.
    link: Callable[[str, str], str]

    def report(self, tx: Tx, seen_in: str | None = None) -> Report:
        """`seen_in`: the shared channel that will see it, and must not see other places' titles."""

        def about(conversation_id: int, since: float | None, **more: object) -> Report:
            each = conversations.get(tx, conversation_id)
            return {
                "conversation": each.ref,
                "agent": each.agent,
                "title": each.title if seen_in in (None, each.channel) else "elsewhere",
                "link": self.link(each.channel, each.thread),
                "seconds": None if since is None else round(tx.now - since),
                **more,
            }

        def backlog(state: inbox.State) -> list[Report]:
            found = inbox.backlog(tx, state)
            return [about(each.conversation_id, each.oldest, messages=each.count) for each in found]

        working: dict[int, float | None] = {
            turn.conversation_id: turn.started_at for turn in turns.all_open(tx)
        }
        working = dict.fromkeys(sessions.working(tx)) | working
        return {
            "problems": self.problems(),
            "outages": [
                {
                    "cause": outage.cause,
                    "agents": self.outages.affected(outage),
                    "headline": self.outages.headline(outage),
                    "cure": outage.cure,
                    "seconds": round(tx.now - outage.since),
                    "next_try_in": max(0, round(outage.next_try_at - tx.now)),
                    "paged": outage.page_id is not None,
                }
                for outage in outages.current(tx)
                if outage.recovered_at is None
            ],
            "parked": backlog("parked"),
            "working": [about(*each) for each in working.items()],
            "queued": backlog("queued"),
            "posts": [
                {
                    "state": post.state,
                    "channel": post.channel,
                    "error": post.error,
                    "seconds": round(tx.now - post.created_at),
                }
                for post in outbox.in_state(tx, "parked", "pending")
            ],
            "sessions": len(sessions.markers(tx)),
        }


def words(report: Report) -> str:
    """A report as Markdown, with what needs a person first."""
    parked_posts = [post for post in report["posts"] if post["state"] == "parked"]
    slow = [p for p in report["posts"] if p["state"] == "pending" and p["seconds"] >= SLOW_POST]
    sections = {
        "Needs you": [
            *map(literal, report["problems"]),
            *(
                f"{_line(each)}, parked. `wake {each['conversation']}` retries."
                for each in report["parked"]
            ),
            *(f"{_posts(parked_posts)}, parked. `wake` retries." for _ in parked_posts[:1]),
        ],
        "Outages": [
            f"{each['headline']}, for {spoken(each['seconds'])}; "
            f"next try in {spoken(each['next_try_in'])}. {' '.join(each['cure'].split())}"
            for each in report["outages"]
        ],
        "Working": [_line(each) for each in report["working"]],
        "Waiting": [*map(_line, report["queued"]), *(_posts(slow) for _ in slow[:1])],
    }
    shown = [_section(title, lines) for title, lines in sections.items() if lines]
    quiet = "All quiet: nothing needs you, and nothing is working or waiting."
    return "\n\n".join(shown or [f"{quiet} {counted(report['sessions'], 'session')} warm."])


def _section(title: str, lines: list[str]) -> str:
    more = len(lines) - LINES_A_SECTION
    shown = [*lines[:LINES_A_SECTION], *([f"and {more} more"] if more > 0 else [])]
    return "\n".join([f"**{title}**", *(f"- {line}" for line in shown)])


def _line(each: Report) -> str:
    title = (
        f"[{literal(each['title'])}]({each['link']})" if each["link"] else literal(each["title"])
    )
    amount = f"{counted(each['messages'], 'message')}, " if "messages" in each else ""
    age = "background work" if each["seconds"] is None else spoken(each["seconds"])
    return f"{title} ({each['agent']}, {each['conversation']}): {amount}{age}"


def _posts(posts: list[Report]) -> str:
    oldest = posts[0]
    error = f" ({code(oldest['error'])})" if oldest["error"] else ""
    return f"{counted(len(posts), 'post')} not sent for {spoken(oldest['seconds'])}{error}"
