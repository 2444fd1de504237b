import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from wakeline.bot.slack.render import plainer, render
from wakeline.comms.body import Body, Button

MARKDOWN = MarkdownIt("commonmark").enable("table")
PING = re.compile(r"<@\w|<!(channel|here|everyone|subteam)|(?<!\w)@(here|channel|everyone)\b")
EXTRAS = {"footer": "main", "pings": ("U1",), "buttons": (Button("Retry", "wake main"),)}


def units(text):
    return len(text.encode("utf-16-le")) // 2


def messages(text, **extras):
    """Every message, as if Slack had refused the file."""
    parts = render(Body(text, **extras))
    return parts[:-1] + plainer(parts[-1]) if "file" in parts[-1] else parts


def markdown(part):
    return "".join(block["text"] for block in part["blocks"] if block["type"] == "markdown")


def shown(part):
    plain = [block["text"] for block in part["blocks"] if block["type"] == "section"]
    return markdown(part) + "".join(text["text"] for text in plain if text["type"] == "plain_text")


def tokens(part, kind):
    top = MARKDOWN.parse(markdown(part))
    inline = [child for token in top for child in token.children or []]
    return [token for token in top + inline if token.type == kind]


def table(rows, columns, cell="r{}c{}"):
    lines = [[f"h{c}" for c in range(columns)], ["---"] * columns]
    lines += [[cell.format(r, c) for c in range(columns)] for r in range(rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def assert_within_limits(part):
    assert part["text"].strip()
    assert len(part["text"].encode()) <= 4_000 if part["blocks"] else units(part["text"]) <= 3_000
    assert units(markdown(part)) <= 12_000
    expanded = [t for t in MARKDOWN.parse(markdown(part)) if t.level == 0 and t.nesting >= 0]
    assert len(expanded) + len(part["blocks"]) - 1 <= 50
    assert len(tokens(part, "table_open")) <= 1
    assert len(tokens(part, "tr_open")) <= 100
    assert len(tokens(part, "th_open")) <= 20
    assert not tokens(part, "image")
    for block in part["blocks"]:
        if block["type"] == "section":
            assert 0 < units(block["text"]["text"]) <= 3_000


def test_a_short_answer_is_one_markdown_block():
    [part] = render(Body("**Done**, see `a.py` & co"))
    assert part["blocks"] == [{"type": "markdown", "text": "**Done**, see `a.py` & co"}]
    assert part["text"] == "**Done**, see `a.py` &amp; co"


@pytest.mark.parametrize("text", ["", " \n\t", "\u00a0"])
def test_blank_text_is_still_visible(text):
    assert [markdown(part) for part in render(Body(text))] == ["(no text)"]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("a < b, List<T>", "a &lt; b, List&lt;T>"),
        ("a \\< b", "a &lt; b"),
        ("<https://a.io/?x=1&y=2>", "[https://a.io/?x=1&y=2](https://a.io/?x=1&y=2)"),
        ("<https://a.io/a_(b)>", "[https://a.io/a\\_(b)](https://a.io/a_%28b%29)"),
        ("<https://a.io|the docs>", "[the docs](https://a.io)"),
        ("<me@a.io>", "[me@a.io](mailto:me@a.io)"),
        ("[a](<https://a.io/b c>)", "[a](https://a.io/b%20c)"),
        ("![chart](https://a.io/c.png)", "[chart](https://a.io/c.png)"),
        ("![](https://a.io/c.png)", "[image](https://a.io/c.png)"),
        ("wow!![a](https://a.io)", "wow!! [a](https://a.io)"),
        ("[![ci](http://i)](http://p)", "[ci](http://p) ([image](http://i))"),
        ("![a][1]\n\n[1]: http://i", "[a](http://i)\n\n\\[1]: http://i"),
        ("so[^1]\n\n[^1]: ibid", "so[^1]\n\n\\[^1]: ibid"),
        ("https://a.io/@here", "https://a.io/%40here"),
        ("ask **@oncall**", "ask **@\u200boncall**"),
        ("half \ud83d", "half \ufffd"),
    ],
)
def test_prose_is_rewritten_to_read_as_written(written, sent):
    assert [markdown(part) for part in render(Body(written))] == [sent]


@pytest.mark.parametrize(
    "text",
    [
        "> quoted\n> more",
        "[a](https://a.io/?x=1&y=2) https://a.io/?x=1&y=2",
        "`List<T>` and ``a ` <b>`` and `![a](http://b)`",
        "```html\n<!DOCTYPE html>\n<!-- &amp; -->\n![a](http://b)\n**kwargs\n# note\n```",
        "- item\n\n  ~~~sql\n  a <@ b\r\n  ~~~\n",
        "    indented <code>\n",
        "vec![1, 2] and a[i][j] and me@here.io",
        "`@property` in https://a.io/@types/node",
        "3. three\n7. seven",
        table(3, 3),
    ],
)
def test_code_and_harmless_markdown_are_untouched(text):
    assert [markdown(part) for part in render(Body(text))] == [text]


@pytest.mark.parametrize(
    "frame", ["{}", "`{}`", "```\n{}\n```", "|a|\n|-|\n|{}|", "[{}](http://a)"]
)
@pytest.mark.parametrize(
    "mention", ["<!channel>", "<!here|here>", "<!everyone>", "<@U1>", "<!subteam^S1>", "@here"]
)
def test_no_form_of_a_post_pings(frame, mention):
    parts = render(Body(frame.format(mention), footer=mention, buttons=(Button(mention, "x"),)))
    for _ in range(3):
        [part] = parts
        assert not PING.search(json.dumps([part["text"], part["blocks"]], ensure_ascii=False))
        parts = plainer(part)


def test_an_image_that_slips_past_the_rewriting_is_sent_as_plain_text():
    text = "![a [b [c]]](http://i) ![`]`](http://i) > x\n\n> q\n    ![d](http://i)"
    [part] = render(Body(text))
    assert (markdown(part), shown(part)) == ("", text)


@pytest.mark.parametrize(("head", "margin"), [("", ""), ("1. a\n   - b\n", "     "), ("", "> ")])
def test_a_split_fence_is_closed_and_reopened(head, margin):
    code = [f"    f(**kwargs)  # <{n}> & more\n" for n in range(900)]
    fence = ["````python\n", *code, "````\n"]
    parts = messages(head + "".join(margin + line for line in fence))
    fences = [fence for part in parts for fence in tokens(part, "fence")]
    assert len(fences) > 2
    assert {fence.info for fence in fences} == {"python"}
    assert "".join(fence.content for fence in fences) == "".join(code)
    assert all(markdown(part).count("````") in (0, 2) for part in parts)


def test_a_fence_that_fits_a_message_moves_there_whole_with_its_heading():
    section = "## Code\n\n```\n" + "x = 1\n" * 1_400 + "```"
    _, second = render(Body("word " * 900 + "\n\n" + section))
    assert markdown(second) == section


def test_a_line_of_code_longer_than_a_message_stays_in_fences():
    parts = render(Body("```js\n" + "a<b;" * 6_000 + "\n```"))
    assert "".join(f.content.strip() for p in parts for f in tokens(p, "fence")) == "a<b;" * 6_000


@pytest.mark.parametrize(("rows", "cell"), [(250, "r{}c{}"), (40, "r{}c{}" + "x" * 200)])
def test_a_split_table_repeats_its_header_and_drops_no_row(rows, cell):
    parts = render(Body(table(rows, 2, cell)))
    assert len(parts) > 1
    assert all(markdown(part).startswith(table(0, 2)) for part in parts)
    assert all(len(markdown(part)) <= 10_000 for part in parts)
    assert sum(len(tokens(part, "tr_open")) - 1 for part in parts) == rows


def test_each_table_has_a_message_of_its_own():
    parts = render(Body("\n".join(f"## T{n}\n\n{table(2, 2)}" for n in range(4))))
    assert [markdown(part)[:5] for part in parts] == ["## T0", "## T1", "## T2", "## T3"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        pytest.param(table(2, 21), "  - **h20**: r1c20\n", id="too many columns"),
        pytest.param(table(1, 2) + "| a | b | c |", "  - **3**: c\n", id="a cell with no header"),
        pytest.param(table(1, 1, "x" * 4_000), "- **h0**: " + "x" * 4_000, id="a huge cell"),
    ],
)
def test_a_table_that_slack_cannot_show_becomes_a_list(text, line):
    [part] = render(Body(text))
    assert not tokens(part, "table_open")
    assert line in markdown(part)


@pytest.mark.parametrize("number", ["{}", "1"])
def test_a_split_list_keeps_its_numbering(number):
    items = (f"{number.format(n)}. item {n} {'word ' * 20}\n" for n in range(1, 201))
    parts = render(Body("".join(items)))
    assert len(parts) > 1
    for part in parts:
        assert re.match(r"(\d+)\. item \1 ", markdown(part))


def test_links_stay_whole_when_their_definition_is_in_another_message():
    line = "see [the long label][ref] or <https://b.io/x> or [an inline one](https://c.io) "
    parts = render(Body(line * 250 + "\n\n[ref]: https://a.io"))
    links = [link.attrs["href"] for part in parts for link in tokens(part, "link_open")]
    assert len(parts) > 1
    assert links == ["https://a.io", "https://b.io/x", "https://c.io"] * 250


@pytest.mark.parametrize(
    "cluster",
    [
        "😀",
        "e\u0301\u0302",
        "👩🏽\u200d💻",
        "🇯🇵",
        "क्षि",
        "\u1112\u1161\u11ab",
        "&amp;",
        "\\*",
        "漢",
    ],
)
def test_no_cut_falls_inside_a_character_entity_or_escape(cluster):
    count = 25_000 // units(cluster)
    parts = render(Body("x" + cluster * count))
    assert len(parts) > 1
    assert sum(markdown(part).count(cluster) for part in parts) == count


def test_prose_is_cut_between_sentences():
    parts = render(Body("This is one sentence of many. " * 800))
    assert [markdown(part)[:4] for part in parts] == ["This"] * 3


def test_a_very_long_text_is_a_lead_and_a_file():
    text = "".join(f"Paragraph {n} of the answer.\n" for n in range(3_000))
    lead, file = render(Body(text, **EXTRAS))
    assert file == {"file": text}
    assert "attached" in markdown(lead)
    assert [b["type"] for b in lead["blocks"]] == ["section", "markdown", "context", "actions"]
    instead = "".join(map(shown, [lead, *plainer(file)]))
    assert re.findall(r"\d+", instead) == [str(n) for n in range(3_000)]


def test_only_the_beginning_of_a_huge_text_is_parsed():
    parts = messages("".join(f"Line {n} is for @here.\n" for n in range(20_000)))
    assert 55_000 < sum(len(markdown(part)) for part in parts) < 65_000
    assert all(shown(part).startswith("Line ") for part in parts)
    assert not any(PING.search(part["text"] + shown(part)) for part in parts)


def test_a_huge_text_may_begin_with_nothing():
    lead, rest = messages(" " * 70_000 + "END")
    assert "attached" in shown(lead) and shown(rest).strip() == "END"


def test_pings_lead_and_the_footer_and_buttons_close():
    buttons = (Button("Retry", "wake main"), Button("x" * 99, "stop"))
    first, last = render(Body("word " * 3_000, "fix_*_now", ("U1", "W2", "S3"), buttons))
    assert first["blocks"][0]["text"]["text"] == "<@U1> <@W2> <!subteam^S3>"
    assert first["text"].startswith("<@U1> <@W2> <!subteam^S3> word")
    assert len(first["blocks"]) == 2
    _, context, actions = last["blocks"]
    assert context["elements"] == [{"type": "plain_text", "text": "fix_*_now", "emoji": False}]
    assert [(b["action_id"], b["value"], len(b["text"]["text"])) for b in actions["elements"]] == [
        ("command:0", "wake main", 5),
        ("command:1", "stop", 75),
    ]


def test_a_time_is_local_in_the_footer_only():
    [part] = render(Body("{time:1798800000}", footer="since {time:1798800000}"))
    assert markdown(part) == "{time:1798800000}"
    assert [element["text"] for element in part["blocks"][1]["elements"]] == [
        "since",
        "<!date^1798800000^{date_short_pretty} {time}|2027-01-01 10:40 UTC>",
    ]


def test_many_times_fit_one_context_block():
    [part] = render(Body("x", footer="at {time:0} " * 9))
    elements = part["blocks"][1]["elements"]
    assert len(elements) <= 10
    assert str(elements).count("1970-01-01") == 9


def test_a_refused_part_gets_plainer_until_nothing_is_left():
    [part] = json.loads(json.dumps(render(Body("**a** < b", **EXTRAS))))
    [plain] = plainer(part)
    assert (markdown(plain), shown(plain)) == ("", "**a** < b")
    assert [b["type"] for b in plain["blocks"]] == ["section", "section", "context", "actions"]
    [bare] = plainer(plain)
    assert (bare["text"], bare["blocks"]) == ("<@U1> **a** &lt; b\nmain\nRetry: !wake main", [])
    assert plainer(bare) == []


def test_plainer_forms_lose_no_character():
    text = "a<b && 😀 \n" * 1_100
    plain = [p for part in render(Body(text)) for p in plainer(part)]
    assert "".join(map(shown, plain)) == text
    bare = "".join(p["text"] for part in plain for p in plainer(part))
    assert bare == text.replace("&", "&amp;").replace("<", "&lt;")


@pytest.mark.parametrize(
    "unit", ["x", "[", "![", "[a](", "`", "<", "> ", "- ", "> # a\nb\n", "|a|\n|-|\n\n", "\u0301"]
)
def test_a_hostile_text_is_rendered_whole(unit):
    parts = messages(unit * (40_000 // len(unit)) + "\n\nEND")
    assert shown(parts[-1]).endswith("END")
    assert max(units(shown(part)) for part in parts) <= 12_000


FRAGMENTS = st.sampled_from(
    [
        *"\n\n\n `<>![]()|\\&@#*-\t\r😀\u0301",
        *["\n\n", "```", "\n```py\n", "\n~~~\n", "\n# ", "\n- ", "\n1. ", "\n> ", "\n    "],
        *["<!here>", "<@U1>", "@channel", "![a](http://i)", "[r]", "\n\n[r]: http://r\n"],
        *["\n|a|b|\n|-|-|\n", "|c|d|\n", "<http://a>", "word ", "WORD", "WORD"],
    ]
)
RUNS = st.tuples(st.lists(FRAGMENTS, max_size=6).map("".join), st.sampled_from([1, 1, 1, 60, 700]))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(RUNS, max_size=6))
def test_any_text_fits_keeps_its_words_and_pings_nobody(runs):
    first, *rest = "".join(run * times for run, times in runs).split("WORD")
    text = first + "".join(f" w{n}w {after}" for n, after in enumerate(rest))
    parts = messages(text)
    plain = [p for part in parts for p in plainer(part)]
    for form in (parts, plain):
        for part in form:
            assert_within_limits(part)
            assert not PING.search(part["text"] + "\n" + shown(part))
        words = set(re.findall(r"w\d+w", "".join(shown(part) or part["text"] for part in form)))
        assert words == {f"w{n}w" for n in range(len(rest))}
