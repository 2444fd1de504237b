"""Turns the frames that a live Claude Code writes into events."""

import time
from collections.abc import Iterator
from dataclasses import replace

from ..session import Event, Idle, Profile, Result, Resumed, Step, Taken
from .calls import doing
from .gate import Gate
from .turn import Json, Turn, blocks, compaction

# When its background work ends, the agent has yet to begin the turn that tells of it.
_RESUMES_WITHIN = 2.0


class Interrupted(Exception):
    """A signal has cut the turn short, and the process is on its way out."""


class Stream:
    def __init__(self, profile: Profile, gate: Gate, spent: float) -> None:
        self.mode: str | None = profile.permission_mode  # As Claude Code last said.
        self.own_model = False
        self._profile = profile
        self._gate = gate
        self._spent = spent  # Claude Code reports a running total.
        self._steps: set[str] = set()  # Calls that have begun and not ended.
        self._turn = Turn(profile)
        self._running = False
        self._background = False
        self._resumes_by = 0.0
        self._owed: set[str] = set()  # Deliveries that were taken and have had no result.
        self._dropped: set[str] = set()  # Those of them that Claude Code is done with.

    @property
    def busy(self) -> bool:
        return self._running or self._background or time.monotonic() < self._resumes_by

    def hear(self, frame: Json) -> Iterator[Event]:
        self.mode = frame.get("permissionMode", self.mode)
        match frame:
            case {"parent_tool_use_id": str()}:
                pass  # A subagent speaks to the agent, not to us.
            case {"type": "command_lifecycle", "state": "started", "command_uuid": delivery}:
                self._running = True
                self._owed.add(delivery)
                yield Taken(delivery)
            case {"type": "command_lifecycle", "state": "completed" | "cancelled" | "discarded"}:
                self._dropped |= self._owed & {frame["command_uuid"]}
            case {"type": "system", "subtype": "init"}:  # Opens every turn.
                if not self._owed:
                    yield Resumed()
                self._running, self._resumes_by = True, 0.0
            case {"type": "system", "subtype": "session_state_changed", "state": state}:
                self._running = state != "idle"
            case {"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}:
                if self._background and not tasks and not self._running:
                    self._resumes_by = time.monotonic() + _RESUMES_WITHIN
                self._background = bool(tasks)
            case {"type": "assistant"}:
                self._turn.hear_assistant(frame)
                yield from self._begin_steps(frame)
            case {"type": "user"}:
                self._turn.hear_user(frame)
                yield from self._end_steps(frame)
            case {"type": "result"}:
                yield from self._end_turn(frame)
        if self._dropped and not self._running:
            dropped = self._settle(self._dropped)
            yield Result(dropped, "failed", "Claude Code dropped the prompt without an answer.")
        if frame.get("state") == "idle":
            yield Idle()

    def _begin_steps(self, frame: Json) -> Iterator[Step]:
        for call in blocks(frame, "tool_use"):
            if call["name"] not in self._gate.own:
                self._steps.add(call["id"])
                yield Step(doing(call["name"], call["input"]))

    def _end_steps(self, frame: Json) -> Iterator[Step]:
        ended = self._steps & {each["tool_use_id"] for each in blocks(frame, "tool_result")}
        self._steps -= ended
        if ended and not self._steps:
            yield Step()

    def _end_turn(self, frame: Json) -> Iterator[Result]:
        if frame.get("terminal_reason") in ("aborted_streaming", "aborted_tools"):
            raise Interrupted("the turn was interrupted")
        turn, self._turn = self._turn, Turn(self._profile)
        self._steps.clear()
        self._running = bool(frame.get("queued_turn_count"))
        deliveries = self._settle(set(frame.get("user_message_uuids", ())))
        for call in frame.get("permission_denials", ()):
            if call["tool_use_id"] not in self._gate.refused:
                turn.deny(call["tool_name"], call["tool_input"])
        if not deliveries and not frame["num_turns"]:
            return  # A resumed session reports on nothing, unasked.
        before, self._spent = self._spent, frame.get("total_cost_usd", self._spent)
        yield replace(self._result(turn, deliveries, frame), cost=max(0, self._spent - before))

    def _result(self, turn: Turn, deliveries: frozenset[str], frame: Json) -> Result:
        if "prompt_ending" in frame:  # One of the user's hooks has turned the prompt away.
            return Result(deliveries, "refused", frame["result"])
        if frame.get("local_command") == "compact":
            return compaction(deliveries, frame.get("result") or None)
        if frame["is_error"] and not turn.error:
            reason = frame.get("result") or "\n".join(frame.get("errors", ())) or frame["subtype"]
            return Result(deliveries, "failed", reason)
        return turn.result(deliveries, own_model=self.own_model)

    def _settle(self, deliveries: set[str]) -> frozenset[str]:
        settled = frozenset(deliveries & self._owed)
        self._owed -= settled
        self._dropped -= settled
        return settled
