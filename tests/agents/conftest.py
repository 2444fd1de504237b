import asyncio
import os
import re
import shutil
import signal
import tempfile
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import psutil
import pytest
from aiohttp import web

from wakeline.agents.acp import AcpAgent
from wakeline.agents.claude import ClaudeAgent
from wakeline.agents.presets import PRESETS
from wakeline.agents.processes import MARKER, clear
from wakeline.agents.session import (
    Asked,
    Idle,
    Profile,
    Prompt,
    Record,
    Resumed,
    Step,
    Taken,
    Tool,
    ToolError,
    Verdict,
)
from wakeline.agents.terminal.agent import TerminalAgent
from wakeline.agents.terminal.journal import listening
from wakeline.agents.terminal.text import LEAD
from wakeline.bot.api import tool_routes
from wakeline.sandbox import script
from wakeline.sandbox.model import Model
from wakeline.sandbox.responses import codex_shell, set_up_codex
from wakeline.sandbox.terminals import Terminals

PATIENCE = 30


class Host:
    instructions = "Write for a phone."
    tools = (Tool("notify", "Tell the user.", {"type": "object"}),)

    def __init__(self):
        self.calls = []
        self.paused = None

    async def call(self, marker, tool, arguments):
        self.calls.append((marker, tool, arguments))
        if not arguments:
            raise ToolError("Say what to tell.")
        return "Told."

    async def pause(self, _):
        if isinstance(self.paused, Exception):
            raise self.paused
        return self.paused


class Talk:
    """A session, and the events that it has sent."""

    def __init__(self, session, marker):
        self.session = session
        self.marker = marker
        self.events = asyncio.Queue()
        self.steps = []
        self.rhythm = []  # The kinds of all events, with those that `next` leaves out.
        session.listener = self.hear

    def hear(self, event):
        self.rhythm.append(type(event).__name__)
        if isinstance(event, Step):
            self.steps.append(event.doing)
        elif not isinstance(event, Idle | Resumed):
            self.events.put_nowait(event)

    async def next(self):
        return await asyncio.wait_for(self.events.get(), PATIENCE)

    async def send(self, prompt, **manner):
        delivery = str(uuid4())
        await self.session.send(delivery, Prompt(prompt, **manner))
        return delivery

    async def begin(self, prompt, **manner):
        delivery = await self.send(prompt, **manner)
        assert await self.next() == Taken(delivery)
        return delivery

    async def ask(self, prompt, **manner):
        delivery = await self.begin(prompt, **manner)
        result = await self.next()
        assert result.deliveries == {delivery}
        return result

    async def decide(self, allowed, **verdict):
        """Answer the next event, which must be an Asked, and return it."""
        asked = await self.next()
        assert isinstance(asked, Asked)
        self.session.decide(asked.id, Verdict(allowed, **verdict))
        return asked


class Stand:
    """A real agent on the scripted model, with a home and a folder of its own.

    For the contract, a subclass says how to `build` the adapter and how the model runs a command.
    """

    records_late = False  # Its record may lack a prompt that the model has already answered.

    def __init__(self, model, home, **profile):
        self.model = model
        self.home = home
        self.cwd = home / "work"
        self.cwd.mkdir()
        self.talks = []
        self.host = Host()
        self.agent = self.build(Profile(self.cwd, **profile))

    def configure(self, env=None, **changes):
        profile = self.agent.profile
        self.agent = self.build(replace(profile, env=profile.env | (env or {}), **changes))

    def program(self, body):
        """Have a shell script started in the agent's place."""
        path = self.home / "program"
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o700)
        self.configure(command=[str(path)])

    def reply(self, *replies):
        """Script these replies in turn. An Event holds back the next until it is set.

        A function is given the request, and makes the reply.
        """
        remaining = iter(replies)

        async def play(request):
            while isinstance(reply := next(remaining), asyncio.Event):
                await reply.wait()
            return reply(request) if callable(reply) else reply

        self.model.script = play

    async def start(self, memory=None):
        marker = str(uuid4())
        self.talks.append(Talk(await self.agent.start(marker, memory), marker))
        return self.talks[-1]

    def kill(self, talk):
        os.kill(talk.session.process.pid, signal.SIGKILL)

    async def aclose(self):
        for talk in self.talks:
            await talk.session.close()


class Claude(Stand):
    def __init__(self, model, home, sockets):
        self.config = home / ".claude"
        self.config.mkdir(exist_ok=True)
        model.usage = (0, 0)
        env = {**model.env(home), "CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_TMPDIR": sockets}
        super().__init__(model, home, env=env)

    def build(self, profile):
        return ClaudeAgent(profile, self.host)

    def shell(self, command):
        return script.Tool("Bash", {"command": command})

    async def recorded(self, talk, result):
        """Whether the transcript says what was heard live, but for the cost, which it lacks."""
        expected = Record("taken", replace(result, cost=0))
        for delivery in result.deliveries:
            assert await self.agent.record(talk.session.memory, delivery) == expected
        return bool(result.deliveries)


class Tui(Claude):
    """Claude Code's screen, in a terminal."""

    records_late = True

    def __init__(self, model, home, sockets, kind, terminals):
        self.kind, self.env = kind, terminals.env
        self.spool, self.socket = home / "spool", Path(sockets, "bot.sock")
        super().__init__(model, home, sockets)
        terminals.trust(self.cwd)
        model.script = lambda request: f"You said: {self.message(request)}"

    def build(self, profile):
        profile = replace(profile, env={**self.env, **profile.env})
        return TerminalAgent(self.kind, profile, self.host, self.spool, self.socket, 120)

    def program(self, body):
        super().program(body.removeprefix("read line;"))  # Nothing is typed before it is ready.

    def message(self, request):
        """The prompt, without what is put round it and in it to keep it text."""
        typed = re.fullmatch(rf"{LEAD}(.*) \[#\w+]", request.prompt, re.DOTALL)
        return typed[1].replace("\\@", "@") if typed else request.prompt


class Codex(Stand):
    def __init__(self, model, home, sockets, program):
        self.socket = Path(sockets, "bot.sock")
        self.preset = PRESETS["codex"]
        super().__init__(model, home, command=[program], env=set_up_codex(model.url, home))

    def build(self, profile):
        return AcpAgent(profile, self.host, self.preset, self.socket)

    def shell(self, command):
        return codex_shell(command)


@pytest.fixture
def host():
    return Host()


@pytest.fixture
def sockets():
    """Given a path too long for a socket, as tmp_path can be, Claude Code falls back on /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder


@pytest.fixture
async def claude(tmp_path, sockets):
    async with Model() as model, aclosing(Claude(model, tmp_path, sockets)) as claude:
        yield claude


@pytest.fixture
def serving():
    """Offers a host's tools on a socket, as the bot does."""

    @asynccontextmanager
    async def serving(host, path):
        app = web.Application()
        app.add_routes(tool_routes(host))
        await (runner := web.AppRunner(app)).setup()
        await web.UnixSite(runner, path).start()
        try:
            yield
        finally:
            await runner.cleanup()

    return serving


@pytest.fixture
def kind():
    """The host of `tui`."""
    return "tmux"


@pytest.fixture
async def model():
    async with Model() as model:
        yield model


@pytest.fixture
async def terminals(tmp_path, model):
    if not shutil.which("tmux"):
        pytest.skip("install tmux")
    async with Terminals({"PATH": os.environ["PATH"], **model.env(tmp_path)}) as terminals:
        yield terminals


@pytest.fixture
def in_terminal(tmp_path, sockets, model, terminals, serving):
    @asynccontextmanager
    async def in_terminal(kind):
        tui = Tui(model, tmp_path, sockets, kind, terminals)
        with listening(tui.spool):
            async with serving(tui.host, tui.socket), aclosing(tui):
                yield tui
                print(await terminals.screen(), [talk.steps for talk in tui.talks])

    return in_terminal


@pytest.fixture
async def tui(in_terminal, kind):
    async with in_terminal(kind) as tui:
        yield tui


@pytest.fixture
def tmux(tui):
    return tui


@pytest.fixture
async def cmux(in_terminal):
    async with in_terminal("cmux") as tui:
        yield tui


@pytest.fixture
async def codex(tmp_path, sockets, codex_acp, serving):
    async with Model() as model:
        codex = Codex(model, tmp_path, sockets, codex_acp)
        async with serving(codex.host, codex.socket), aclosing(codex):
            yield codex


@pytest.fixture
async def marker():
    marker = str(uuid4())
    yield marker
    await clear(marker)


@pytest.fixture
def until():
    async def until(condition):
        async with asyncio.timeout(PATIENCE):
            while not (value := condition()):
                await asyncio.sleep(0.01)
        return value

    return until


@pytest.fixture
def carriers():
    """The names of the processes that carry a marker."""

    def carriers(marker):
        everyone = (each.info for each in psutil.process_iter(["name", "environ"]))
        return [each["name"] for each in everyone if (each["environ"] or {}).get(MARKER) == marker]

    return carriers
