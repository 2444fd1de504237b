"""Answers an agent's requests for permission: by rule where there is one, else by a Verdict."""

import asyncio
from collections.abc import Awaitable, Callable

from ..session import Event, Unasked, Verdict
from .calls import Call
from .child import Json
from .turn import Turn

CANCELLED = {"outcome": {"outcome": "cancelled"}}


class Permissions:
    def __init__(
        self, tell: Callable[[Event], None], pause: Callable[[], Awaitable[str | None]]
    ) -> None:
        self._tell = tell
        self._pause = pause
        self._waiting: dict[str, asyncio.Future[Verdict | None]] = {}
        self._denials: list[tuple[str, str]] = []  # What was denied, and why.

    async def answer(self, request: Json, turn: Turn, mode: str) -> Json:
        call = turn.call(request["toolCall"])
        verdict = await self._verdict(call, turn, mode)
        turn.stir()
        if verdict is None:
            return CANCELLED
        # Never "always": that would be written into the agent's settings, out of our sight.
        kind = "allow_once" if verdict.allowed else "reject_once"
        option = next((each for each in request["options"] if each["kind"] == kind), None)
        if not (verdict.allowed and option):
            reason = "It could not be allowed just once." if verdict.allowed else verdict.reason
            self._denials.append((call.line, reason))
            turn.call({"toolCallId": request["toolCall"]["toolCallId"], "status": "failed"})
            turn.start_afresh()
        if option is None:
            return CANCELLED
        return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}

    def decide(self, asked: str, verdict: Verdict | None) -> None:
        if (waiting := self._waiting.get(asked)) and not waiting.done():
            waiting.set_result(verdict)

    def withdraw(self) -> None:
        for asked in self._waiting:
            self.decide(asked, None)

    def sequel(self, turn: Turn) -> str | None:
        """What to tell an agent that has stopped after a denial.

        The protocol's denial has no room for a reason, and most agents end their turn at one.
        """
        denials, self._denials = self._denials, []
        if not denials or (turn.spoke_last and not any(reason for _, reason in denials)):
            return None
        lines = [f"This was denied, and has not run: {line}\n{reason}" for line, reason in denials]
        return "\n".join([*lines, "Go on with that in mind, and then give your whole answer."])

    async def _verdict(self, call: Call, turn: Turn, mode: str) -> Verdict | None:
        if call.own:
            return Verdict(True)
        if call.changes and (reason := await self._pause()):
            return Verdict(False, reason)
        if ruling := call.ruling(mode):
            if not ruling.allowed:
                turn.denied[call.line] = None
            return ruling
        asked, verdict = call.asked(), None
        self._waiting[asked.id] = asyncio.get_running_loop().create_future()
        self._tell(asked)
        try:
            verdict = await self._waiting[asked.id]
            return verdict
        finally:
            del self._waiting[asked.id]
            if verdict is None:
                self._tell(Unasked(asked.id))
