"""The bot's own secrets, from the environment or a private file beside the settings."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from .masking import Mask, secrets_in
from .paths import UserError
from .settings import Settings

SHORTEST_API_TOKEN = 8
FILE = "secrets.env"
TOKENS = {
    "SLACK_BOT_TOKEN": ("xoxb-", "OAuth & Permissions"),
    "SLACK_APP_TOKEN": ("xapp-", "Basic Information > App-Level Tokens"),
}
NAMES = (*TOKENS, "WAKELINE_API_TOKEN", "PAGERDUTY_ROUTING_KEY", "WAKELINE_DEADMAN_URL")


@dataclass(frozen=True)
class Secrets:
    values: dict[str, str] = field(repr=False)

    @property
    def bot_token(self) -> str:
        return self.values["SLACK_BOT_TOKEN"]

    @property
    def app_token(self) -> str:
        return self.values["SLACK_APP_TOKEN"]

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

    def check_for(self, settings: Settings) -> None:
        """Raises UserError if one that these settings use will not do."""
        _ = self.deadman_url, settings.api.listen and self.api_token

    def mask(self, settings: Settings) -> Mask:
        """Hides these, and whatever looks like a secret in an agent's environment."""
        environments = [os.environ, *(agent.env for agent in settings.agents.values())]
        return Mask([*self.values.values(), *(s for env in environments for s in secrets_in(env))])


def from_environment() -> dict[str, str]:
    """Take the secrets out of the environment, which agents inherit."""
    return {name: value for name in NAMES if (value := tidy(os.environ.pop(name, "")))}


def read(file: Path, workspaces: Iterable[Path], given: Mapping[str, str]) -> Secrets:
    """Those that are `given` win over those in the file."""
    if file.exists():
        keep_out_of(file, workspaces)
        if file.stat().st_mode & 0o077:
            raise UserError(f"other users can read {file}: run chmod 600 on it")
    values = {**written_in(file), **given}
    for name, (prefix, page) in TOKENS.items():
        if problem := wrong_with(name, values.get(name, "")):
            raise UserError(
                f"{name} {problem}: put the {prefix}… token from your Slack app's {page} page "
                f"in {file}"
            )
    return Secrets(values)


def keep_out_of(file: Path, workspaces: Iterable[Path]) -> None:
    # No deny rule stops `grep -r`, which an agent may run unasked in its own folder.
    if inside := next(filter(file.resolve().is_relative_to, workspaces), None):
        raise UserError(
            f"{file} is inside {inside}, where an agent can read it: "
            "move it and the settings out, or give the agent a narrower cwd"
        )


def written_in(file: Path) -> dict[str, str]:
    try:
        written = dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {file} as UTF-8 text: {error}") from None
    for name in written.keys() - NAMES:
        # Only a near miss is named, because a stray line may itself be a secret.
        for nearest in set(difflib.get_close_matches(name.upper(), NAMES, 1, 0.8)) - written.keys():
            raise UserError(f"{file}: {name} is not a secret of the bot's: did you mean {nearest}?")
    return {name: value for name in NAMES if (value := tidy(written.get(name) or ""))}


def tidy(pasted: str) -> str:
    """Without the spaces, quotes and invisible marks that come with copied text."""
    return pasted.strip(" \t\r\n\"'`\u00a0\u200b\u2018\u2019\u201c\u201d\ufeff")


def wrong_with(name: str, token: str) -> str | None:
    if re.fullmatch(rf"{TOKENS[name][0]}[\w.-]+", token, re.ASCII):
        return None
    if any(token.startswith(prefix) for other, (prefix, _) in TOKENS.items() if other != name):
        return "holds the other token"
    return "is wrong" if token else "is not set"
