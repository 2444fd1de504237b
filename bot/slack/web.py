"""Slack's Web API: paced by method, never retried behind our back, with its failures sorted."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from email.utils import parsedate_to_datetime
from math import ceil
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from ...comms.body import code
from ...comms.durations import MINUTE
from ...comms.outages.tracking import SLACK
from ...comms.pacing import Pace
from ...comms.policy import PostingPolicy
from ...comms.posting import CallFailed, Fault
from ...queue.outages import Failure
from . import downloads

# Calls a minute, from Slack's tiers.
TIERS = {
    "apps.connections.open": 20,
    "assistant.threads.setStatus": 100,
    "auth.test": 100,
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "chat.postMessage": 300,
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.open": 50,
    "conversations.replies": 50,
    "files.info": 100,
    "files.upload_v2": 100,
    "reactions.add": 50,
    "reactions.remove": 20,
    "users.conversations": 20,
    "users.info": 100,
    "views.open": 100,
    "views.publish": 100,
}

FAILURES = (SlackClientError, aiohttp.ClientError, OSError)

# By prefix. Any other code is a refusal of what was asked.
_ERRORS: dict[Fault, tuple[str, ...]] = {
    "later": ("external_channel_migrating", "team_added_to_org"),
    "perhaps": (
        "fatal_error",
        "internal_error",
        "request_timeout",
        "service_unavailable",
        "update_failed",
    ),
    "place": (
        "access_denied",
        "app_access_restricted",
        "cannot_reply_to_message",
        "cant_update_message",
        "channel_is_limited_access",
        "channel_not_found",
        "edit_window_closed",
        "ekm_access_denied",
        "is_archived",
        "is_inactive",
        "message_not_found",
        "messages_tab_disabled",
        "method_not_supported_for_channel_type",
        "no_permission",
        "not_in_channel",
        "restricted_action",
        "thread_not_found",
    ),
    "blocked": (
        "accesslimited",
        "account_inactive",
        "enterprise_is_restricted",
        "forbidden_team",
        "invalid_auth",
        "message_limit_exceeded",
        "missing_scope",
        "not_allowed_token_type",
        "not_authed",
        "org_login_required",
        "team_access_not_granted",
        "token_expired",
        "token_revoked",
        "two_factor_setup_required",
    ),
}


class Web:
    def __init__(self, token: str, session: aiohttp.ClientSession, policy: PostingPolicy) -> None:
        url = os.environ.get("SLACK_API_URL") or AsyncWebClient.BASE_URL
        # The SDK's default retry handler posts twice when a response is lost.
        self.client = AsyncWebClient(token, url, session=session, retry_handlers=[])
        if proxy_bypass(urlsplit(url).hostname or ""):  # The SDK does not read NO_PROXY.
            self.client.proxy = None
        self.on_failure: Callable[[], None] = lambda: None  # Of a kind that may be Slack's own.
        self._dated = time.time(), time.monotonic()
        self.paces = {name: Pace(ceil(tier * policy.speed), MINUTE) for name, tier in TIERS.items()}

    async def call(
        self, method: str, *, reserve: float = 0.0, **arguments: Any
    ) -> AsyncSlackResponse:
        """Make a call once its tier has room, beyond the share to `reserve`. Raises CallFailed."""
        pace = self.paces[method]
        while wait := pace.wait(time.monotonic(), reserve):
            await asyncio.sleep(wait)
        pace.spend(time.monotonic())
        try:
            request = getattr(self.client, method.replace(".", "_"))
            response: AsyncSlackResponse = await request(**arguments)
        except FAILURES as error:
            failure = sort(error)
            pace.pause(time.monotonic() + failure.retry_after)
            if failure.fault not in ("content", "place") and not failure.retry_after:
                self.on_failure()
            raise failure from error
        if date := response.headers.get("Date"):
            self._dated = parsedate_to_datetime(date).timestamp(), time.monotonic()
        return response

    def download(self, address: str, size: int) -> AsyncGenerator[bytes]:
        return downloads.download(self.client, address, size)

    def now(self) -> float:
        """The time, corrected by the date on Slack's last reply, which counts whole seconds."""
        stated, heard_at = self._dated
        earliest = stated + time.monotonic() - heard_at
        return min(max(time.time(), earliest), earliest + 1)

    async def probe(self) -> Failure | None:
        """Whether Slack as a whole is out of reach."""
        try:
            await self.client.auth_test()
        except FAILURES as error:
            failure = sort(error)
            if failure.retry_after:
                return None
            if failure.fault == "blocked":
                cause, title = "token", "Slack refuses the bot's token"
                cure = "Install the Slack app again, set the new `SLACK_BOT_TOKEN` and restart."
            else:
                cause, title = "slack", "Slack cannot be reached"
                cure = "Check that machine's network, and https://slack-status.com."
            return Failure(
                cause=cause, scope=SLACK, title=title, detail=code(str(failure)), cure=cure
            )
        return None

    async def each(self, method: str, key: str, **arguments: Any) -> AsyncIterator[dict[str, Any]]:
        """Every item of a paged listing. Only the cursor says where it ends, not a short page."""
        cursor = None
        while True:
            page = await self.call(method, **arguments, cursor=cursor, limit=999)
            for item in page[key] or ():
                yield item
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return

    def messages(
        self, channel: str, thread: str, **arguments: Any
    ) -> AsyncIterator[dict[str, Any]]:
        """What is in a thread, or at a channel's top level."""
        if thread:
            return self.each(
                "conversations.replies", "messages", channel=channel, ts=thread, **arguments
            )
        return self.each("conversations.history", "messages", channel=channel, **arguments)


def sort(error: Exception) -> CallFailed:
    if isinstance(error, aiohttp.ClientConnectorError):  # No connection, so no request.
        return CallFailed("later", f"no connection to {error.host}")
    response = error.response if isinstance(error, SlackApiError) else None
    if not isinstance(response, AsyncSlackResponse):
        return CallFailed("perhaps", f"no reply ({type(error).__name__})")
    data = response.data if isinstance(response.data, dict) else {}
    said = str(data.get("error") or f"HTTP {response.status_code}")
    if response.status_code == 429 or said in ("ratelimited", "rate_limited"):
        wait = str(response.headers.get("Retry-After", ""))
        return CallFailed("later", "ratelimited", float(wait) if wait.isdigit() else 1.0)
    if response.status_code != 200 or "error" not in data:
        return CallFailed("perhaps", said)
    fault = next((fault for fault, codes in _ERRORS.items() if said.startswith(codes)), None)
    return CallFailed(fault or "content", said)
