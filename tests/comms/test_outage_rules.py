import pytest

from wakeline.comms.outages.rules import alarm, escalates, excuse, next_try
from wakeline.comms.policy import OutagePolicy
from wakeline.queue.outages import Outage
from wakeline.queue.watched import Silence

POLICY = OutagePolicy(page_after=120)


def outage(cause="login", **fields):
    return Outage(
        **{"id": 1, "title": "`api` fails", "since": 0, "failed_at": 0} | fields, cause=cause
    )


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        pytest.param(outage(failed_at=119), "quiet", id="not yet seen to last"),
        pytest.param(outage(failed_at=120), "page", id="seen to last"),
        pytest.param(outage(failed_at=900, page_id=1), "quiet", id="one page"),
        pytest.param(outage("limit", until=5000), "page", id="it says that it will last"),
        pytest.param(outage("limit", until=30), "quiet", id="it says that it will not"),
        pytest.param(outage("beat", since=880), "page", id="a checked cause is failing now"),
        pytest.param(outage("beat", since=881), "quiet", id="and has its grace too"),
        pytest.param(outage(failed_at=800, recovered_at=881), "quiet", id="it may yet flap"),
        pytest.param(outage(recovered_at=880), "end", id="a healthy spell ends it"),
    ],
)
def test_alarm(row, expected):
    assert alarm(row, now=1000, policy=POLICY) == expected


@pytest.mark.parametrize(
    ("row", "now", "expected"),
    [
        pytest.param(outage(), 0, 1, id="soon at first"),
        pytest.param(outage(failures=30), 500, 560, id="a minute apart at most"),
        pytest.param(outage(failures=6), 100, 120, id="and when the page is due"),
        pytest.param(outage(until=9000), 100, 9000, id="not before a stated reset"),
        pytest.param(outage(until=9000, failures=1), 9001, 9003, id="unless that has passed"),
    ],
)
def test_next_try(row, now, expected):
    assert next_try(row, now, POLICY) == expected


@pytest.mark.parametrize(
    ("cause", "root", "pattern", "expected"),
    [
        ("model", "slack", "", "explained by o9"),
        ("queue", "store", "", "explained by o9"),
        ("login", "slack", "", None),
        ("slack", "model", "", None),
        ("login", "beat", "*", "silenced by you"),
        ("login", "beat", "LOGIN", "silenced by you"),
        ("login", "beat", "ap*", "silenced by you"),
        ("login", "beat", "web", None),
    ],
)
def test_excuse(cause, root, pattern, expected):
    silences = [Silence(pattern, 0, "you")]
    assert excuse(outage(cause), [outage(root, id=9)], silences) == expected


@pytest.mark.parametrize(
    ("row", "age", "posted", "slack_down", "expected"),
    [
        pytest.param(outage(), 899, True, False, False, id="there is still time"),
        pytest.param(outage(), 900, True, False, True, id="nobody acknowledged it"),
        pytest.param(outage(acknowledged_by="you"), 900, True, False, False, id="somebody did"),
        pytest.param(outage(escalation_id=1), 900, True, False, False, id="once"),
        pytest.param(outage(recovered_at=1), 900, True, False, False, id="it has recovered"),
        pytest.param(outage(), 0, False, True, True, id="Slack is down"),
        pytest.param(outage(), 5, False, False, False, id="the page is on its way"),
        pytest.param(outage(), 60, False, False, True, id="the page does not get out"),
    ],
)
def test_escalates(row, age, posted, slack_down, expected):
    assert escalates(row, age=age, posted=posted, slack_down=slack_down, ack_within=900) == expected
