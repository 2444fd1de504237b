import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.bot.slack.characters import escape
from wakeline.bot.slack.markup import content, ids, mentions, readable
from wakeline.bot.slack.render import render
from wakeline.comms.body import Body

NAMES = {"U1": "you", "C1": "general", "U2": "a&amp;b"}
quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.mark.parametrize(
    ("wire", "seen"),
    [
        ("<@U1> in <#C1>", "@you in #general"),
        ("<@U9> in <#C9|>", "@U9 in #C9"),
        ("<@U9|teammate> <#C9|ops>", "@teammate #ops"),
        ("<@U2>", "@a&amp;b"),
        ("<!here> <!channel|@channel>", "@here @channel"),
        ("<!subteam^S1|@oncall> <!subteam^S2>", "@oncall @S2"),
        ("<!date^1798800000^{date}|Jan 1> <!date^5^{date}>", "Jan 1 5"),
        ("<https://a.io/?x=1&amp;y=2>", "https://a.io/?x=1&y=2"),
        ("<https://a.io|docs &amp; more>", "docs & more (https://a.io)"),
        ("<http://main.py|main.py>", "main.py"),
        ("<https://a.io|https://a.io>", "https://a.io"),
        ("<mailto:me@a.io|me@a.io> <mailto:me@a.io|write>", "me@a.io write (me@a.io)"),
        ("<tel:5550100|555-0100> <tel:5550100|call>", "555-0100 call (5550100)"),
        ("&lt;@U1&gt; &amp;lt; &quot;", "<@U1> &lt; &quot;"),
        ("List<T> and a < b", "List<T> and a < b"),
    ],
)
def test_wire_text_reads_as_its_author_saw_it(wire, seen):
    assert readable(wire, NAMES) == seen


@quick
@given(st.lists(st.sampled_from([*"<>&|@a ", "&amp;", "&lt;", "<@U1>"])).map("".join))
def test_whatever_is_typed_comes_back(typed):
    assert readable(escape(typed), NAMES) == typed


def test_only_ids_without_a_label_need_a_name():
    assert ids("<@U1> <@W2|a> <#C1> <#C2|b> <#C3|> <!here> &lt;@U4&gt;") == {"U1", "C1", "C3"}


@pytest.mark.parametrize(
    ("wire", "mentioned"),
    [
        ("<@U2> <!subteam^S1|@ops> <@U1|you> <@U2> <#C1> <!here>", ["U2", "S1", "U1"]),
        ("`<@U1>` ```\n<@U2>\n``` <@U3>", ["U3"]),
        ("a ` tick\n<@U1> and ` another", ["U1"]),
        ("```never closed <@U1>", ["U1"]),
    ],
)
def test_mentions_are_found_in_order_outside_code(wire, mentioned):
    assert mentions(wire) == mentioned


def node(kind, *elements, **fields):
    return {"type": kind, "elements": list(elements), **fields}


def words(text, kind="text", **fields):
    return {"type": kind, "text": text, **fields}


RICH = node(
    "rich_text",
    node(
        "rich_text_section",
        {"type": "user", "user_id": "U1"},
        words(" a<b "),
        words("x", style={"code": True}),
        words("docs", "link", url="https://a.io"),
    ),
    node("rich_text_list", node("rich_text_section", words("one")), style="ordered"),
    node("rich_text_preformatted", words("code")),
    node("rich_text_quote", words("said")),
)
ALERT = [
    {"type": "header", "text": words("CPU > 90", "plain_text")},
    {"type": "section", "text": words("<@U1>", "mrkdwn"), "fields": [words("web", "mrkdwn")]},
    {"type": "table", "rows": [[words("a", "raw_text"), words("b", "raw_text")]]},
    node("actions", {"type": "button", "text": words("Ack", "plain_text")}),
]
LEGACY = {"title": "Build", "title_link": "http://ci", "fields": [{"title": "Job", "value": "7"}]}


@pytest.mark.parametrize(
    ("message", "wire"),
    [
        ({"text": "hi", "blocks": [RICH], "attachments": [{"text": "preview"}]}, "hi"),
        (
            {"text": "", "blocks": [RICH]},
            "<@U1> a&lt;b `x`<https://a.io|docs>\n1. one\n```\ncode\n```\n&gt; said",
        ),
        ({"bot_id": "B1", "text": "Alert", "blocks": ALERT}, "CPU &gt; 90\n<@U1>\nweb\na | b"),
        ({"bot_id": "B1", "text": "CI", "attachments": [LEGACY]}, "CI\n<http://ci|Build>\nJob: 7"),
        ({"bot_id": "B1", "text": "a", "attachments": [{"from_url": "u", "text": "b"}]}, "a"),
        ({"text": "a", "attachments": [{"is_share": True, "from_url": "u", "text": "b"}]}, "a\nb"),
        ({"attachments": [{"fallback": "only this"}]}, "only this"),
        ({"text": None, "blocks": 3, "attachments": [None]}, ""),
    ],
)
def test_content_is_found_wherever_the_sender_put_it(message, wire):
    assert content(message) == wire


@pytest.mark.parametrize("text", ["List<T> & `a < b`", "List<T> is long. " * 400])
def test_our_own_post_reads_back_whole(text):
    [part] = render(Body(text))
    assert readable(content({"bot_id": "B1", **part}), {}).strip() == text.strip()


KEYS = ["type", "text", "blocks", "attachments", "elements", "fields", "rows", "style", "bot_id"]
KINDS = st.sampled_from(["table", "link", "user", "rich_text_list", "mrkdwn", "markdown", ""])
JSON = st.recursive(
    st.none() | st.integers() | KINDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@quick
@given(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=4))
def test_odd_shapes_give_text(odd):
    assert isinstance(content(odd), str)
    assert isinstance(content({"blocks": [odd], "attachments": [odd]}), str)


def test_endless_nesting_is_cut_off():
    block = words("deep")
    for _ in range(5_000):
        block = node("rich_text", block)
    assert content({"blocks": [words("top"), block]}) == "top"
