"""How a terminal starts, what it can be asked, and when it counts as gone."""

import asyncio
import json
from uuid import uuid4

import psutil
import pytest

from wakeline.agents.claude.setup import BUNDLED
from wakeline.agents.processes import Process, liveness
from wakeline.agents.session import Exited, Result, Stalled, StartFailed, Taken
from wakeline.agents.terminal import agent, cmux, typist, watch
from wakeline.agents.terminal.hosts import Gone
from wakeline.agents.terminal.tmux import Tmux
from wakeline.sandbox.model import Tool

on_cmux = pytest.mark.parametrize("kind", ["cmux"])


async def failure(tui):
    with pytest.raises(StartFailed) as raised:
        await tui.start()
    assert [each.name for each in tui.spool.iterdir()] == ["listening"]
    return raised.value.trouble


async def test_a_trust_dialog_is_named_and_its_terminal_closed_until_it_is_answered(tui, terminals):
    terminals.trust()
    trouble = await failure(tui)
    assert (trouble.cause, "trust the folder" in trouble.detail) == ("spawn", True)
    assert str(tui.cwd) in trouble.cure
    assert await terminals.panes() == []
    tui.configure()  # As after a restart of the bot, or in `doctor`.
    assert await tui.agent.probe() == trouble
    terminals.trust(tui.cwd)
    assert await tui.agent.probe() is None
    assert await terminals.panes() == []


@pytest.mark.parametrize(
    ("changes", "cause", "words"),
    [
        ({"command": ["no-such-agent"]}, "spawn", "no program no-such-agent"),
        ({"command": ["sh", "-c", "echo no licence >&2"]}, "spawn", "no licence"),
        ({"command": ["/bin/sh"], "env": {"PATH": "/nowhere"}}, "host", "Install tmux"),
    ],
)
async def test_what_cannot_start_says_why(tui, changes, cause, words):
    tui.configure(**changes)
    trouble = await failure(tui)
    assert (trouble.cause, words in trouble.detail + trouble.cure) == (cause, True)


async def test_a_shell_is_never_declared_ready(tui, terminals, monkeypatch):
    monkeypatch.setattr(agent, "START_TIMEOUT", 1.0)
    tui.configure(command=["sh", "-c", "exec sh"])
    assert "was not ready" in (await failure(tui)).detail
    assert await terminals.panes() == []


@on_cmux
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("denied", "Settings > Automation to the `automation` mode"),
        ("garbled", "garbled reply"),
        ("hangs up", "Cannot reach cmux"),
        ("unavailable", "not ready"),
        ("silent", "did not answer"),
    ],
)
async def test_a_fault_of_cmux_is_named_with_its_cure(tui, terminals, monkeypatch, fault, words):
    monkeypatch.setattr(cmux, "PATIENCE", 0.1 if fault == "silent" else 30)
    terminals.cmux.fault = fault
    trouble = await failure(tui)
    assert (trouble.cause, words in trouble.detail + trouble.cure) == ("host", True)
    assert await tui.agent.probe() == trouble or fault == "garbled"


async def test_cmux_is_found_by_its_marker_file_and_given_its_password(terminals, tmp_path):
    (state := tmp_path / ".local/state/cmux").mkdir(parents=True)
    (state / "last-socket-path").write_text(f"{terminals.cmux.socket}\n")
    terminals.cmux.password = "open"
    await cmux.Cmux({"HOME": str(tmp_path), "CMUX_SOCKET_PASSWORD": "open"}).check()
    with pytest.raises(cmux.Unanswered, match="Invalid password"):
        await cmux.Cmux({"HOME": str(tmp_path), "CMUX_SOCKET_PASSWORD": "shut"}).check()


async def test_a_cmux_that_answers_for_another_surface_has_lost_ours(terminals):
    host, terminals.cmux.old = cmux.Cmux(terminals.env), True
    await host.screen(await host.open("focused", ["sleep", "60"]))
    with pytest.raises(Gone):
        await host.screen([str(uuid4()), str(uuid4())])


@on_cmux
async def test_only_three_good_listings_without_it_mean_gone(tui, terminals, until, monkeypatch):
    monkeypatch.setattr(watch, "LOOK", 0.05)
    monkeypatch.setattr(watch, "IDLE_LOOK", 0.05)
    talk, host = await tui.start(), terminals.cmux
    host.fault = "garbled"
    assert isinstance(await talk.next(), Stalled)
    assert talk.session.kept
    host.fault, host.unlisted = None, 2
    await until(lambda: not host.unlisted)
    assert (await talk.ask("still there?")).outcome == "answered"
    host.unlisted = 3
    assert isinstance(await talk.next(), Exited)
    assert await tui.agent.liveness(talk.session.handle) == "gone"


async def test_the_record_is_the_transcript_that_has_the_prompt_and_not_the_newest(tui):
    tui.reply("for the first", "for the second")
    first, second = await tui.start(), await tui.start()
    result = await first.ask("one")
    await second.ask("two")
    assert await tui.recorded(first, result)
    assert (await tui.agent.record(second.session.memory, *result.deliveries)).receipt == "absent"


async def test_another_mode_starts_it_again_with_its_memory(tui, terminals):
    talk = await tui.start()
    await talk.ask("remember the milk")
    await talk.session.configure(mode="plan", model=None)
    await talk.ask("and now")
    await terminals.shows("plan mode on")
    handle = talk.session.handle
    await talk.ask("once more")
    assert "remember the milk" in tui.model.requests[-1].history
    assert (talk.session.handle, len(await terminals.panes())) == (handle, 1)


async def test_questions_pauses_instructions_and_compaction(tui):
    options = [{"label": each, "description": each} for each in ("red", "blue")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    ask = Tool("AskUserQuestion", {"questions": [question]})
    tui.reply(ask, Tool("Bash", {"command": "touch made"}), "done", "a summary")
    tui.host.paused = "Wait for the go-ahead."
    talk = await tui.start()
    await talk.begin("choose")
    assert (await talk.decide(True, answers=["blue"])).questions[0].options == ("red", "blue")
    assert (await talk.next()).text == "done"
    first, answered, paused = tui.model.requests
    assert tui.host.instructions in str(first.raw["system"])
    assert "blue" in answered.tool_result and "go-ahead" in paused.tool_result
    await talk.session.compact(delivery := str(uuid4()))
    assert await talk.next() == Taken(delivery)
    assert (await talk.next()).text == "The conversation is compacted."


async def test_background_work_keeps_it_busy_and_its_report_is_a_result(tui):
    wait = "until [ -e go ]; do sleep 0.1; done"
    tui.reply(Tool("Bash", {"command": wait, "run_in_background": True}), "begun", "it is over")
    talk = await tui.start()
    await talk.begin("build")
    assert (await talk.next()).text == "begun"
    assert talk.session.busy
    await asyncio.to_thread((tui.cwd / "go").touch)
    assert await talk.next() == Result(frozenset(), "answered", "it is over")


async def test_a_step_lasts_through_a_subagents_calls(tui):
    subagent = Tool("Agent", {"description": "Look", "prompt": "Look", "run_in_background": False})
    tui.configure(env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"})
    tui.reply(subagent, Tool("Glob", {"pattern": "*"}), lambda _: talk.steps[-1] or "none", "done")
    talk = await tui.start()
    await talk.ask("look")
    assert "Look" in tui.model.requests[-1].tool_result and not talk.steps[-1]


async def test_a_turn_that_another_stop_hook_prolongs_is_neither_idle_nor_typed_into(tui, until):
    again = "[ -e once ] || { touch once; echo 'Run the tests.' >&2; exit 2; }"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": again}]}]}
    (tui.config / "settings.json").write_text(json.dumps({"hooks": hooks}))
    tui.reply("done", tested := asyncio.Event(), "tested", "next")
    talk = await tui.start()
    assert (await talk.ask("mend it")).text == "done"
    await until(lambda: tui.model.requests[1:] and talk.session.kept)
    delivery = await talk.send("and now")
    await until(lambda: typist.TURN in talk.steps)
    assert "Idle" not in talk.rhythm
    tested.set()
    assert await talk.next() == Result(frozenset(), "answered", "tested")
    assert await talk.next() == Taken(delivery)


async def test_a_disowned_session_spares_what_it_has_detached(tui, terminals, carriers, until):
    tui.reply(Tool("Bash", {"command": "nohup setsid sleep 600 >/dev/null 2>&1 &"}), "begun")
    talk = await tui.start()
    await talk.begin("build")
    await talk.decide(True)
    await talk.next()
    talk.session.disown()
    await talk.session.close()
    await until(lambda: carriers(talk.marker) == ["sleep"])
    assert await terminals.panes() == []
    await tui.agent.clear(talk.marker)
    assert not carriers(talk.marker)


async def test_a_new_tmux_servers_pane_of_the_same_id_is_not_closed(terminals):
    host = Tmux(terminals.env)
    ours, _ = await asyncio.gather(*(host.open(name, ["sleep", "60"]) for name in "ab"))
    server = Process.of(int(await terminals.tmux("display", "-p", "#{pid}")))
    await terminals.tmux("kill-server")
    async with asyncio.timeout(30):
        while await liveness(server) != "gone":
            await asyncio.sleep(0.01)
    theirs = [await host.open(name, ["sleep", "60"]) for name in "ab"]
    await host.close(ours)
    assert ours[1] in await terminals.panes()
    await host.close(theirs[0])
    assert await terminals.panes() == [theirs[1][1]]


async def test_the_agents_variables_stay_out_of_the_persons_tmux(tui, terminals):
    tui.configure(env={"AGENTS_OWN": "key"})
    talk = await tui.start()
    assert psutil.Process(talk.session.process.pid).environ()["AGENTS_OWN"] == "key"
    assert "AGENTS_OWN" not in await terminals.tmux("show-environment", "-g")


async def test_a_command_with_arguments_is_probed_whole(tui):
    tui.configure(command=["env", "A=1", str(BUNDLED)])
    await tui.start()
    tui.model.fault = "login"
    assert (await tui.agent.probe()).cause == "login"


async def test_a_fault_of_the_model_is_trouble(tui):
    tui.model.fault = "login"
    result = await (await tui.start()).ask("hello")
    assert (result.outcome, result.trouble.cause) == ("failed", "login")
    assert (await tui.agent.probe()).cause == "login"
