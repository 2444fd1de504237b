import aiohttp
import pytest

from wakeline.sandbox.paging import DeadMan, PagerDuty

PAYLOAD = {"summary": "Login expired", "source": "laptop", "severity": "critical"}


@pytest.fixture
async def pd():
    async with PagerDuty() as pd:
        yield pd


@pytest.fixture
def send(pd, http):
    async def send(action="trigger", **changes):
        event = {"routing_key": pd.routing_key, "event_action": action, "dedup_key": "a"}
        event |= {"payload": PAYLOAD} | changes
        body = {name: value for name, value in event.items() if value is not None}
        async with http.post(pd.url, json=body) as response:
            return response.status

    return send


@pytest.mark.parametrize(
    ("actions", "states"),
    [
        ("trigger trigger", ["triggered"]),
        ("trigger acknowledge trigger", ["acknowledged"]),
        ("trigger resolve acknowledge", ["resolved"]),
        ("trigger resolve trigger", ["resolved", "triggered"]),
        ("acknowledge resolve", []),
    ],
)
async def test_events_with_one_key_share_an_incident_while_it_is_open(pd, send, actions, states):
    for action in actions.split():
        assert await send(action) == 202
    assert [event["event_action"] for event in pd.events] == actions.split()
    assert [incident.state for incident in pd.incidents] == states


async def test_each_trigger_without_a_key_opens_an_incident(pd, send):
    await send(dedup_key=None)
    await send(dedup_key=None)
    first, second = pd.incidents
    assert first.key != second.key
    assert first.summary == "Login expired"


@pytest.mark.parametrize(
    "changes",
    [
        {"routing_key": "0" * 32},
        {"action": "snooze"},
        {"action": "resolve", "dedup_key": None},
        {"dedup_key": "k" * 256},
        {"payload": None},
        {"payload": PAYLOAD | {"summary": "s" * 1_025}},
        {"payload": PAYLOAD | {"source": " "}},
        {"payload": PAYLOAD | {"severity": "high"}},
        {"payload": PAYLOAD | {"custom_details": "d" * 512 * 2**10}},
    ],
)
async def test_an_invalid_event_gets_400_and_changes_nothing(pd, send, changes):
    assert await send(**changes) == 400
    assert pd.events == pd.incidents == []


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff"])
async def test_a_body_that_is_no_json_object_gets_400(pd, http, body):
    async with http.post(pd.url, data=body) as response:
        assert response.status == 400


async def test_a_refused_event_is_not_taken_and_one_whose_response_is_lost_is(pd, send):
    pd.fail(429, times=2)
    pd.lose_response()
    assert [await send(), await send(), pd.events] == [429, 429, []]
    with pytest.raises(aiohttp.ClientConnectionError):
        await send()
    assert await send() == 202
    assert (len(pd.events), len(pd.incidents)) == (2, 1)


async def test_a_check_records_the_pings_that_healthchecks_knows(http):
    tries = [
        ("GET", "", 200),
        ("HEAD", "/start", 200),
        ("POST", "/fail?rid=1", 200),
        ("GET", "/0", 200),
        ("GET", "/256", 400),
        ("GET", "/other", 404),
        ("GET", "0", 404),
    ]
    async with DeadMan() as dm:
        for method, suffix, status in tries:
            async with http.request(method, dm.url + suffix) as response:
                assert response.status == status
    assert dm.pings == ["", "/start", "/fail", "/0"]
