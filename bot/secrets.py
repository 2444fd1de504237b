"""The bot's own secrets, from the environment or a private file beside the settings."""

import os
from collections.abc import Iterable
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

    def mask(self, settings: Settings) -> Mask:
        """Hides these, and whatever looks like a secret in an agent's environment."""
        environments = [os.environ, *(agent.env for agent in settings.agents.values())]
        return Mask([*self.values.values(), *(s for env in environments for s in secrets_in(env))])


def take(file: Path, workspaces: Iterable[Path] = ()) -> Secrets:
    """Read the secrets, and take them out of the environment, which agents inherit."""
    # No deny rule stops `grep -r`, which an agent may run unasked in its own folder.
    if file.exists() and (inside := next(filter(file.resolve().is_relative_to, workspaces), None)):
        raise UserError(
            f"{file} is inside {inside}, where an agent can read it: "
            "move it and the settings out, or give the agent a narrower cwd"
        )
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
