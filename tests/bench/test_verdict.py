"""Each of the soak's checks can fail."""

from collections import Counter

import pytest

from wakeline.bench.soak import verdict
from wakeline.bench.soak.faults import Outage
from wakeline.bench.soak.people import Question
from wakeline.bench.soak.script import Call
from wakeline.bench.soak.verdict import Post, Weighing
from wakeline.sandbox.paging import Incident

ASTRAY, MISPAGED = "in the wrong thread", "paged wrongly"


def kinds(findings):
    return [kind for kind, _ in findings]


@pytest.mark.parametrize(
    ("wish", "cards", "said", "expected"),
    [
        pytest.param("chat", 0, [("here", "A1 A12")], [], id="one answer"),
        pytest.param("chat", 0, [("here", "A12")], ["lost"], id="only another's answer"),
        pytest.param("chat", 0, [("here", "A1")] * 2, ["doubled"], id="posted twice"),
        pytest.param("chat", 0, [("here", "A1 A1")], ["doubled"], id="twice in one post"),
        pytest.param("chat", 0, [("there", "A1")], [ASTRAY], id="in another thread"),
        pytest.param("chat", 0, [(None, "A1")], [ASTRAY], id="in no thread"),
        pytest.param("ask", 1, [("here", "A1 V1")], [], id="one verdict"),
        pytest.param("ask", 1, [("here", "A1")], ["lost"], id="a tap that came to nothing"),
        pytest.param("ask", 1, [("here", "A1 V1 V1")], ["doubled"], id="one tap heard twice"),
        pytest.param("ask", 2, [("here", "A1 V1 V1")], [], id="asked again after a crash"),
    ],
)
def test_answers(wish, cards, said, expected):
    posts = [Post(0, thread, text) for thread, text in said]
    found = verdict.of_answers({1: Question("here", wish)}, Counter({1: cards}), posts)
    assert kinds(found) == expected


@pytest.mark.parametrize(
    ("wish", "cards", "runs", "expected"),
    [
        ("allow", 1, 1, []),
        ("allow", 1, 0, ["lost"]),
        ("allow", 1, 2, ["doubled"]),
        ("allow", 2, 2, []),
        ("deny", 1, 0, []),
        ("deny", 1, 1, ["run though denied"]),
    ],
)
def test_commands(wish, cards, runs, expected):
    found = verdict.of_commands({1: Question("here", wish)}, Counter({1: cards}), Counter(R1=runs))
    assert kinds(found) == expected


DELEGATED = Call({"task": "Errand E1"}, "Worker c7 has it.", failed=False)
ANSWERED = 'Q1 Your worker c7 ("Errand E1") has answered:\n'
ADDED = Call({"tasks": [{"id": "T1"}]}, "", failed=False)
DONE = Call({"tasks": [{"id": "T1", "status": "done"}]}, "", failed=False)


@pytest.mark.parametrize(
    ("told", "calls", "expected"),
    [
        pytest.param("Q1 Q12", [], [], id="each message once"),
        pytest.param("Q1 Q1", [], ["doubled"], id="a message twice"),
        pytest.param("You asked: K1", [], [], id="a verdict once"),
        pytest.param("You asked: K1 You asked: K1", [], ["doubled"], id="a verdict twice"),
        pytest.param(f"{ANSWERED}W1", [DELEGATED], [], id="a worker answers"),
        pytest.param("Q1", [DELEGATED], ["lost"], id="it never does"),
        pytest.param(f"{ANSWERED}W2", [DELEGATED], [ASTRAY], id="with another's answer"),
        pytest.param("Q1", [ADDED, DONE], [], id="a task is done"),
        pytest.param("Q1", [ADDED], ["lost"], id="it is left open"),
        pytest.param("Q1", [Call({"question": "K1"}, "", False)], [], id="a card is shown"),
        pytest.param("Q2", [Call({"question": "K2"}, "", False)], ["lost"], id="it is not"),
        pytest.param("Q2", [Call({"question": "K2"}, "", True)], [], id="the agent knows that"),
    ],
)
def test_agents(told, calls, expected):
    assert kinds(verdict.of_agent(told, calls, Counter({1: 1}))) == expected


PAGE, NOTE, BOTH = "Resolved: no login", "Recovered: no login", "Over already: no login"


@pytest.mark.parametrize(
    ("said", "incidents", "wrong"),
    [
        pytest.param([PAGE, NOTE], [], False, id="a page, since edited, and a note"),
        pytest.param([BOTH], ["resolved"], False, id="PagerDuty had the page"),
        pytest.param([], [], True, id="no page"),
        pytest.param([BOTH], [], True, id="no page while it lasted"),
        pytest.param([PAGE], [], True, id="no note"),
        pytest.param([PAGE, PAGE, NOTE], [], True, id="two pages"),
        pytest.param([PAGE, NOTE, NOTE], [], True, id="two notes"),
        pytest.param([PAGE, NOTE, "no disk"], [], True, id="a page for a blip"),
        pytest.param([BOTH], ["triggered"], True, id="an incident left open"),
        pytest.param([BOTH], ["resolved"] * 2, True, id="two incidents"),
    ],
)
def test_pages(said, incidents, wrong):
    posts = [Post(2, None, text) for text in said]
    incidents = [Incident("key", "no login", state) for state in incidents]
    found = verdict.of_pages(posts, incidents, [Outage("no login", began=1)])
    assert set(kinds(found)) == ({MISPAGED} if wrong else set())


def life(first, last, leak=0, pid=1):
    """A process whose caches take 30 MB over its first 1,000 messages."""
    return [
        Weighing(pid, first + age, 135_000_000 + 30_000 * min(age, 1000) + leak * age)
        for age in range(0, last - first + 1, 5)
    ]


@pytest.mark.parametrize(
    ("weighings", "growth", "leaks"),
    [
        pytest.param(life(500, 2000), 0, False, id="caches fill"),
        pytest.param(life(500, 2000, 12_000), 12_000, True, id="a slow leak"),
        pytest.param(
            life(0, 1500, 12_000) + life(1500, 2000, pid=2), 12_000, True, id="undone by a restart"
        ),
        pytest.param(
            life(0, 1500, 12_000) + life(0, 1500, 12_000)[-1:] * 500, 12_000, True, id="a long lull"
        ),
        pytest.param(life(0, 1000) + life(1000, 2000, pid=2), None, False, id="too short to tell"),
        pytest.param([], None, False, id="never weighed"),
    ],
)
def test_memory(weighings, growth, leaks):
    found = verdict.growth(weighings)
    assert (found, verdict.leaks(found)) == (pytest.approx(growth), leaks)
