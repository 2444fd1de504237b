import asyncio
import tempfile
from dataclasses import replace
from uuid import uuid4

import psutil
import pytest

from wakeline.agents.claude import ClaudeAgent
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
from wakeline.sandbox.model import Model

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


class Claude:
    """The real Claude Code on the scripted model, with a home and a folder of its own."""

    def __init__(self, model, home, sockets):
        self.model = model
        self.home = home
        self.cwd = home / "work"
        self.config = home / ".claude"
        self.cwd.mkdir()
        self.config.mkdir()
        self.talks = []
        model.usage = (0, 0)
        env = {**model.env(home), "CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_TMPDIR": sockets}
        self.host = Host()
        self.agent = ClaudeAgent(Profile(self.cwd, env=env), self.host)

    def configure(self, env=None, **changes):
        profile = self.agent.profile
        self.agent = ClaudeAgent(
            replace(profile, env=profile.env | (env or {}), **changes), self.host
        )

    def reply(self, *replies):
        """Script these replies in turn. An Event holds back the next until it is set.

        A function is given the request, and makes the reply.
        """
        remaining = iter(replies)

        async def script(request):
            while isinstance(reply := next(remaining), asyncio.Event):
                await reply.wait()
            return reply(request) if callable(reply) else reply

        self.model.script = script

    async def recorded(self, talk, result):
        """Whether the transcript says what was heard live, but for the cost, which it lacks."""
        expected = Record("taken", replace(result, cost=0))
        for delivery in result.deliveries:
            assert await self.agent.record(talk.session.memory, delivery) == expected
        return bool(result.deliveries)

    async def start(self, memory=None):
        marker = str(uuid4())
        self.talks.append(Talk(await self.agent.start(marker, memory), marker))
        return self.talks[-1]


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
    async with Model() as model:
        claude = Claude(model, tmp_path, sockets)
        yield claude
        for talk in claude.talks:
            await talk.session.close()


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
