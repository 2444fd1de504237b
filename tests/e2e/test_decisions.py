"""Steering real Claude Code from Slack."""

import json

import pytest

from wakeline.bot.slack import cards
from wakeline.queue.store import open_store
from wakeline.sandbox.model import Tool
from wakeline.sandbox.slack import GENERAL, STRANGER, TEAMMATE

RUN = Tool("Bash", {"command": "echo ran >> runs", "description": "Count a run"})


@pytest.fixture
def runs(rig):
    """A model that wants one command run, and how often it has been."""

    def script(request):
        if request.tool_result is None and "It has not been done" not in request.prompt:
            return RUN
        return f"Finished. {request.tool_result or request.prompt.splitlines()[-1]}"

    rig.model.script = script
    file = rig.workspace / "runs"
    return lambda: file.read_text().count("ran") if file.exists() else 0


async def card_in(exam, thread, number=0):
    def posted():
        posts = exam.rig.slack.posts(thread=thread)
        return [post for post in posts if "**`main` " in exam.rig.slack.text_of(post)][number:]

    return (await exam.until(posted))[0]


async def finished(exam, thread):
    await exam.until(lambda: "Finished" in exam.rig.replies(thread)[-1])
    await exam.at_rest()
    _, answer = exam.rig.replies(thread)
    return answer


async def test_a_command_waits_for_allow_and_runs_once(rig, in_process, exam, runs):
    await rig.start()
    thread = rig.mention("go")["ts"]
    card = await card_in(exam, thread)
    assert "echo ran >> runs" in rig.slack.text_of(card)
    await rig.slack.tap(GENERAL, card["ts"], "Allow", user=STRANGER)
    await exam.until(lambda: rig.slack.ephemerals)
    assert runs() == 0 and (await exam.status())["decisions"]
    await rig.slack.tap(GENERAL, card["ts"], "Allow", user=TEAMMATE)
    await finished(exam, thread)
    assert runs() == 1 and rig.slack.text_of(card).count("Allowed by teammate.\nd1") == 1


async def test_a_denied_command_never_runs_and_the_agent_hears_why(rig, in_process, exam, runs):
    await rig.start()
    by_form, by_words = rig.mention("go")["ts"], rig.mention("go")["ts"]
    await rig.slack.tap(GENERAL, (await card_in(exam, by_form))["ts"], "Deny with a reason…")
    await exam.until(lambda: rig.slack.modal())
    assert await rig.slack.submit({"reason": "use the script"}) == {}
    await card_in(exam, by_words)
    await exam.status_when(lambda status: not status["posts"])
    rig.slack.say("yes, but not on prod", thread=by_words)
    assert "use the script" in await finished(exam, by_form)
    assert "yes, but not on prod" in await finished(exam, by_words)
    assert runs() == 0


@pytest.mark.parametrize("label", ["Allow", "Deny"])
@pytest.mark.parametrize("killed", ["before the tap", "after the tap"])
async def test_a_decision_outlasts_a_kill(rig, exam, runs, label, killed):
    await rig.start()
    thread = rig.mention("go")["ts"]
    card = await card_in(exam, thread)
    await exam.status_when(lambda status: not status["posts"])
    if killed == "before the tap":
        await rig.kill()
        await rig.start()
        await exam.until(lambda: rig.slack.connected)
        await rig.slack.tap(GENERAL, card["ts"], label)
    else:
        # No signal can be timed between a tap's commit and its delivery, so it is made by hand.
        await rig.kill()
        with open_store(rig.folder / "wakeline.db", "tap") as store:
            await store.run(cards.tap, "d1", label.lower(), "you", str)
        await rig.start()
    await finished(exam, thread)
    assert runs() == (label == "Allow")


async def test_home_follows_the_state_through_a_restart_and_its_buttons_work(rig, exam, runs):
    def home():
        return rig.slack.text_of(rig.slack.home() or {})

    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    rig.slack.open_home()
    await exam.until(lambda: "All clear" in home())
    await rig.kill()
    await rig.start()
    stuck = rig.slack.faults.hold("views.publish")
    thread = rig.mention("go")["ts"]
    await card_in(exam, thread)  # Nothing waits for Home.
    stuck.release()
    await exam.until(lambda: "echo ran >> runs" in home())
    await rig.slack.tap_home("Allow")
    await finished(exam, thread)
    await exam.until(lambda: "All clear" in home() and "Working" not in home())
    assert runs() == 1


async def test_a_wait_pins_no_session(rig, in_process, exam, runs):
    rig.settings["sessions"] = {"undecided_for": "200ms", "max": 1}
    await rig.start()
    thread = rig.mention("go")["ts"]
    card = await card_in(exam, thread)
    await exam.until(lambda: not rig.processes())
    await rig.slack.tap(GENERAL, card["ts"], "Allow")
    await finished(exam, thread)
    assert runs() == 1


async def test_claudes_own_question_and_its_plan(rig, in_process, exam):
    options = [{"label": each, "description": f"the {each} one"} for each in ("red", "blue")]
    question = {"question": "Colour?", "header": "Colour", "options": options, "multiSelect": False}
    write = Tool("Write", {"file_path": str(rig.workspace / "made"), "content": "blue"})
    replies = iter(
        [
            "Hello.",
            Tool("AskUserQuestion", {"questions": [question]}),
            Tool("ExitPlanMode", {}),
            write,
            "Done.",
        ]
    )
    rig.model.script = lambda request: next(replies)
    rig.settings["agents"]["main"]["permission_mode"] = "acceptEdits"
    await rig.start()
    thread = rig.mention("hello")["ts"]
    await exam.until(lambda: rig.replies(thread))
    rig.slack.say("!mode plan", thread=thread)
    rig.slack.say("paint it", thread=thread)
    await rig.slack.tap(GENERAL, (await card_in(exam, thread))["ts"], "blue")
    await rig.slack.tap(GENERAL, (await card_in(exam, thread, 1))["ts"], "Approve")
    await exam.until(lambda: "Done." in rig.replies(thread))
    assert "blue" in rig.model.requests[2].tool_result and (rig.workspace / "made").exists()


async def test_an_agent_that_must_declare_its_intent_is_woken_when_it_is_approved(
    rig, in_process, exam, shell
):
    intent = Tool("mcp__wakeline__declare_intent", {"approach": "Count.", "files": ["runs"]})
    replies = iter([RUN, intent, "Waiting.", RUN, "Done."])
    rig.model.script = lambda request: next(replies)
    rig.settings["agents"]["main"]["require_intent"] = True
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.until(lambda: "Waiting." in rig.replies(thread))
    assert not (rig.workspace / "runs").exists() and "on a phone" in rig.model.requests[0].system
    await rig.slack.tap(GENERAL, (await card_in(exam, thread))["ts"], "Approve")
    await exam.until(lambda: "Done." in rig.replies(thread))
    assert (rig.workspace / "runs").read_text() == "ran\n"


async def test_progress_shows_the_step_and_its_stop_button_ends_the_turn(
    rig, in_process, exam, shell
):
    rig.settings["progress"] = {"after": "1s", "every": "300ms"}
    rig.model.script = lambda request: Tool(
        "Bash", {"command": "true; sleep 600", "description": "Build it"}
    )
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.until(lambda: "Build it" in (rig.slack.thread_status(GENERAL, thread) or ""))
    await exam.until(lambda: "Build it" in "".join(rig.replies(thread)))
    [post] = rig.slack.posts(thread=thread)
    await rig.slack.tap(GENERAL, post["ts"], "Stop")
    await exam.until(
        lambda: not rig.replies(thread) and not rig.slack.thread_status(GENERAL, thread)
    )
    assert not rig.processes("sleep")


async def test_a_message_sent_during_a_tool_call_steers_the_turn(rig, in_process, exam, shell):
    wait = Tool("Bash", {"command": "touch began; until [ -e go ]; do sleep 0.1; done"})
    rig.model.script = lambda request: "A1 A2" if "Q2" in str(request.raw) else wait
    await rig.start()
    thread = exam.ask()
    await exam.until((rig.workspace / "began").exists)
    exam.ask("use the other file", thread)
    await exam.until(
        lambda: rig.slack.reactions(GENERAL, exam.last["ts"]) == {"hourglass_flowing_sand"}
    )
    (rig.workspace / "go").touch()
    await exam.passed()
    assert rig.model.requests[-1].steers and rig.replies(thread) == ["A1 A2"]


@pytest.mark.parametrize("children", [False, True], ids=["the bot", "everything"])
@pytest.mark.parametrize("joined", [False, True], ids=["handed over", "joined"])
async def test_a_steering_message_is_answered_once_after_a_kill(rig, exam, shell, joined, children):
    wait = Tool("Bash", {"command": "touch began; until [ -e go ]; do sleep 0.1; done"})

    async def script(request):
        steered = any(each.steers for each in rig.model.requests)
        if len(rig.model.requests) == 1 or (joined and not steered):
            return wait
        await exam.gate.wait()
        said = " ".join([request.prompt, *request.steers])
        return " ".join(f"A{number}" for number in "12" if f"Q{number}" in said)

    rig.model.script = script
    await rig.start()
    thread = exam.ask()
    await exam.until((rig.workspace / "began").exists)
    exam.ask("use the other file", thread)
    await exam.until(lambda: rig.slack.reactions(GENERAL, exam.last["ts"]))
    if joined:
        (rig.workspace / "go").touch()
        await exam.until(lambda: "eyes" in rig.slack.reactions(GENERAL, exam.last["ts"]))
    await rig.kill(children=children)
    (rig.workspace / "go").touch()
    exam.gate.set()
    await rig.start()
    await exam.passed()


async def test_stop_does_not_wait_for_a_steering_message_to_be_fetched(
    rig, in_process, exam, shell
):
    rig.settings["posting"]["timeout"] = "5m"
    rig.model.script = lambda request: Tool("Bash", {"command": "true; sleep 600"})
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.until(lambda: rig.processes("sleep"))
    fetch = rig.slack.faults.hold("conversations.replies")
    rig.slack.say("it is the cache", user=STRANGER, thread=thread)
    rig.mention("see above", thread=thread)
    await fetch.reached()
    rig.slack.say("stop", thread=thread)
    await exam.until(lambda: not rig.processes("sleep"))


async def test_model_compact_cost_and_a_handover_on_overflow(rig, in_process, exam):
    rig.model.usage = (100_000, 1000)
    await rig.start()
    thread = exam.ask("the word is plum")
    await exam.passed()
    rig.model.usage = (1, 1)
    assert json.loads((await rig.cli("spend", "--json")).out)["rows"][0]["dollars"] >= 0.01
    rig.slack.say("!model haiku", thread=thread)
    rig.slack.say("!compact", thread=thread)
    exam.ask("", thread)
    await exam.passed()
    assert "haiku" in rig.model.requests[-1].model and "ompacted" in rig.replies(thread)[-2]

    full = rig.model.requests[-1].session
    rig.model.full_sessions = {full}
    exam.ask("", thread)
    await exam.passed()
    fresh = rig.model.requests[-1]
    assert fresh.session != full and "plum" in fresh.prompt and "Q3" in fresh.prompt
    assert "fresh session" in rig.replies(thread)[-2]


async def test_a_command_that_masking_would_disguise_is_refused_unasked(rig, in_process, exam):
    disguised = Tool("Bash", {"command": "echo a://b:x;touch${IFS}made;@c"})
    rig.model.script = lambda request: request.tool_result or disguised
    await rig.start()
    thread = rig.mention("go")["ts"]
    [reply] = await exam.until(lambda: rig.replies(thread))
    assert "Nobody was asked" in reply and not (rig.workspace / "made").exists()
