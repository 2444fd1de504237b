"""Where a session stands, by its journal. Reading that again from the start gives the same."""

from dataclasses import dataclass, field
from pathlib import Path

from ..session import DeskState
from . import text
from .journal import Entry


@dataclass(eq=False)
class Turn:
    opening: Entry
    tag: str | None = None  # Of the delivery that it takes.
    at_desk: bool = False  # A person typed it, or typed what it follows up.
    queued: bool = False  # It was sent just as another turn began.
    over: bool = False
    stop: Entry | None = None  # None for a turn that is over means that it was interrupted.

    @property
    def transcript(self) -> Path:
        return Path(self.opening.payload.get("transcript_path") or "")


@dataclass
class Story:
    pid: int | None = None  # Of the first to speak. Any other is an agent that this one ran.
    folder: str = ""
    memory: str = ""
    mode: str | None = None
    background: bool = False
    latest: Turn | None = None
    tagged: dict[str, Turn] = field(default_factory=dict)
    unprompted: list[Turn] = field(default_factory=list)  # By the bot, that is.
    waiting: list[Entry] = field(default_factory=list)  # Requests for a person's verdict.
    lapsed: list[Entry] = field(default_factory=list)  # Those that their turn has outlived.
    compactions: int = 0
    typed_at: float = 0.0  # When a person last sent a prompt.

    @property
    def running(self) -> Turn | None:
        return self.latest if self.latest and not self.latest.over else None

    @property
    def state(self) -> DeskState:
        if self.waiting:
            return "asking"
        return "working" if self.running else "idle"

    @property
    def serving(self) -> bool:
        """Whether the turn that runs is the bot's, or follows up one that was."""
        return bool(self.running and not self.running.at_desk)

    @property
    def owing(self) -> bool:
        """Whether such a turn runs, or is over and has yet to be reported."""
        return self.serving or any(not turn.at_desk for turn in self.unprompted)

    def hear(self, entry: Entry) -> None:
        self.pid = self.pid or entry.pid
        if entry.pid != self.pid:
            return
        payload = entry.payload
        if "session_id" in payload and "agent_id" not in payload:
            self.folder, self.memory = self.folder or payload.get("cwd", ""), payload["session_id"]
            self.mode = payload.get("permission_mode", self.mode)
        match entry.event:
            case "SessionStart" if payload.get("source") == "compact":
                self.compactions += 1
            case "SessionStart":
                self.end()
            case "UserPromptSubmit":
                self._prompted(entry)
            case "PermissionRequest":
                self.waiting.append(entry)
            case "Notification" if "permission" in payload.get("message", ""):
                self.waiting.append(entry)
            case "Stop" | "StopFailure":
                self.background = bool(payload.get("background_tasks"))
                if not self.running and payload.get("stop_hook_active"):
                    self._follow_up(entry)  # Another Stop hook made it go on.
                elif not self.running:  # It was typed during the turn before, and queued.
                    self._begin(Turn(entry, at_desk=True))
                self.end(entry)

    def end(self, stop: Entry | None = None) -> None:
        if turn := self.running:
            turn.over, turn.stop = True, stop
        # A subagent in the background asks on its own account.
        live = [each for each in self.waiting if self.background and "agent_id" in each.payload]
        self.lapsed += [each for each in self.waiting if each not in live]
        self.waiting = live

    def reopen(self, turn: Turn) -> None:
        """The Stop that seemed to end it was that of a turn which it was queued behind."""
        turn.queued, turn.over, turn.stop = False, turn is not self.latest, None

    def _prompted(self, entry: Entry) -> None:
        prompt, which = entry.payload.get("prompt", ""), entry.payload.get("prompt_id")
        tag = text.tag_of(prompt) if prompt.startswith(text.LEAD) else None
        running = self.running.opening.payload.get("prompt_id") if self.running else None
        joins = bool(which) and which == running
        if tag and tag not in self.tagged:  # Else a person has sent it again.
            self._begin(Turn(entry, tag, queued=joins))
        elif joins:
            pass
        elif prompt.startswith("<task-notification>"):
            self._follow_up(entry)
        else:
            self.typed_at = entry.at
            self._begin(Turn(entry, at_desk=True))

    def _follow_up(self, entry: Entry) -> None:
        self._begin(Turn(entry, at_desk=self.latest is None or self.latest.at_desk))

    def _begin(self, turn: Turn) -> None:
        self.end()
        self.latest = turn
        if turn.tag:
            self.tagged[turn.tag] = turn
        else:
            self.unprompted.append(turn)
