"""What stands between a tool call and its running: the host's pause, then a person's verdict."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from claude_agent_sdk import (
    HookJSONOutput,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from ..session import Asked, Host, Profile, Unasked, Verdict
from .calls import HARMLESS, SAID_NO, answered, changes, describe
from .tools import own_tools
from .turn import Json


class Gate:
    def __init__(self, profile: Profile, host: Host, marker: str) -> None:
        self.listener: Callable[[Asked | Unasked], None] = lambda _: None
        self.own = own_tools(host)
        self.refused: set[str | None] = set()  # Calls that a person or the host said no to.
        # If the hook fails or the bot has died, nobody can say that there is no pause.
        self.hook = HookMatcher(
            f"^(?!({'|'.join(HARMLESS)})$)", [self._before_tool], on_failure="block"
        )
        self._profile, self._host, self._marker = profile, host, marker
        self._folders: dict[str | None, Path] = {}  # Where each shell stands, by subagent.
        self._waiting: dict[str, tuple[Asked, asyncio.Future[Verdict]]] = {}

    async def ask(
        self, tool: str, arguments: Json, context: ToolPermissionContext
    ) -> PermissionResult:
        if tool in self.own:  # Plan mode asks about them whatever the hook or a rule says.
            return PermissionResultAllow()
        folder = self._folders.get(context.agent_id, self._profile.cwd)
        asked = await asyncio.to_thread(
            describe, str(uuid4()), tool, arguments, folder, self._profile
        )
        verdict = await self._wait(asked)
        if not verdict.allowed:
            self.refused.add(context.tool_use_id)
            return PermissionResultDeny(message=verdict.reason or SAID_NO)
        return PermissionResultAllow(updated_input=answered(arguments, asked, verdict))

    def decide(self, asked: str, verdict: Verdict) -> Asked | None:
        """Returns what was decided, if it still waited."""
        if asked not in self._waiting:
            return None
        request, answer = self._waiting.pop(asked)
        if answer.cancelled():
            return None
        answer.set_result(verdict)
        return request

    def withdraw(self) -> None:
        """Leave every call unanswered: a denial would set the model going."""
        while self._waiting:
            asked, (_, answer) = self._waiting.popitem()
            answer.cancel()
            self.listener(Unasked(asked))

    async def _wait(self, asked: Asked) -> Verdict:
        answer: asyncio.Future[Verdict] = asyncio.Future()
        self._waiting[asked.id] = asked, answer
        try:
            self.listener(asked)
            return await answer
        finally:
            if self._waiting.pop(asked.id, None):  # Claude Code has called it off.
                self.listener(Unasked(asked.id))

    async def _before_tool(self, call: Any, call_id: str | None, _: object) -> HookJSONOutput:
        self._folders[call.get("agent_id")] = Path(call["cwd"])
        if call["tool_name"] in self.own:
            return _ruling("allow", "")
        if not changes(call["tool_name"], call["tool_input"], self._profile):
            return {}
        if (reason := await self._host.pause(self._marker)) is None:
            return {}
        self.refused.add(call_id)
        return _ruling("deny", reason)


def _ruling(decision: Literal["allow", "deny"], reason: str) -> HookJSONOutput:
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }
    }
