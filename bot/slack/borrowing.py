"""A node without tokens reads Slack through the leading node."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from ...comms.policy import PostingPolicy
from ...comms.posting import CallFailed
from ...comms.relay import Json, Relay, Unanswered
from ..shelf import Shelf
from .web import Web

# Enough to give an agent a message as its author saw it. Whatever is posted goes by the outbox.
LENT = (
    "auth.test",
    "conversations.info",
    "conversations.open",
    "conversations.replies",
    "files.info",
    "users.conversations",
    "users.info",
)


class BorrowedWeb(Web):
    def __init__(
        self, relay: Relay, shelf: Shelf, session: aiohttp.ClientSession, policy: PostingPolicy
    ) -> None:
        super().__init__("", session, policy)
        self._relay = relay
        self._shelf = shelf

    async def call(
        self, method: str, *, reserve: float = 0.0, **arguments: Any
    ) -> AsyncSlackResponse:
        return AsyncSlackResponse(
            client=self.client,
            http_verb="POST",
            api_url=method,
            req_args={},
            data=await self._ask(want="call", method=method, arguments=arguments),
            headers={},
            status_code=200,
        )

    async def download(self, address: str, size: int) -> AsyncGenerator[bytes]:
        key = await self._ask(want="download", address=address, size=size)
        async for piece in self._shelf.pieces(key):
            yield piece
        await self._shelf.drop(key)

    async def _ask(self, **given: Any) -> Any:
        try:
            answer = await self._relay.ask(self._relay.leader(), "slack", **given)
        except Unanswered as why:
            raise CallFailed("later", str(why)) from why
        if "failure" in answer:
            raise CallFailed(*answer["failure"])
        return answer["result"]


@dataclass(frozen=True)
class Lender:
    web: Web
    shelf: Shelf

    async def serve(self, want: str, **given: Any) -> Json:
        do: Callable[..., Awaitable[Any]] = self._call if want == "call" else self._download
        try:
            return {"result": await do(**given)}
        except CallFailed as failure:
            return {"failure": [failure.fault, str(failure), failure.retry_after]}

    async def _call(self, method: str, arguments: Json) -> Any:
        if method not in LENT:
            raise CallFailed("blocked", f"{method} takes a node with tokens")
        return (await self.web.call(method, **arguments)).data

    async def _download(self, address: str, size: int) -> str:
        content = bytearray()
        async with aclosing(self.web.download(address, size)) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > max(size, self.shelf.policy.largest):
                    raise CallFailed("content", "a file larger than was stated")
        return await self.shelf.keep("download", bytes(content))
