"""What becomes of a message whose turn gave no answer."""

from dataclasses import dataclass, replace
from typing import Literal

from ..queue.inbox import Message
from .pacing import backoff
from .policy import DeliveryPolicy

Setback = Literal[
    "absent",  # The agent's record does not have it.
    "cut",  # The agent took it, and the turn failed or its process died.
    "excused",  # The agent took it, and then met an outage, decision, restart or full memory.
    "refused",  # The agent took it, and another try would end the same way.
    "unknown",  # The record cannot be read.
]


@dataclass(frozen=True)
class Fate:
    state: Literal["queued", "parked"]
    taken: bool
    attempts: int
    resumes: int
    failing_since: float | None = None
    next_try_at: float = 0.0


def fate(message: Message, setback: Setback, now: float, policy: DeliveryPolicy) -> Fate:
    def after(failures: int) -> float:
        return now + backoff(failures, policy.first_retry, policy.longest_retry)

    match setback:
        case "absent" if message.state == "confirmed":
            # Its word and its record disagree. It is sent again, but something may have run.
            again = fate(message, "cut", now, policy)
            return replace(again, taken=message.taken)
        case "absent":
            since = now if message.failing_since is None else message.failing_since
            attempts = message.attempts + 1
            if now - since >= policy.retry_for:
                return Fate("parked", message.taken, attempts, message.resumes)
            return Fate("queued", message.taken, attempts, message.resumes, since, after(attempts))
        case "excused":  # Not the message's fault, so not counted. What it met holds it.
            return Fate("queued", True, 0, message.resumes)
        case "cut" if message.resumes < policy.resumes:
            resumes = message.resumes + 1
            return Fate("queued", True, 0, resumes, next_try_at=after(resumes))
        case "unknown":  # A second copy could run something twice, so a person decides.
            return Fate("parked", message.taken, 0, message.resumes)
        case _:
            return Fate("parked", True, 0, message.resumes)
