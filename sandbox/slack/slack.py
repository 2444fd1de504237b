"""The sandbox as a test or the demo drives it: people act, and what the app did is read back."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from http import HTTPStatus
from typing import Any, Self, TypeVar
from uuid import uuid4

from aiohttp import web
from aiohttp.typedefs import Handler

from ..loopback import serve
from ..page.routes import Page
from . import files, reading, uploads
from .activity import is_set_within
from .cast import GENERAL, YOU
from .controls import fault_actions, fault_switches
from .forms import Entry, Errors
from .gateway import Gateway, error_page
from .interactions import Interactions
from .sockets import Envelope
from .team import Team, callback
from .wire import Json, present

T = TypeVar("T")

POLL_INTERVAL = 0.05  # For conditions outside Slack, whose changes wake nobody.
MAX_UPLOAD = 100 * 2**20


class Slack(Team):
    """Serves the Web API, Socket Mode and a page on loopback, inside `async with`."""

    text_of = staticmethod(reading.text_of)

    def __init__(self, port: int = 0) -> None:
        super().__init__()
        self._port = port
        self._gateway = Gateway(self)
        self._interactions = Interactions(self)
        self._running = AsyncExitStack()
        self.calls = self._gateway.calls
        self.envelopes = self.sockets.envelopes
        self.switches = fault_switches(self)
        self.actions = fault_actions(self)

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_UPLOAD)
        app.router.add_route("*", "/api/{method}", self._gateway.handle)
        app.router.add_get("/link", self._unless_down(self.sockets.accept))
        app.router.add_post("/upload/{id}", self._unless_down(partial(uploads.receive, self)))
        app.router.add_get(files.DOWNLOAD_ROUTE, self._unless_down(partial(files.download, self)))
        app.router.add_post("/respond/{id}", self._unless_down(self._interactions.respond))
        app.add_routes(Page(self).routes())
        self._running.push_async_callback(self.activity.stop)
        self.url = await self._running.enter_async_context(serve(app, self._port))
        self._running.callback(self.reset_sockets)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._running.aclose()

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    @property
    def page_url(self) -> str:
        return f"{self.url}/"

    @property
    def connections(self) -> int:
        """How many sockets were ever opened."""
        return self.sockets.ever_opened

    @property
    def connected(self) -> bool:
        return bool(self.sockets.open)

    def say(
        self,
        text: str,
        user: str = YOU,
        channel: str = GENERAL,
        thread: str | None = None,
        **extra_fields: Any,
    ) -> Json:
        """Post `text`, in wire form, as a person. An extra field that is None is left out."""
        fields = {"user": user, "text": text, "client_msg_id": str(uuid4()), "thread_ts": thread}
        return self.add_message(self.channel(channel), fields | extra_fields)

    def upload(
        self, name: str, content: bytes, mimetype: str | None = None, user: str = YOU
    ) -> Json:
        """Store a person's file, and describe it for the `files` of a message."""
        id = self.add_file(name, user, mimetype)
        self.files[id].content, self.files[id].completed = content, True
        return files.describe(self, id)

    def share(
        self,
        name: str,
        content: bytes,
        text: str = "",
        mimetype: str | None = None,
        user: str = YOU,
        channel: str = GENERAL,
        thread: str | None = None,
        *,
        slack_connect: bool = False,
    ) -> Json:
        """Post a file as a person. Over Slack Connect, only files.info tells what it is."""
        file = self.upload(name, content, mimetype, user)
        shown = files.stub(file) if slack_connect else file
        return self.say(text, user, channel, thread, subtype="file_share", files=[shown])

    def edit(self, channel: str, ts: str, text: str) -> None:
        place = self.channel(channel)
        self.edit_message(place, place.message(ts), {"text": text})

    def delete(self, channel: str, ts: str) -> None:
        place = self.channel(channel)
        self.delete_message(place, place.message(ts))

    def unfurl(self, channel: str, ts: str) -> None:
        """Add a link preview, which changes the message and not its text."""
        place = self.channel(channel)
        preview = {"id": 1, "title": "Example", "from_url": "https://example.com/"}
        self.change_message(place, place.message(ts), {"attachments": [preview]})

    def push(self, payload_or_event: Json) -> Envelope:
        """Send anything as an event. What has no `event` key is wrapped in a payload first."""
        is_payload = "event" in payload_or_event
        return self.sockets.publish(payload_or_event if is_payload else callback(payload_or_event))

    async def command(
        self, command: str, text: str = "", user: str = YOU, channel: str = GENERAL
    ) -> Json:
        """Run a slash command and return its ack's payload, which the user is also shown."""
        return await self._interactions.command(command, text, user, self.channel(channel))

    async def tap(self, channel: str, ts: str, label: str, user: str = YOU, nth: int = 0) -> None:
        """Tap a message's button, the `nth` of those with this label, and wait for the ack."""
        await self._interactions.tap(self.channel(channel), ts, label, user, nth)

    def open_home(self, user: str = YOU) -> Envelope:
        event = {"type": "app_home_opened", "user": user, "channel": self.dm(user), "tab": "home"}
        return self.push(present(event | {"event_ts": self.next_ts(), "view": self.home(user)}))

    def home(self, user: str = YOU) -> Json | None:
        return self.homes.get(user)

    async def tap_home(self, label: str, user: str = YOU, nth: int = 0) -> None:
        await self._interactions.tap_view(_shown(self.home(user), "Home tab"), label, user, nth)

    def modal(self, user: str = YOU) -> Json | None:
        return self.modals.get(user)

    async def tap_modal(self, label: str, user: str = YOU, nth: int = 0) -> None:
        await self._interactions.tap_view(_shown(self.modal(user), "modal"), label, user, nth)

    async def submit(self, values: Mapping[str, Entry], user: str = YOU) -> Errors:
        """Fill in the modal by `block_id` and submit it. It stays open if errors are returned."""
        return await self._interactions.submit(_shown(self.modal(user), "modal"), values, user)

    async def close_modal(self, user: str = YOU) -> None:
        await self._interactions.close(_shown(self.modal(user), "modal"), user)

    def reset_sockets(self) -> None:
        """Cut every socket with no goodbye."""
        self.sockets.reset()

    def disconnect(self, reason: str = "refresh_requested") -> None:
        """Ask every socket's owner to reconnect."""
        self.sockets.disconnect(reason)

    def reactions(self, channel: str, ts: str) -> set[str]:
        return {each["name"] for each in self.channel(channel).message(ts).get("reactions", ())}

    async def until(self, predicate: Callable[[], T | None], timeout: float = 30) -> T:
        """Wait for `predicate` to give something truthy, and return that."""
        deadline = asyncio.get_running_loop().time() + timeout
        while not (value := predicate()):
            if asyncio.get_running_loop().time() > deadline:
                raise TimeoutError(f"Still waiting after {timeout:g} s.\n{self._dump()}")
            await is_set_within(self.activity.next_change, POLL_INTERVAL)
        return value

    def _dump(self) -> str:
        unacked = sum(envelope.acked is None for envelope in self.envelopes)
        lines = [
            f"Sockets: {len(self.sockets.open)} open of {self.connections} ever.",
            f"Envelopes: {unacked} unacknowledged of {len(self.envelopes)}.",
        ]
        for channel in self.channels.values():
            for ts, message in list(channel.messages.items())[-20:]:
                author = self.users.get(message.get("user", ""), "?")
                thread = f" in {message['thread_ts']}" if message.get("thread_ts", ts) != ts else ""
                marks = "".join(f" :{name}:" for name in self.reactions(channel.id, ts))
                text = self.text_of(message)[:200]
                lines.append(f"{channel.id} {ts}{thread} {author}: {text!r}{marks}")
        lines += [f"Ephemeral: {self.text_of(each)[:200]!r}" for each in self.ephemerals[-5:]]
        for user, view in [*self.homes.items(), *self.modals.items()]:
            lines.append(f"{view['type'].title()} of {user}: {self.text_of(view)[:400]!r}")
        lines += [f"Call: {call.method} -> {call.outcome}" for call in self.calls[-20:]]
        return "\n".join(lines)

    def _unless_down(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            if self.faults.down:
                return error_page(HTTPStatus.SERVICE_UNAVAILABLE)
            return await handler(request)

        return guarded


def _shown(view: Json | None, what: str) -> Json:
    if view is None:
        raise LookupError(f"The app has shown this person no {what}. Wait for it with `until`.")
    return view
