"""What a courier does when its session or the store lets it down, with real Claude Code."""

import pytest

from wakeline.queue.store import StoreError
from wakeline.sandbox.model import Tool
from wakeline.sandbox.slack import GENERAL, ONCALL, STRANGER

pytestmark = pytest.mark.usefixtures("in_process")

RUN = Tool("Bash", {"command": "echo ran >> runs"})
WAIT = Tool("Bash", {"command": "touch began; until [ -e go ]; do sleep 0.1; done"})


@pytest.fixture
def settings():
    return {"agents": {"main": {"cwd": "shop", "spares": 0}}}


async def card_in(exam, thread):
    [card] = await exam.until(lambda: exam.rig.slack.posts(thread=thread))
    return card["ts"]


@pytest.mark.parametrize("fate", ["waits", "killed", "gives way"])
async def test_an_allowed_call_runs_once_whatever_became_of_its_session(rig, exam, fate):
    def script(request):
        return RUN if "Q1" in request.prompt and not request.tool_result else exam.answer(request)

    rig.settings["sessions"] = {"max": 1}
    rig.model.script = script
    await rig.start()
    card = await card_in(exam, exam.ask())
    if fate == "killed":
        rig.kill_agents()
        await exam.status_when(lambda status: not status["sessions"])
    elif fate == "gives way":
        other = exam.ask()
        await exam.until(lambda: rig.replies(other))
    await rig.slack.tap(GENERAL, card, "Allow")
    await exam.passed()
    assert (rig.workspace / "runs").read_text() == "ran\n"


async def test_a_turn_and_what_joined_it_are_continued_together(rig, exam, shell):
    def script(request):
        if request.steers:
            rig.kill_agents()
        return exam.answer(request) if any(each.steers for each in rig.model.requests) else WAIT

    rig.model.script = script
    await rig.start()
    thread = exam.ask()
    await exam.until((rig.workspace / "began").exists)
    exam.ask("", thread)
    (rig.workspace / "go").touch()
    await exam.passed()
    assert rig.replies(thread) == ["A1 A2"]


async def test_a_message_whose_thread_cannot_be_read_waits_until_it_can(rig, exam):
    await rig.start()
    thread = rig.slack.say("the word is plum", user=STRANGER)["ts"]
    rig.slack.faults.fail("conversations.replies", status=503, times=2)
    rig.mention("Q1", thread=thread)
    exam.expected[thread, "1"] = 1
    await exam.passed()
    [request] = rig.model.requests
    assert "plum" in request.prompt


async def test_an_answer_that_comes_while_the_store_fails_is_kept_for_it(rig, exam):
    def refuse(tx):
        raise StoreError("the disk is full")

    await rig.start()
    exam.ask("slow")
    await exam.until(lambda: rig.model.requests)
    store = rig.desk.bot.store
    fence, store.fence = store.fence, refuse
    exam.gate.set()
    await exam.until(lambda: "the disk is full" in rig.log)
    assert not exam.answers()
    store.fence = fence
    await exam.passed()
    assert len(rig.model.requests) == 1


async def test_an_error_in_the_bot_costs_the_session_and_not_the_message(rig, exam):
    async def fail_once(*_):
        del vars(source)["read"]
        raise RuntimeError("a bug")

    await rig.start()
    source = rig.desk.bot.source
    vars(source)["read"] = fail_once
    exam.ask()
    await exam.passed()
    assert "a bug" in rig.log and len(rig.model.requests) == 1


@pytest.mark.parametrize("broken", ["login", "program"])
async def test_held_work_resumes_by_itself_after_one_page(rig, exam, broken):
    def pages():
        return [rig.slack.text_of(post) for post in rig.slack.posts(ONCALL)]

    rig.settings["outage"] = {"page_after": 0, "probe_every": "300ms"}
    await rig.start()
    if broken == "login":
        rig.model.fault = "login"
    else:
        rig.workspace.rmdir()
    exam.ask()
    await exam.until(pages)
    rig.model.fault = None
    rig.workspace.mkdir(exist_ok=True)
    await exam.passed()
    _, recovery = await exam.until(lambda: pages()[1:] and pages())
    assert "Resumed 1 held message" in recovery
