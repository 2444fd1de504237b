"""What `init` asks of Slack. It opens no socket, so it takes no event from anyone."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp

from ...comms.policy import PostingPolicy
from ...comms.posting import CallFailed
from ..paths import UserError
from ..slack.socket import refusal_of
from ..slack.web import Web

T = TypeVar("T")
LOOK_EVERY = 3.0  # As often as Slack lets the DMs be listed.
CODE_PATIENCE = 300.0


def for_a_person(failure: CallFailed | UserError) -> UserError:
    if isinstance(failure, UserError):
        return failure
    return UserError(f"a call to Slack failed ({failure}): check the network, and try again")


@dataclass(frozen=True)
class Slack:
    """Each call has an event loop to itself, so that Ctrl-C works at the questions in between."""

    token: str

    def identify(self) -> dict[str, Any]:
        with refusal_of("SLACK_BOT_TOKEN"):
            me = self._do(lambda web: web.call("auth.test"))
        return {key: me[key] for key in ("user", "user_id", "team", "url")}

    def check_app_token(self, token: str) -> None:
        with refusal_of("SLACK_APP_TOKEN"):
            self._do(lambda web: web.call("apps.connections.open", app_token=token))

    def name_of(self, member: str) -> str:
        try:
            user = self._do(lambda web: web.call("users.info", user=member))["user"]
        except CallFailed as failure:
            if failure.fault != "content":
                raise
            user = None
        if not user or user.get("is_bot"):
            raise UserError(
                'that is no person\'s member id here: open your profile, and "Copy member ID"'
            )
        return str(user["name"])

    def channels(self) -> dict[str, str]:
        """The names of those that the bot is in, by id."""

        async def listing(web: Web) -> dict[str, str]:
            kinds = "public_channel,private_channel"
            found = web.each("users.conversations", "channels", types=kinds, exclude_archived=True)
            return {each["id"]: each["name"] async for each in found}

        return self._do(listing)

    def sender_of(self, code: str) -> str:
        """Wait for a DM that holds the code."""

        async def watch(web: Web) -> str:
            oldest = f"{web.now() - CODE_PATIENCE:.6f}"
            async with asyncio.timeout(CODE_PATIENCE):
                while True:
                    async for dm in web.each("users.conversations", "channels", types="im"):
                        async for said in web.messages(dm["id"], "", oldest=oldest):
                            if code in re.findall(r"\d+", said.get("text", "")):
                                return str(said["user"])
                    await asyncio.sleep(LOOK_EVERY)

        try:
            return self._do(watch)
        except TimeoutError:
            raise UserError("the code did not come: try again, or type your member id") from None

    def said_to(self, member: str) -> list[dict[str, Any]]:
        """The bot's latest posts in a person's DM."""

        async def read(web: Web) -> list[dict[str, Any]]:
            dm = (await web.call("conversations.open", users=member))["channel"]["id"]
            latest = (await web.call("conversations.history", channel=dm, limit=20))["messages"]
            return [each for each in latest if each.get("user") != member]

        return self._do(read)

    def _do(self, work: Callable[[Web], Awaitable[T]]) -> T:
        async def session() -> T:
            policy = PostingPolicy()
            timeout = aiohttp.ClientTimeout(total=policy.timeout)
            async with aiohttp.ClientSession(timeout=timeout) as http:
                return await work(Web(self.token, http, policy))

        return asyncio.run(session())
