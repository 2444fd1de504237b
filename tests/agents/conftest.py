import asyncio
from dataclasses import replace
from uuid import uuid4

import psutil
import pytest

from wakeline.agents.claude import ClaudeAgent
from wakeline.agents.processes import MARKER, clear
from wakeline.agents.session import Profile, Taken
from wakeline.sandbox.model import Model

PATIENCE = 30


class Talk:
    """A session, and the events that it has sent."""

    def __init__(self, session, marker):
        self.session = session
        self.marker = marker
        self.events = asyncio.Queue()
        session.listener = self.events.put_nowait

    async def next(self):
        return await asyncio.wait_for(self.events.get(), PATIENCE)

    async def send(self, prompt):
        delivery = str(uuid4())
        await self.session.send(delivery, prompt)
        return delivery

    async def begin(self, prompt):
        delivery = await self.send(prompt)
        assert await self.next() == Taken(delivery)
        return delivery

    async def ask(self, prompt):
        delivery = await self.begin(prompt)
        result = await self.next()
        assert result.deliveries == {delivery}
        return result


class Claude:
    """The real Claude Code on the scripted model, with a home and a folder of its own."""

    def __init__(self, model, home):
        self.model = model
        self.home = home
        self.cwd = home / "work"
        self.config = home / ".claude"
        self.cwd.mkdir()
        self.config.mkdir()
        self.talks = []
        env = {**model.env(home), "CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_TMPDIR": str(home)}
        self.agent = ClaudeAgent(Profile(self.cwd, env=env))

    def configure(self, env=None, **changes):
        profile = self.agent.profile
        self.agent = ClaudeAgent(replace(profile, env=profile.env | (env or {}), **changes))

    def reply(self, *replies):
        """Script these replies in turn. An Event holds back the next until it is set."""
        remaining = iter(replies)

        async def script(_):
            while isinstance(reply := next(remaining), asyncio.Event):
                await reply.wait()
            return reply

        self.model.script = script

    async def start(self, memory=None):
        marker = str(uuid4())
        self.talks.append(Talk(await self.agent.start(marker, memory), marker))
        return self.talks[-1]


@pytest.fixture
async def claude(tmp_path):
    async with Model() as model:
        claude = Claude(model, tmp_path)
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
