"""Which of Claude Code's errors belong to one conversation, and which stop them all."""

import re
import shlex
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus

from ..session import Cause, Profile, Trouble
from ..wording import ACCOUNT_CURES
from .setup import BUNDLED, KEYS, environment

BAD_MEMORY = re.compile("No conversation found|Failed to resume session")

_SPEND_LIMIT = re.compile(r"API usage limits(?:.*?(\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC)?")
_CHECK_SERVICE = "Check https://status.claude.com, and the network where wakeline runs."
_CAUSES: dict[str, Cause] = {
    "authentication_failed": "login",
    "oauth_org_not_allowed": "login",
    "cloud_credential_error": "login",
    "org_disabled_credential": "login",
    "billing_error": "credit",
    "account_on_hold": "credit",
    "rate_limit": "limit",
    "overloaded": "model",
    "server_error": "model",
    "model_not_found": "model",
}


@dataclass(frozen=True)
class ApiError:
    """The message that Claude Code puts in the model's place when a request has failed."""

    text: str
    kind: str
    code: str = ""  # Finer than the kind, where there is one.
    status: int | None = None
    resets_at: float | None = None

    @property
    def final(self) -> bool:
        """Whether the request itself was at fault, so that repeating it is no use."""
        return self.kind == "invalid_request" or self.status == HTTPStatus.BAD_REQUEST

    def trouble(self, profile: Profile) -> Trouble | None:
        cause, until = _CAUSES.get(self.code) or _CAUSES.get(self.kind), self.resets_at
        if self.status == HTTPStatus.PAYMENT_REQUIRED:
            cause = "credit"
        # An API key's spending cap comes as a plain bad request, known only by its words.
        if spent := _SPEND_LIMIT.search(self.text):
            cause = "limit"
            if spent[1]:
                until = datetime.fromisoformat(f"{spent[1]}T{spent[2]}Z").timestamp()
        if cause is None:
            return None
        return Trouble(cause, self.text, self._cure(cause, profile), until)

    def _cure(self, cause: Cause, profile: Profile) -> str:
        if self.kind == "model_not_found":
            return "Set the agent's `model` to one that this account can use, and restart wakeline."
        if self.kind == "cloud_credential_error":
            return "Renew the cloud provider's credentials on the machine that runs wakeline."
        if cause == "login":
            return _login_cure(profile)
        return ACCOUNT_CURES.get(cause, _CHECK_SERVICE)


def cannot_reach(detail: str) -> Trouble:
    return Trouble("model", detail, _CHECK_SERVICE)


def cannot_start(profile: Profile, detail: str) -> Trouble:
    cure = (
        f"Check that `{_command(profile)}` starts in `{profile.cwd}` on the machine that runs "
        "wakeline, and check the agent's settings."
    )
    return Trouble("spawn", detail, cure)


def _login_cure(profile: Profile) -> str:
    env = environment(profile)
    if key := next(filter(env.get, KEYS), None):
        return f"Replace `{key}` with one that is valid, and restart wakeline."
    return f"Run `{_command(profile)} auth login` on the machine that runs wakeline."


def _command(profile: Profile) -> str:
    """What to type for this very program and login: `claude` may not be on the PATH at all."""
    program = shlex.join(profile.command or [str(BUNDLED)])
    folder = environment(profile).get("CLAUDE_CONFIG_DIR")
    return f"CLAUDE_CONFIG_DIR={shlex.quote(folder)} {program}" if folder else program
