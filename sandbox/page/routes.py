"""Serve the page, stream its view, and do what the person at it asks."""

import asyncio
import json
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from .composer import to_wire
from .markup import Json
from .view import PICTURES, View, tokens_of

if TYPE_CHECKING:
    from ..slack import Slack

FOLDER = Path(__file__).parent
REDRAW_PAUSE = 0.05  # A burst of changes costs one redraw.
SWITCH_POLL = 0.5  # A switch can be flipped from outside Slack, which signals no change.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Page:
    def __init__(self, slack: "Slack") -> None:
        self._slack = slack

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._asset),
            web.get(r"/{asset:\w+\.(?:css|js)}", self._asset),
            web.get("/files/{id}", self._file),
            web.get("/view", self._stream),
            web.post("/act", self._act),
        ]

    async def _asset(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info.get("asset", "index.html")
        return web.FileResponse(FOLDER / name, headers=HEADERS)

    async def _file(self, request: web.Request) -> web.StreamResponse:
        file = self._slack.files.get(request.match_info["id"])
        if file is None:
            raise web.HTTPNotFound
        kind = file.mimetype if file.mimetype in PICTURES else "text/plain; charset=utf-8"
        return web.Response(body=file.content, headers=HEADERS | {"Content-Type": kind})

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        place = [request.query.get(name, "") for name in ("user", "channel", "thread")]
        response = web.StreamResponse(headers=HEADERS | {"Content-Type": "text/event-stream"})
        shown = None
        with suppress(ConnectionError):
            await response.prepare(request)
            while request.transport:
                change = self._slack.activity.next_change
                view = View(self._slack, *place).describe()
                if view != shown:
                    await response.write(f"data: {json.dumps(view)}\n\n".encode())
                    shown = view
                await asyncio.sleep(REDRAW_PAUSE)
                with suppress(TimeoutError):
                    await asyncio.wait_for(change.wait(), SWITCH_POLL)
        return response

    async def _act(self, request: web.Request) -> web.StreamResponse:
        try:
            result = await self._do(await request.json())
        except Exception as error:  # Whatever went wrong, the person who asked is the one to tell.
            return web.Response(status=400, text=str(error), headers=HEADERS)
        self._slack.activity.changed()
        return web.json_response(result, headers=HEADERS)

    async def _do(self, act: Json) -> Json:
        slack = self._slack
        match act:
            case {"do": "send", "text": str(text), "user": user, "channel": channel}:
                await self._send(text, user, channel, act.get("thread"), act.get("files", []))
            case {"do": "edit", "text": str(text), "channel": channel, "ts": ts}:
                slack.edit(channel, ts, to_wire(text, tokens_of(slack)))
            case {"do": "delete", "channel": channel, "ts": ts}:
                slack.delete(channel, ts)
            case {"do": "tap", "label": label, "user": user, "channel": channel, "ts": ts}:
                await slack.tap(channel, ts, label, user, act["nth"])
            case {"do": "open_home", "user": user}:
                slack.open_home(user)
            case {"do": "tap_home", "label": label, "user": user, "nth": nth}:
                await slack.tap_home(label, user, nth)
            case {"do": "tap_modal", "label": label, "user": user, "nth": nth}:
                await slack.tap_modal(label, user, nth)
            case {"do": "submit", "values": dict(values), "user": user}:
                return {"errors": await slack.submit(values, user)}
            case {"do": "close_modal", "user": user}:
                await slack.close_modal(user)
            case {"do": "switch", "label": label, "on": bool(on)}:
                slack.switches[label].set(on)
            case {"do": "action", "label": label}:
                await slack.actions[label]()
            case _:
                raise ValueError("The sandbox does not know that request. Reload the page.")
        return {}

    async def _send(
        self, text: str, user: str, channel: str, thread: str | None, attached: list[Json]
    ) -> None:
        wire = to_wire(text.strip(), tokens_of(self._slack))
        if files := [self._upload(each, user) for each in attached]:
            self._slack.say(wire, user, channel, thread, subtype="file_share", files=files)
        elif not text.startswith("/"):
            self._slack.say(wire, user, channel, thread)
        elif thread:
            raise ValueError(
                "Slack has no commands in threads. Start with a space to send it as text."
            )
        else:
            command, *arguments = text.split(maxsplit=1)
            await self._slack.command(command, "".join(arguments), user, channel)

    def _upload(self, attached: Json, user: str) -> Json:
        content = b64decode(attached["url"].partition(";base64,")[2])
        return self._slack.upload(attached["name"], content, attached["mimetype"], user)
