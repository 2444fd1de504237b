import pytest

from wakeline.sandbox.slack import GENERAL

pytestmark = pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")

BLOCKS = [{"type": "divider", "block_id": "a"}]
OTHER_BLOCKS = [{"type": "divider", "block_id": "b"}]
MARK = {"event_type": "post", "event_payload": {"id": 1}}
OTHER_MARK = {"event_type": "post", "event_payload": {"id": 2}}


@pytest.fixture
async def thread(slack):
    return slack.say("work on this")["ts"]


@pytest.fixture
def set_status(client, thread):
    return lambda status, thread=thread: client.assistant_threads_setStatus(
        channel_id=GENERAL, thread_ts=thread, status=status
    )


@pytest.mark.parametrize(
    ("change", "blocks", "metadata"),
    [
        pytest.param({}, None, MARK, id="text alone drops blocks and keeps metadata"),
        pytest.param({"blocks": []}, None, MARK, id="an empty list drops blocks"),
        pytest.param({"blocks": OTHER_BLOCKS}, OTHER_BLOCKS, MARK, id="new blocks"),
        pytest.param({"metadata": OTHER_MARK}, None, OTHER_MARK, id="new metadata"),
        pytest.param({"metadata": {}}, None, None, id="an empty object drops metadata"),
    ],
)
async def test_what_an_update_keeps(slack, client, change, blocks, metadata):
    sent = await client.chat_postMessage(channel=GENERAL, text="a", blocks=BLOCKS, metadata=MARK)
    await client.chat_update(channel=GENERAL, ts=sent["ts"], text="b", **change)
    (post,) = slack.posts()
    assert (post["text"], post.get("blocks"), post.get("metadata")) == ("b", blocks, metadata)


async def test_the_limit_on_an_updates_text_holds_beside_blocks(client, refusal):
    card = {"channel": GENERAL, "blocks": BLOCKS}
    ts = (await client.chat_postMessage(text="x" * 4_001, **card))["ts"]
    await client.chat_update(ts=ts, text="x" * 4_000, **card)
    too_long = await refusal(client.chat_update(ts=ts, text="x" * 4_001, **card))
    assert too_long["error"] == "msg_too_long"


async def test_the_bot_may_delete_its_own_post_once(slack, client, refusal, thread):
    own = (await client.chat_postMessage(channel=GENERAL, thread_ts=thread, text="a"))["ts"]
    await client.chat_delete(channel=GENERAL, ts=own)
    assert slack.posts() == slack.posts(GENERAL, thread) == []
    assert slack.envelopes[-1].payload["event"]["deleted_ts"] == own
    for ts, error in [(own, "message_not_found"), (thread, "cant_delete_message")]:
        assert (await refusal(client.chat_delete(channel=GENERAL, ts=ts)))["error"] == error


async def test_a_status_lasts_until_the_app_replies_in_its_thread(
    slack, client, thread, set_status
):
    await set_status("is thinking")
    slack.say("hurry", thread=thread)
    await client.chat_postMessage(channel=GENERAL, text="elsewhere")
    assert slack.thread_status(GENERAL, thread) == "is thinking"
    await client.chat_postMessage(channel=GENERAL, thread_ts=thread, text="done")
    assert slack.thread_status(GENERAL, thread) is None


@pytest.mark.parametrize(("status", "lifetime"), [("", 120), ("is reading", 0)])
async def test_an_empty_or_old_status_shows_nothing(slack, thread, set_status, status, lifetime):
    await set_status("is thinking")
    slack.status_lifetime = lifetime
    await set_status(status)
    assert slack.thread_status(GENERAL, thread) is None


async def test_a_status_needs_a_thread_that_exists(set_status, refusal):
    assert (await refusal(set_status("is lost", "1.000000")))["error"] == "invalid_thread_ts"
