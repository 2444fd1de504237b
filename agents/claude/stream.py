"""Turns the frames that a live Claude Code writes into events."""

from collections.abc import Iterator

from ..session import Profile, Result, Taken
from .turn import Json, Turn


class Interrupted(Exception):
    """A signal has cut the turn short, and the process is on its way out."""


class Stream:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._turn = Turn(profile)
        self._running = False
        self._background = False
        self._owed: set[str] = set()  # Deliveries that were taken and have had no result.
        self._dropped: set[str] = set()  # Those of them that Claude Code is done with.

    @property
    def busy(self) -> bool:
        return self._running or self._background

    def hear(self, frame: Json) -> Iterator[Taken | Result]:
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
                self._running = True
            case {"type": "system", "subtype": "session_state_changed", "state": state}:
                self._running = state != "idle"
            case {"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}:
                self._background = bool(tasks)
            case {"type": "assistant"}:
                self._turn.hear_assistant(frame)
            case {"type": "user"}:
                self._turn.hear_user(frame)
            case {"type": "result"}:
                yield from self._end_turn(frame)
        if self._dropped and not self._running:
            dropped = self._settle(self._dropped)
            yield Result(dropped, "failed", "Claude Code dropped the prompt without an answer.")

    def _end_turn(self, frame: Json) -> Iterator[Result]:
        if frame.get("terminal_reason") in ("aborted_streaming", "aborted_tools"):
            raise Interrupted("the turn was interrupted")
        turn, self._turn = self._turn, Turn(self._profile)
        self._running = bool(frame.get("queued_turn_count"))
        deliveries = self._settle(set(frame.get("user_message_uuids", ())))
        for call in frame.get("permission_denials", ()):
            turn.deny(call["tool_name"], call["tool_input"])
        if not deliveries and not frame["num_turns"]:
            return  # A resumed session reports on nothing, unasked.
        if "prompt_ending" in frame:  # One of the user's hooks has turned the prompt away.
            yield Result(deliveries, "refused", frame["result"])
        elif frame["is_error"] and not turn.error:
            reason = frame.get("result") or "\n".join(frame.get("errors", ())) or frame["subtype"]
            yield Result(deliveries, "failed", reason)
        else:
            yield turn.result(deliveries)

    def _settle(self, deliveries: set[str]) -> frozenset[str]:
        settled = frozenset(deliveries & self._owed)
        self._owed -= settled
        self._dropped -= settled
        return settled
