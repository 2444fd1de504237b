"""The Home tab on the real store, against the sandbox, with no loop running."""

import pytest
from slack_bolt.async_app import AsyncAck

from wakeline.agents.session import Asked, Question, Record, Trouble
from wakeline.bot.slack import cards, home_tab
from wakeline.queue import decisions, spend
from wakeline.sandbox.slack import STRANGER, TEAMMATE, YOU
from wakeline.sandbox.slack.reading import nodes, notified


@pytest.fixture
def settings():
    return {"spend": {"daily_cap": 20}}


def command(line):
    return Asked("id", "permission", "run a command", line, "bash", line, f"Bash({line})")


async def refresh(desk):
    """Returns how many views were published."""
    await desk.push()
    published = 0
    while await desk.bot.home_tab.publish_next():
        published += 1
    return published


async def look(desk, user=YOU):
    desk.clock.ahead += 0.001
    desk.slack.open_home(user)
    await refresh(desk)
    assert {call.outcome for call in desk.slack.calls if call.method == "views.publish"} == {"ok"}
    return desk.slack.text_of(desk.slack.home(user))


def found(desk, kind, key):
    return [node[key] for node in nodes(desk.slack.home()) if node.get("type") == kind]


async def begun(desk, text):
    desk.mention(text)
    await desk.push()
    return await desk.begin(len(await desk.messages()))


async def test_what_needs_you_comes_first_and_each_row_has_its_buttons(desk):
    await begun(desk, "a long job")
    await begun(desk, "deploy it")
    await desk.hear(2, command("make deploy"))
    await desk.settle(await begun(desk, "lost"), Record("unknown"))
    desk.mention("later")
    await desk.run(spend.add, 1, 1.5)
    text = await look(desk)
    order = ("Needs you", "make deploy", "lost", "Working", "a long job", "Waiting", "later")
    assert sorted(order, key=text.index) == list(order) and "$1.50 today, of a $20.00 cap" in text
    assert "A standing approval covers only Bash(make deploy)." in text
    assert found(desk, "button", "value") == [
        *(f"decide d1 {choice}" for choice in ("allow", "deny", "form", "here", "always")),
        *("wake c3", "stop c1"),
    ]


async def test_a_page_needs_you_until_it_is_acknowledged(desk):
    failure = desk.bot.outages.failure("main", Trouble("login", "expired", "Log in again."))
    await desk.run(desk.bot.outages.fail, failure)
    assert "All clear.\nOutages\n🚨 main cannot log in" in await look(desk)
    desk.clock.ahead += 200
    await desk.run(desk.bot.outages.fail, failure)
    await desk.run(desk.bot.pager.review)
    assert "Needs you\n🚨 main cannot log in\nLog in again." in await look(desk)
    assert found(desk, "button", "value") == ["ack o1", "wake all"]
    await desk.command("!ack")
    assert "Acknowledged by you" in (await look(desk)).partition("Outages")[2]
    assert found(desk, "button", "value") == ["wake all"]


@pytest.mark.parametrize("lines", [100, 1000])
async def test_what_is_not_shown_whole_has_no_buttons_and_links_to_its_card(desk, lines):
    await begun(desk, "deploy it")
    await desk.hear(1, command("echo line\n" * lines))
    await desk.post()
    assert "main wants to run a command" in await look(desk)
    card = desk.slack.posts()[-1]
    [link] = found(desk, "link", "url")
    assert f"/p{card['ts'].replace('.', '')}?thread_ts={card['thread_ts']}" in link
    assert found(desk, "button", "value") == []


async def test_what_people_and_agents_wrote_stays_text_and_is_masked(desk):
    token, line = desk.slack.bot_token, "echo *a* ``` <!channel> [x](https://example.com)"
    await begun(desk, "fix __init__ *now*")
    await desk.hear(1, command(f"{line} {token}"))
    question = Question("Is [this](https://example.com/a) <@U1>?", [token, "no"])
    await desk.hear(1, Asked("id", "question", "ask", questions=[question]))
    text = await look(desk)
    assert f"{line} [masked]" in text and "fix __init__ *now*" in text and question.text in text
    assert token not in str(desk.slack.home()) and notified(desk.slack.home()) == []


async def test_a_flood_in_one_section_hides_no_other(desk):
    await begun(desk, "a long job")
    await begun(desk, "many questions")
    for number in range(60):
        await desk.hear(2, command(f"make {number}"))
    text = await look(desk)
    shown = text.count("wants to run")
    assert f"and {60 - shown} more" in text and "stop c1" in found(desk, "button", "value")


async def test_it_is_published_when_opened_and_then_only_when_it_differs(desk):
    await begun(desk, "deploy it")
    await desk.hear(1, command("make"))
    await desk.post()
    assert await refresh(desk) == 0
    await look(desk)
    await look(desk, TEAMMATE)
    desk.clock.ahead += 600
    assert await refresh(desk) == 0
    await desk.run(cards.tap, "d1", "allow", "you", str)
    assert await refresh(desk) == 2
    desk.slack.open_home()
    assert await refresh(desk) == 1


async def test_a_view_that_is_no_longer_kept_current_says_so(desk):
    await look(desk)
    desk.clock.ahead += home_tab.LATELY + 1
    await refresh(desk)
    assert desk.slack.text_of(desk.slack.home()) == home_tab.LAPSED
    await begun(desk, "more work")
    assert await refresh(desk) == 0


async def test_someone_off_the_list_sees_none_of_it(desk):
    await begun(desk, "secret plans")
    assert await look(desk, STRANGER) == home_tab.OFF_THE_LIST
    assert "secret plans" in await look(desk, TEAMMATE)
    desk.bot.settings.slack.allow.remove(TEAMMATE)
    assert await refresh(desk) == 1
    assert desk.slack.text_of(desk.slack.home(TEAMMATE)) == home_tab.OFF_THE_LIST


async def test_a_double_tap_does_not_approve_the_decision_that_moves_up(desk):
    async def tap(ref):
        body = {"user": {"id": YOU}, "trigger_id": "t"}
        await desk.bot.app._on_tap(AsyncAck(), body, {"value": f"decide {ref} allow"})
        return len(await desk.run(decisions.all_open))

    await begun(desk, "two things")
    for line in ("make", "make deploy"):
        await desk.hear(1, command(line))
    assert [await tap("d1"), await tap("d2")] == [1, 1]
    desk.clock.ahead += 2
    assert await tap("d2") == 0
