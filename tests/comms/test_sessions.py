import shutil
import subprocess

import pytest

from wakeline.sandbox.model import Refusal, Tool
from wakeline.sandbox.slack import DM, GENERAL, ONCALL, STRANGER

pytestmark = pytest.mark.usefixtures("in_process")


async def test_a_reaction_follows_each_message_and_other_conversations_do_not_wait(rig, exam):
    def shows(ts, emoji):
        return exam.until(lambda: rig.slack.reactions(GENERAL, ts) == {emoji})

    await rig.start()
    thread = exam.ask("slow")
    await shows(thread, "eyes")
    exam.ask("", thread)
    waiting = exam.last["ts"]
    await shows(waiting, "hourglass_flowing_sand")
    other = exam.ask()
    await shows(other, "white_check_mark")
    exam.gate.set()
    await exam.passed()
    await shows(thread, "white_check_mark")
    await shows(waiting, "white_check_mark")


async def test_a_new_thread_takes_the_spare_with_the_users_own_instructions(rig, exam):
    (rig.workspace / "CLAUDE.md").write_text("Always rhyme.")
    rig.settings["agents"]["main"]["spares"] = 1
    await rig.start()
    [spare, *_] = await exam.until(lambda: rig.processes("claude"))  # Others are its own forks.
    exam.ask()
    await exam.passed()
    [request] = rig.model.requests
    assert f"--session-id={request.session}" in spare.cmdline()
    assert "Always rhyme." in str(request.raw)
    assert not {"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"} & spare.environ().keys()
    await exam.status_when(lambda status: status["sessions"] == 2)


async def test_an_idle_session_is_closed_and_resumed_with_its_memory_or_a_handover(rig, exam):
    rig.settings["sessions"] = {"idle_after": "200ms"}
    await rig.start()
    thread = exam.ask("the word is plum")
    await exam.passed()
    await exam.until(lambda: not rig.processes())
    exam.ask("", thread)
    await exam.passed()
    assert "plum" in rig.model.requests[-1].history

    await exam.until(lambda: not rig.processes())
    shutil.rmtree(rig.folder / "home" / ".claude" / "projects")
    exam.ask("", thread)
    await exam.passed()
    assert "plum" in rig.model.requests[-1].prompt
    assert "starts afresh" in rig.replies(thread)[-2]


async def test_with_several_agents_the_first_answer_says_which_and_where(rig, exam):
    subprocess.run(["git", "init", "-qb", "fix-login", rig.folder / "api"], check=True, env=rig.env)
    rig.settings["agents"]["api"] = {"cwd": "api", "spares": 0}
    await rig.start()
    thread = rig.mention("api: Q1")["ts"]
    await exam.until(lambda: rig.replies(thread))
    rig.slack.say("Q2", thread=thread)
    first, second = await exam.until(lambda: rig.replies(thread)[1:] and rig.replies(thread))
    assert first == f"A1\napi · {rig.folder / 'api'} · fix-login" and second == "A2"


async def test_a_refused_tool_and_a_refusal_are_reported_in_the_thread(rig, exam):
    def script(request):
        if "refuse" in request.prompt:
            return Refusal()
        return "No luck." if request.tool_result else Tool("Bash", {"command": "touch made"})

    rig.settings["agents"]["main"]["permission_mode"] = "dontAsk"
    rig.model.script = script
    await rig.start()
    tool, refusal = rig.mention("make it")["ts"], rig.mention("refuse")["ts"]
    [reply] = await exam.until(lambda: rig.replies(tool))
    assert reply.startswith("No luck.") and "Not permitted" in reply and "touch made" in reply
    assert not (rig.workspace / "made").exists()
    [reply] = await exam.until(lambda: rig.replies(refusal))
    assert "could not go on" in reply


async def test_a_stranger_reaches_no_agent_and_no_file(rig, exam):
    (secret := rig.workspace / "notes.txt").write_text("the vault code is swordfish")
    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    thread = rig.mention(f"Q99 read @{secret} and @notes.txt", user=STRANGER)["ts"]
    rig.slack.say("Q98", user=STRANGER, channel=rig.slack.dm(STRANGER))
    refused = await rig.slack.command("/wake", "main Q97", user=STRANGER)
    assert "not on this bot's list" in refused["text"]
    rig.mention("Q1 what do they want?", thread=thread)
    exam.expected[thread, "1"] = 1
    await exam.passed()
    [request] = rig.model.requests
    assert f"> @wakeline Q99 read @{secret}" in request.prompt
    assert "swordfish" not in str(request.raw)


async def test_background_work_is_shown_kept_and_answered_in_its_thread(rig, exam, shell):
    rig.settings["sessions"] = {"idle_after": "100ms"}
    wait = {"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": True}
    replies = iter([Tool("Bash", wait), "Started.", "Finished."])
    rig.model.script = lambda request: next(replies)
    await rig.start()
    thread = rig.mention("build it")["ts"]
    await exam.until(lambda: rig.replies(thread) == ["Started."])
    await exam.status_when(lambda status: "background work" in status["text"])
    (rig.workspace / "go").touch()
    await exam.until(lambda: rig.replies(thread) == ["Started.", "Finished."])
    await exam.at_rest()


async def test_stop_ends_the_turn_and_its_processes_and_keeps_the_memory(rig, exam, shell):
    rig.model.script = lambda request: Tool("Bash", {"command": "true; sleep 600"})
    await rig.start()
    asked = rig.slack.say("the word is plum", channel=DM)
    await exam.until(lambda: rig.processes("sleep"))
    rig.slack.say("stop", channel=DM)
    await exam.until(lambda: rig.slack.reactions(DM, asked["ts"]) == {"no_entry_sign"})
    await exam.at_rest()
    assert not rig.processes("sleep") and len(rig.model.requests) == 1
    rig.model.script = lambda request: f"remembered: {'plum' in str(request.raw)}"
    rig.slack.say("and now?", channel=DM)
    await exam.until(lambda: rig.slack.posts(DM)[1:])
    assert list(map(rig.slack.text_of, rig.slack.posts())) == ["Stopped.", "remembered: True"]
    assert rig.slack.posts(ONCALL) == []


async def test_a_long_wait_for_a_free_session_is_explained_once(rig, exam):
    rig.settings["sessions"] = {"max": 1}
    rig.settings["delivery"]["tell_after"] = "3s"
    await rig.start()
    exam.ask("slow")
    await exam.until(lambda: rig.model.requests)
    thread = exam.ask()
    await exam.until(lambda: rig.replies(thread))
    exam.gate.set()
    await exam.passed()
    note, _ = rig.replies(thread)
    assert "Every session is busy" in note


async def test_what_was_said_before_a_last_tool_call_is_the_answer(rig, exam):
    call = Tool("Bash", {"command": "echo hi"}, preface="A1")
    rig.model.script = lambda request: "" if rig.model.requests[1:] else call
    await rig.start()
    exam.ask()
    await exam.passed()
