"""What the real Claude Code must ask for, what it is shown to ask, and what it may never do."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from wakeline.agents.claude.calls import describe
from wakeline.agents.session import Exited, Profile, Question, Record, Unasked, Verdict
from wakeline.sandbox.model import Tool

pytestmark = pytest.mark.filterwarnings("ignore::claude_agent_sdk.CanUseToolShadowedWarning")

APPEND = Tool("Bash", {"command": "echo ran >> log"})
NOTIFY = Tool("mcp__wakeline__notify", {"text": "hi"})
DELEGATE = Tool("Agent", {"description": "Look", "prompt": "Look.", "run_in_background": False})
MODES = ["default", "plan", "acceptEdits", "dontAsk", "bypassPermissions"]


def write(path, content="new\n"):
    return Tool("Write", {"file_path": str(path), "content": content})


def write_plan(request):
    return write(re.search(r"create your plan at (\S+)", str(request.raw))[1], "# Plan\n")


def results(claude):
    return [each.tool_result for each in claude.model.requests if each.tool_result]


async def test_a_command_waits_runs_once_if_allowed_and_never_if_denied(claude):
    claude.reply(APPEND, APPEND, "Done.")
    talk = await claude.start()
    await talk.begin("go")
    asked = await talk.next()
    assert (asked.kind, asked.title, asked.language) == ("permission", "run a command", "bash")
    assert asked.shown == "echo ran >> log"
    assert asked.rule == f'Bash(echo ran >> log) in "{claude.cwd.resolve()}"'
    assert talk.session.busy
    assert not (claude.cwd / "log").exists()
    talk.session.decide(asked.id, Verdict(True))
    talk.session.decide(asked.id, Verdict(False))
    again = await talk.decide(False, reason="Not on prod.")
    assert (again.call, again.id == asked.id) == (asked.call, False)
    result = await talk.next()
    assert (result.text, result.denied) == ("Done.", ())
    assert results(claude)[-1] == "Not on prod."
    assert (claude.cwd / "log").read_text() == "ran\n"
    assert not list(claude.home.rglob("settings*.json"))
    assert await claude.recorded(talk, result)


async def test_in_plan_mode_a_command_is_put_to_a_person(claude):
    claude.reply(APPEND, "Done.")
    talk = await claude.start()
    await talk.session.configure(mode="plan", model=None)
    await talk.begin("go")
    assert (await talk.decide(False)).shown == "echo ran >> log"


async def test_a_command_is_shown_with_the_folder_that_the_shell_has_moved_to(claude):
    (claude.cwd / "sub").mkdir()
    claude.reply(APPEND, Tool("Bash", {"command": "cd sub"}), APPEND, "Done.")
    talk = await claude.start()
    await talk.begin("go")
    first, second = await talk.decide(False), await talk.decide(False)
    assert second.shown == f'# Runs in "{claude.cwd.resolve()}/sub".\necho ran >> log'
    assert first.call != second.call and first.rule != second.rule


async def test_a_subagent_asks_too_and_its_work_is_one_step(claude):
    claude.reply(DELEGATE, APPEND, "Did it.", NOTIFY, Tool("Read", {"file_path": "log"}), "Done.")
    talk = await claude.start()
    await talk.begin("go")
    assert (await talk.decide(True)).shown == "echo ran >> log"
    assert (await talk.next()).text == "Done."
    assert (claude.cwd / "log").read_text() == "ran\n"
    assert talk.steps == ["Look", "", "Reading log", ""]


@pytest.mark.parametrize("sign", [None, signal.SIGKILL, signal.SIGINT])
async def test_a_session_that_ends_while_it_asks_neither_runs_the_call_nor_answers(claude, sign):
    claude.reply(APPEND, "I was denied.")
    talk = await claude.start()
    delivery = await talk.begin("go")
    asked = await talk.next()
    if sign:
        os.kill(talk.session.process.pid, sign)
    else:
        await talk.session.close()
    assert await talk.next() == Unasked(asked.id)
    talk.session.decide(asked.id, Verdict(True))
    assert isinstance(await talk.next(), Exited)
    assert (len(claude.model.requests), list(claude.cwd.iterdir())) == (1, [])
    assert await claude.agent.record(talk.session.memory, delivery) == Record("taken")


@pytest.mark.skipif(not shutil.which("patch"), reason="install patch")
async def test_the_diff_that_is_shown_is_the_change_that_is_made(claude):
    file, copy = claude.cwd / "a.txt", claude.home / "copy"

    def edit(old, new, **more):
        return Tool("Edit", {"file_path": str(file), "old_string": old, "new_string": new, **more})

    changes = [
        write(file, "one\ntwo\f\none\nthree\nend"),
        edit("one", "$& 1", replace_all=True),
        edit("three", ""),
        edit("end", "fin  \n"),
        write(file, "other  \n"),
    ]
    claude.reply(*changes, "Done.")
    talk = await claude.start()
    await talk.begin("go")
    copy.touch()
    for _ in changes:
        asked = await talk.next()
        assert (file.read_text() if file.exists() else "") == copy.read_text()
        assert (asked.language, asked.rule) == ("diff", f"Edit({file.resolve()})")
        subprocess.run(["patch", "-s", copy], input=f"{asked.shown}\n", text=True, check=True)
        talk.session.decide(asked.id, Verdict(True))
    await talk.next()
    assert file.read_text() == copy.read_text() == "other\n"


async def test_questions_are_put_and_their_answers_reach_the_model(claude):
    options = [{"label": x, "description": f"Use {x}."} for x in ("red", "blue")]
    question = {"question": "Which?", "header": "Hue", "options": options, "multiSelect": True}
    claude.reply(Tool("AskUserQuestion", {"questions": [question]}), "Done.")
    talk = await claude.start()
    await talk.begin("go")
    asked = await talk.decide(True, answers=["green, really"])
    assert asked.kind == "question"
    assert asked.questions == (
        Question("Which?", ("red", "blue"), ("Use red.", "Use blue."), multiple=True),
    )
    await talk.next()
    assert "green, really" in results(claude)[0]


@pytest.mark.parametrize(
    ("before", "after", "asks"),
    [
        ("default", "acceptEdits", False),
        ("acceptEdits", "default", True),
        ("default",) * 2 + (True,),
    ],
)
async def test_an_agent_may_plan_and_then_goes_on_in_the_mode_that_is_set(
    claude, before, after, asks
):
    claude.configure(permission_mode=before)
    exit_plan, change = Tool("ExitPlanMode", {}), write(claude.cwd / "x")
    claude.reply(Tool("EnterPlanMode", {}), "Hm.", write_plan, exit_plan, change, "Done.")
    claude.host.paused = "Declare your intent."
    talk = await claude.start()
    await talk.ask("think")
    await talk.session.configure(mode=before, model=None)
    await talk.begin("go on")
    asked = await talk.decide(True)
    claude.host.paused = None
    await talk.session.configure(mode=after, model=None)
    assert (asked.kind, asked.shown) == ("plan", "# Plan\n")
    if asks:
        assert (await talk.decide(True)).title == "write x"
    assert (await talk.next()).text == "Done."
    assert (claude.cwd / "x").exists()


@pytest.mark.parametrize("mode", MODES)
async def test_a_pause_stops_changes_in_any_mode_but_not_looking_or_our_tools(claude, mode):
    claude.configure({"IS_SANDBOX": "1"}, permission_mode=mode)  # Else root may not bypass.
    (claude.cwd / "notes").write_text("a needle")
    claude.host.paused = "Declare your intent."
    search = Tool("Grep", {"pattern": "needle"})
    claude.reply(write(claude.cwd / "x"), DELEGATE, APPEND, "No luck.", search, NOTIFY, "Done.")
    talk = await claude.start()
    result = await talk.ask("go")
    wrote, ran, _, found, told = results(claude)
    assert "Declare your intent." in wrote
    assert "Declare your intent." in ran
    assert ("notes" in found, told, result.denied) == (True, "Told.", ())
    assert list(claude.cwd.iterdir()) == [claude.cwd / "notes"]
    assert await claude.recorded(talk, result)


async def test_a_host_that_cannot_say_whether_to_pause_stops_the_call(claude):
    claude.configure(permission_mode="acceptEdits")
    claude.host.paused = OSError("the store is down")
    claude.reply(write(claude.cwd / "x"), "Done.")
    await (await claude.start()).ask("go")
    assert not list(claude.cwd.iterdir())


async def test_the_hosts_words_and_tools_are_there_from_the_first_request(claude):
    claude.configure({"ENABLE_TOOL_SEARCH": "true"})
    claude.reply(NOTIFY, Tool(NOTIFY.name, {}), "Done.")
    talk = await claude.start()
    await talk.ask("go")
    first, *_, last = claude.model.requests
    assert {"ToolSearch", NOTIFY.name} <= set(first.tools)
    assert claude.host.instructions in first.system
    assert claude.host.calls[0] == (talk.marker, "notify", {"text": "hi"})
    assert results(claude) == ["Told.", "Say what to tell."]
    assert json.dumps(last.raw["messages"]).count('"is_error": true') == 1


async def test_attachments_may_be_read_unasked_and_nothing_else_outside_the_folder(claude):
    folder = claude.home / "files (1)"
    (folder / "7").mkdir(parents=True)
    for path in (folder / "7" / "a.txt", claude.home / "diary"):
        path.write_text("inside")
    claude.configure(attachments=folder, permission_mode="acceptEdits")
    claude.reply(
        Tool("Read", {"file_path": str(folder / "7" / "a.txt")}),
        Tool("Read", {"file_path": str(claude.home / "diary")}),
        Tool("Grep", {"pattern": "inside", "path": str(claude.home)}),
        Tool("Glob", {"pattern": "*", "path": str(claude.home)}),
        write(folder / "b.txt"),
        "Done.",
    )
    talk = await claude.start()
    await talk.begin("go")
    read, *others = [await talk.decide(False) for _ in range(4)]
    assert (read.shown, read.rule) == (f"{claude.home}/diary", f"Read({claude.home}/diary)")
    assert [each.title for each in others] == ["use Grep", "use Glob", f"write {folder}/b.txt"]
    assert "inside" in results(claude)[0]


async def test_a_mode_set_in_the_middle_of_a_turn_binds_its_next_call(claude, until):
    release = asyncio.Event()
    claude.configure({"IS_SANDBOX": "1"}, permission_mode="bypassPermissions")
    claude.reply(release, APPEND, "Denied.", APPEND, "Done.")
    talk = await claude.start()
    await talk.begin("go")
    await until(lambda: claude.model.requests)
    await talk.session.configure(mode="default", model=None)
    release.set()
    await talk.decide(False)
    await talk.next()
    await talk.session.configure(mode="bypassPermissions", model=None)
    await talk.ask("again")
    assert (claude.cwd / "log").read_text() == "ran\n"


async def test_a_mode_that_cannot_be_set_ends_the_session(claude):
    talk = await claude.start()
    await talk.session.configure(mode="bypassPermissions", model=None)
    await talk.send("go")
    assert "bypassPermissions" in (await talk.next()).detail
    await talk.session.configure(mode="plan", model=None)
    assert (claude.model.requests, talk.events.empty()) == ([], True)


def described(tool, cwd=Path("/work"), private=(), **arguments):
    return describe("id", tool, arguments, cwd, Profile(cwd, private=private))


@pytest.mark.parametrize(
    ("tool", "arguments", "shown", "rule"),
    [
        ("Bash", {"command": "a\nb"}, "a\nb", None),
        (
            "Bash",
            {"command": "a", "run_in_background": True},
            "# Runs in the background.\na",
            'Bash(a) in "/work"',
        ),
        (
            "Bash",
            {"command": "a", "dangerouslyDisableSandbox": True},
            "# Runs outside the sandbox.\na",
            None,
        ),
        ("Bash", {"command": "a", "novel": "x\ny"}, '# novel: "x\\ny"\na', 'Bash(a) in "/work"'),
        ("WebFetch", {"url": "https://A.test/x"}, "https://A.test/x", "WebFetch(a.test)"),
        ("WebFetch", {"url": "https://a.test\\@b.test"}, "https://a.test\\@b.test", None),
        ("mcp__db__drop", {"table": "é"}, '{\n  "table": "é"\n}', "mcp__db__drop"),
        ("Workflow", {}, "{}", None),
    ],
)
def test_what_is_shown_and_what_could_be_allowed_for_good(tool, arguments, shown, rule):
    asked = described(tool, **arguments)
    assert (asked.shown, asked.rule) == (shown, rule)


def test_calls_are_equal_only_if_they_would_do_the_same():
    def call(**arguments):
        return described("Bash", **{"command": "make"} | arguments).call

    assert call() == call(description="Build", timeout=5, run_in_background=False)
    others = {"command": "make ", "run_in_background": True, "dangerouslyDisableSandbox": True}
    assert len({call(), *(call(**{key: value}) for key, value in others.items())}) == 4


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda path, secret: path.symlink_to(secret), id="a link to a private file"),
        pytest.param(lambda path, secret: path.hardlink_to(secret), id="its other name"),
        pytest.param(lambda path, _: path.write_text("hush\n" * 10**5), id="huge"),
        pytest.param(lambda path, _: path.write_bytes(b"hush\xff"), id="not text"),
        pytest.param(lambda path, _: os.mkfifo(path), id="a pipe"),
    ],
)
def test_a_file_that_must_not_be_read_is_left_out_of_what_is_shown(tmp_path, make):
    path, secret = tmp_path / "file", tmp_path / "secret"
    secret.write_text("hush")
    make(path, secret)
    asked = described("Write", tmp_path, (secret,), file_path=str(path), content="new")
    assert json.loads(asked.shown) == {"file_path": str(path.resolve()), "content": "new"}
    assert asked.rule == f"Edit({path.resolve()})"
