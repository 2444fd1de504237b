import pytest

from wakeline.comms.body import Body
from wakeline.queue import outbox
from wakeline.sandbox.slack import BOT, GENERAL, ONCALL, UNJOINED

POST = "chat.postMessage"
LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 100 for number in range(120))


@pytest.fixture
async def thread(desk):
    return desk.slack.say("a thread")["ts"]


async def queue(desk, thread, *texts, channel=GENERAL, kind="answer"):
    for text in texts:
        await desk.run(outbox.add, kind, channel, thread, Body(text).stored())


def sends(desk):
    return sum(call.method == POST for call in desk.slack.calls)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda faults: faults.lose_response(POST), id="a lost response"),
        pytest.param(lambda faults: faults.fail(POST, status=503, times=2), id="503"),
        pytest.param(lambda faults: faults.fail(POST, "internal_error"), id="internal_error"),
        pytest.param(lambda faults: faults.fail(POST, "token_revoked", times=3), id="revoked"),
        pytest.param(lambda faults: faults.fail(POST, "team_added_to_org", times=3), id="moving"),
        pytest.param(lambda faults: faults.fail(POST, "accesslimited", times=3), id="off the VPN"),
        pytest.param(lambda faults: faults.fail(POST, "invalid_blocks", times=2), id="bad blocks"),
        pytest.param(
            lambda faults: (
                faults.lose_response(POST),
                faults.fail("conversations.replies", status=503, times=4),
            ),
            id="a lost response and a search that fails",
        ),
    ],
)
async def test_each_post_arrives_once_and_in_order(desk, thread, fault):
    await queue(desk, thread, "first", "second")
    fault(desk.slack.faults)
    await desk.post(patience=60)
    assert desk.replies(thread) == ["first", "second"]


async def test_a_post_that_is_slow_to_show_is_not_sent_again(desk, thread):
    desk.slack.faults.history_lag = 600
    desk.slack.faults.lose_response(POST)
    await queue(desk, thread, "once")
    await desk.post(patience=8)
    desk.slack.faults.history_lag = 0
    await desk.post(patience=30)
    assert sends(desk) == 1 and await desk.run(outbox.heads) == []


async def test_a_copy_of_the_marker_by_someone_else_is_not_our_post(desk, thread):
    desk.slack.faults.fail(POST, status=503)
    await queue(desk, thread, "ours")
    await desk.post()
    [call] = [call for call in desk.slack.calls if call.method == POST]
    desk.slack.say("not ours", thread=thread, metadata=call.args["metadata"])
    await desk.post(patience=30)
    assert desk.replies(thread) == ["ours"]


async def test_retry_after_is_stored_and_holds_the_whole_method(desk, thread):
    desk.slack.faults.rate_limit(POST, retry_after=40)
    await queue(desk, thread, "later")
    await desk.post(patience=35)
    [post] = await desk.run(outbox.heads)
    assert sends(desk) == 1 and post.not_before > desk.clock()


async def test_pages_go_before_answers(desk, thread):
    await queue(desk, thread, "answer")
    await queue(desk, "", "page", channel=outbox.ONCALL, kind="page")
    assert [post.kind for post in await desk.run(outbox.heads)] == ["page", "answer"]


async def test_a_post_that_can_never_succeed_is_parked_and_the_thread_moves_on(desk, thread):
    desk.slack.faults.fail(POST, "internal_error", times=12)
    await queue(desk, thread, "cursed", "next")
    await desk.post(patience=400)
    assert desk.replies(thread) == ["next"]
    assert [post.body["text"] for post in await desk.run(outbox.in_state, "parked")] == ["cursed"]


async def test_a_channel_that_refuses_posts_is_reported_once_and_wake_sends_them(desk):
    await queue(desk, "", "one", "two", channel=UNJOINED)
    await desk.post()
    [report] = desk.slack.posts(ONCALL)
    assert "not_in_channel" in desk.slack.text_of(report)
    desk.slack.channel(UNJOINED).members.add(BOT)
    desk.slack.say("!wake", channel=ONCALL)
    await desk.push()
    await desk.post()
    assert [desk.slack.text_of(post) for post in desk.slack.posts(UNJOINED)] == ["one", "two"]


@pytest.mark.parametrize("lost", [None, "files.completeUploadExternal"])
async def test_a_very_long_answer_is_one_file_that_no_later_post_overtakes(desk, thread, lost):
    desk.slack.faults.lose_response(lost)
    await queue(desk, thread, LONG, "after")
    await desk.post()
    await desk.slack.until(lambda: desk.slack.posts()[1:])
    await desk.post(patience=30)
    lead, share, after = desk.slack.posts()
    assert desk.slack.files[share["files"][0]["id"]].content.decode() == LONG
    assert "Paragraph 0." in desk.slack.text_of(lead) and desk.slack.text_of(after) == "after"


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda slack: slack.scopes.remove("files:write"), id="no scope"),
        pytest.param(lambda slack: setattr(slack.faults, "lose_share", True), id="never shared"),
    ],
)
async def test_when_a_file_cannot_be_shared_the_whole_text_comes_as_messages(desk, thread, fault):
    fault(desk.slack)
    await queue(desk, thread, LONG)
    await desk.post(patience=200)
    whole = "\n".join(desk.replies(thread))
    assert [whole.count(f"Paragraph {number}.") for number in range(120)] == [1] * 120


async def test_agent_text_pings_nobody_and_shows_no_secret(desk, thread):
    await queue(desk, thread, f"<!channel> the key is sandbox-key, and {desk.slack.bot_token}")
    await desk.post()
    [call] = [call for call in desk.slack.calls if call.method == POST]
    assert desk.slack.pings == []
    assert "sandbox-key" not in str(call.args) and desk.slack.bot_token not in str(call.args)
