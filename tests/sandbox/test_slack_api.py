import pytest

from wakeline.sandbox.slack import (
    BOT,
    DM,
    GENERAL,
    GROUP_DM,
    ONCALL,
    PRIVATE,
    TEAMMATE,
    UNJOINED,
    YOU,
)
from wakeline.sandbox.slack.rates import Allowances, Rate

MARKER = {"event_type": "wakeline_post", "event_payload": {"id": 7}}


def texts(response):
    return [message["text"] for message in response["messages"]]


async def test_auth_test_names_the_bot_and_its_scopes(slack, client):
    slack.scopes = {"chat:write", "commands"}
    response = await client.auth_test()
    assert response["user_id"] == BOT
    assert response.headers["x-oauth-scopes"] == "chat:write,commands"


async def test_each_token_works_only_for_its_own_methods(slack, client, refusal):
    calls = [
        client.auth_test(token="xoxb-wrong"),
        client.auth_test(token=slack.app_token),
        client.apps_connections_open(app_token=slack.bot_token),
    ]
    errors = [(await refusal(call))["error"] for call in calls]
    assert errors == ["invalid_auth", "not_allowed_token_type", "not_allowed_token_type"]


@pytest.mark.parametrize(
    ("method", "args", "error"),
    [
        ("chat.shout", {}, "unknown_method"),
        ("chat.postMessage", {"text": "hi"}, "invalid_arguments"),
        ("chat.postMessage", {"channel": GENERAL}, "no_text"),
        ("chat.postMessage", {"channel": "C0NOWHERE1", "text": "hi"}, "channel_not_found"),
        ("chat.postMessage", {"channel": UNJOINED, "text": "hi"}, "not_in_channel"),
        ("chat.postEphemeral", {"channel": DM, "user": TEAMMATE}, "user_not_in_channel"),
        ("chat.update", {"channel": GENERAL, "ts": "1.0", "text": "hi"}, "message_not_found"),
        ("conversations.history", {"channel": UNJOINED}, "not_in_channel"),
        ("conversations.history", {"channel": "#general"}, "channel_not_found"),
        ("conversations.history", {"channel": GENERAL, "cursor": "junk"}, "invalid_cursor"),
        ("conversations.history", {"channel": GENERAL, "oldest": "noon"}, "invalid_ts_oldest"),
        ("conversations.replies", {"channel": GENERAL, "ts": "1.0"}, "thread_not_found"),
        ("users.conversations", {"types": "all"}, "invalid_types"),
        ("users.info", {"user": "U0NOBODY01"}, "user_not_found"),
        ("files.getUploadURLExternal", {"filename": "a", "length": 0}, "invalid_arguments"),
        ("files.completeUploadExternal", {"files": '[{"id": "F0"}]'}, "file_not_found"),
    ],
)
async def test_a_bad_call_gets_slacks_error(slack, client, refusal, method, args, error):
    assert (await refusal(client.api_call(method, params=args)))["error"] == error
    assert [(call.method, call.outcome) for call in slack.calls] == [(method, error)]


async def test_a_private_channel_vanishes_when_the_bot_is_removed(slack, client, refusal):
    assert (await client.conversations_info(channel=PRIVATE))["channel"]["is_private"]
    slack.channels[PRIVATE].members.remove(BOT)
    response = await refusal(client.conversations_info(channel=PRIVATE))
    assert response["error"] == "channel_not_found"


async def test_an_archived_channel_takes_no_posts(slack, client, refusal):
    slack.channels[GENERAL].archived = True
    response = await refusal(client.chat_postMessage(channel=GENERAL, text="hi"))
    assert response["error"] == "is_archived"


async def test_the_scope_that_a_read_needs_depends_on_the_channel(slack, client, refusal):
    slack.scopes = {"channels:history"}
    await client.conversations_history(channel=GENERAL)
    response = await refusal(client.conversations_history(channel=DM))
    assert (response["error"], response["needed"]) == ("missing_scope", "im:history")


async def test_a_post_may_be_addressed_to_a_name_or_a_person(client):
    assert (await client.chat_postMessage(channel="#oncall", text="hi"))["channel"] == ONCALL
    assert (await client.chat_postMessage(channel=YOU, text="hi"))["channel"] == DM
    assert (await client.conversations_open(users=YOU))["channel"]["id"] == DM


async def test_the_bots_conversations_are_public_ones_unless_it_asks_for_more(slack, client):
    async def joined(**args):
        pages = await client.users_conversations(**args)
        return [channel["id"] async for page in pages for channel in page["channels"]]

    slack.page_size = 1
    assert await joined() == [GENERAL, ONCALL]
    assert await joined(types="private_channel,im,mpim") == [PRIVATE, DM, GROUP_DM]


async def test_history_comes_newest_first_in_pages_shorter_than_asked(slack, client):
    slack.page_size = 2
    for text in "abcde":
        slack.say(text)
    pages = await client.conversations_history(channel=GENERAL, limit=100)
    slack.say("too late to shift the pages")
    assert [texts(page) async for page in pages] == [["e", "d"], ["c", "b"], ["a"]]


@pytest.mark.parametrize(("inclusive", "expected"), [(False, ["c"]), (True, ["d", "c", "b"])])
async def test_oldest_and_latest_exclude_themselves_unless_told(slack, client, inclusive, expected):
    ts = {text: slack.say(text)["ts"] for text in "abcde"}
    span = {"oldest": ts["b"], "latest": ts["d"], "inclusive": inclusive}
    assert texts(await client.conversations_history(channel=GENERAL, **span)) == expected


async def test_history_counts_replies_and_lists_only_broadcast_ones(slack, client):
    parent = slack.say("parent")
    slack.say("broadcast", thread=parent["ts"], subtype="thread_broadcast")
    last = slack.say("reply", thread=parent["ts"])
    history = await client.conversations_history(channel=GENERAL)
    assert texts(history) == ["broadcast", "parent"]
    assert history["messages"][1]["reply_count"] == 2
    assert history["messages"][1]["latest_reply"] == last["ts"]


async def test_every_page_of_replies_starts_with_the_parent(slack, client):
    slack.page_size = 2
    parent = slack.say("parent")["ts"]
    first, *_ = [slack.say(text, thread=parent) for text in "abcd"]
    pages = await client.conversations_replies(channel=GENERAL, ts=parent, oldest=first["ts"])
    assert [texts(page) async for page in pages] == [["parent", "b", "c"], ["parent", "d"]]


async def test_a_reply_to_a_deleted_message_lands_at_top_level(slack, client):
    gone = slack.say("never mind")["ts"]
    slack.delete(GENERAL, gone)
    await client.chat_postMessage(channel=GENERAL, thread_ts=gone, text="answer")
    assert texts(await client.conversations_history(channel=GENERAL)) == ["answer"]
    assert slack.posts(thread=gone) == []


async def test_a_metadata_payload_is_read_back_only_when_asked_for(client):
    await client.chat_postMessage(channel=GENERAL, text="hi", metadata=MARKER)
    plain = await client.conversations_history(channel=GENERAL)
    full = await client.conversations_history(channel=GENERAL, include_all_metadata=True)
    assert plain["messages"][0]["metadata"] == {"event_type": "wakeline_post"}
    assert full["messages"][0]["metadata"] == MARKER


async def test_metadata_with_a_dot_in_its_type_is_dropped_with_a_warning(client):
    metadata = MARKER | {"event_type": "wakeline.post"}
    response = await client.chat_postMessage(channel=GENERAL, text="hi", metadata=metadata)
    assert response["warning"] == "invalid_metadata_schema"
    assert "metadata" not in response["message"]


async def test_the_bot_may_update_its_own_posts_within_the_limit(slack, client, refusal):
    own = (await client.chat_postMessage(channel=GENERAL, text="first"))["ts"]
    await client.chat_update(channel=GENERAL, ts=own, text="second")
    too_long = await refusal(client.chat_update(channel=GENERAL, ts=own, text="x" * 4001))
    not_own = await refusal(client.chat_update(channel=GENERAL, ts=slack.say("a")["ts"], text="b"))
    assert (too_long["error"], not_own["error"]) == ("msg_too_long", "cant_update_message")
    assert [post["text"] for post in slack.posts(GENERAL)] == ["second"]


async def test_a_reaction_can_be_added_once_and_removed_once(slack, client, refusal):
    ts = slack.say("hi")["ts"]
    eyes = {"channel": GENERAL, "timestamp": ts, "name": "eyes"}
    await client.reactions_add(**eyes)
    assert (await refusal(client.reactions_add(**eyes)))["error"] == "already_reacted"
    assert slack.reactions(GENERAL, ts) == {"eyes"}
    await client.reactions_remove(**eyes)
    assert (await refusal(client.reactions_remove(**eyes)))["error"] == "no_reaction"
    assert slack.reactions(GENERAL, ts) == set()


async def test_an_upload_shows_in_its_thread_as_a_post_with_files(slack, client):
    thread = slack.say("send it")["ts"]
    await client.files_upload_v2(channel=GENERAL, thread_ts=thread, filename="a.md", content="né")
    (share,) = await slack.until(lambda: slack.posts(GENERAL, thread))
    assert slack.files[share["files"][0]["id"]].content == "né".encode()


async def test_a_flood_in_one_channel_is_limited_and_spares_the_others(slack, client, refusal):
    async def flood():
        for _ in range(200):
            await client.chat_postMessage(channel=GENERAL, text="hi")

    slack.rate_limits = True
    response = await refusal(flood())
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert (await client.chat_postMessage(channel=ONCALL, text="hi"))["ok"]


@pytest.mark.parametrize(
    ("times", "waits"),
    [
        pytest.param([0, 0, 0], [0, 0, 3], id="a burst, then a wait"),
        pytest.param([0, 3, 6, 9], [0, 0, 0, 0], id="the steady rate never waits"),
        pytest.param([0, 0, 1, 2, 3], [0, 0, 2, 1, 0], id="a refused call costs nothing"),
        pytest.param([0, 900, 900, 900], [0, 0, 0, 3], id="idling saves up only one burst"),
    ],
)
def test_an_allowance_refills_steadily(times, waits):
    allowances = Allowances()
    assert [allowances.spend("key", Rate(20, burst=2), now) for now in times] == waits


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}]
)
async def test_a_request_from_another_site_is_refused(slack, http, headers):
    act = {"do": "send", "text": "hi", "user": YOU, "channel": GENERAL}
    assert (await http.post(f"{slack.url}/act", json=act, headers=headers)).status == 403
    assert not slack.channels[GENERAL].messages
    assert (await http.post(f"{slack.url}/act", json=act, headers={"Origin": slack.url})).ok


async def test_a_wait_that_times_out_says_what_slack_saw(slack, client):
    slack.say("anyone there?")
    await client.auth_test()
    with pytest.raises(TimeoutError, match=r"(?s)you: 'anyone there\?'.*auth.test -> ok"):
        await slack.until(slack.posts, timeout=0)
