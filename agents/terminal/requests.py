"""What an agent's hooks wait for: leave to call a tool, and a person's verdict."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from ..bridge import SERVER
from ..claude import calls
from ..session import Asked, Event, Host, News, Profile, Step, Unasked, Verdict
from .journal import Entry
from .terminal import Terminal


class Requests:
    def __init__(self, terminal: Terminal, profile: Profile, tell: Callable[[Event], None]) -> None:
        self._journal, self._story = terminal.journal, terminal.story
        self._profile = profile
        self._tell = tell
        self._told: dict[str, tuple[Entry, Asked]] = {}
        self._shown: list[Entry] = []  # Those whose dialog has been seen on screen.

    async def before_tool(self, entry: Entry, host: Host, marker: str) -> None:
        if not self._journal.awaits(entry):
            return
        tool, arguments = entry.payload["tool_name"], entry.payload["tool_input"]
        ruling = None
        if _own(entry):
            ruling = {"permissionDecision": "allow"}
        elif calls.changes(tool, arguments, self._profile) and (why := await host.pause(marker)):
            ruling = {"permissionDecision": "deny", "permissionDecisionReason": why}
        else:
            self.step(entry, calls.doing(tool, arguments))
        self._journal.reply(entry, ruling)

    def step(self, entry: Entry, doing: str = "") -> None:
        """A subagent's calls are all part of the one step that started it."""
        if self._story.serving and "agent_id" not in entry.payload:
            self._tell(Step(doing))

    async def review(self, *, in_slack: bool) -> None:
        """`in_slack`: whoever should answer is not at the terminal."""
        while self._story.lapsed:
            self._journal.reply(self._story.lapsed.pop())
        for asked, (entry, _) in list(self._told.items()):
            if entry not in self._story.waiting:
                del self._told[asked]
                self._tell(Unasked(asked) if entry.reply else News("resumed"))
                self._tell(Step())  # The agent has gone on, rather than died.
        for entry in list(self._story.waiting):
            if entry.reply and not self._journal.awaits(entry):
                self._story.waiting.remove(entry)  # An earlier run of the bot has answered.
            elif entry.reply and _own(entry):  # Plan mode asks about them, whatever a rule says.
                self._journal.reply(entry, {"decision": {"behavior": "allow"}})
            elif in_slack and _id(entry) not in self._told:
                await self._ask(entry)
            elif not in_slack and "agent_id" in entry.payload and _id(entry) not in self._told:
                self._journal.reply(entry)  # A subagent's dialog opens only once its hook is done.

    def withdraw(self) -> None:
        while self._told:
            self._tell(Unasked(self._told.popitem()[0]))

    def saw(self, *, box: bool) -> None:
        """No hook tells of a verdict given at the desk, but its dialog closes."""
        if box:
            self._story.waiting = [each for each in self._story.waiting if each not in self._shown]
            for entry in self._shown:
                self._journal.reply(entry)
        hidden = [each for each in self._story.waiting if each.reply and "agent_id" in each.payload]
        self._shown = [] if box else [each for each in self._story.waiting if each not in hidden]

    def decide(self, which: str, verdict: Verdict) -> None:
        if which not in self._told:
            return
        entry, asked = self._told.pop(which)
        if verdict.allowed:
            arguments = calls.answered(entry.payload["tool_input"], asked, verdict)
            decision = {"behavior": "allow", "updatedInput": arguments}
        else:
            decision = {"behavior": "deny", "message": verdict.reason or calls.SAID_NO}
        self._journal.reply(entry, {"decision": decision})

    async def _ask(self, entry: Entry) -> None:
        payload = entry.payload
        asked = Asked(_id(entry), "permission", "go on")
        if tool := payload.get("tool_name"):
            call = tool, payload["tool_input"], Path(payload["cwd"])
            asked = await asyncio.to_thread(calls.describe, asked.id, *call, self._profile)
        self._told[asked.id] = entry, asked
        at_desk = f"It waits for leave to {asked.title}, which only its terminal can give."
        self._tell(asked if entry.reply else News("question", at_desk))


def _id(entry: Entry) -> str:
    return repr(entry.at)


def _own(entry: Entry) -> bool:
    return bool(entry.payload.get("tool_name", "").startswith(f"mcp__{SERVER}__"))
