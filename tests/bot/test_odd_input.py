"""Seeded nonsense from people, agents and other systems: nothing crashes, and nobody is pinged."""

import json
import time
from random import Random

import pytest

from wakeline.agents.session import Asked, Question, Record, Result
from wakeline.bot import alertmanager
from wakeline.bot.commands.ask import Ask
from wakeline.bot.slack import cards, home
from wakeline.bot.verbs import VERBS
from wakeline.queue.inbox import Arrival
from wakeline.sandbox.slack import DM, YOU
from wakeline.sandbox.slack.reading import notified
from wakeline.sandbox.slack.views import _view_of

HALF_AN_EMOJI = "\ud83d"
WORDS = [
    *("c1", "c0", "c99999999999", "t1", "m1", "p1", "o1", "g1", "w1", "all", "main:", "add", "off"),
    *("in", "2h", "0", "9" * 400, "²", "99:99", "9999-12-31 23:59", '"0 0 30 2 *"', "Foo/Bar"),
    *("<!channel>", "<@U0TEAMMATE>", "&lt;!here&gt;", "@here", "[z-a]", "`", "```", "\\", "*"),
    *("\n", "\0", "\u00a0", "😀", HALF_AN_EMOJI, "x" * 300, "|a|\n|-|\n", "{time:9999999999}"),
]


@pytest.fixture
def text():
    random = Random(0)
    return lambda most=3: " ".join(random.choices(WORDS, k=random.randint(0, most)))


async def assert_all_is_shown_and_only_you_are_pinged(desk):
    await desk.post()
    view = home.view(await desk.run(desk.bot.home_tab.status.report, None))
    await desk.bot.web.call("views.publish", user_id=YOU, view=view)
    assert {call.outcome for call in desk.slack.calls} == {"ok"}
    assert {*desk.slack.pings, *notified(view)} <= {YOU}


async def test_every_verb_has_a_reply_for_any_argument(desk, text):
    desk.mention("hello")
    await desk.push()
    await desk.answer()
    for number, verb in enumerate(sorted(VERBS) * 12):
        said = Arrival(
            key=f"command:{number}",
            channel=DM,
            thread="",
            author=YOU,
            text=text().strip(),
            written_at=time.time(),
        )
        reply = await desk.run(desk.bot.commands.run, Ask(verb, said))
        assert reply.text.strip() or reply.sequel
        json.dumps(reply.data, allow_nan=False)


async def test_a_name_too_long_for_an_index_is_refused(desk):
    name = Random(0).randbytes(3000).hex()  # It must not compress.
    assert "is not the name" in await desk.command(f"!silence 2h {name}", channel=DM)


async def test_any_message_reaches_the_agent_and_any_answer_the_thread(desk, text):
    for number in range(20):
        desk.slack.say(f"Q{number} {text(6)} END", channel=DM)
        await desk.push()
        order = await desk.begin()
        assert f"Q{number} " in (prompt := await desk.prompt(order)) and prompt.endswith(" END")
        answer = Result(frozenset(), "answered", f"{text(6)}\n\nA{number}.", (text(),))
        await desk.settle(order, Record("taken", answer))
    await assert_all_is_shown_and_only_you_are_pinged(desk)
    assert all(f"A{number}." in "".join(desk.said(DM)) for number in range(20))


async def test_any_question_makes_a_card_and_a_form_that_slack_takes(desk, text):
    desk.mention("hello")
    await desk.push()
    await desk.begin()
    for _ in range(20):
        question = Question(text(1), [text(1), text(1)], [text()])
        asked = Asked("", "question", text(), questions=[question])
        decision = await desk.hear(1, asked)
        form = await desk.run(cards.tap, f"d{decision}", "form", "you", desk.bot.mask)
        _view_of({"view": form}, "modal")
    await assert_all_is_shown_and_only_you_are_pinged(desk)


async def test_any_alert_makes_a_page(desk, text):
    for number in range(10):
        alert = {
            "status": "firing",
            "labels": {"alertname": text(), text(): text(), "n": str(number)},
            "annotations": {"summary": text(6)},
            "startsAt": "2020-01-01T00:00:00Z",
            "generatorURL": f"http://prometheus/{text(1)}",
        }
        hook = {"status": "firing", "groupLabels": {"n": f"{number}{text()}"}, "alerts": [alert]}
        body = json.dumps(hook, ensure_ascii=False).encode(errors="replace")
        await desk.run(alertmanager.receive, alertmanager.Webhook.model_validate_json(body))
    await desk.run(desk.bot.pager.review)
    await assert_all_is_shown_and_only_you_are_pinged(desk)
    assert len(desk.said()) == 5  # Four pages, and one for the storm.
