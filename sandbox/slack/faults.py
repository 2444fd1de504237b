"""Faults to order: switches that stay on, and one-offs that each meet one call of a method."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from .activity import is_set_within
from .sockets import Sockets
from .wire import Json, SlackError


@dataclass
class HttpError(Exception):
    """A refusal from in front of the API: an HTML page, with no `error` to read."""

    status: HTTPStatus


@dataclass
class RateLimited(Exception):
    retry_after: int


class ResponseLost(Exception):
    """The work is done, and the connection drops before the caller hears so."""


Work = Callable[[], Json]
Fault = Callable[[Work], Awaitable[Json]]


class Hold:
    """Stops one call until released. One held before its work and never released does none."""

    def __init__(self, when: Literal["before", "after"]) -> None:
        self._when = when
        self._reached = asyncio.Event()
        self._released = asyncio.Event()

    async def reached(self, timeout: float = 30) -> None:
        if not await is_set_within(self._reached, timeout):
            raise TimeoutError(f"No call reached the hold within {timeout:g} s.")

    def release(self) -> None:
        self._released.set()

    async def __call__(self, work: Work) -> Json:
        result = work() if self._when == "after" else None
        self._reached.set()
        await self._released.wait()
        return work() if result is None else result


class Faults:
    def __init__(self, sockets: Sockets) -> None:
        self.down = False  # Every request gets an HTML 503. Sockets that are open stay so.
        self.revoked = False
        self.lose_share = False  # An upload succeeds and never shows in its channel.
        self.sign_in_page = False  # A download gets it even with the right token.
        self.redirect_downloads: str | None = None  # The URL that a download is sent on to.
        self.history_lag = 0.0  # Seconds before history and replies show a new message.
        self._sockets = sockets
        self._ordered: defaultdict[str, deque[Fault]] = defaultdict(deque)

    @property
    def deaf(self) -> bool:
        """Sockets open when this is set stay open and get nothing. A new one hears again."""
        return any(connection.deaf for connection in self._sockets.open)

    @deaf.setter
    def deaf(self, deaf: bool) -> None:
        for connection in self._sockets.open:
            connection.deaf = deaf

    def fail(
        self, method: str, error: str = "internal_error", status: int = 200, times: int = 1
    ) -> None:
        """Refuse without doing the work: with an HTML page if `status` is given, else `error`."""
        refusal = SlackError(error) if status == 200 else HttpError(HTTPStatus(status))
        self._refuse(method, refusal, times)

    def rate_limit(self, method: str, retry_after: int, times: int = 1) -> None:
        self._refuse(method, RateLimited(retry_after), times)

    def lose_response(self, method: str, times: int = 1) -> None:
        async def lose(work: Work) -> Json:
            work()
            raise ResponseLost

        self._ordered[method].extend([lose] * times)

    def hold(self, method: str, when: Literal["before", "after"] = "before") -> Hold:
        hold = Hold(when)
        self._ordered[method].append(hold)
        return hold

    async def around(self, method: str, work: Work) -> Json:
        """Do a call's work, through the next fault ordered for its method."""
        ordered = self._ordered[method]
        return await ordered.popleft()(work) if ordered else work()

    def _refuse(self, method: str, refusal: Exception, times: int) -> None:
        async def refuse(_: Work) -> Json:
            raise refusal

        self._ordered[method].extend([refuse] * times)
