"""What went wrong, by what Slack, PagerDuty and the model saw. The bot's records play no part."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from wakeline.sandbox.paging import Incident
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.script import Request
from wakeline.sandbox.slack import ONCALL

from .faults import Outage
from .people import People
from .script import RUNS, calls, given

Kind = Literal["lost", "doubled", "in the wrong thread", "run though denied", "paged wrongly"]
Finding = tuple[Kind, str]


def of_posts(rig: Rig, people: People) -> Iterator[Finding]:
    """Each question has one answer in its thread, and each choice one report of its verdict."""
    threads: defaultdict[str, list[str | None]] = defaultdict(list)
    for post in rig.slack.posts():
        for name in re.findall(r"\b[AV]\d+", rig.slack.text_of(post)):
            threads[name].append(post.get("thread_ts"))
    for number, question in people.questions.items():
        cards = len(people.cards[number]) if question.wish == "ask" else 0
        for name, most in ((f"A{number}", 1), (f"V{number}", cards)):
            yield from _counted(name, len(threads[name]), most)
            if set(threads[name]) - {question.thread}:
                yield "in the wrong thread", name


def of_commands(rig: Rig, people: People) -> Iterator[Finding]:
    """An allowed command has run, and no more often than it was allowed."""
    file = rig.workspace / RUNS
    runs = Counter(file.read_text().split() if file.exists() else ())
    for number, question in people.questions.items():
        name = f"R{number}"
        if question.wish == "allow":
            yield from _counted(name, runs[name], len(people.cards[number]))
        elif runs[name]:
            yield "run though denied", name


def of_memory(memory: Request, people: People) -> Iterator[Finding]:
    """An agent is given nothing twice, hears from each of its workers, and ends its tasks."""
    text, made = given(memory), [call for call in calls(memory.blocks()) if not call.failed]
    heard = Counter(re.findall(r"\bQ\d+|(?<=Your worker )c\d+", text))
    workers = [found for call in made for found in re.findall(r"Worker (c\d+)", call.result)]
    for name in {*heard, *workers}:
        yield from _counted(f"{name} to its agent", heard[name], 1)
    for errand, answer in re.findall(r'"Errand E(\d+)"\) has answered:\s+(\w+)', text):
        if answer != f"W{errand}" or not heard[f"Q{errand}"]:
            yield "in the wrong thread", f"{answer} for E{errand}"
    tasks = [task for call in made for task in call.input.get("tasks", ())]
    for name in {task["id"] for task in tasks} - {t["id"] for t in tasks if "status" in t}:
        yield "lost", name
    for choice in [call.input["question"] for call in made if "question" in call.input]:
        if not people.cards[int(choice[1:])]:
            yield "lost", choice


def of_pages(
    rig: Rig, incidents: Sequence[Incident], outages: Sequence[Outage]
) -> Iterator[Finding]:
    """Each outage has one page and one recovery note, and nothing else has either."""
    said = [(float(post["ts"]), rig.slack.text_of(post)) for post in rig.slack.posts(ONCALL)]
    ends = [*(each.began for each in outages[1:]), float("inf")]
    for outage, end in zip(outages, ends, strict=False):
        own = [each for each in said if outage.began < each[0] < end and outage.title in each[1]]
        said = [each for each in said if each not in own]
        leads = [re.findall("Resolved|Recovered|Over already|$", text)[0] for _, text in own]
        # A page that Slack would not take goes to PagerDuty, and Slack gets one note for both.
        incident = next((each for each in incidents if outage.title in each.summary), None)
        if leads != ["Resolved", "Recovered"] and not (incident and leads == ["Over already"]):
            yield "paged wrongly", f"{outage.title}: {leads}"
        if incident and incident.state == "resolved":
            incidents = [each for each in incidents if each is not incident]
    for _, text in said:
        yield "paged wrongly", f"for no outage: {text[:200]!r}"
    for each in incidents:
        yield "paged wrongly", f"in PagerDuty: {each}"


def _counted(name: str, times: int, most: int) -> Iterator[Finding]:
    if times > most:
        yield "doubled", name
    elif most and not times:
        yield "lost", name
