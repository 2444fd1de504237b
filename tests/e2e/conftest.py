"""The bot as a real process, with real Claude Code. Verdicts come from what the sandbox saw."""

import asyncio
import re
from collections import Counter
from pathlib import Path

import pytest

from wakeline.bot import client


class Exam:
    """Numbered questions, a model that answers those in its prompt, and a count of the answers."""

    def __init__(self, rig):
        self.rig = rig
        self.expected = Counter()
        self.gate = asyncio.Event()  # While it is clear, the model keeps a question marked "slow".
        rig.model.script = self.script

    async def script(self, request):
        if "slow" in request.prompt:
            await self.gate.wait()
        return self.answer(request)

    def answer(self, request):
        own = [line for line in request.prompt.splitlines() if not line.startswith(">")]
        return " ".join(f"A{number}" for number in re.findall(r"\bQ(\d+)", "\n".join(own))) or "?"

    def ask(self, text="", thread=None, **where):
        """Ask the next question, in a new thread unless one is given. Returns the thread."""
        number = len(self.expected) + 1
        say = self.rig.slack.say if thread else self.rig.mention
        self.last = say(f"Q{number} {text}", thread=thread, **where)
        self.expected[thread or self.last["ts"], str(number)] = 1
        return thread or self.last["ts"]

    def answers(self):
        slack = self.rig.slack
        return Counter(
            (post.get("thread_ts"), number)
            for post in slack.posts()
            for number in re.findall(r"\bA(\d+)", slack.text_of(post))
        )

    def asked(self, text):
        """The model's requests that had `text` in their prompt."""
        return [request for request in self.rig.model.requests if text in request.prompt]

    async def until(self, predicate, timeout=60):
        return await self.rig.slack.until(predicate, timeout)

    async def status(self):
        socket = Path(self.rig.env["WAKELINE_SOCKET"])
        return await asyncio.to_thread(client.post, socket, "/commands", {"verb": "status"})

    async def status_when(self, predicate):
        async with asyncio.timeout(60):
            while not predicate(status := await self.status()):
                await asyncio.sleep(0.05)
        return status

    async def at_rest(self):
        """Wait until the bot has nothing in hand, from which a second answer could come."""
        await self.status_when(lambda s: not (s["working"] or s["queued"] or s["posts"]))

    async def passed(self):
        """0 lost, 0 doubled, 0 in the wrong thread."""
        await self.until(lambda: self.answers().keys() >= self.expected.keys())
        await self.at_rest()
        assert self.answers() == self.expected


@pytest.fixture
def exam(rig):
    rig.settings["posting"] |= {"timeout": "10s", "settle": "1s"}
    rig.settings.setdefault("delivery", {}).setdefault("first_retry", "50ms")
    exam = Exam(rig)
    yield exam
    exam.gate.set()


@pytest.fixture
def shell(rig):
    """Let agents run any command, through the user's own Claude Code settings."""
    (config := rig.folder / "home" / ".claude").mkdir(exist_ok=True)
    (config / "settings.json").write_text('{"permissions": {"allow": ["Bash"]}}')
