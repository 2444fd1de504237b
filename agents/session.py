"""What wakeline asks of an agent, whoever makes it. Vendor types stop at the adapters."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

Liveness = Literal["alive", "gone", "unknown"]
Cause = Literal["host", "spawn", "login", "limit", "credit", "model"]
DeskState = Literal["working", "asking", "idle"]
Receipt = Literal["taken", "absent", "unknown"]


@dataclass(frozen=True)
class Profile:
    """How to run an agent."""

    cwd: Path
    model: str | None = None
    permission_mode: str = "default"
    command: Sequence[str] = ()  # What to start, in place of what the adapter would.
    env: Mapping[str, str] = field(default_factory=dict)
    private: tuple[Path, ...] = ()  # The bot's own files, which the agent's tools are denied.
    attachments: Path | None = None  # Where people's files are put, which it may read unasked.


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]  # JSON Schema, of its arguments.


class ToolError(Exception):
    """The call changed nothing. The text tells the model what to do instead."""


class Host(Protocol):
    """What the bot offers every agent. A session is known to it by its marker."""

    instructions: str  # Goes into the system prompt.
    tools: Sequence[Tool]  # The MCP server `wakeline`. None of them needs permission.

    async def call(self, marker: str, tool: str, arguments: dict[str, Any]) -> str:
        """Raises ToolError."""

    async def pause(self, marker: str) -> str | None:
        """Why the agent may not change anything just now, if there is a reason."""


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Prompt:
    text: str
    images: Sequence[Image] = ()
    steers: bool = False  # It is to join the running turn, rather than have its own.


@dataclass(frozen=True)
class Trouble:
    """A fault that no message is to blame for, and that every other would meet too."""

    cause: Cause
    detail: str  # In the agent's own words.
    cure: str  # What a person can do about it, as Markdown.
    until: float | None = None  # When a usage limit says that it resets.


@dataclass(frozen=True)
class Question:
    text: str
    options: Sequence[str] = ()
    notes: Sequence[str] = ()  # What each option means, where that is said.
    multiple: bool = False


@dataclass(frozen=True)
class Asked:
    """The turn waits for a Verdict on this."""

    id: str
    kind: Literal["permission", "question", "plan"]
    title: str  # What it wants, as plain words that follow "to": "run a command", "edit a.py".
    shown: str = ""  # All that would happen: the whole command, the diff, the plan.
    language: str = ""  # Of `shown`, when that is code: "bash", "diff", "json".
    call: str = ""  # Equal for two requests only if they would do the very same.
    rule: str | None = None  # The narrow kind of call that could be allowed for good, if any.
    questions: Sequence[Question] = ()


def command_rule(command: str, folder: Path) -> str | None:
    """One line in one folder: elsewhere, the same words do something else."""
    place = json.dumps(str(folder), ensure_ascii=False)
    return f"Bash({command}) in {place}" if command.splitlines() == [command] else None


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    reason: str = ""  # For the agent, when it is not.
    answers: Sequence[str] = ()  # One for each question.


@dataclass(frozen=True)
class Unasked:
    """The agent no longer waits for that verdict."""

    id: str


@dataclass(frozen=True)
class Taken:
    """The agent has the prompt, by its own word."""

    delivery: str


@dataclass(frozen=True)
class Step:
    """A tool call has begun, or with no `doing`, the last one has ended."""

    doing: str = ""  # A few plain words: "Running the tests", "Editing cart.py".


@dataclass(frozen=True)
class Result:
    """The end of a turn. One that the agent began by itself has no deliveries."""

    deliveries: frozenset[str]
    # `failed` may go better a second time, `refused` will not, and `overflowed` not in this memory.
    outcome: Literal["answered", "failed", "refused", "overflowed"]
    text: str  # The answer, which may be blank, or else what went wrong.
    denied: tuple[str, ...] = ()  # A line for each call that was refused with nobody asked.
    trouble: Trouble | None = None
    cost: float = 0.0  # Of this turn alone, in US dollars, as far as the agent says.


@dataclass(frozen=True)
class Exited:
    """The session's process has ended."""

    detail: str


@dataclass(frozen=True)
class Resumed:
    """The agent has begun a turn by itself, because its background work has ended."""


@dataclass(frozen=True)
class Idle:
    """It begins no turn until it is sent a prompt or background work ends.

    Every adapter sends this after a `Result` that no turn follows. Tasks and workers wait for it.
    """


@dataclass(frozen=True)
class News:
    """Word of what goes on at the desk, for a person who is not there. It answers no message."""

    kind: Literal["update", "question", "resumed"]
    text: str = ""


@dataclass(frozen=True)
class Stalled:
    """What holds the session does not answer. The session itself may be perfectly well."""

    trouble: Trouble


Event = Resumed | Idle | Taken | Step | Asked | Unasked | Result | News | Stalled | Exited


@dataclass(frozen=True)
class Record:
    """What the agent's own record says of one delivery."""

    receipt: Receipt
    result: Result | None = None  # Only if the turn ran to its end.


class StartFailed(Exception):
    def __init__(self, trouble: Trouble) -> None:
        super().__init__(trouble.detail)
        self.trouble = trouble


class MemoryLost(Exception):
    """The agent can start, but not with the memory that it was asked to resume."""


class Session(Protocol):
    """A live agent process."""

    listener: Callable[[Event], None]  # Set by whoever holds the session. `Exited` comes last.
    steerable: bool  # A prompt can join a running turn.

    @property
    def memory(self) -> str:
        """Resumes this line of work in a later session."""

    @property
    def handle(self) -> str:
        """By which its agent can tell whether it lives, in a later run of the bot too."""

    @property
    def kept(self) -> bool:
        """Whether it must not be closed for being idle, because a person may be using it."""

    @property
    def busy(self) -> bool:
        """Whether a turn or background work is running."""

    async def warm(self) -> None:
        """Do now some of what the first prompt would wait for. It never fails."""

    async def configure(self, *, mode: str, model: str | None) -> None:
        """Take this permission mode and model from here on. It costs nothing if they are so."""

    async def send(self, delivery: str, prompt: Prompt) -> None:
        """Hand over a prompt under a fresh UUID. Only an event tells what became of it."""

    async def compact(self, delivery: str) -> None:
        """Have the agent shorten its memory. It is taken and ends as a prompt would."""

    def decide(self, asked: str, verdict: Verdict) -> None:
        """Answer an `Asked`, by its id. One that no longer waits is ignored."""

    def disown(self) -> None:
        """Have its end spare the processes that the agent has detached."""

    async def close(self) -> None:
        """End the turn, the process and all that it started, and leave the memory resumable."""

    async def leave(self) -> bool:
        """The bot is stopping. Returns whether the session lives on, for `rejoin` to find."""


class Agent(Protocol):
    profile: Profile
    account: str  # Equal for agents that share a login, and so share its outages. Not a secret.
    forgets: bool  # It drops a prompt from its memory if the turn fails.
    host: str  # The program that holds its terminals, if any. Its outages are shared too.

    async def start(self, marker: str, memory: str | None) -> Session:
        """Start a session whose processes carry `marker`, or raise StartFailed or MemoryLost."""

    async def rejoin(self, marker: str) -> Session | None:
        """A session of an earlier run, which reports what was missed and says when it is `Idle`.

        Sent a delivery again, it goes on with that, not anew.
        """

    async def liveness(self, handle: str) -> Liveness:
        """Whether a session that nobody is following can still add to its record."""

    async def clear(self, *markers: str) -> None:
        """End all that is left of these sessions."""

    async def probe(self) -> Trouble | None:
        """Find out, as cheaply as can be, whether a turn would reach the model."""

    async def may_read(self, path: Path) -> bool:
        """Whether its own rules let it read that file unasked, where they can be known."""

    async def record(self, memory: str, delivery: str) -> Record:
        """Read what became of a delivery, once the session that was sent it is gone."""


@dataclass(frozen=True)
class Found:
    """A session that a person started by hand."""

    marker: str
    title: str  # Of its workspace.
    program: str
    host: str  # Blank if it is in no terminal that can be typed into.
    state: DeskState


class DeskAgent(Agent, Protocol):
    """Stands for every session that was started by hand. Each can be rejoined, and none started."""

    def survey(self) -> list[Found]: ...
