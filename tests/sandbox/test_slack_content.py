import pytest

from wakeline.sandbox.slack import GENERAL, YOU

DIVIDER = {"type": "divider"}


def markdown(text):
    return {"type": "markdown", "text": text}


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def buttons(count=1, label="Go", **fields):
    return {
        "type": "actions",
        "elements": [{"type": "button", "text": plain(label), **fields}] * count,
    }


def table(rows, columns):
    return markdown("|a" * columns + "|\n" + "|-" * columns + "|\n" + "|b|\n" * (rows - 1))


INVALID, TOO_LONG = "invalid_blocks", "msg_blocks_too_long"
LIMITS = {
    "markdown": (12_000, lambda n: [markdown("x"), markdown("x" * (n - 1))], TOO_LONG),
    "all text": (13_200, lambda n: [markdown("x" * 12_000), section("x" * (n - 12_000))], TOO_LONG),
    "blocks": (50, lambda n: [DIVIDER] * n, INVALID),
    "expanded blocks": (50, lambda n: [DIVIDER, markdown("# h\n" * (n - 1))], INVALID),
    "section": (3_000, lambda n: [section("x" * n)], INVALID),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}], INVALID),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}], INVALID),
    "block_id": (255, lambda n: [DIVIDER | {"block_id": "x" * n}], INVALID),
    "equal block_ids": (1, lambda n: [DIVIDER | {"block_id": "x"}] * n, INVALID),
    "table rows": (100, lambda n: [table(n, 1)], INVALID),
    "table columns": (20, lambda n: [table(2, n)], INVALID),
    "table text": (10_000, lambda n: [markdown(f"|{'x' * n}|\n|-|")], INVALID),
    "buttons": (25, lambda n: [buttons(n)], INVALID),
    "equal action_ids": (1, lambda n: [buttons(n, action_id="go")], INVALID),
    "button label": (75, lambda n: [buttons(label="x" * n)], INVALID),
    "button value": (2_000, lambda n: [buttons(value="x" * n)], INVALID),
}


@pytest.fixture
def post(client):
    return lambda **args: client.api_call("chat.postMessage", json={"channel": GENERAL, **args})


@pytest.mark.parametrize(("limit", "blocks", "error"), LIMITS.values(), ids=LIMITS)
async def test_blocks_pass_at_a_limit_and_fail_beyond_it(
    slack, post, refusal, limit, blocks, error
):
    await post(blocks=blocks(limit))
    assert (await refusal(post(blocks=blocks(limit + 1))))["error"] == error
    assert len(slack.posts()) == 1


@pytest.mark.parametrize(
    ("args", "error"),
    [
        ({"blocks": "not json"}, "invalid_blocks_format"),
        ({"blocks": [{"type": "hologram"}]}, "invalid_blocks"),
        ({"blocks": [section("")]}, "invalid_blocks"),
        ({"blocks": [{"type": "section", "text": "bare"}]}, "invalid_blocks"),
        ({"markdown_text": "a", "text": "b"}, "markdown_text_conflict"),
        ({"text": "a", "metadata": "not json"}, "invalid_metadata_format"),
        ({"text": "a", "metadata": {"event_type": "a"}}, "invalid_metadata_schema"),
    ],
)
async def test_malformed_content_is_refused(post, refusal, args, error):
    assert (await refusal(post(**args)))["error"] == error


async def test_long_text_is_split_and_cut_off(slack, post):
    await post(text="x" * 50_000)
    assert [len(each["text"]) for each in slack.posts()] == [4_000] * 10


async def test_only_a_markdown_block_loses_its_id(post):
    blocks = [markdown("a") | {"block_id": "one"}, section("b") | {"block_id": "two"}]
    first, second = (await post(blocks=blocks))["message"]["blocks"]
    assert first["block_id"] != "one"
    assert second["block_id"] == "two"


async def test_a_reader_sees_the_blocks_and_not_the_fallback(slack, post):
    await post(text="fallback", blocks=[markdown("a"), section("b"), buttons(label="c")])
    await post(text="only text")
    assert [slack.text_of(each) for each in slack.posts()] == ["a\nb\nc", "only text"]


@pytest.mark.parametrize(
    ("args", "pings"),
    [
        ({"text": f"<!channel> <@{YOU}> <!subteam^S1|ops>"}, ["channel", YOU, "S1"]),
        ({"text": "&lt;!channel&gt; @here <!date^1^{time}|then>"}, []),
        ({"text": "@here", "link_names": True}, ["here"]),
        ({"text": "<!here>", "blocks": [DIVIDER]}, ["here"]),
        ({"blocks": [section("@here @you")]}, ["here", YOU]),
        ({"blocks": [section("@here <!everyone>", verbatim=True)]}, ["everyone"]),
        ({"blocks": [markdown("`<!here>` @channel")]}, ["here", "channel"]),
        ({"blocks": [markdown("<\u200b!here> @\u200bchannel me@here.example")]}, []),
        ({"blocks": [{"type": "section", "text": plain("<!here>")}]}, []),
        (
            {"blocks": [{"type": "rich_text", "elements": [{"type": "user", "user_id": YOU}]}]},
            [YOU],
        ),
    ],
)
async def test_pings_list_whom_a_post_would_notify(slack, post, args, pings):
    await post(**args)
    assert slack.pings == pings
