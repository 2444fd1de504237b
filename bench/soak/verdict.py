"""What went wrong, by what Slack, PagerDuty and the model saw. The bot's records play no part."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import linear_regression
from typing import Literal, NamedTuple

from wakeline.sandbox.paging import Incident

from .faults import Outage
from .people import Question
from .script import Call

Kind = Literal["lost", "doubled", "in the wrong thread", "run though denied", "paged wrongly"]
Finding = tuple[Kind, str]
Questions = Mapping[int, Question]

WARM_UP = 1000  # Messages. Over these a new process fills its caches, and its heap peaks.
LEAST_FITTED = 300  # Over fewer, one late cache would pass for a leak.
MOST_GROWTH = 10_000  # Bytes a message.


class Post(NamedTuple):
    at: float
    thread: str | None
    text: str


class Weighing(NamedTuple):
    pid: int
    messages: int  # Written so far, in the whole soak.
    size: int


def of_answers(
    questions: Questions, cards: Counter[int], posts: Iterable[Post]
) -> Iterator[Finding]:
    """Each question has one answer in its thread, and each choice one report of its verdict."""
    threads: defaultdict[str, list[str | None]] = defaultdict(list)
    for post in posts:
        for name in re.findall(r"\b[AV]\d+", post.text):
            threads[name].append(post.thread)
    for number, question in questions.items():
        choices = cards[number] if question.wish == "ask" else 0
        for name, most in ((f"A{number}", 1), (f"V{number}", choices)):
            yield from _counted(name, len(threads[name]), most)
            if set(threads[name]) - {question.thread}:
                yield "in the wrong thread", name


def of_commands(questions: Questions, cards: Counter[int], runs: Counter[str]) -> Iterator[Finding]:
    """An allowed command has run, and no more often than it was allowed."""
    for number, question in questions.items():
        name = f"R{number}"
        if question.wish == "allow":
            yield from _counted(name, runs[name], cards[number])
        elif runs[name]:
            yield "run though denied", name


def of_agent(told: str, calls: Iterable[Call], cards: Counter[int]) -> Iterator[Finding]:
    """An agent is given nothing twice, hears from each of its workers, and ends its tasks."""
    made = [call for call in calls if not call.failed]
    heard = Counter(re.findall(r"\bQ\d+|(?<=Your worker )c\d+", told))
    workers = [found for call in made for found in re.findall(r"Worker (c\d+)", call.result)]
    for name in {*heard, *workers}:
        yield from _counted(f"{name} to its agent", heard[name], 1)
    for number, times in Counter(re.findall(r"You asked: K(\d+)", told)).items():
        yield from _counted(f"V{number} to its agent", times, cards[int(number)])
    for errand, answer in re.findall(r'"Errand E(\d+)"\) has answered:\s+(\w+)', told):
        if answer != f"W{errand}" or not heard[f"Q{errand}"]:
            yield "in the wrong thread", f"{answer} for E{errand}"
    tasks = [task for call in made for task in call.input.get("tasks", ())]
    for name in {task["id"] for task in tasks} - {t["id"] for t in tasks if "status" in t}:
        yield "lost", name
    for choice in [call.input["question"] for call in made if "question" in call.input]:
        if not cards[int(choice[1:])]:
            yield "lost", choice


def of_pages(
    posts: Iterable[Post], incidents: Sequence[Incident], outages: Sequence[Outage]
) -> Iterator[Finding]:
    """Each outage has one page and one recovery note, and nothing else has either."""
    said = list(posts)
    ends = [*(each.began for each in outages[1:]), float("inf")]
    for outage, end in zip(outages, ends, strict=False):
        own = [each for each in said if outage.began < each.at < end and outage.title in each.text]
        said = [each for each in said if each not in own]
        leads = [re.findall("Resolved|Recovered|Over already|$", each.text)[0] for each in own]
        # A page that Slack would not take goes to PagerDuty, and Slack gets one note for both.
        incident = next((each for each in incidents if outage.title in each.summary), None)
        if leads != ["Resolved", "Recovered"] and not (incident and leads == ["Over already"]):
            yield "paged wrongly", f"{outage.title}: {leads}"
        if incident and incident.state == "resolved":
            incidents = [each for each in incidents if each is not incident]
    for post in said:
        yield "paged wrongly", f"for no outage: {post.text[:200]!r}"
    for each in incidents:
        yield "paged wrongly", f"in PagerDuty: {each}"


def growth(weighings: Iterable[Weighing]) -> float | None:
    """The bytes that each message adds to a warm bot, or None if none lived long enough to tell.

    It is fitted to one process, as a restart undoes a leak, and against messages, as a bot that
    waits out a fault does not grow.
    """
    lives: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for pid, messages, size in weighings:
        lives[pid][messages] = size
    life = max(lives.values(), key=lambda life: max(life) - min(life), default={})
    warm_at = min(life, default=0) + WARM_UP
    warm = {messages: size for messages, size in life.items() if messages >= warm_at}
    if not warm or max(warm) - min(warm) < LEAST_FITTED:
        return None
    return linear_regression(list(warm), list(warm.values())).slope


def leaks(bytes_a_message: float | None) -> bool:
    return bytes_a_message is not None and bytes_a_message > MOST_GROWTH


def _counted(name: str, times: int, most: int) -> Iterator[Finding]:
    if times > most:
        yield "doubled", name
    elif most and not times:
        yield "lost", name
