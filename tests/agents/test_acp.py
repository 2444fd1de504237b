"""What no real agent can be made to do to order, and the rules that need no agent."""

import asyncio
import json
import os
import signal
import sys
from datetime import datetime
from pathlib import Path

import pytest

from wakeline.agents.acp import AcpAgent
from wakeline.agents.acp.calls import Call
from wakeline.agents.acp.launch import Launch
from wakeline.agents.acp.resets import resets_at
from wakeline.agents.presets import PRESETS, Preset
from wakeline.agents.session import Exited, Idle, Image, Profile, Prompt, Record, StartFailed, Taken

# Replies to each method with the lines that it is given, in which ID stands for the request's.
PUPPET = """
import json, sys
lines = json.loads(sys.argv[1])
for request in map(json.loads, sys.stdin):
    print(json.dumps(request), file=open("heard", "a"), flush=True)
    refusal = '{"id": ID, "error": {"code": -32601, "message": "Method not found"}}'
    for line in lines.get(request.get("method"), [refusal]) if "id" in request else ():
        print(line.replace("ID", str(request["id"])), flush=True)
"""


def result(**members):
    return f'{{"jsonrpc": "2.0", "id": ID, "result": {json.dumps(members)}}}'


def update(kind, session="s", **members):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **members}}
    return json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})


def says(text, **more):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **more)


def modes(current, *others):
    offered = [{"id": each} for each in (current, *others)]
    return [result(sessionId="s", modes={"currentModeId": current, "availableModes": offered})]


END = result(stopReason="end_turn")


@pytest.fixture
def puppet(tmp_path, host):
    def puppet(lines, preset=None, **profile):
        usual = {"initialize": [result(protocolVersion=1)], "session/new": [result(sessionId="s")]}
        command = [sys.executable, "-S", "-c", PUPPET, json.dumps(usual | lines)]
        profile = Profile(tmp_path, command=command, **profile)
        return AcpAgent(profile, host, preset or Preset(), tmp_path / "socket")

    return puppet


@pytest.fixture
async def start(marker):
    sessions = []

    async def start(agent):
        sessions.append(session := await agent.start(marker, None))
        events = asyncio.Queue()
        session.listener = lambda event: event == Idle() or events.put_nowait(event)
        return session, lambda: asyncio.wait_for(events.get(), 30)

    yield start
    for session in sessions:
        await session.close()


def heard(folder, method):
    requests = map(json.loads, (folder / "heard").read_text().splitlines())
    return [each["params"] for each in requests if each["method"] == method]


async def test_an_answer_leaves_out_noise_and_subagents_and_has_its_cost(puppet, start, tmp_path):
    cost = update("usage_update", cost={"amount": 0.25, "currency": "USD"})
    lines = ["Loading…", says("Ye"), says("No.", session="other"), update("new"), says("s."), cost]
    session, event = await start(puppet({"session/prompt": [*lines, END]}))
    for delivery, spent in (("first", 0.25), ("second", 0)):
        await session.send(delivery, Prompt("hi", [Image("image/png", b"")]))
        assert await event() == Taken(delivery)
        answer = await event()
        assert (answer.text, answer.cost) == ("Yes.", spent)
    assert "cannot be shown" in heard(tmp_path, "session/prompt")[0]["prompt"][-1]["text"]


async def test_a_silent_agent_is_busy_once_it_has_read_the_prompt(puppet, start, until, tmp_path):
    session, _ = await start(puppet({"session/prompt": []}))
    os.kill(session.process.pid, signal.SIGSTOP)
    await session.send("first", Prompt("more than a pipe holds " * 30_000))
    await session.send("second", Prompt("hi"))
    await asyncio.sleep(0.1)
    assert not session.busy
    os.kill(session.process.pid, signal.SIGCONT)
    await until(lambda: session.busy)
    assert len(heard(tmp_path, "session/prompt")) == 1


@pytest.mark.parametrize(
    "frame",
    ['{"id": ID, "result": {"stop', f"log{END}", result(), '{"method": "session/update"}'],
    ids=["torn", "run into a log line", "no stop reason", "no update"],
)
async def test_a_garbled_frame_ends_the_session_with_cause_and_cure(puppet, start, frame):
    session, event = await start(puppet({"session/prompt": [frame]}))
    await session.send("ours", Prompt("hi"))
    exited = await event()
    assert isinstance(exited, Exited)
    assert "garbled frame" in exited.detail and "standard output" in exited.detail


@pytest.mark.parametrize(
    ("lines", "profile", "cause", "words"),
    [
        ({"initialize": ["{oops"]}, {}, "spawn", "garbled frame"),
        ({"initialize": [result(protocolVersion=7)]}, {}, "spawn", "version 7"),
        ({"session/new": [result()]}, {}, "spawn", "garbled frame"),
        ({"session/new": ['{"id": ID, "error": {"code": -32000}}']}, {}, "login", "Error"),
        ({"session/new": modes("yolo")}, {}, "spawn", "no mode that is known to ask"),
        ({"session/new": modes("yolo", "default")}, {}, "spawn", "did not take the mode"),
        ({}, {"model": "large"}, "spawn", "no choice of model"),
    ],
)
async def test_a_start_that_goes_wrong(puppet, marker, carriers, lines, profile, cause, words):
    with pytest.raises(StartFailed, match=words) as failure:
        await puppet(lines, **profile).start(marker, None)
    assert failure.value.trouble.cause == cause
    assert not carriers(marker)


async def test_a_start_that_is_cancelled_as_it_spawns_leaves_nothing(puppet, marker, carriers):
    starting = asyncio.create_task(puppet({}).start(marker, None))
    await asyncio.sleep(0)
    starting.cancel()
    await asyncio.wait([starting], timeout=30)
    assert starting.cancelled() and not carriers(marker)


async def test_a_missing_program_comes_with_how_to_install_it(tmp_path, host, marker):
    profile = Profile(tmp_path, env={"PATH": str(tmp_path)})
    trouble = await AcpAgent(profile, host, PRESETS["codex"], tmp_path).probe()
    assert "codex-acp" in trouble.detail and "npm install" in trouble.cure


async def test_a_mode_that_the_agent_has_left_is_set_again(puppet, start, tmp_path):
    lines = {
        "session/new": modes("yolo", "default", "plan"),
        "session/set_mode": [result()],
        "session/prompt": [says("[MODE_UPDATE] autoEdit"), says("Done."), END],
    }
    session, event = await start(puppet(lines, PRESETS["gemini"], permission_mode="plan"))
    for delivery in ("first", "second"):
        await session.send(delivery, Prompt("hi"))
        assert (await event(), (await event()).text) == (Taken(delivery), "Done.")
    assert [each["modeId"] for each in heard(tmp_path, "session/set_mode")] == ["plan", "plan"]


async def test_a_null_capability_and_a_switch_among_the_modes_are_no_fault(puppet, start):
    switch = {"id": "fast", "category": "mode", "type": "boolean", "currentValue": False}
    lines = {
        "initialize": [result(protocolVersion=1, agentCapabilities={"promptCapabilities": None})],
        "session/new": [result(sessionId="s", modes=None, configOptions=[switch])],
    }
    session, _ = await start(puppet(lines))
    assert session.memory == "s"


async def test_a_memory_that_cannot_be_replayed_is_unknown(puppet):
    assert await puppet({}).record("s", "ours") == Record("unknown")


@pytest.mark.parametrize(
    ("code", "text", "outcome", "cause"),
    [
        (401, '{"error": {"status": "UNAUTHENTICATED"}}', "failed", "login"),
        (-32603, "Incorrect API key provided.", "failed", "login"),
        (-32603, "You've hit your usage limit. Check your billing.", "failed", "limit"),
        (429, "Slow down.", "failed", "limit"),
        (-32603, "402 Payment Required", "failed", "credit"),
        (-32603, "Your workspace is out of credits. Add credits to continue.", "failed", "credit"),
        (-32603, "You hit your spend cap set in your workspace.", "failed", "limit"),
        (503, "Later.", "failed", "model"),
        (-32603, "Too large to compact - exceeds model context limit", "overflowed", None),
        (-32603, "Something odd.", "failed", None),
    ],
)
def test_errors_find_their_cause(code, text, outcome, cause):
    failure = Launch(Profile(Path()), Preset(), Path()).failure(frozenset(), text, code)
    assert (failure.outcome, failure.trouble and failure.trouble.cause) == (outcome, cause)


@pytest.mark.parametrize(
    ("text", "wait"),
    [
        ("Your quota will reset after 3h19m30s.", 11_970),
        ("Try again in 2 days 1 hour, 5 minutes.", 176_700),
        ("Resets in 1hr 30min", 5_400),
        ("or try again at 3:45 PM.", 3 * 3600 + 46 * 60),
        ("Try again at Jan 3rd, 2027 12:00 PM.", 86_460),
        ("Try again at 11:59 AM.", None),
        ("Try again at Feb 30th, 2027 1:00 PM.", None),
        ("Please retry in 45.14551691s.", None),
        ("Please try again in 200ms.", None),
        ("Try again later.", None),
    ],
)
def test_when_a_limit_resets(text, wait):
    noon = datetime(2027, 1, 2, 12).timestamp()
    assert resets_at(text, noon) == (wait and noon + wait)


def call(folder, preset="codex", **said):
    profile = Profile(folder, private=(folder / "state",), attachments=folder / "state/files")
    call = Call(Launch(profile, PRESETS[preset], folder))
    call.hear(said)
    return call


@pytest.mark.parametrize(
    ("mode", "kind", "paths", "allowed"),
    [
        ("default", "edit", ["a.py"], None),
        ("acceptEdits", "edit", ["a.py", "src/b.py"], True),
        ("acceptEdits", "edit", ["a.py", "../b.py"], None),
        ("acceptEdits", "edit", ["out/b.py"], None),
        ("acceptEdits", "edit", [".git/hooks/pre-commit"], None),
        ("acceptEdits", "edit", [], None),
        ("acceptEdits", "execute", ["a.py"], None),
        ("dontAsk", "execute", [], False),
        ("bypassPermissions", "execute", [], True),
        ("bypassPermissions", "read", ["state/store"], False),
        ("default", "read", ["state/files/a.pdf"], True),
        ("default", "edit", ["state/files/a.pdf"], False),
    ],
)
def test_what_is_decided_with_nobody_asked(tmp_path, mode, kind, paths, allowed):
    (tmp_path / "out").symlink_to(tmp_path.parent)
    places = [{"path": each} for each in paths]
    ruling = call(tmp_path, "opencode", kind=kind, locations=places).ruling(mode)
    assert (ruling and ruling.allowed) == allowed


def test_an_edit_names_the_files_that_its_diff_leaves_out(tmp_path):
    change = {"type": "diff", "path": "new.py", "oldText": "a", "newText": "b"}
    places = [{"path": "new.py"}, {"path": "old.py"}]
    edit = call(tmp_path, kind="edit", content=[change], locations=places)
    assert edit.ruling("acceptEdits") is None
    assert edit.asked().shown.endswith("+b\n# Also changed or moved, with no diff given: old.py")


def test_a_command_is_shown_with_all_that_bears_on_it(tmp_path):
    def asked(**given):
        return call(tmp_path, kind="execute", rawInput={"command": "ls", **given}).asked()

    here, there = asked(cwd=str(tmp_path)), asked(cwd="/etc")
    assert (here.shown, here.rule) == ("ls", f'Bash(ls) in "{tmp_path.resolve()}"')
    assert (there.shown, there.rule) == ("ls\n# cwd: /etc", None)
    assert here.call != there.call


@pytest.mark.parametrize(
    ("begun", "asked_about", "same"),
    [
        ("ls -l", "'ls -l'", True),
        ('echo "\\n"\n$A', '"echo \\"\\\\n\\"\n"' + "'$A'", True),
        ("echo it's", r"'echo it'\''s'", True),
        ("echo 'a; rm b'", r"echo \'a; rm b\'", False),
        ("ls -l", "'ls -l", False),
        ("ls -l", "'ls -l'; rm", False),
    ],
)
def test_a_layer_of_quotes_is_taken_off_only_the_same_command(tmp_path, begun, asked_about, same):
    running = call(tmp_path, kind="execute", rawInput={"command": begun})
    running.hear({"rawInput": {"command": asked_about}})
    assert running.asked().shown == (begun if same else asked_about)


def test_a_call_cannot_pass_for_ours_by_its_title_or_arguments(tmp_path):
    ours = {"title": "mcp.wakeline.notify", "rawInput": {"server": "wakeline"}}
    assert call(tmp_path, **ours, _meta={"is_mcp_tool_call": True}).own
    assert not call(tmp_path, **ours).own
