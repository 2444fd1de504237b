"""Real Claude Code is kept moving."""

import asyncio
import subprocess
from types import SimpleNamespace

import pytest

from wakeline.sandbox.model import Refusal, Tool
from wakeline.sandbox.slack import GENERAL

pytestmark = pytest.mark.usefixtures("in_process")

UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


@pytest.fixture
def settings():
    return {"watchdog": {"resume_within": "1s"}}


@pytest.fixture
def git(rig):
    def git(*arguments, folder=rig.workspace):
        who = ["-c", "user.name=you", "-c", "user.email=you@example.com"]
        return subprocess.check_output(
            ["git", *who, *arguments], cwd=folder, env=rig.env, text=True
        )

    git("init", "-q")
    git("commit", "-qm", "Begin", "--allow-empty")
    return git


def ours(name, **arguments):
    return Tool(f"mcp__wakeline__{name}", arguments)


def in_turn(*replies):
    """A script that gives these replies, and keeps to the last."""
    left = list(replies)
    return lambda request: left.pop(0) if left[1:] else left[0]


async def done(exam, thread, last):
    await exam.until(lambda: last in exam.rig.replies(thread))
    await exam.status_when(
        lambda s: not any(s[key] for key in ("working", "queued", "posts", "waits"))
    )
    return exam.rig.replies(thread)


async def test_a_worker_that_backgrounds_a_command_answers_in_the_turn_it_resumes_in(
    rig, exam, shell
):
    caller = in_turn(ours("delegate", task="Build"), "Handed over.", "It is built.")
    job = Tool("Bash", {"command": UNTIL_GO, "run_in_background": True})
    subagent = Tool("Agent", {"description": "Look", "prompt": "Look", "run_in_background": False})
    worker = in_turn(subagent, job, "Started.", "Built.")

    def script(request):
        if request.subagent:
            return "A subagent's word."
        return (caller if request.session == rig.model.requests[0].session else worker)(request)

    rig.model.script = script
    rig.settings["sessions"] = {"max": 1}  # The caller must give up its place.
    await rig.start()
    thread = rig.mention("go")["ts"]
    status = await exam.status_when(lambda status: "background work" in status["text"])
    assert [each["state"] for each in status["workers"]] == ["open"] and not exam.asked(
        "Your worker"
    )
    (rig.workspace / "go").touch()
    assert await done(exam, thread, "It is built.") == ["Handed over.", "It is built."]
    [report] = exam.asked("Your worker")
    assert report.prompt.endswith("has answered:\n\nBuilt.")


@pytest.mark.parametrize("reply", ["", Refusal()], ids=["blank", "refused"])
async def test_a_worker_that_has_no_answer_gives_none(rig, exam, reply):
    caller = in_turn(ours("delegate", task="Try"), "Handed over.", "No luck.")
    first = rig.model.requests
    rig.model.script = lambda request: (
        caller(request) if request.session == first[0].session else reply
    )
    await rig.start()
    await done(exam, rig.mention("go")["ts"], "No luck.")
    [report] = exam.asked("Your worker")
    assert "gave no answer" in report.prompt


async def test_an_isolated_worker_keeps_its_branch_and_its_uncommitted_work(rig, exam, shell, git):
    rig.model.script = in_turn(Tool("Bash", {"command": "echo new > draft"}), "Drafted.")
    await rig.start()
    thread = rig.mention("!delegate isolated draft it")["ts"]
    await exam.until(lambda: "Drafted." in "".join(rig.replies(thread)))
    [worker] = (await exam.status())["workers"]
    await rig.stop()
    [draft] = rig.folder.glob("worktrees/*/draft")
    assert git("branch", "--show-current", folder=draft.parent).strip() == worker["branch"]
    assert git("status", "--porcelain") == ""


async def test_a_conversation_that_starts_beside_another_is_offered_a_worktree(rig, exam, git):
    await rig.start()
    exam.ask("slow")
    await exam.until(lambda: rig.model.requests)
    thread = exam.ask("the word is plum")
    offer, _ = await exam.until(lambda: rig.replies(thread)[1:] and rig.slack.posts(thread=thread))
    await rig.slack.tap(GENERAL, offer["ts"], "Give it its own worktree")
    exam.ask("", thread)
    exam.gate.set()
    await exam.passed()
    last = exam.asked("Q3")[-1]
    assert (
        "plum" in last.history
        and "git worktree" in last.prompt
        and "wakeline/main-c2" in git("branch")
    )


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
async def test_an_agent_that_ends_its_turn_on_a_detached_build_is_woken(rig, exam, shell, restart):
    build = Tool("Bash", {"command": f"nohup sh -c '{UNTIL_GO}; touch built' >/dev/null 2>&1 &"})
    rig.model.script = in_turn(build, "Building.", "Built.")
    rig.settings["sessions"] = {"idle_after": "100ms"}
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.status_when(lambda status: status["waits"] and not status["working"])
    if restart:
        await rig.stop()
        await rig.start()
    (rig.workspace / "go").touch()
    assert await done(exam, thread, "Built.") == ["Building.", "Built."]
    assert (rig.workspace / "built").exists() and len(exam.asked("has ended")) == 1


async def test_it_is_not_woken_again_if_it_resumes_by_itself(rig, exam, shell):
    build = Tool("Bash", {"command": f"nohup sh -c '{UNTIL_GO}' >/dev/null 2>&1 &"})
    watcher = Tool("Bash", {"command": f"{UNTIL_GO}; sleep 0.5", "run_in_background": True})
    replies = in_turn(build, watcher, "Building.", "Built.")

    async def script(request):
        if (rig.workspace / "go").exists():  # Or its turn could be over between two looks.
            await exam.status_when(lambda status: not status["waits"])
        return replies(request)

    rig.model.script = script
    rig.settings["watchdog"]["resume_within"] = "30s"
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.status_when(lambda status: status["waits"])
    (rig.workspace / "go").touch()
    assert await done(exam, thread, "Built.") == ["Building.", "Built."]
    assert not exam.asked("has ended")


async def test_quiet_background_work_gets_one_nudge_that_says_what_was_seen(rig, exam, shell):
    rig.settings["watchdog"] = {"check_every": "300ms", "nudge_after": "3s"}
    job = Tool("Bash", {"command": "sleep 600", "run_in_background": True})
    rig.model.script = in_turn(job, "Waiting.", "It was stuck.")
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.until(lambda: "It was stuck." in rig.replies(thread))
    [nudge] = exam.asked("watchdog")
    assert "no commit" in nudge.prompt and "sleep 600" in nudge.prompt


async def test_a_hung_turn_is_continued_in_a_new_session(rig, exam):
    async def script(request):
        if "may already have run" not in request.prompt:
            await exam.gate.wait()
        return exam.answer(request)

    rig.settings["watchdog"] = {"check_every": "300ms", "nudge_after": "3s"}
    rig.model.script = script
    await rig.start()
    exam.ask()
    await exam.passed()
    assert "its turn has hung" in rig.log


async def test_a_build_that_ends_while_its_agent_answers_something_else_wakes_it(rig, exam, shell):
    build = Tool("Bash", {"command": f"nohup sh -c '{UNTIL_GO}' >/dev/null 2>&1 &"})
    replies = in_turn(build, "Building.", "Not yet.", "Built.")

    async def script(request):
        if "is it done" in request.prompt:
            (rig.workspace / "go").touch()
            await exam.status_when(lambda status: not status["waits"])
        return replies(request)

    rig.model.script = script
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.status_when(lambda status: status["waits"])
    rig.slack.say("is it done?", thread=thread)
    assert await done(exam, thread, "Built.") == ["Building.", "Not yet.", "Built."]


async def test_a_quiet_command_in_a_turn_of_the_agents_own_is_no_hang(rig, exam, shell):
    rig.settings["watchdog"] = {"check_every": "300ms", "nudge_after": "3s"}
    job = Tool("Bash", {"command": UNTIL_GO, "run_in_background": True})
    quiet = Tool("Bash", {"command": "tail -f /dev/null", "timeout": 5000})
    rig.model.script = in_turn(job, "Waiting.", quiet, "Done.")
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.until(lambda: rig.replies(thread))
    (rig.workspace / "go").touch()
    await exam.until(lambda: "Done." in "".join(rig.replies(thread)))
    assert "its turn has hung" not in rig.log


async def test_a_quiet_command_that_ends_while_the_watchdog_waits_for_the_store_is_no_hang(
    rig, exam, shell
):
    rig.settings["watchdog"] = {"check_every": "1h", "nudge_after": "200ms"}
    quiet = Tool("Bash", {"command": "mkfifo pipe; cat pipe"})

    async def script(request):
        if request.tool_result is None:
            return quiet
        await exam.gate.wait()
        return "A1"

    rig.model.script = script
    await rig.start()
    exam.ask()
    await exam.until(lambda: rig.processes("cat"))
    bot = rig.desk.bot
    [seat] = bot.pool.working(also=()).values()
    await exam.until(lambda: seat.step)
    await bot.watchdog.step()
    await asyncio.sleep(0.3)  # Longer than `nudge_after`.

    async def run_once_it_has_ended(job, *arguments):
        if seat in arguments:
            (rig.workspace / "pipe").write_text("")
            await exam.until(lambda: not seat.step)
        return await bot.store.run(job, *arguments)

    bot.watchdog._store = SimpleNamespace(run=run_once_it_has_ended)
    await bot.watchdog.step()
    assert "its turn has hung" not in rig.log
    exam.gate.set()
    await exam.passed()


async def test_a_worker_held_by_a_quiet_detached_process_is_nudged_and_then_reported(
    rig, exam, shell
):
    rig.settings["watchdog"] = {"check_every": "300ms", "nudge_after": "2s"}
    build = Tool("Bash", {"command": "nohup sleep 120 >/dev/null 2>&1 &"})
    rig.model.script = in_turn(build, "Building.")
    await rig.start()
    thread = rig.mention("!delegate build it")["ts"]
    await exam.until(lambda: "seems stuck" in "".join(rig.replies(thread)))
    [nudge] = exam.asked("watchdog")
    assert "sleep 120" in nudge.prompt
    await rig.cli("stop", "all")


async def test_a_caller_that_keeps_the_only_place_does_not_shut_out_its_worker(rig, exam):
    caller = in_turn(
        ours("wait_for", path="report"), ours("delegate", task="Report"), "Waiting.", "Read."
    )
    first = rig.model.requests
    rig.model.script = lambda request: (
        caller(request) if request.session == first[0].session else "Reported."
    )
    rig.settings["sessions"] = {"max": 1}
    await rig.start()
    rig.mention("go")
    [report] = await exam.until(lambda: exam.asked("Your worker"))
    assert report.prompt.endswith("Reported.")


async def test_a_watched_build_outlives_a_move_to_a_worktree(rig, exam, shell, git):
    build = Tool("Bash", {"command": f"nohup sh -c '{UNTIL_GO}; touch built' >/dev/null 2>&1 &"})
    rig.model.script = in_turn(build, "Building.", "Moved.", "Built.")
    await rig.start()
    thread = rig.mention("go")["ts"]
    await exam.status_when(lambda status: status["waits"])
    await rig.cli("isolate", "c1")
    rig.slack.say("go on", thread=thread)
    await exam.until(lambda: "Moved." in rig.replies(thread))
    (rig.workspace / "go").touch()
    await done(exam, thread, "Built.")
    assert (rig.workspace / "built").exists()
