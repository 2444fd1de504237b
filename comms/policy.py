"""The limits and intervals that the rules go by. Each class is a section of the settings."""

import re
from datetime import time
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PositiveInt,
)

from .durations import DAY, HOUR, MINUTE, parse_duration


def _if_text(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


def _days(length: float) -> float:
    if length < DAY:  # Whoever writes 30 means days, and would lose data to seconds.
        raise ValueError('it should be a day or more, as in "90d"')
    return length


def _kilobytes(size: ByteSize) -> ByteSize:
    if size < 1000:
        raise ValueError('it should be 1KB or more, as in "20MB"')
    return size


def _time_of_day(value: object) -> str:
    if not (given := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value).strip())):
        raise ValueError('it should be a time on the 24-hour clock, as in "09:00"')
    return f"{given[1]:0>2}:{given[2]}"


Delay = Annotated[float, BeforeValidator(_if_text), Field(ge=0, allow_inf_nan=False, strict=True)]
Interval = Annotated[Delay, Field(gt=0)]
Kept = Annotated[Interval, AfterValidator(_days)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DeliveryPolicy(Section):
    confirm_within: Interval = 30.0
    tell_after: Interval = MINUTE
    first_retry: Interval = 1.0
    longest_retry: Interval = 5 * MINUTE
    retry_for: Interval = 3 * HOUR
    hold_for: Interval = DAY
    resumes: Annotated[int, Field(ge=0)] = 3
    orphan_wait: Delay = HOUR
    mid_turn: Literal["steer", "wait"] = "steer"
    bot_turns: PositiveInt = 10


class SessionPolicy(Section):
    max: PositiveInt = 12
    idle_after: Interval = 30 * MINUTE
    undecided_for: Interval = 10 * MINUTE
    spare_for: Interval = 5 * MINUTE
    starts_at_once: PositiveInt = 2


class OutagePolicy(Section):
    page_after: Delay = 2 * MINUTE
    healthy_after: Delay | None = None
    probe_every: Interval = MINUTE
    stuck_after: Interval = 15 * MINUTE
    absence_after: Interval = 10 * MINUTE

    @property
    def healthy_spell(self) -> float:
        return self.page_after if self.healthy_after is None else self.healthy_after


class BoardPolicy(Section):
    backoff: list[Interval] = Field(default=[30.0, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE])
    most_wakes: PositiveInt = 50


class WorkerPolicy(Section):
    most: PositiveInt = 8
    depth: PositiveInt = 2
    worktrees: Literal["offer", "auto", "never"] = "offer"


class WatchdogPolicy(Section):
    check_every: Interval = 5 * MINUTE
    nudge_after: Interval = 10 * MINUTE
    resume_within: Delay = 3.0
    build_for: Interval = 2 * HOUR


class ProgressPolicy(Section):
    after: Interval = 30.0
    every: Interval = 10.0


class FilePolicy(Section):
    largest: Annotated[ByteSize, AfterValidator(_kilobytes)] = ByteSize(20_000_000)
    keep_for: Kept = 30 * DAY


class SpendPolicy(Section):
    daily_cap: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class AutopilotPolicy(Section):
    scope: Annotated[list[str], Field(min_length=1)]
    gates: list[Annotated[list[str], Field(min_length=1)]] = Field(default_factory=list)


class FeedPolicy(Section):
    away_after: Delay = 2 * MINUTE
    ping_every: Delay = 15 * MINUTE
    every: Delay = MINUTE
    brief_at: Annotated[time, BeforeValidator(_time_of_day)] | None = None


class PostingPolicy(Section):
    timeout: Interval = 15.0
    settle: Interval = 10.0
    longest_retry: Interval = 30.0
    burst: PositiveInt = 5
    speed: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0

    @property
    def lease(self) -> float:
        """For how long after a send began its post may still turn up."""
        return self.timeout + self.settle
