"""Socket Mode: one-use URLs, each envelope to one connection, acks and retries."""

import asyncio
import json
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from uuid import uuid4

from aiohttp import WSMsgType, web

from .activity import Activity, is_set_within
from .cast import APP
from .rules import Rules
from .wire import Json

MAX_CONNECTIONS = 10
MAX_FRAME = 20 * 2**10  # From the app. A larger one closes the socket.


@dataclass
class Envelope:
    """One attempt to deliver a payload. Times are `perf_counter`'s, and None until they happen."""

    type: str
    payload: Json
    retry_attempt: int = 0
    id: str = field(default_factory=lambda: str(uuid4()))
    sent: float | None = None
    acked: float | None = None
    response: Json = field(default_factory=dict)
    ack: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    def frame(self) -> str:
        is_event = self.type == "events_api"
        frame = {
            "type": self.type,
            "envelope_id": self.id,
            "payload": self.payload,
            "accepts_response_payload": not is_event,
        }
        if is_event:
            frame["retry_attempt"] = self.retry_attempt
            frame["retry_reason"] = "timeout" if self.retry_attempt else ""
        return json.dumps(frame)


@dataclass(eq=False)
class Connection:
    request: web.Request
    frames: asyncio.Queue[str] = field(default_factory=asyncio.Queue)
    deaf: bool = False


class Sockets:
    def __init__(self, rules: Rules, activity: Activity) -> None:
        self.envelopes: list[Envelope] = []
        self.open: deque[Connection] = deque()
        self.ever_opened = 0
        self._rules = rules
        self._activity = activity
        self._tickets: set[str] = set()
        self._unacked: dict[str, Envelope] = {}

    def new_ticket(self) -> str:
        ticket = secrets.token_hex()
        self._tickets.add(ticket)
        return ticket

    def publish(self, payload: Json) -> Envelope:
        """Send an event now, and again on Slack's schedule until a copy is acknowledged in time."""
        envelope = self._send(Envelope("events_api", payload))
        # Slack believes in a deaf socket, so only the history shows what went into one.
        if envelope.sent or not self.open:
            self._activity.start(self._retry(envelope))
        return envelope

    async def ask(self, type: str, payload: Json) -> Json:
        """Send a command or a tap, which Slack never retries, and return what its ack carries."""
        envelope = self._send(Envelope(type, payload))
        if not await is_set_within(envelope.ack, self._rules.ack_timeout):
            raise TimeoutError(f"The app did not respond within {self._rules.ack_timeout:g} s.")
        return envelope.response

    def write(self, frame: str) -> bool:
        """Give a frame to the next connection that hears, if there is one."""
        self.open.rotate()
        connection = next((each for each in self.open if not each.deaf), None)
        if connection:
            connection.frames.put_nowait(frame)
        return connection is not None

    def disconnect(self, reason: str) -> None:
        for connection in self.open:
            connection.frames.put_nowait(json.dumps({"type": "disconnect", "reason": reason}))

    def reset(self) -> None:
        while self.open:
            drop_connection(self.open.pop().request)
        self._activity.changed()

    async def accept(self, request: web.Request) -> web.StreamResponse:
        ticket = request.query.get("ticket", "")
        if ticket not in self._tickets:
            raise web.HTTPUnauthorized(text="This URL is spent. Call apps.connections.open again.")
        self._tickets.remove(ticket)
        socket = web.WebSocketResponse(compress=False, max_msg_size=MAX_FRAME)
        try:
            await socket.prepare(request)
        except ConnectionError:  # The app was killed as it connected.
            return web.Response()
        if len(self.open) >= MAX_CONNECTIONS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            return socket
        connection = self._greet(request)
        writer = self._activity.start(_forward(connection.frames, socket))
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._acknowledge(frame.json())
        finally:
            writer.cancel()
            if connection in self.open:
                self.open.remove(connection)
            self._activity.changed()
        return socket

    def _greet(self, request: web.Request) -> Connection:
        connection = Connection(request)
        self.open.append(connection)
        self.ever_opened += 1
        hello = {
            "type": "hello",
            "num_connections": len(self.open),
            "connection_info": {"app_id": APP},
            "debug_info": {"approximate_connection_time": 18060},
        }
        connection.frames.put_nowait(json.dumps(hello))
        self._activity.changed()
        return connection

    def _send(self, envelope: Envelope) -> Envelope:
        self.envelopes.append(envelope)
        if self.write(envelope.frame()):
            envelope.sent = perf_counter()
            self._unacked[envelope.id] = envelope
        self._activity.changed()
        return envelope

    def _acknowledge(self, ack: Json) -> None:
        if envelope := self._unacked.pop(ack.get("envelope_id", ""), None):
            envelope.acked = perf_counter()
            envelope.response = ack.get("payload") or {}
            envelope.ack.set()
            self._activity.changed()

    async def _retry(self, envelope: Envelope) -> None:
        for attempt, delay in enumerate(self._rules.retry_delays, start=1):
            if await is_set_within(envelope.ack, self._rules.ack_timeout):
                return
            await asyncio.sleep(delay)
            envelope = self._send(Envelope(envelope.type, envelope.payload, attempt))


def drop_connection(request: web.Request) -> None:
    if request.transport:
        request.transport.abort()


async def _forward(frames: asyncio.Queue[str], socket: web.WebSocketResponse) -> None:
    with suppress(ConnectionError):  # What was not written goes unacknowledged, and is retried.
        while True:
            await socket.send_str(await frames.get())
