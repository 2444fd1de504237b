import asyncio

import aiohttp
import pytest

from wakeline.sandbox.slack import GENERAL, ONCALL, Slack

POST = "chat.postMessage"


@pytest.fixture
def post(client):
    return lambda: client.chat_postMessage(channel=GENERAL, text="hi")


async def test_while_slack_is_down_a_call_gets_a_page_with_no_error_code(slack, post, refusal):
    slack.faults.down = True
    response = await refusal(post())
    assert response.status_code == 503
    assert response.headers["Content-Type"].startswith("text/html")
    assert slack.posts() == []


async def test_a_revoked_token_is_refused(slack, post, refusal):
    slack.faults.revoked = True
    assert (await refusal(post()))["error"] == "token_revoked"


async def test_one_off_faults_meet_their_methods_calls_in_order(slack, client, post, refusal):
    slack.faults.fail(POST, error="fatal_error", times=2)
    slack.faults.fail(POST, status=502)
    slack.faults.rate_limit(POST, retry_after=7)
    await client.auth_test()
    *_, limited = [await refusal(post()) for _ in range(4)]
    await post()
    outcomes = [call.outcome for call in slack.calls]
    assert outcomes == ["ok", "fatal_error", "fatal_error", "http_502", "ratelimited", "ok"]
    assert limited.headers["Retry-After"] == "7"
    assert len(slack.posts()) == 1


async def test_a_lost_response_leaves_the_post_behind(slack, post):
    slack.faults.lose_response(POST)
    with pytest.raises(aiohttp.ClientConnectionError):
        await post()
    assert len(slack.posts()) == 1


@pytest.mark.parametrize(("when", "posts_while_held"), [("before", 0), ("after", 1)])
async def test_a_hold_stops_a_call_on_one_side_of_its_work(slack, post, when, posts_while_held):
    hold = slack.faults.hold(POST, when)
    call = asyncio.create_task(post())
    await hold.reached()
    assert (len(slack.posts()), slack.calls[0].outcome) == (posts_while_held, "pending")
    hold.release()
    await call
    assert len(slack.posts()) == 1


async def test_a_call_that_is_never_released_does_not_keep_slack_running(http):
    async with Slack() as slack:
        hold = slack.faults.hold("auth.test")
        call = asyncio.ensure_future(http.post(f"{slack.api_url}auth.test"))
        await hold.reached()
    with pytest.raises(aiohttp.ClientConnectionError):
        await call


async def test_lagging_history_hides_new_messages_only(slack, client):
    slack.say("old", ts="1000000000.000001")
    slack.say("new")
    slack.faults.history_lag = 3600
    history = await client.conversations_history(channel=GENERAL)
    assert [message["text"] for message in history["messages"]] == ["old"]


async def test_a_lost_share_succeeds_and_never_shows(slack, client):
    slack.faults.lose_share = True
    assert (await client.files_upload_v2(channel=GENERAL, filename="lost", content="a"))["ok"]
    slack.faults.lose_share = False
    await client.files_upload_v2(channel=ONCALL, filename="later", content="b")
    await slack.until(lambda: slack.posts(ONCALL))
    assert slack.posts(GENERAL) == []
