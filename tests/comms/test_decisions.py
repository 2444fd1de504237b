"""Decisions on the real store, against the sandbox, with no session."""

from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from playing import mid_turn

from wakeline.agents.claude.calls import describe
from wakeline.agents.session import Asked, Question, Record, Result, ToolError, Verdict
from wakeline.bot.slack import cards
from wakeline.comms.cards import told
from wakeline.comms.deciding import Answer, typed
from wakeline.comms.planning import Recover, Sleep
from wakeline.queue import conversations, decisions, inbox
from wakeline.sandbox.model import Tool
from wakeline.sandbox.slack import DM, GENERAL, PRIVATE, STRANGER, TEAMMATE, YOU

PERMISSION = SimpleNamespace(questions=[], blocking=True)


def choice(*options):
    return SimpleNamespace(questions=[{"options": options}], blocking=False)


QUESTION = choice("red", "blue")
HOW_MANY = choice("2", "3", "5")
SCALE = choice("Keep 2 replicas", "Scale down")


def command(line, **more):
    return Asked("id", "permission", "run a command", line, "bash", line, f"Bash({line})", **more)


@pytest.fixture
async def thread(desk):
    return await mid_turn(desk, "deploy it")


async def asks(desk, asked, conversation=1):
    heard = await desk.hear(conversation, asked)
    await desk.post()
    return heard


async def taps(desk, choice, ref="d1"):
    await desk.run(cards.tap, ref, choice, "you", desk.bot.mask)


async def says(desk, text, thread, **more):
    desk.slack.say(text, thread=thread, **more)
    await desk.push()
    await desk.post(patience=3)
    return await desk.run(decisions.find, 1)


async def session_is_lost(desk):
    order = await desk.run(desk.bot.planner.plan, 1, None)
    assert isinstance(order, Recover) and order.undecided
    denied = Result(frozenset(), "answered", "I was not allowed to.")
    await desk.settle(desk.order, Record("taken", denied), undecided=True)


async def test_a_verdict_waits_for_a_rejoined_session_to_ask_again(desk, thread):
    in_turn = {"busy": True, "turn_id": desk.order.turn.id}
    card = await asks(desk, command("make deploy"))
    await taps(desk, "allow")
    assert (await desk.plan(**in_turn, unasked=[card])).verdicts == {}
    assert await desk.hear(1, command("make deploy"), [card]) == card
    assert (await desk.plan(**in_turn, awaited={card: "id"})).verdicts[card].allowed
    assert await desk.run(inbox.in_state, 1, "queued") == []


@pytest.mark.parametrize(
    ("text", "card", "alone", "expected"),
    [
        ("yes", PERMISSION, True, Answer(True)),
        (" Go  ahead, please! ", PERMISSION, True, Answer(True)),
        (":+1:", PERMISSION, True, Answer(True)),
        ("yes, but not on prod", PERMISSION, True, Answer(False, "yes, but not on prod")),
        (":+1::skin-tone-3:", PERMISSION, True, Answer(True)),
        ("Ok, go ahead :+1:", PERMISSION, True, Answer(True)),
        ("ok, no", PERMISSION, True, Answer(False, "ok, no")),
        ("2", HOW_MANY, True, Answer(True, answers=["2"])),
        ("1", HOW_MANY, True, None),
        ("4", HOW_MANY, True, Answer(True, answers=["4"])),
        ("1", SCALE, True, Answer(True, answers=["Keep 2 replicas"])),
        ("2", SCALE, True, None),
        ("2", choice("Merge #2", "Merge #3"), True, None),
        ("2", choice("2GB", "4GB"), True, None),
        ("2", choice("Use EC2", "Use Lambda"), True, Answer(True, answers=["Use Lambda"])),
        ("2", choice("Stay on v2", "Move to v3"), True, None),
        ("1", choice("2x", "3x"), True, None),
        ("2", choice("1 replica", "2 replicas"), True, Answer(True, answers=["2 replicas"])),
        ("yes?", PERMISSION, True, Answer(False, "yes?")),
        ("yesterday's", PERMISSION, True, Answer(False, "yesterday's")),
        ("No.", PERMISSION, True, Answer(False)),
        ("yes", PERMISSION, False, None),
        ("neither", PERMISSION, False, Answer(False, "neither")),
        ("2", QUESTION, True, Answer(True, answers=["blue"])),
        ("green", QUESTION, True, Answer(True, answers=["green"])),
        ("green", QUESTION, False, None),
    ],
)
def test_what_a_typed_reply_means(text, card, alone, expected):
    assert typed(text, card, alone=alone) == expected


async def test_a_card_shows_the_whole_command_with_nothing_hidden_and_pings_once(desk, thread):
    await asks(desk, command("echo '```' \u202e<!channel>\x1b; rm -rf build"))
    [card] = desk.replies(thread)
    assert "````bash\necho '```' \\u202e<" in card and "\\x1b; rm -rf build\n````" in card
    await says(desk, "yes", thread, user=TEAMMATE)
    [card] = desk.replies(thread)
    assert "Allowed by teammate" in card and "Deny" not in card and set(desk.slack.pings) == {YOU}
    assert await desk.texts() == ["deploy it"]


async def test_what_is_too_long_for_a_card_is_shown_whole_above_it(desk, thread):
    await asks(desk, command("\n".join(f"echo line {number}" for number in range(900))))
    *above, card = desk.replies(thread)
    assert "line 0\n" in above[0] and "line 899\n" in above[-1] and "See above" in card


async def test_a_long_card_in_japanese_loses_its_buttons_once_it_is_decided(desk, thread):
    await asks(desk, Asked("id", "plan", "carry out a plan", "計画" * 1_000))
    await says(desk, "yes", thread)
    [card] = desk.replies(thread)
    assert "計画" * 1_000 in card and "by you" in card and "Deny" not in card


async def test_a_secret_is_masked_on_a_cards_buttons_too(desk, thread):
    question = Question("Which token?", [desk.slack.bot_token, "a new one"])
    await asks(desk, Asked("id", "question", "ask", questions=[question]))
    [card] = desk.slack.posts(thread=thread)
    assert "a new one" in str(card) and desk.slack.bot_token not in str(card)


@pytest.mark.parametrize(
    "text", ["Which?\n\n" + "|a|\n|-|\n|1|\n\n" * 2, "Which?\n\nOr" * 60], ids=["tables", "long"]
)
async def test_a_question_that_needs_several_messages_still_has_one_card(desk, thread, text):
    await asks(desk, Asked("id", "question", "ask", questions=[Question(text, ["red", "blue"])]))
    await taps(desk, "2")
    await desk.post(patience=3)
    card = desk.replies(thread)[-1]
    assert "you answered: blue" in card and "Something else" not in card


@pytest.mark.parametrize(
    ("tool", "key", "subject"),
    [
        ("Read", "file_path", "/srv/__init__.py"),
        ("WebFetch", "url", "https://a.test/[docs](?key=1)"),
    ],
)
async def test_a_path_or_an_address_is_not_read_as_markdown(desk, thread, tool, key, subject):
    profile = desk.bot.roster.agents["main"].profile
    await asks(desk, describe("id", tool, {key: subject}, profile.cwd, profile))
    [card] = desk.replies(thread)
    assert [each.content for each in MarkdownIt().parse(card) if each.type == "fence"] == [
        f"{subject}\n"
    ]


async def test_the_first_answer_wins(desk, thread):
    await asks(desk, command("make"))
    await taps(desk, "deny")
    with pytest.raises(cards.Stale, match="Denied by you"):
        await taps(desk, "allow")


async def test_a_yes_counts_only_from_a_listed_person_after_the_card_and_unedited(desk, thread):
    early = desk.slack.say("yes", thread=thread)
    await asks(desk, command("make"))
    await desk.push()
    desk.slack.edit(early["channel"], early["ts"], "yes!")
    desk.slack.say("yes", channel=DM)
    assert (await says(desk, "yes", thread, user=STRANGER)).state == "open"


async def test_a_yes_to_two_cards_approves_neither(desk, thread):
    await asks(desk, command("one"))
    await asks(desk, command("two"))
    await says(desk, "yes", thread)
    assert len(await desk.run(decisions.all_open)) == 2
    assert "Answer on the card" in desk.replies(thread)[-1]


async def test_it_waits_for_hours_and_the_approval_covers_that_call_once(desk, thread):
    await asks(desk, command("make deploy"))
    await session_is_lost(desk)
    desk.clock.ahead += 7 * 86400
    await desk.run(desk.bot.pager.review)
    assert await desk.plan() == Sleep() and await desk.run(desk.bot.pager.review) == ([], None)
    assert "wants to run a command" in await desk.command("status", channel=DM)
    await taps(desk, "allow")
    prompt = await desk.prompt(await desk.begin())
    assert "deploy it" in prompt and "approved, once" in prompt
    assert isinstance(await asks(desk, command("make deploy PROD=1")), int)
    assert (await asks(desk, command("make deploy"))).allowed
    assert isinstance(await asks(desk, command("make deploy")), int)
    assert "I was not allowed to." not in desk.replies(thread)


async def test_an_approval_that_the_agent_does_not_use_lapses(desk, thread):
    await asks(desk, command("make deploy"))
    await session_is_lost(desk)
    await taps(desk, "allow")
    await desk.answer("I changed my mind.")
    assert isinstance(await asks(desk, command("make deploy")), int)


@pytest.mark.parametrize(("choice", "elsewhere"), [("here", False), ("always", True)])
async def test_a_standing_approval_is_narrow_listed_and_revocable(desk, thread, choice, elsewhere):
    desk.mention("another conversation")
    await desk.push()
    await asks(desk, command("make test"))
    await taps(desk, choice)
    assert await asks(desk, command("make test")) == Verdict(True)
    assert (await asks(desk, command("make test"), conversation=2) == Verdict(True)) == elsewhere
    assert isinstance(await asks(desk, command("make test; rm -r .")), int)
    assert "`g1` `Bash(make test)`" in await desk.command("!rules", channel=DM)
    assert "make test" not in await desk.command("!rules", channel=PRIVATE)
    await desk.command("revoke g1", channel=DM)
    assert isinstance(await asks(desk, command("make test")), int)


@pytest.mark.parametrize("verb", ["stop", "!new"])
async def test_a_wait_ends_with_its_work_or_its_conversation(desk, thread, verb):
    await asks(desk, command("make"))
    await says(desk, verb, thread)
    assert "Withdrawn" in desk.replies(thread)[0] and await desk.texts("cancelled") == ["deploy it"]


async def test_no_verb_settles_a_decision(desk, thread):
    await asks(desk, command("make"))
    desk.slack.say("/wakeline decide d1 allow", channel=DM)
    await desk.command("!wake c1 yes", channel=DM)
    assert len(await desk.run(decisions.all_open)) == 1


async def test_a_form_needs_every_question_answered(desk, thread):
    questions = [Question("Colours?", ["red", "blue", "green"], multiple=True), Question("Name?")]
    await asks(desk, Asked("id", "question", "ask", questions=questions))
    picks = {"pick0": {"value": {"selected_options": [{"value": "0"}, {"value": "2"}]}}}
    assert list(await desk.run(cards.submit, "d1", picks, "you")) == ["text1"]
    assert (
        await desk.run(cards.submit, "d1", picks | {"text1": {"value": {"value": "Ada"}}}, "you")
        == {}
    )
    assert (await desk.run(decisions.find, 1)).answers == ["red, green", "Ada"]


async def test_a_reply_to_several_questions_is_an_answer_in_the_persons_words(desk, thread):
    await asks(desk, Asked("id", "question", "ask", questions=[Question("A?"), Question("B?")]))
    desk.slack.say("red, and Ada", thread=thread)
    await desk.push()
    decision = await desk.run(decisions.find, 1)
    assert decision.outcome.endswith("answered: red, and Ada")
    assert told(decision).endswith("replied: red, and Ada")


async def test_ask_returns_at_once_and_its_answer_comes_as_a_message(desk, thread):
    arguments = {"question": "Which database?", "options": ["staging", "prod"]}
    for _ in range(2):
        assert "End your turn" in await desk.bot.toolbox.call("marker-1", "ask", arguments)
    await desk.settle(desk.order, Record("taken", Result(frozenset(), "answered", "Asked.")))
    await desk.post()
    await taps(desk, "1")
    assert "You asked: Which database?\nThe answer: staging" in await desk.answer()
    assert len(await desk.run(decisions.all_open)) == 0


async def test_a_low_stakes_choice_is_recorded_and_a_high_stakes_one_pauses(desk, thread):
    toolbox = desk.bot.toolbox
    options = [{"option": each, "trade_off": "some"} for each in ("keep", "drop")]
    dar = {"decision": "The old column", "alternatives": options, "recommendation": "keep"}
    assert "Go on" in await toolbox.call("marker-1", "record_decision", dar | {"stakes": "low"})
    assert await toolbox.pause("marker-1") is None
    assert "took `keep`" in await desk.command("!why c1", channel=DM)
    await toolbox.call("marker-1", "record_decision", dar | {"stakes": "high"})
    await desk.post()
    assert "End your turn" in await toolbox.pause("marker-1")
    assert "**keep**: some (recommended)" in desk.replies(thread)[0]
    await says(desk, "2", thread)
    await desk.settle(desk.order, Record("taken", Result(frozenset(), "answered", "Asked.")))
    assert "drop" in await desk.answer()
    assert await toolbox.pause("marker-1") is None


async def test_a_denied_intent_pauses_its_agent_until_that_is_told(desk, thread):
    toolbox = desk.bot.toolbox
    await toolbox.call("marker-1", "declare_intent", {"approach": "Drop it", "files": ["a.sql"]})
    await desk.post()
    await says(desk, "no, keep a copy", thread)
    assert await toolbox.pause("marker-1")
    steered = await desk.plan(turn_id=desk.order.turn.id, step="Read a file")
    assert "keep a copy" in await desk.prompt(steered) and await toolbox.pause("marker-1")
    await desk.run(desk.bot.settler.confirm, 1, steered.delivery)
    assert await toolbox.pause("marker-1") is None


@pytest.mark.parametrize(
    ("marker", "tool", "arguments", "expected"),
    [
        ("marker-1", "approve", {}, "There is no tool approve"),
        ("marker-1", "ask", {"question": " "}, "question: String should have at least 1"),
        ("marker-1", "ask", {"question": "?", "optons": []}, "optons"),
        ("a spare", "ask", {"question": "?"}, "no conversation"),
    ],
)
async def test_a_bad_tool_call_says_why_and_changes_nothing(
    desk, thread, marker, tool, arguments, expected
):
    with pytest.raises(ToolError, match=expected):
        await desk.bot.toolbox.call(marker, tool, arguments)
    assert await desk.run(decisions.all_open) == []


async def test_two_bots_do_not_answer_each_other_for_ever(desk, thread):
    desk.bot.team.bots.add(TEAMMATE)
    await asks(desk, command("make"))
    for _ in range(15):
        decision = await says(desk, "yes", thread, user=TEAMMATE)
    assert decision.state == "open"
    assert sum("I wait for a person" in reply for reply in desk.replies(thread)) == 1
    await says(desk, "no", thread)
    await says(desk, "one more", thread, user=TEAMMATE)
    assert len(await desk.run(inbox.in_state, 1, "queued")) == 11


async def test_plan_mode_changes_nothing_despite_a_standing_approval(rig, in_process, exam):
    call = Tool("Bash", {"command": "echo x >> made"})
    rig.model.script = lambda request: call if request.tool_result is None else "Finished."
    await rig.start()
    thread = rig.mention("go")["ts"]
    [card] = await exam.until(lambda: rig.slack.posts(thread=thread))
    await rig.slack.tap(GENERAL, card["ts"], "Always allow")
    await exam.until(lambda: "Finished." in rig.replies(thread))
    rig.slack.say("!mode plan", thread=thread)
    await exam.until(lambda: "`plan` mode" in rig.replies(thread)[-1])
    rig.slack.say("only plan it this time", thread=thread)
    await exam.until(lambda: rig.replies(thread)[3:])
    assert (rig.workspace / "made").read_text() == "x\n"


async def test_after_new_a_message_is_no_answer_to_the_old_conversations_card(desk, thread):
    await desk.command("!new", thread=thread)
    await asks(desk, command("make deploy"))
    assert (await says(desk, "write the notes", thread)).state == "open"
    assert await desk.texts("queued") == ["write the notes"]


async def test_a_dm_is_no_answer_to_the_card_of_a_session_started_by_hand(desk):
    await desk.run(conversations.by_hand, DM, "infra", "theirs")
    await asks(desk, command("terraform destroy"))
    [card] = desk.slack.posts(DM)
    assert "reply in this message's thread" in desk.slack.text_of(card)
    desk.slack.say("hello", channel=DM)
    await desk.push()
    await desk.answer("Shall I go on?", 2)
    assert (await says(desk, "yes", None, channel=DM)).state == "open"
    assert (await says(desk, "yes", card["ts"], channel=DM)).allowed


@pytest.mark.parametrize(("answer", "allowed"), [("See /runs?id=7", True), ("Shall I push?", None)])
async def test_a_yes_is_not_taken_from_another_agents_question(desk, thread, answer, allowed):
    await desk.bot.toolbox.call("marker-1", "delegate", {"task": "Tidy up"})
    await desk.begin(2)
    await asks(desk, command("rm -r build"), conversation=2)
    await desk.settle(desk.order, Record("taken", Result(frozenset(), "answered", answer)))
    await desk.post()
    assert (await says(desk, "yes", thread)).allowed is allowed


async def test_a_number_that_picks_no_option_reaches_the_agent_that_asked_in_words(desk, thread):
    await desk.bot.toolbox.call("marker-1", "delegate", {"task": "Paint it"})
    await desk.begin(2)
    await desk.bot.toolbox.call("marker-2", "ask", {"question": "Hue?", "options": ["red", "blue"]})
    await desk.post()
    await desk.settle(desk.order, Record("taken", Result(frozenset(), "answered", "Which port?")))
    await desk.post()
    for number in ("2", "8080"):
        assert (await says(desk, number, thread)).state == "open"
    assert "Answer on the card" in desk.replies(thread)[-1]
    assert await desk.texts("queued") == ["8080"]


async def test_a_yes_settles_the_card_of_a_worker_that_a_person_opened(desk):
    thread = desk.mention("!delegate fix the tests")["ts"]
    await desk.push()
    await desk.begin()
    await asks(desk, command("make test"))
    assert (await says(desk, "yes", thread)).allowed
    assert await desk.texts() == []


async def test_a_number_that_could_mean_two_things_settles_nothing(desk, thread):
    await asks(desk, Asked("id", "question", "ask", questions=[Question("How many?", ["2", "3"])]))
    assert (await says(desk, "1", thread)).state == "open"
    assert "Answer on the card" in desk.replies(thread)[-1]
