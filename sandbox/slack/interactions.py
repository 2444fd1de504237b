"""Slash commands and button taps, and the app's replies to them."""

import secrets
import time
from dataclasses import dataclass, field

from aiohttp import web

from .cast import APP, TEAM
from .channel import Channel
from .content import content_of
from .reading import nodes
from .team import Team
from .wire import Json, SlackError, is_set, omit, pick


@dataclass
class ResponseUrl:
    channel: Channel
    user: str
    original: Json | None = None  # The message whose button was tapped.
    uses_left: int = 5
    expires: float = field(default_factory=lambda: time.monotonic() + 30 * 60)


class Interactions:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._urls: dict[str, ResponseUrl] = {}

    async def command(self, command: str, text: str, user: str, channel: Channel) -> Json:
        self._team.require("commands")
        target = ResponseUrl(channel, user)
        payload = self._common(target) | {
            "command": command,
            "text": text,
            "team_id": TEAM,
            "user_id": user,
            "user_name": self._team.users.get(user, user),
            "channel_id": channel.id,
            "channel_name": channel.name or "directmessage",
        }
        response = await self._team.sockets.ask("slash_commands", payload)
        if response.get("text") or response.get("blocks"):
            self._reply(target, response)
        return response

    async def tap(self, channel: Channel, ts: str, label: str, user: str) -> None:
        ephemeral = next((each for each in self._team.ephemerals if each["ts"] == ts), None)
        message = ephemeral or channel.message(ts)
        container = {"type": "message", "message_ts": ts, "channel_id": channel.id}
        payload = self._common(ResponseUrl(channel, user, message)) | {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user, "username": self._team.users.get(user, user), "team_id": TEAM},
            "channel": {"id": channel.id, "name": channel.name or "directmessage"},
            "container": container | pick(message, "thread_ts") | {"is_ephemeral": bool(ephemeral)},
            "actions": [_button(message, label) | {"action_ts": self._team.next_ts()}],
        }
        if not ephemeral:  # Slack keeps no copy of an ephemeral message to send along.
            payload["message"] = omit(message, "channel")
        await self._team.sockets.ask("interactive", payload)

    async def respond(self, request: web.Request) -> web.StreamResponse:
        target = self._urls.get(request.match_info["id"])
        if target is None or target.expires < time.monotonic():
            raise web.HTTPNotFound(text="expired_url")
        if not target.uses_left:
            raise web.HTTPNotFound(text="used_url")
        target.uses_left -= 1
        try:
            self._reply(target, await request.json())
        except SlackError as error:
            raise web.HTTPBadRequest(text=error.code) from None
        return web.Response(text="ok")

    def _common(self, target: ResponseUrl) -> Json:
        id = secrets.token_hex()
        self._urls[id] = target
        return {
            "api_app_id": APP,
            "trigger_id": secrets.token_hex(),
            "response_url": f"{self._team.url}/respond/{id}",
        }

    def _reply(self, target: ResponseUrl, body: Json) -> None:
        team, content, original = self._team, content_of(body), target.original
        if original and is_set(body, "replace_original"):
            if original["ts"] in target.channel.messages:
                team.edit_message(target.channel, original, {"blocks": None} | content)
            else:
                original.pop("blocks", None)
                original.update(content)
                team.activity.changed()
        elif body.get("response_type") == "in_channel":
            team.add_post(target.channel, content | pick(body, "thread_ts"))
        else:
            team.add_ephemeral(target.channel, target.user, content | pick(body, "thread_ts"))


def _button(message: Json, label: str) -> Json:
    buttons = {
        node["text"]["text"]: {"action_id": secrets.token_urlsafe(4)}
        | node
        | pick(block, "block_id")
        for block in message.get("blocks", ())
        for node in nodes(block)
        if node.get("type") == "button"
    }
    if label not in buttons:
        raise LookupError(f"The message has no button {label!r}. It has {list(buttons)}.")
    return buttons[label]
