"""wakeline.toml."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, unquote, urlsplit

from platformdirs import user_state_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from ..agents.presets import PRESETS
from ..comms.durations import DAY, MINUTE
from ..comms.modes import CHOICES
from ..comms.policy import (
    AutopilotPolicy,
    BoardPolicy,
    Delay,
    DeliveryPolicy,
    FeedPolicy,
    FilePolicy,
    Interval,
    Kept,
    OutagePolicy,
    PostingPolicy,
    ProgressPolicy,
    Section,
    SessionPolicy,
    SpendPolicy,
    WatchdogPolicy,
    WorkerPolicy,
)
from . import mistakes
from .masking import Mask
from .paths import UserError

SQLITE, POSTGRESQL = "sqlite:///", "postgresql://"
TERMINALS = ("tmux", "cmux")  # A spare would be an empty window.
AGENT_NAME = r"(?!(all|desk|c\d+)$)[a-z][a-z0-9_-]{0,254}"

_POSTGRESQL_URL = rf"{POSTGRESQL}([^@/?#\[\]]*@)?(\[[\w:]+\]|[\w.%-]*)(:\d+)?(/[^@#?]*)?(\?[^#]*)?"


def usual_store() -> Path:
    return user_state_path("wakeline") / "wakeline.db"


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


def _filled(value: object) -> object:
    if value == "":
        raise ValueError('it is empty: name a folder, as in "~/code/shop"')
    return value


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder: create it, or name one that exists")
    return path


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _mode(value: object) -> object:
    """It may go by the name that `init` and the `mode` verb use."""
    return CHOICES.get(value, value) if isinstance(value, str) else value


def _address(value: str) -> str:
    if not (given := re.fullmatch(r"[^\s/]+:(\d{1,5})", value)) or not 0 < int(given[1]) < 2**16:
        raise ValueError(f'"{value}" is not like "127.0.0.1:8787"')
    return value


def _command(words: list[str], info: ValidationInfo) -> list[str]:
    """As in a shell, a program without a slash is looked for on the PATH."""
    if not words:
        return words
    program, *arguments = words
    run_together = " " in program.partition("/")[0]
    if not program or run_together or any("\0" in word for word in words):
        raise ValueError('name a program and its arguments, as in ["gemini", "--acp"]')
    return [str(_located(Path(program), info)) if "/" in program else program, *arguments]


def _store_url(written: str, info: ValidationInfo) -> str:
    """Nothing here quotes the URL, which may hold a password."""
    url = re.sub(r"(?i)^postgres(ql)?(\+\w+)?://", POSTGRESQL, written.strip())
    if url.startswith(POSTGRESQL):
        if not re.fullmatch(_POSTGRESQL_URL, url):
            raise ValueError(
                f'write it like "{POSTGRESQL}user@host:5432/wakeline". In a password, '
                "write @ as %40, / as %2F, ? as %3F and # as %23"
            )
        return url
    if not url.startswith(SQLITE) or url.removeprefix(SQLITE) in ("", ":memory:"):
        raise ValueError(f'name a SQLite file, as in "{SQLITE}wakeline.db", or "{POSTGRESQL}…"')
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
        AGENT_NAME,
        "cannot name an agent: use lower-case letters, digits, - and _, "
        'and not "all", "desk" or "c12"',
    ),
]
MemberOrGroup = Annotated[str, _shaped(r"[UWS][A-Z0-9]+", "is not the id of a member or a group")]
NodeName = Annotated[str, _shaped(r"[a-z][a-z0-9_.-]{0,39}", 'is not a name like "build-1"')]
PresetName = Annotated[str, _shaped("|".join(PRESETS), f"is not one of {', '.join(PRESETS)}")]
Url = Annotated[str, _shaped(r"https?://\S+", "is not a URL")]
Command = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_command)]
Address = Annotated[str, AfterValidator(_address)]
Located = Annotated[Path, AfterValidator(_located)]


class SlackSettings(Section):
    allow: Annotated[list[Member], BeforeValidator(_listed)]
    oncall_channel: Channel | None = None
    feed_channel: Channel | None = None
    oncall: MemberOrGroup | None = None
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
    url: Annotated[str, AfterValidator(_store_url)] = Field(
        default_factory=lambda: f"{SQLITE}{usual_store()}", repr=False
    )
    keep_history: Kept = 90 * DAY
    keep_conversations: Kept = 365 * DAY

    @property
    def shared(self) -> bool:
        return self.url.startswith(POSTGRESQL)

    @property
    def password(self) -> str:
        url = urlsplit(self.url)
        return unquote(url.password or "") or parse_qs(url.query).get("password", [""])[0]

    @property
    def path(self) -> Path:
        """The SQLite file, or where it would be. This machine's own files are kept beside it."""
        return usual_store() if self.shared else Path(self.url.removeprefix(SQLITE))

    @property
    def spool(self) -> Path:
        """Where the hooks of terminals leave their events."""
        return Path(f"{self.path}.terminals")


class NodeSettings(Section):
    name: NodeName | None = None
    owner: Member | None = None
    sleeps: bool = False
    lease: Annotated[Interval, Field(ge=1)] = 8.0


class LogSettings(Section):
    format: Literal["auto", "text", "json"] = "auto"
    content: bool = False


class ApiSettings(Section):
    listen: Address | None = None


class ServiceSettings(Section):
    stay_awake: bool = True


class PagerDutySettings(Section):
    url: Url = "https://events.pagerduty.com/v2/enqueue"
    ack_within: Delay = 15 * MINUTE


class AgentSettings(Section):
    kind: Literal["claude", "acp", "tmux", "cmux"] = "claude"
    preset: PresetName | None = None
    command: Command = Field(default_factory=list)
    cwd: Annotated[Located, BeforeValidator(_filled), AfterValidator(_folder)]
    model: str | None = None
    permission_mode: Annotated[
        Literal["default", "acceptEdits", "plan", "dontAsk", "auto", "bypassPermissions"],
        BeforeValidator(_mode),
    ] = "default"
    env: dict[str, str] = Field(default_factory=dict)
    channels: Annotated[list[Channel], BeforeValidator(_listed)] = Field(default_factory=list)
    spares: NonNegativeInt = Field(
        default_factory=lambda given: int(given.get("kind") not in TERMINALS)
    )
    allow: list[Member] | None = None
    may_delegate_to: list[str] = Field(default_factory=list)
    require_intent: bool = False
    autopilot: AutopilotPolicy | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "acp" and not (self.preset or self.command):
            raise ValueError(f"set preset to one of {', '.join(PRESETS)}, or set command")
        if self.kind != "acp" and self.preset:
            raise ValueError('preset is for other agents than Claude Code: add kind = "acp"')
        if self.kind == "claude" and self.command[1:]:
            raise ValueError("Claude Code's command takes no arguments: name only the program")
        return self


class Settings(Section):
    slack: SlackSettings
    agents: Annotated[dict[AgentName, AgentSettings], Field(min_length=1)]
    store: StoreSettings = Field(default_factory=StoreSettings)
    node: NodeSettings = NodeSettings()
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
            unknown = set(agent.may_delegate_to) - self.agents.keys()
            if unknown and not self.store.shared:  # There, it may be another node's.
                raise ValueError(f"agents.{name}.may_delegate_to: there is no agent {min(unknown)}")
        return self

    @model_validator(mode="after")
    def _fits_its_team(self) -> Self:
        if self.store.shared and not self.node.name:
            raise ValueError('node.name is missing: on PostgreSQL, add [node] name = "build-1"')
        lists = {f"agents.{name}.allow": each.allow for name, each in self.agents.items()}
        for key, people in {"node.owner": [self.node.owner], **lists}.items():
            if strangers := set(filter(None, people or ())) - set(self.slack.allow):
                raise ValueError(f"{key}: {min(strangers)} is not in slack.allow: add them there")
        return self


def load(path: Path) -> Settings:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return Settings.model_validate(tomllib.loads(text), context={"folder": path.parent})
    except UnicodeDecodeError:
        problem = "it is not UTF-8: save it again in that encoding"
    except tomllib.TOMLDecodeError as error:
        problem = mistakes.in_syntax(error, text)
    except OSError as error:
        problem = f"cannot read {error.filename}: {error.strerror}"
    except ValidationError as error:
        problem = mistakes.in_values(error, Settings)
    raise UserError(f"{path}: {Mask(())(problem)}")  # A token may be pasted in the wrong place.
