"""The Socket Mode connection, kept alive by building a new one whenever there is doubt."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from ...comms.body import code
from ...comms.fleet import Fleet
from ...comms.loops import Bell, Supervisor
from ...comms.pacing import backoff
from ...comms.posting import CallFailed
from ...queue.nodes import Hearing
from ...queue.outages import Failure
from ...queue.store import Store, StoreError, Tx
from ..paths import UserError
from .app import SlackApp
from .events import Heard
from .team import Team
from .web import Web

log = logging.getLogger(__name__)

CONNECT_PATIENCE = 10.0
PUSH_PATIENCE = 3.0  # Catch-up can find a message that is still on its way.
LONGEST_RETRY = 30.0


class Handler(AsyncSocketModeHandler):
    """Bolt acknowledges an event before, or whether or not, it is stored. So we do that."""

    def __init__(self, app: SlackApp, token: str) -> None:
        super().__init__(app.bolt, token)
        self.client.proxy = app.bolt.client.proxy
        self._commit = app.commit

    async def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        if req.type != "events_api":
            await super().handle(client, req)
            return
        try:
            await self._commit(req.payload)
        except StoreError:
            log.warning("an event was not stored: Slack will send it again, or catch-up fetch it")
        else:
            with suppress(ConnectionError):  # Slack sends it again, and the copy is known.
                await client.send_socket_mode_response({"envelope_id": req.envelope_id})


async def invitation(web: Web, team: Team, app_token: str) -> str:
    """Meet the team, and get a socket's one-use address. Raises UserError or CallFailed."""
    with refusal_of("SLACK_BOT_TOKEN"):
        if not team.ready.is_set():
            await team.meet()
    with refusal_of("SLACK_APP_TOKEN"):
        return str((await web.call("apps.connections.open", app_token=app_token))["url"])


@contextmanager
def refusal_of(token: str) -> Iterator[None]:
    try:
        yield
    except CallFailed as failure:
        if failure.fault != "blocked":
            raise
        raise UserError(
            f"Slack refuses {token} ({failure}): check that the app has the scopes of "
            "manifest.yml, install it again and copy the token anew"
        ) from failure


class Socket:
    def __init__(
        self,
        app: SlackApp,
        web: Web,
        store: Store,
        team: Team,
        token: str,
        fleet: Fleet,
        supervisor: Supervisor,
    ) -> None:
        self.on_connect: Callable[[], None] = lambda: None
        self.connections = 0  # That the app had when this one opened, but for other nodes'.
        self._problem: str | None = None
        self._app = app
        self._web = web
        self._store = store
        self._team = team
        self._token = token
        self._fleet = fleet
        self._supervisor = supervisor
        self._bell = Bell()
        self._handler: Handler | None = None
        self._connected_at = 0.0
        self._deaf = False
        self._failures = 0

    @property
    def hearing(self) -> Hearing:
        if not self._token:
            return "no tokens"
        return "deaf" if self._problem else "connected"

    async def start(self) -> None:
        """Raises UserError for a wrong token or setting. A Slack that is away is waited for."""
        if not self._token:
            log.info("this node has no Slack tokens, so it only serves its agents")
            self._supervisor.loop("meeting", self._meet, self._bell, poll=1.0)
            return
        try:
            await self._connect()
        except CallFailed as failure:
            self._failed(failure)
        self._store.listen("missed", self._doubt)
        self._supervisor.loop("socket", self._step, self._bell, poll=LONGEST_RETRY)

    async def close(self) -> None:
        handler, self._handler = self._handler, None
        if handler:
            await handler.client.close()  # type: ignore[no-untyped-call]

    def should_have_pushed(self, heard: Heard) -> None:
        """A socket can look connected and deliver nothing. A message that it missed shows that.

        Slack does not say which node's socket it chose, so all of them build a new one.
        """

        async def check() -> None:
            await asyncio.sleep(PUSH_PATIENCE)
            if float(heard.ts) > self._connected_at and heard.key not in self._app.pushed:
                await self._store.insist(Tx.notify, "missed")

        self._supervisor.spawn(check())

    def check(self, tx: Tx) -> Iterator[tuple[Failure, float]]:
        if problem := self._problem:
            cure = "Check that Socket Mode is on, `SLACK_APP_TOKEN`, and that WebSockets get out."
            detail = f"{code(problem)}\n\nCommands and buttons fail, and messages come late."
            title = "Slack's events do not arrive"
            yield Failure(cause="socket", title=title, detail=detail, cure=cure), tx.now

    def _doubt(self, _: int) -> None:
        self._deaf = True
        self._bell.ring()

    async def _step(self) -> float:
        if self._deaf:
            log.warning("a message was not pushed: building a new socket")
        elif self._handler and await self._handler.client.is_connected():
            return 1.0
        try:
            await self._connect()
        except (CallFailed, UserError) as failure:
            self._failed(failure)
            return backoff(self._failures, 1.0, LONGEST_RETRY)
        return 1.0

    async def _meet(self) -> None:
        with suppress(CallFailed):  # No node that could ask for this one is up yet.
            if not self._team.ready.is_set():
                await self._team.meet()

    def _failed(self, failure: Exception) -> None:
        self._failures += 1
        self._problem = str(failure)
        log.warning("cannot connect to Slack: %s", failure)

    async def _connect(self) -> None:
        await self.close()
        self._deaf = False
        address = await invitation(self._web, self._team, self._token)
        self._handler = Handler(self._app, self._token)
        client = self._handler.client
        client.wss_uri = address
        client.message_listeners.append(self._on_frame)
        try:
            # After a failed handshake the SDK tries the same one-use address for ever.
            async with asyncio.timeout(CONNECT_PATIENCE):
                await client.connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise CallFailed("later", "the socket did not open") from None

    async def _on_frame(self, client: object, frame: dict[str, Any], raw: str | None) -> None:
        if frame.get("type") != "hello":
            return
        log.info("connected to Slack")
        self._connected_at, self._failures, self._problem = time.time(), 0, None
        ours = sum(node.slack != "no tokens" for node in self._fleet.nodes.values())
        self.connections = 1 + max(0, frame.get("num_connections", 1) - ours)
        if self.connections > 1:
            log.warning("this app has another connection: a second bot would take half its events")
        self.on_connect()
