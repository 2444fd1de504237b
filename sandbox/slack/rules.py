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
    | {"files:read", "files:write", "im:write"}
    | {f"{family}:{right}" for family in SCOPE_FAMILY.values() for right in ("history", "read")}
)
EVENTS = frozenset({"app_home_opened", "app_mention"}) | {
    f"message.{family}" for family in SCOPE_FAMILY.values()
}


class Rules:
    def __init__(self) -> None:
        self.scopes = set(SCOPES)
        self.events = set(EVENTS)  # Those that the app subscribes to.
        self.rate_limits = True
        self.page_size = 100  # A page ends here even when `limit` asks for more.
        self.ack_timeout = 3.0
        self.trigger_lifetime = 3.0
        self.status_lifetime = 120.0
        self.retry_delays: Sequence[float] = (0, 60, 300)

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise SlackError("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))
