"""What Slack allows the app. Each value starts as Slack's, and a test may change it."""

from collections.abc import Sequence

from .channel import Kind
from .wire import SlackError

SCOPE_FAMILY: dict[Kind, str] = {
    "channel": "channels",
    "group": "groups",
    "im": "im",
    "mpim": "mpim",
}
SCOPES = frozenset(
    {"app_mentions:read", "chat:write", "commands", "reactions:write", "users:read"}
    | {"files:read", "files:write", "im:write", "mpim:write"}
    | {f"{family}:{right}" for family in SCOPE_FAMILY.values() for right in ("history", "read")}
)


class Rules:
    def __init__(self) -> None:
        self.scopes = set(SCOPES)
        self.scopes_used: set[str] = set()
        self.rate_limits = True
        self.page_size = 100  # A page ends here even when `limit` asks for more.
        self.ack_timeout = 3.0
        self.trigger_lifetime = 3.0
        self.status_lifetime = 120.0
        self.retry_delays: Sequence[float] = (0, 60, 300)

    def grants(self, scope: str) -> bool:
        self.scopes_used.add(scope)
        return scope in self.scopes

    def require(self, scope: str) -> None:
        if not self.grants(scope):
            raise SlackError("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))
