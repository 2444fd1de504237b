"""Serve the page, stream its view, and do what the person at it asks."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from .blocks import Json
from .composer import to_wire
from .view import View, tokens_of

if TYPE_CHECKING:
    from ..slack import Slack

FOLDER = Path(__file__).parent
REDRAW_PAUSE = 0.05  # A burst of changes costs one redraw.
SWITCH_POLL = 0.5  # A switch can be flipped from outside Slack, which signals no change.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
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
        return web.Response(
            body=file.content, content_type="text/plain", charset="utf-8", headers=HEADERS
        )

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
            await self._do(await request.json())
        except Exception as error:  # Whatever went wrong, the person who asked is the one to tell.
            return web.Response(status=400, text=str(error), headers=HEADERS)
        self._slack.activity.changed()
        return web.Response(status=204)

    async def _do(self, act: Json) -> None:
        slack = self._slack
        match act:
            case {"do": "send", "text": str(text), "user": user, "channel": channel}:
                await self._send(text, user, channel, act.get("thread"))
            case {"do": "edit", "text": str(text), "channel": channel, "ts": ts}:
                slack.edit(channel, ts, to_wire(text, tokens_of(slack)))
            case {"do": "delete", "channel": channel, "ts": ts}:
                slack.delete(channel, ts)
            case {"do": "tap", "label": label, "user": user, "channel": channel, "ts": ts}:
                await slack.tap(channel, ts, label, user)
            case {"do": "switch", "label": label, "on": bool(on)}:
                slack.switches[label].set(on)
            case {"do": "action", "label": label}:
                await slack.actions[label]()
            case _:
                raise ValueError("The sandbox does not know that request. Reload the page.")

    async def _send(self, text: str, user: str, channel: str, thread: str | None) -> None:
        if not text.startswith("/"):
            self._slack.say(to_wire(text.strip(), tokens_of(self._slack)), user, channel, thread)
        elif thread:
            raise ValueError(
                "Slack has no commands in threads. Start with a space to send it as text."
            )
        else:
            command, *arguments = text.split(maxsplit=1)
            await self._slack.command(command, "".join(arguments), user, channel)
