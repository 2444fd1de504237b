"""The status report in words."""

from typing import Any

from ...comms.body import code, counted, literal, paragraphs
from ...comms.durations import spoken
from . import nodes
from .ask import ELSEWHERE, sections

SLOW_POST = 10.0  # A younger one is simply on its way.

Report = dict[str, Any]


def slow_posts(report: Report) -> list[Report]:
    waiting = [post for post in report["posts"] if post["state"] == "pending"]
    return [post for post in waiting if post["seconds"] >= SLOW_POST]


def parked_posts(report: Report) -> list[Report]:
    return [post for post in report["posts"] if post["state"] == "parked"]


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
    return paragraphs(text, nodes.words(report["nodes"]))


def needs(report: Report) -> list[str]:
    lines = [
        f"{line(each)}, {literal(each['wants'] or 'waits for a decision')}"
        for each in report["decisions"]
    ]
    lines += map(_outage_line, report["outages"])
    for each in report["parked"]:
        lines.append(f"{line(each)}, parked. `wake {each['conversation']}` retries.")
    if parked := parked_posts(report):
        lines.append(f"{_posts(parked)}, parked. `wake` retries.")
    return lines


def line(each: Report) -> str:
    title = literal(each["title"])
    title = f"[{title}]({each['link']})" if each["link"] else title
    amount = f"{counted(each['messages'], 'message')}, " if "messages" in each else ""
    age = "background work" if each["seconds"] is None else spoken(each["seconds"])
    step = f", {literal(each['step'])}" if each.get("step") else ""
    return f"{title} ({whose(each)}, {each['conversation']}): {amount}{age}{step}"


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


def _posts(posts: list[Report]) -> str:
    oldest = posts[0]
    error = f" ({code(oldest['error'])})" if oldest["error"] else ""
    return f"{counted(len(posts), 'post')} not sent for {spoken(oldest['seconds'])}{error}"
