"""Starting, probing, ending and resuming the real Claude Code."""

import asyncio
import json
import os
import signal
import sys
from uuid import uuid4

import psutil
import pytest

from wakeline.agents import probing
from wakeline.agents.claude import ClaudeAgent, child
from wakeline.agents.processes import Process, liveness
from wakeline.agents.session import Exited, MemoryLost, Profile, Prompt, Record, Result, StartFailed
from wakeline.sandbox.model import Tool

A_BOT = """
import asyncio, gc, json, sys
gc.disable()
from pathlib import Path
from types import SimpleNamespace
from wakeline.agents.claude import ClaudeAgent
from wakeline.agents.session import Profile, Prompt

async def main(cwd, env, marker, delivery, *steers):
    host = SimpleNamespace(instructions="", tools=(), pause=lambda _: asyncio.sleep(0))
    session = await ClaudeAgent(Profile(Path(cwd), env=json.loads(env)), host).start(marker, None)
    session.listener = lambda event: print(type(event).__name__, flush=True)
    print(session.memory, session.process.pid, flush=True)
    await session.send(delivery, Prompt("hello"))
    for steer in steers:
        await asyncio.to_thread(input)
        await session.send(steer, Prompt("and this", steers=True))
        await session.warm()  # Its reply shows that the prompt has been read.
        print("Steered", flush=True)
    await asyncio.Event().wait()

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
async def mid_tool(claude, carriers, until):
    """A session with one shell in the background and one in the foreground, and its delivery."""
    command = {"command": "sleep 20"}
    claude.reply(Tool("Bash", command | {"run_in_background": True}), Tool("Bash", command))
    talk = await claude.start()
    delivery = await talk.begin("work hard")
    await until(lambda: carriers(talk.marker).count("sleep") == 2)
    return talk, delivery


@pytest.mark.parametrize(
    ("sign", "then_close"),
    [
        pytest.param(signal.SIGCONT, True, id="closed"),
        pytest.param(signal.SIGSTOP, True, id="stopped, then closed"),
        pytest.param(signal.SIGKILL, False, id="kill -9"),
        pytest.param(signal.SIGINT, False, id="Ctrl-C"),
    ],
)
async def test_a_cut_turn_leaves_no_result_no_process_and_a_memory_that_resumes(
    claude, mid_tool, carriers, sign, then_close
):
    talk, delivery = mid_tool
    os.kill(talk.session.process.pid, sign)
    if then_close:
        await asyncio.gather(talk.session.close(), talk.session.close())
    assert isinstance(await talk.next(), Exited)
    assert not carriers(talk.marker)
    assert not talk.session.busy
    assert await liveness(talk.session.process) == "gone"
    await talk.send("anybody there?")
    await talk.session.close()
    assert talk.events.empty()

    claude.model.script = lambda request: f"Before: {request.history}"
    resumed = await claude.start(talk.session.memory)
    assert resumed.session.memory == talk.session.memory
    assert "work hard" in (await resumed.ask("go on")).text
    assert await claude.agent.record(talk.session.memory, delivery) == Record("taken")


async def bot_with_a_turn(claude, marker, *deliveries):
    arguments = (claude.cwd, json.dumps(claude.agent.profile.env), marker, *deliveries)
    bot = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        A_BOT,
        *arguments,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    memory, pid = (await bot.stdout.readline()).decode().split()
    return bot, memory, Process.of(int(pid))


@pytest.mark.parametrize(
    ("call", "finishes"),
    [(Tool("Glob", {"pattern": "*"}), True), (Tool("Bash", {"command": "touch x"}), False)],
    ids=["it only reads", "it needs the bot"],
)
async def test_a_turn_that_outlives_the_bot_has_an_answer_unless_it_missed_the_bot(
    claude, marker, carriers, until, call, finishes
):
    release, delivery = asyncio.Event(), str(uuid4())
    claude.reply(release, call, "Finished alone.")
    bot, memory, process = await bot_with_a_turn(claude, marker, delivery)
    await until(lambda: claude.model.requests)
    bot.kill()
    await bot.wait()
    assert await liveness(process) == "alive"
    release.set()
    await until(lambda: not carriers(marker))
    result = Result(frozenset({delivery}), "answered", "Finished alone.") if finishes else None
    assert await claude.agent.record(memory, delivery) == Record("taken", result)


async def test_a_prompt_that_joins_after_the_bot_was_killed_shares_the_recorded_result(
    claude, marker, carriers, until
):
    release, both = asyncio.Event(), (str(uuid4()), str(uuid4()))
    claude.reply(release, Tool("Glob", {"pattern": "*"}), "Both.")
    bot, memory, _ = await bot_with_a_turn(claude, marker, *both)
    await until(lambda: claude.model.requests)
    bot.stdin.write(b"\n")
    await asyncio.wait_for(bot.stdout.readuntil(b"Steered"), 30)
    bot.kill()
    await bot.wait()
    release.set()
    await until(lambda: not carriers(marker))
    record = Record("taken", Result(frozenset(both), "answered", "Both."))
    assert [await claude.agent.record(memory, each) for each in both] == [record] * 2


async def test_a_call_that_waited_when_the_bot_was_killed_is_asked_again_and_runs_once(
    claude, marker, carriers, until
):
    call, delivery = Tool("Bash", {"command": "echo ran >> log"}), str(uuid4())
    claude.reply(call, "I was not allowed.", call, "Done.")
    bot, memory, _ = await bot_with_a_turn(claude, marker, delivery)
    await asyncio.wait_for(bot.stdout.readuntil(b"Asked"), 30)
    bot.kill()
    await bot.wait()
    await until(lambda: not carriers(marker))
    assert await claude.agent.record(memory, delivery) == Record("taken")
    talk = await claude.start(memory)
    await talk.begin("go on")
    await talk.decide(True)
    assert (await talk.next()).text == "Done."
    assert (claude.cwd / "log").read_text() == "ran\n"


async def test_an_exit_is_told_though_a_stray_process_holds_the_pipes(claude):
    bundled = psutil.Process((await claude.start()).session.process.pid).exe()
    claude.program(f'(env -i sleep 600 & echo $! > stray); exec "{bundled}" "$@"')
    talk = await claude.start()
    try:
        os.kill(talk.session.process.pid, signal.SIGKILL)
        assert isinstance(await talk.next(), Exited)
    finally:
        os.kill(int((claude.cwd / "stray").read_text()), signal.SIGKILL)


async def test_a_prompt_to_a_stopped_process_is_not_busy_and_survives_a_cancelled_send(claude):
    talk = await claude.start()
    os.kill(talk.session.process.pid, signal.SIGSTOP)
    delivery, prompt = str(uuid4()), "more than a pipe holds " * 30_000 + "end"
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(talk.session.send(delivery, Prompt(prompt)), 0.2)
    assert not talk.session.busy
    os.kill(talk.session.process.pid, signal.SIGCONT)
    assert (await talk.next()).delivery == delivery
    assert (await talk.next()).text == f"You said: {prompt}"


async def test_a_missing_or_ruined_transcript_is_a_lost_memory(claude, marker, carriers):
    talk = await claude.start()
    await talk.ask("hello")
    await talk.session.close()
    (transcript,) = claude.config.glob("projects/*/*.jsonl")
    transcript.unlink()
    for content in (None, "", "not JSON\n", '{"type":"user","uuid":"torn'):
        if content is not None:
            transcript.write_text(content)
        with pytest.raises(MemoryLost):
            await claude.agent.start(marker, talk.session.memory)
        assert not carriers(marker)


async def test_a_mode_that_it_does_not_know_fails_the_start(claude, marker):
    claude.configure(permission_mode="reckless")
    with pytest.raises(StartFailed, match="reckless"):
        await claude.agent.start(marker, None)


async def test_a_start_that_hangs_is_given_up(claude, marker, carriers, monkeypatch):
    monkeypatch.setattr(child, "START_TIMEOUT", 0.2)
    claude.program("sleep 600")
    with pytest.raises(StartFailed, match="no sign of life"):
        await claude.agent.start(marker, None)
    assert not carriers(marker)


async def test_warming_a_spare_asks_the_model_nothing_and_leaves_no_trace(claude):
    talk = await claude.start()
    await talk.session.warm()
    assert (claude.model.requests, claude.model.probes, talk.session.busy) == ([], 0, False)
    assert (await talk.ask("hello")).text == "You said: hello"
    assert claude.model.requests[0].history == ""
    await talk.session.close()
    await talk.session.warm()


async def test_a_probe_uses_the_login_in_the_users_settings_and_sets_off_nothing(claude):
    hooks = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    settings = {
        "apiKeyHelper": "echo key",
        "hooks": {"SessionStart": hooks, "UserPromptSubmit": hooks},
    }
    servers = {"mcpServers": {"mine": {"command": "touch", "args": ["served"]}}}
    (claude.config / "settings.json").write_text(json.dumps(settings))
    (claude.config / ".claude.json").write_text(json.dumps(servers))
    claude.configure({"ANTHROPIC_API_KEY": ""})
    assert await claude.agent.probe() is None
    assert (claude.model.probes, claude.model.requests) == (1, [])
    assert not list(claude.cwd.iterdir())
    assert not list(claude.config.glob("projects/*/*.jsonl"))


async def test_a_probe_tries_once_and_names_the_key_to_replace(claude):
    claude.configure({"CLAUDE_CODE_MAX_RETRIES": "5"})
    claude.model.fault = "login"
    trouble = await claude.agent.probe()
    assert (trouble.cause, claude.model.probes) == ("login", 1)
    assert "`ANTHROPIC_API_KEY`" in trouble.cure


async def test_with_no_login_the_cure_is_a_command_that_exists(claude):
    claude.configure({"ANTHROPIC_API_KEY": ""})
    trouble = await claude.agent.probe()
    assert trouble.cause == "login"
    shell = await asyncio.create_subprocess_shell(
        trouble.cure.split("`")[1] + " --help",
        env=claude.agent.profile.env,
        stdout=asyncio.subprocess.PIPE,
    )
    assert b"Sign in" in (await shell.communicate())[0]


async def test_a_probe_gives_up_on_a_silent_model(claude, monkeypatch):
    monkeypatch.setattr(probing, "TIMEOUT", 0.2)
    callers = []
    async with await asyncio.start_server(
        lambda _, each: callers.append(each), "127.0.0.1"
    ) as deaf:
        port = deaf.sockets[0].getsockname()[1]
        claude.configure({"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}"})
        trouble = await claude.agent.probe()
        for each in callers:
            each.close()
    assert trouble.cause == "model"


def test_agents_share_an_account_when_they_share_a_login(tmp_path, monkeypatch, host):
    def account(folder="a", **env):
        return ClaudeAgent(Profile(tmp_path / folder, env=env), host).account

    usual = account()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a replacement")
    assert account("b", EDITOR="vi") == usual
    assert account(ANTHROPIC_API_KEY="its own") != usual
    assert account(CLAUDE_CONFIG_DIR=str(tmp_path)) != usual
