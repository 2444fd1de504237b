"""wakeline.toml."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Self, get_args

from platformdirs import user_state_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from ..agents.presets import PRESETS
from ..comms.policy import (
    DAY,
    MINUTE,
    AutopilotPolicy,
    BoardPolicy,
    Delay,
    DeliveryPolicy,
    FeedPolicy,
    FilePolicy,
    Interval,
    OutagePolicy,
    PostingPolicy,
    ProgressPolicy,
    Section,
    SessionPolicy,
    SpendPolicy,
    WatchdogPolicy,
    WorkerPolicy,
)
from .paths import UserError

SQLITE = "sqlite:///"


def _shaped(pattern: str, cure: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value.strip()):
            raise ValueError(f'"{value}" {cure}')
        return value.strip()

    return AfterValidator(check)


def _located(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the settings file, wherever the bot is started from."""
    assert info.context is not None
    # Unlike pathlib's, this leaves an unknown ~name for the next check to refuse.
    return Path(info.context["folder"], os.path.expanduser(path)).resolve()  # noqa: PTH111


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder: create it, or name one that exists")
    return path


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _command(words: list[str], info: ValidationInfo) -> list[str]:
    """As in a shell, a program without a slash is looked for on the PATH."""
    if "" in words[:1] or any("\0" in word for word in words):
        raise ValueError('name a program and its arguments, as in ["gemini", "--acp"]')
    program = [str(_located(Path(word), info)) if "/" in word else word for word in words[:1]]
    return program + words[1:]


def _sqlite_url(url: str, info: ValidationInfo) -> str:
    if not url.startswith(SQLITE) or url.removeprefix(SQLITE) in ("", ":memory:"):
        raise ValueError(f'name a SQLite file, as in "{SQLITE}wakeline.db"')
    return f"{SQLITE}{_located(Path(url.removeprefix(SQLITE)), info)}"


Member = Annotated[
    str,
    _shaped(
        r"[UW][A-Z0-9]+",
        'is not a member id like "U012ABCDEF": in Slack, open the profile and "Copy member ID"',
    ),
]
Channel = Annotated[str, _shaped(r"#?[^\s#]+", 'is not a channel like "#oncall" or "C012ABCDEF"')]
SlashCommand = Annotated[str, _shaped(r"/[\w-]{1,31}", 'is not a slash command like "/wake"')]
AgentName = Annotated[
    str,
    _shaped(
        r"(?!(all|c\d+)$)[a-z][a-z0-9_-]*",
        'cannot name an agent: use lower-case letters, digits, - and _, and not "all" or "c12"',
    ),
]
Address = Annotated[
    str,
    _shaped(
        r"\S+:([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d)", 'is not like "127.0.0.1:8787"'
    ),
]
Located = Annotated[Path, AfterValidator(_located)]


def _days(length: float) -> float:
    if length < DAY:
        raise ValueError('it should be a day or more, as in "90d"')
    return length


Kept = Annotated[Interval, AfterValidator(_days)]


class SlackSettings(Section):
    allow: list[Member]
    oncall_channel: Channel | None = None
    feed_channel: Channel | None = None
    oncall: (
        Annotated[str, _shaped(r"[UWS][A-Z0-9]+", "is not the id of a member or a group")] | None
    ) = None
    command: SlashCommand = "/wakeline"
    status_command: SlashCommand = "/agentstatus"
    wake_command: SlashCommand = "/wake"
    catch_up_every: Interval = MINUTE
    recent: Interval = DAY

    @property
    def slash_names(self) -> dict[str, str]:
        """The verb of each slash command, or "" for the one that takes any."""
        return {self.status_command: "status", self.wake_command: "wake", self.command: ""}


class StoreSettings(Section):
    url: Annotated[str, AfterValidator(_sqlite_url)] = Field(
        default_factory=lambda: f"{SQLITE}{user_state_path('wakeline') / 'wakeline.db'}"
    )
    keep_history: Kept = 90 * DAY
    keep_conversations: Kept = 365 * DAY

    @property
    def path(self) -> Path:
        return Path(self.url.removeprefix(SQLITE))


class LogSettings(Section):
    format: Literal["auto", "text", "json"] = "auto"
    content: bool = False


class ApiSettings(Section):
    listen: Address | None = None


class ServiceSettings(Section):
    stay_awake: bool = True


class PagerDutySettings(Section):
    url: Annotated[str, _shaped(r"https?://\S+", "is not a URL")] = (
        "https://events.pagerduty.com/v2/enqueue"
    )
    ack_within: Delay = 15 * MINUTE


class AgentSettings(Section):
    kind: Literal["claude", "acp"] = "claude"
    preset: (
        Annotated[str, _shaped("|".join(PRESETS), f"is not one of {', '.join(PRESETS)}")] | None
    ) = None
    command: Annotated[list[str], BeforeValidator(_listed), AfterValidator(_command)] = Field(
        default_factory=list
    )
    cwd: Annotated[Located, AfterValidator(_folder)]
    model: str | None = None
    permission_mode: Literal[
        "default", "acceptEdits", "plan", "dontAsk", "auto", "bypassPermissions"
    ] = "default"
    env: dict[str, str] = Field(default_factory=dict)
    channels: list[Channel] = Field(default_factory=list)
    spares: NonNegativeInt = 1
    may_delegate_to: list[str] = Field(default_factory=list)
    require_intent: bool = False
    autopilot: AutopilotPolicy | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "acp" and not (self.preset or self.command):
            raise ValueError(f"set preset to one of {', '.join(PRESETS)}, or set command")
        if self.kind == "claude" and self.preset:
            raise ValueError('preset is for other agents than Claude Code: add kind = "acp"')
        if self.kind == "claude" and self.command[1:]:
            raise ValueError("Claude Code's command takes no arguments: name only the program")
        return self


class Settings(Section):
    slack: SlackSettings
    agents: Annotated[dict[AgentName, AgentSettings], Field(min_length=1)]
    store: StoreSettings = Field(default_factory=StoreSettings)
    sessions: SessionPolicy = SessionPolicy()
    delivery: DeliveryPolicy = DeliveryPolicy()
    posting: PostingPolicy = PostingPolicy()
    outage: OutagePolicy = OutagePolicy()
    feed: FeedPolicy = FeedPolicy()
    board: BoardPolicy = BoardPolicy()
    workers: WorkerPolicy = WorkerPolicy()
    watchdog: WatchdogPolicy = WatchdogPolicy()
    progress: ProgressPolicy = ProgressPolicy()
    files: FilePolicy = FilePolicy()
    spend: SpendPolicy = SpendPolicy()
    pagerduty: PagerDutySettings = PagerDutySettings()
    api: ApiSettings = ApiSettings()
    log: LogSettings = LogSettings()
    service: ServiceSettings = ServiceSettings()

    @model_validator(mode="after")
    def _one_agent_a_channel(self) -> Self:
        channels = [name.lstrip("#") for agent in self.agents.values() for name in agent.channels]
        if twice := {name for name in channels if channels.count(name) > 1}:
            raise ValueError(f"{min(twice)} is in the channels of two agents: leave it to one")
        return self

    @model_validator(mode="after")
    def _delegates_exist(self) -> Self:
        for name, agent in self.agents.items():
            if unknown := set(agent.may_delegate_to) - self.agents.keys():
                raise ValueError(f"agents.{name}.may_delegate_to: there is no agent {min(unknown)}")
        return self


def load(path: Path) -> Settings:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Settings.model_validate(written, context={"folder": path.parent})
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8: save it again in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f'{path}: {error}; a line of TOML looks like key = "value"') from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the more useful to hear of.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise UserError(f"{path}: {_explain(first)}") from None


def _explain(error: ErrorDetails) -> str:
    place = [step for step in error["loc"] if isinstance(step, str) and step != "[key]"]
    key = ".".join(place)
    match error["type"]:
        case "missing" | "too_short":
            return f"{key} is missing: add it, or run `wakeline init`"
        case "extra_forbidden":
            known = _keys_in(place[:-1])
            nearest = difflib.get_close_matches(place[-1], known, n=1)
            cure = f"did you mean {nearest[0]}?" if nearest else f"use one of {', '.join(known)}"
            return f"{key} is not a setting: {cure}"
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{key}: {problem}" if key else problem


def _keys_in(place: list[str]) -> list[str]:
    section: Any = Settings
    for step in place:
        is_table = isinstance(section, type) and issubclass(section, BaseModel)
        section = section.model_fields[step].annotation if is_table else get_args(section)[1]
        if isinstance(section, UnionType):  # A table that may be left out.
            section = get_args(section)[0]
    return list(section.model_fields)
