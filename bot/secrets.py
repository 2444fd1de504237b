"""The bot's own secrets, from the environment or a private file beside the settings."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from io import StringIO
from os.path import lexists
from pathlib import Path
from urllib.parse import quote

from dotenv.parser import parse_stream

from .masking import Mask, secrets_in
from .paths import UserError, found
from .settings import Settings

SHORTEST_API_TOKEN = 8
FILE = "secrets.env"
TOKENS = {
    "SLACK_BOT_TOKEN": ("xoxb-", "OAuth & Permissions"),
    "SLACK_APP_TOKEN": ("xapp-", "Basic Information > App-Level Tokens"),
}
NAMES = (
    *TOKENS,
    "WAKELINE_API_TOKEN",
    "PAGERDUTY_ROUTING_KEY",
    "WAKELINE_DEADMAN_URL",
    "WAKELINE_STORE_PASSWORD",
)


@dataclass(frozen=True)
class Secrets:
    values: dict[str, str] = field(repr=False)

    @property
    def for_slack(self) -> bool:
        """A node of a team can do without, and only serve its agents."""
        return "SLACK_BOT_TOKEN" in self.values

    @property
    def bot_token(self) -> str:
        return self.values["SLACK_BOT_TOKEN"]

    @property
    def app_token(self) -> str:
        return self.values.get("SLACK_APP_TOKEN", "")

    @property
    def api_token(self) -> str:
        if len(token := self.values.get("WAKELINE_API_TOKEN", "")) < SHORTEST_API_TOKEN:
            raise UserError(
                f"api.listen needs a WAKELINE_API_TOKEN of {SHORTEST_API_TOKEN} characters or "
                "more: make one with `openssl rand -hex 24`"
            )
        return token

    @property
    def routing_key(self) -> str:
        return self.values.get("PAGERDUTY_ROUTING_KEY", "")

    @property
    def deadman_url(self) -> str:
        url = self.values.get("WAKELINE_DEADMAN_URL", "")
        if url and not url.startswith(("https://", "http://")):
            raise UserError("WAKELINE_DEADMAN_URL is not a URL: copy the whole ping address")
        return url

    def store(self, settings: Settings) -> Path | str:
        """Its file, or its URL with the password."""
        url, password = settings.store.url, self.values.get("WAKELINE_STORE_PASSWORD")
        if not settings.store.shared:
            return settings.store.path
        if not password:
            return url
        return f"{url}{'&' if '?' in url else '?'}password={quote(password, '')}"

    def check_for(self, settings: Settings) -> None:
        """Raises UserError if one that these settings use will not do."""
        _ = self.deadman_url, settings.api.listen and self.api_token

    def mask(self, settings: Settings, *, by_shape: bool = True) -> Mask:
        """Hides these, and whatever looks like a secret in an agent's environment."""
        environments = [os.environ, *(agent.env for agent in settings.agents.values())]
        theirs = [secret for env in environments for secret in secrets_in(env)]
        return Mask([*self.values.values(), settings.store.password, *theirs], by_shape=by_shape)


def from_environment() -> dict[str, str]:
    """Take the secrets out of the environment, which agents inherit."""
    return {name: value for name in NAMES if (value := tidy(os.environ.pop(name, "")))}


def for_settings(settings_file: Path, settings: Settings, given: Mapping[str, str]) -> Secrets:
    workspaces = [agent.cwd for agent in settings.agents.values()]
    if settings.store.password:
        _guard(settings_file, workspaces)
    own = read(settings_file.with_name(FILE), workspaces, given, alone=not settings.store.shared)
    store = settings.store.path
    if settings.store.shared:
        keep_out_of(store.parent, workspaces, "move it out and set XDG_STATE_HOME")
    else:  # After a crash, its latest commits are in the log beside it.
        keep_out_of(store, workspaces, f"move all of {store.name}* out and set store.url")
    return own


def read(
    file: Path, workspaces: Iterable[Path], given: Mapping[str, str], *, alone: bool = True
) -> Secrets:
    """Those that are `given` win over those in the file. A bot that is `alone` needs tokens."""
    if file.exists():
        _guard(file, workspaces)
    values = {**written_in(file), **given}
    if not alone and values.keys().isdisjoint(TOKENS):
        return Secrets(values)
    for name, (prefix, page) in TOKENS.items():
        if problem := wrong_with(name, values.get(name, "")):
            token = f"the {prefix}… token from your Slack app's {page} page"
            if name in given:
                raise UserError(f"{name} in the environment {problem}: unset it, or give {token}")
            raise UserError(f"{name} {problem}: put {token} in {file}")
    return Secrets(values)


def _guard(file: Path, workspaces: Iterable[Path]) -> None:
    keep_out_of(file, workspaces)
    if file.stat().st_mode & 0o077:
        raise UserError(f"other users can read {file}: run chmod 600 on it")


def keep_out_of(
    file: Path, workspaces: Iterable[Path], cure: str = "move it and the settings out"
) -> None:
    """No deny rule stops `grep -r` or `git clean` in a folder, or `git add -A` in a repository."""
    for folder in workspaces:
        top = next((each for each in (folder, *folder.parents) if lexists(each / ".git")), folder)
        if file.resolve().is_relative_to(folder):
            raise UserError(
                f"{file} is inside {folder}, where an agent can read it or clean it away: "
                f"{cure}, or give the agent another cwd"
            )
        if file.resolve().is_relative_to(top):  # As when the home folder is a repository.
            raise UserError(
                f"{file} is inside the repository {top}, where an agent in {folder} can commit "
                f"it: {cure}, or give the agent a repository of its own with `git init`"
            )


def written_in(file: Path) -> dict[str, str]:
    """A line that would do nothing is refused: a lost routing key shows only in an outage."""
    try:
        text = file.read_text(encoding="utf-8-sig") if found(file) else ""
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {file} as UTF-8 text: {error}") from None
    written = {}
    for name, value, (source, line), broken in parse_stream(StringIO(text)):
        if name in NAMES and value is not None:
            written[name] = tidy(value)
        elif broken or name:
            line += source.removesuffix(source.lstrip()).count("\n")
            raise UserError(f"{file}, line {line}: {_instead_of(name, value)}")
    return {name: value for name, value in written.items() if value}


def _instead_of(name: str | None, value: str | None) -> str:
    if not name or value is None:  # It is not quoted, because it may itself be a secret.
        return "write it as NAME=value, and close any quotes"
    if nearest := difflib.get_close_matches(name.upper(), NAMES, n=1, cutoff=0.75):
        return f"{name} is not a secret of the bot's: did you mean {nearest[0]}?"
    return f"this file takes only {', '.join(NAMES)}: an agent's key goes in its env setting"


def tidy(pasted: str) -> str:
    """Without the spaces, quotes and invisible marks that come with copied text."""
    return pasted.strip(" \t\r\n\"'`\u00a0\u200b\u2018\u2019\u201c\u201d\ufeff")


def wrong_with(name: str, token: str) -> str | None:
    if re.fullmatch(rf"{TOKENS[name][0]}[\w.-]+", token, re.ASCII):
        return None
    if any(token.startswith(prefix) for other, (prefix, _) in TOKENS.items() if other != name):
        return "holds the other token"
    return "is wrong" if token else "is not set"
