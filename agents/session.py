"""What wakeline asks of an agent, whoever makes it. Vendor types stop at the adapters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from .processes import Process

Cause = Literal["spawn", "login", "limit", "credit", "model"]
Receipt = Literal["taken", "absent", "unknown"]


@dataclass(frozen=True)
class Profile:
    """How to run an agent."""

    cwd: Path
    model: str | None = None
    permission_mode: str = "default"
    program: Path | None = None  # In place of the one that the adapter would find.
    env: Mapping[str, str] = field(default_factory=dict)
    private: tuple[Path, ...] = ()  # The bot's own files, which the agent's tools are denied.


@dataclass(frozen=True)
class Trouble:
    """A fault that no message is to blame for, and that every other would meet too."""

    cause: Cause
    detail: str  # In the agent's own words.
    cure: str  # What a person can do about it, as Markdown.
    until: float | None = None  # When a usage limit says that it resets.


@dataclass(frozen=True)
class Taken:
    """The agent has the prompt, by its own word."""

    delivery: str


@dataclass(frozen=True)
class Result:
    """The end of a turn. One that the agent began by itself has no deliveries."""

    deliveries: frozenset[str]
    # `failed` may go better a second time; `refused` (a refusal, an overflow) will not.
    outcome: Literal["answered", "failed", "refused"]
    text: str  # The answer, which may be blank, or else what went wrong.
    denied: tuple[str, ...] = ()  # A line for each tool call that was not permitted.
    trouble: Trouble | None = None


@dataclass(frozen=True)
class Exited:
    """The session's process has ended."""

    detail: str


Event = Taken | Result | Exited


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

    memory: str  # Resumes this line of work in a later session.
    process: Process
    listener: Callable[[Event], None]  # Set by whoever holds the session. `Exited` comes last.

    @property
    def busy(self) -> bool:
        """Whether a turn or background work is running."""

    async def warm(self) -> None:
        """Do ahead of time some of the work of a first prompt. Costs no tokens and never raises."""

    async def send(self, delivery: str, prompt: str) -> None:
        """Hand over a prompt under a fresh UUID. Only an event tells what became of it."""

    async def close(self) -> None:
        """End the turn, the process and all that it started, and leave the memory resumable."""


class Agent(Protocol):
    profile: Profile
    account: str  # Equal for agents that share a login, and so share its outages. Not a secret.

    async def start(self, marker: str, memory: str | None) -> Session:
        """Start a session whose processes carry `marker`, or raise StartFailed or MemoryLost."""

    async def probe(self) -> Trouble | None:
        """Find out, as cheaply as can be, whether a turn would reach the model."""

    async def record(self, memory: str, delivery: str) -> Record:
        """Read what became of a delivery, once the session that was sent it is gone."""
