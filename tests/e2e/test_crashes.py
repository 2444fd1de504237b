"""kill -9 at each step from receipt to post."""

import asyncio
import re
import signal

import psutil
import pytest

from wakeline.sandbox.model import Tool
from wakeline.sandbox.slack import GENERAL

TRACK = "mcp__wakeline__track_tasks"
with_and_without_children = pytest.mark.parametrize("children", [False, True], ids=["bot", "all"])


async def before_the_commit(rig, exam):
    rig.bot.send_signal(signal.SIGSTOP)
    exam.ask()
    await exam.until(lambda: rig.slack.envelopes[-1].sent)


async def after_the_acknowledgement(rig, exam):
    exam.ask()
    await rig.slack.envelopes[0].ack.wait()


async def between_the_claim_and_the_prompt(rig, exam):
    hold = rig.slack.faults.hold("users.info")
    exam.ask("for <@U0STRANGER>")
    await hold.reached()


async def while_the_model_thinks(rig, exam):
    exam.ask("slow")
    await exam.until(lambda: rig.model.requests)


async def before_slack_stores_the_post(rig, exam):
    hold = rig.slack.faults.hold("chat.postMessage", "before")
    exam.ask()
    await hold.reached()


async def before_slack_says_that_it_has(rig, exam):
    hold = rig.slack.faults.hold("chat.postMessage", "after")
    exam.ask()
    await hold.reached()


@with_and_without_children
@pytest.mark.parametrize(
    "reach",
    [
        before_the_commit,
        after_the_acknowledgement,
        between_the_claim_and_the_prompt,
        while_the_model_thinks,
        before_slack_stores_the_post,
        before_slack_says_that_it_has,
    ],
)
async def test_one_answer_after_a_kill(rig, exam, reach, children):
    rig.settings["agents"]["main"]["spares"] = int(children)
    rig.settings["posting"]["timeout"] = "3s"
    await rig.start()
    await reach(rig, exam)
    await rig.kill(children=children)
    await rig.start()
    exam.gate.set()
    await exam.passed()
    assert await rig.stop() == 0
    assert rig.processes() == []


@with_and_without_children
async def test_a_kill_during_a_tool_call_does_not_run_it_again(rig, exam, shell, children):
    rig.settings["delivery"]["mid_turn"] = "wait"
    command = "echo ran >> runs; until [ -e go ]; do sleep 0.1; done"

    def script(request):
        if request.tool_result is None and "may already have run" not in request.prompt:
            return Tool("Bash", {"command": command})
        return exam.answer(request)

    rig.model.script = script
    await rig.start()
    thread = exam.ask()
    await exam.until((rig.workspace / "runs").exists)
    exam.ask("a follow-up that waits", thread)
    await exam.status_when(lambda status: status["queued"])
    await rig.kill(children=children)
    rig.model.script = exam.answer
    await rig.start()
    (rig.workspace / "go").touch()
    await exam.passed()
    assert (rig.workspace / "runs").read_text() == "ran\n"
    assert " ".join(rig.replies(thread)) == "A1 A2"
    assert bool(exam.asked("may already have run")) == children


async def test_an_agent_that_keeps_dying_is_parked_and_one_tap_revives_it(rig, in_process, exam):
    def die(request):
        rig.kill_agents()
        return "never heard"

    rig.model.script = die
    await rig.start()
    thread = exam.ask()
    [note] = await exam.until(lambda: rig.slack.posts(thread=thread))
    assert "4 times" in rig.slack.text_of(note) and len(rig.model.requests) == 4
    await exam.until(lambda: rig.slack.reactions(GENERAL, thread) == {"x"})
    rig.model.script = exam.answer
    await rig.slack.tap(GENERAL, note["ts"], "Retry")
    await exam.passed()


async def test_a_turn_that_restarts_the_bot_each_time_is_counted_on_disk(rig, exam, shell):
    rig.settings["delivery"]["resumes"] = 0
    wait = "until rm go; do sleep 0.1; done"
    rig.model.script = lambda _: Tool("Bash", {"command": f"{wait}; kill {rig.bot.pid}; sleep 60"})
    await rig.start()
    thread = exam.ask()
    for earlier in range(2):  # The first is excused, and the second counted.
        await exam.until(lambda earlier=earlier: rig.model.requests[earlier:])
        # A stop that comes before the turn's step is on record is always excused.
        await exam.status_when(lambda status: any(each.get("step") for each in status["working"]))
        (rig.workspace / "go").touch()
        await exam.until(lambda: not rig.running)
        await rig.start()
    [note] = await exam.until(lambda: rig.replies(thread))
    assert "broke off" in note and len(rig.model.requests) == 2


async def test_a_prompt_that_starts_no_turn_is_sent_again_to_a_new_session(rig, in_process, exam):
    rig.settings["delivery"]["confirm_within"] = "4s"
    await rig.start()
    thread = exam.ask()
    await exam.passed()
    frozen = rig.processes("claude")
    for process in frozen:
        process.suspend()
    exam.ask("", thread)
    await exam.passed()
    assert "Q1" in rig.model.requests[-1].history
    assert not all(map(psutil.Process.is_running, frozen))


async def test_what_a_crashed_bot_left_running_is_cleared_at_the_next_start(rig, exam, shell):
    detach = Tool("Bash", {"command": "nohup sleep 600 >/dev/null 2>&1 &"})
    replies = iter([detach, "A1", "A2"])
    rig.model.script = lambda request: next(replies)
    rig.settings["watchdog"] = {"build_for": "1ms"}  # A build would be left to finish.
    await rig.start()
    thread = exam.ask()
    await exam.passed()
    exam.ask("", thread)  # The watch on a build begins after its answer. By the next, it is over.
    await exam.passed()
    [sleeper] = rig.processes("sleep")
    await rig.kill()
    assert sleeper in rig.processes()
    await rig.start()
    assert sleeper not in rig.processes()


async def test_a_message_that_arrives_during_shutdown_neither_hangs_it_nor_is_lost(rig, exam):
    await rig.start()
    exam.ask()
    await exam.passed()
    rig.bot.terminate()
    for _ in range(3):
        exam.ask()
        await asyncio.sleep(0.01)
    assert await asyncio.wait_for(rig.bot.wait(), 60) == 0
    await rig.start()
    await exam.passed()


async def test_an_agent_is_told_that_its_background_work_was_cut_off(rig, exam, shell):
    job = Tool("Bash", {"command": "sleep 600", "run_in_background": True})
    replies = iter([job, "Started.", "It was cut off."])
    rig.model.script = lambda request: next(replies)
    await rig.start()
    thread = rig.mention("build it")["ts"]
    await exam.status_when(
        lambda status: "background work" in status["text"] and not status["posts"]
    )
    await rig.kill(children=True)
    await rig.start()
    await exam.until(lambda: rig.replies(thread) == ["Started.", "It was cut off."])
    assert "background work" in rig.model.requests[-1].prompt


async def test_three_tasks_finish_in_priority_order_through_a_kill(rig, exam):
    cards = [{"id": name, "title": name, "priority": name} for name in ("low", "urgent", "normal")]
    finished = []

    async def script(request):
        if request.tool_result is not None:
            return "All done." if "Next: nothing" in request.tool_result else "Going on."
        if not (task := re.search(r"next task is (\w+)", request.prompt)):
            return Tool(TRACK, {"tasks": cards})
        if task[1] == "normal" and not exam.gate.is_set():
            await exam.gate.wait()
            return "never heard"
        finished.append(task[1])
        return Tool(TRACK, {"tasks": [{"id": task[1], "status": "done"}]})

    rig.model.script = script
    await rig.start()
    thread = rig.mention("do these")["ts"]
    await exam.until(lambda: exam.asked("next task is normal"))
    await rig.kill(children=True)
    exam.gate.set()
    await rig.start()
    await exam.until(lambda: "All done." in rig.replies(thread))
    await exam.at_rest()
    assert rig.replies(thread) == ["Going on.", "All done."]
    assert finished == ["urgent", "normal", "low"]


async def test_an_agent_is_told_of_a_build_that_a_crash_has_cost_it(rig, exam, shell):
    build = Tool("Bash", {"command": "nohup sleep 600 >/dev/null 2>&1 &"})
    replies = iter([build, "Building.", "It was cut off."])

    async def script(request):
        if request.tool_result is not None:
            await exam.gate.wait()
        return next(replies)

    rig.settings["watchdog"] = {"resume_within": "1s"}
    rig.model.script = script
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.until(lambda: rig.model.requests[1:])
    await rig.kill()
    exam.gate.set()
    await rig.start()
    await exam.until(lambda: "It was cut off." in rig.replies(thread))
    await exam.at_rest()
    assert rig.replies(thread) == ["Building.", "It was cut off."]
