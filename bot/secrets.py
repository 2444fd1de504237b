"""The bot's own secrets, from the environment or a private file beside the settings."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from .paths import UserError

FILE = "secrets.env"
TOKENS = {
    "SLACK_BOT_TOKEN": ("xoxb-", "OAuth & Permissions"),
    "SLACK_APP_TOKEN": ("xapp-", "Basic Information > App-Level Tokens"),
}
NAMES = (*TOKENS, "WAKELINE_API_TOKEN", "PAGERDUTY_ROUTING_KEY")


@dataclass(frozen=True)
class Secrets:
    values: dict[str, str] = field(repr=False)

    @property
    def bot_token(self) -> str:
        return self.values["SLACK_BOT_TOKEN"]

    @property
    def app_token(self) -> str:
        return self.values["SLACK_APP_TOKEN"]


def take(file: Path) -> Secrets:
    """Read the secrets, and take them out of the environment, which agents inherit."""
    if file.exists() and file.stat().st_mode & 0o077:
        raise UserError(f"other users can read {file}: run chmod 600 on it")
    try:
        written = dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {file} as UTF-8 text: {error}") from None
    found = {name: os.environ.pop(name, "") or written.get(name) or "" for name in NAMES}
    values = {name: value.strip().strip("\"'") for name, value in found.items() if value.strip()}
    for name, (prefix, page) in TOKENS.items():
        token = values.get(name, "")
        if not token.startswith(prefix) or not token.isascii() or len(token.split()) > 1:
            swapped = token.startswith(
                tuple(other for other, _ in TOKENS.values() if other != prefix)
            )
            problem = "holds the other token" if swapped else "is wrong" if token else "is not set"
            raise UserError(
                f"{name} {problem}: put the {prefix}… token from your Slack app's {page} page "
                f"in the environment or in {file}"
            )
    return Secrets(values)
