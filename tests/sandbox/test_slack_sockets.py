import aiohttp
import pytest

from wakeline.sandbox.slack import BOT, DM, GENERAL, TEAMMATE, UNJOINED, YOU

MENTION = f"<@{BOT}> hello"
RETRY = {
    "type": "button",
    "action_id": "retry",
    "value": "7",
    "text": {"type": "plain_text", "text": "Retry"},
}


@pytest.fixture
def socket_url(slack, client):
    async def socket_url():
        return (await client.apps_connections_open(app_token=slack.app_token))["url"]

    return socket_url


@pytest.fixture
def connect(http, socket_url):
    """Opens a bare socket, which acknowledges nothing by itself, and gives it with its hello."""

    async def connect():
        socket = await http.ws_connect(await socket_url())
        return socket, await socket.receive_json(timeout=30)

    return connect


async def next_event(socket):
    return (await socket.receive_json(timeout=30))["payload"]["event"]


def events(slack):
    return [envelope.payload["event"] for envelope in slack.envelopes]


async def test_a_bolt_app_answers_a_mention_in_its_thread(slack, bolt):
    @bolt.event("app_mention")
    async def answer(event, say):
        await say("hi", thread_ts=event["ts"])

    asked = slack.say(MENTION)
    (post,) = await slack.until(lambda: slack.posts(GENERAL, asked["ts"]))
    assert (post["user"], post["text"]) == (BOT, "hi")
    mention = slack.envelopes[1]
    assert mention.sent < await slack.until(lambda: mention.acked)


@pytest.mark.parametrize(
    ("channel", "expected"),
    [
        (GENERAL, [("message", "channel"), ("app_mention", None)]),
        (DM, [("message", "im")]),
        (UNJOINED, []),
    ],
)
async def test_a_mention_sends_twins_only_from_a_joined_channel(slack, channel, expected):
    slack.say(MENTION, channel=channel)
    assert [(event["type"], event.get("channel_type")) for event in events(slack)] == expected


async def test_an_event_needs_its_scope(slack):
    slack.scopes.remove("channels:history")
    slack.say(MENTION)
    assert [event["type"] for event in events(slack)] == ["app_mention"]


async def test_a_post_in_a_thread_is_pushed_and_changes_its_parent(slack, client):
    parent = slack.say("parent")
    await client.chat_postMessage(channel=GENERAL, thread_ts=parent["ts"], text="reply")
    original, reply, change = events(slack)
    assert "reply_count" not in original
    assert (reply["user"], reply["thread_ts"]) == (BOT, parent["ts"])
    assert (change["subtype"], change["message"]["reply_count"]) == ("message_changed", 1)


async def test_an_edit_and_an_unfurl_differ_in_whether_the_text_changes(slack):
    ts = slack.say("old")["ts"]
    slack.unfurl(GENERAL, ts)
    slack.edit(GENERAL, ts, "new")
    changes = events(slack)[1:]
    texts = [(each["previous_message"]["text"], each["message"]["text"]) for each in changes]
    assert texts == [("old", "old"), ("old", "new")]
    assert all(each["message"]["ts"] == ts != each["ts"] for each in changes)


async def test_deleting_leaves_a_tombstone_only_over_replies(slack):
    parent = slack.say("parent")["ts"]
    reply = slack.say("reply", thread=parent)["ts"]
    slack.delete(GENERAL, parent)
    slack.delete(GENERAL, reply)
    stone, deletion = events(slack)[-2:]
    assert (stone["message"]["subtype"], stone["message"]["ts"]) == ("tombstone", parent)
    assert (deletion["subtype"], deletion["deleted_ts"]) == ("message_deleted", reply)


async def test_a_malformed_event_is_pushed_as_given(slack, connect):
    socket, _ = await connect()
    slack.push({"type": "message", "ts": 5})
    slack.push({"event": None})
    assert await next_event(socket) == {"type": "message", "ts": 5}
    assert await next_event(socket) is None


async def test_a_socket_url_works_once(http, socket_url):
    url = await socket_url()
    await (await http.ws_connect(url)).close()
    with pytest.raises(aiohttp.WSServerHandshakeError):
        await http.ws_connect(url)


async def test_two_sockets_share_the_events(slack, connect):
    (first, _), (second, hello) = await connect(), await connect()
    assert hello["num_connections"] == slack.connections == 2
    slack.say("a")
    slack.say("b")
    assert {(await next_event(each))["text"] for each in (first, second)} == {"a", "b"}


async def test_an_event_with_no_ack_is_sent_three_more_times(slack, connect):
    slack.ack_timeout, slack.retry_delays = 0.01, (0, 0, 0)
    socket, _ = await connect()
    slack.say("hi")
    frames = [await socket.receive_json(timeout=30) for _ in range(4)]
    assert [frame["retry_attempt"] for frame in frames] == [0, 1, 2, 3]
    assert len({frame["payload"]["event_id"] for frame in frames}) == 1


async def test_an_acknowledged_event_is_not_sent_again(slack, connect):
    slack.retry_delays = (0,)
    socket, _ = await connect()
    slack.say("acknowledged")
    frame = await socket.receive_json(timeout=30)
    await socket.send_json({"envelope_id": frame["envelope_id"]})
    await slack.until(lambda: slack.envelopes[0].acked)
    slack.ack_timeout = 0.01
    slack.say("ignored")
    assert [(await next_event(socket))["text"] for _ in range(2)] == ["ignored", "ignored"]


async def test_a_retry_may_be_the_only_copy(slack, connect):
    slack.ack_timeout, slack.retry_delays = 0.01, [0] * 10_000
    slack.say("while nobody listened")
    socket, _ = await connect()
    assert (await socket.receive_json(timeout=30))["retry_attempt"] > 0


async def test_a_deaf_socket_loses_events_and_a_new_one_hears(slack, connect):
    slack.ack_timeout, slack.retry_delays = 0.01, [0] * 10_000
    deaf, _ = await connect()
    slack.faults.deaf = True
    slack.say("dropped")
    fresh, _ = await connect()
    slack.say("heard")
    assert [(await next_event(fresh))["text"] for _ in range(3)] == ["heard"] * 3
    slack.disconnect("warning")
    assert await deaf.receive_json(timeout=30) == {"type": "disconnect", "reason": "warning"}


async def test_a_reset_cuts_the_socket(slack, connect):
    socket, _ = await connect()
    slack.reset_sockets()
    await socket.receive(timeout=30)
    assert socket.close_code == aiohttp.WSCloseCode.ABNORMAL_CLOSURE
    assert not slack.connected


async def test_bolt_reconnects_when_asked_to(slack, bolt):
    slack.disconnect()
    assert await slack.until(lambda: slack.connections == 2)


async def test_no_socket_opens_while_slack_is_down(slack, http, socket_url):
    url = await socket_url()
    slack.faults.down = True
    with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
        await http.ws_connect(url)


async def test_a_command_is_answered_by_its_ack_and_five_responses(slack, bolt):
    statuses = []

    @bolt.command("/wake")
    async def wake(ack, command, respond):
        await ack(f"waking {command['text']}")
        statuses.extend([(await respond("more")).status_code for _ in range(6)])

    assert await slack.command("/wake", "api", user=TEAMMATE) == {"text": "waking api"}
    assert await slack.until(lambda: statuses) == [200] * 5 + [404]
    assert [each["user"] for each in slack.ephemerals] == [TEAMMATE] * 6


async def test_a_command_that_nobody_answers_times_out(slack):
    slack.ack_timeout = 0.01
    with pytest.raises(TimeoutError, match="did not respond"):
        await slack.command("/wake")


async def test_a_tap_reaches_its_listener_which_may_replace_the_message(slack, bolt, client):
    @bolt.action("retry")
    async def retry(ack, action, body, respond):
        await respond(f"{body['user']['id']} retried {action['value']}", replace_original=True)
        await ack()

    card = {"channel": GENERAL, "text": "x", "blocks": [{"type": "actions", "elements": [RETRY]}]}
    post = await client.chat_postMessage(**card)
    ephemeral = await client.chat_postEphemeral(user=YOU, **card)
    with pytest.raises(LookupError, match="Retry"):
        await slack.tap(GENERAL, post["ts"], "Stop")
    await slack.tap(GENERAL, post["ts"], "Retry", user=TEAMMATE)
    await slack.tap(GENERAL, ephemeral["message_ts"], "Retry")
    shown = [slack.text_of(each) for each in slack.posts() + slack.ephemerals]
    assert shown == [f"{TEAMMATE} retried 7", f"{YOU} retried 7"]
