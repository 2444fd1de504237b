"""Slash commands, button taps and modal submissions, and the app's replies to them."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiohttp import web

from .cast import APP, TEAM
from .channel import Channel
from .content import content_of
from .forms import Entry, Errors, fill, inputs_of
from .reading import nodes
from .team import Team, Trigger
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
        payload = self._common(user) | {
            "response_url": self._response_url(target),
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

    async def tap(self, channel: Channel, ts: str, label: str, user: str, nth: int) -> None:
        ephemeral = next((each for each in self._team.ephemerals if each["ts"] == ts), None)
        message = ephemeral or channel.message(ts)
        container = {"type": "message", "message_ts": ts, "channel_id": channel.id}
        payload = {
            "channel": {"id": channel.id, "name": channel.name or "directmessage"},
            "container": container | pick(message, "thread_ts") | {"is_ephemeral": bool(ephemeral)},
            "actions": [self._action(message, label, nth)],
            "response_url": self._response_url(ResponseUrl(channel, user, message)),
        }
        if not ephemeral:  # Slack keeps no copy of an ephemeral message to send along.
            payload["message"] = omit(message, "channel")
        await self._interact("block_actions", user, payload)

    async def tap_view(self, view: Json, label: str, user: str, nth: int) -> None:
        """A view is in no channel, so its taps carry neither one nor a `response_url`."""
        payload = {
            "container": {"type": "view", "view_id": view["id"]},
            "view": view,
            "actions": [self._action(view, label, nth)],
        }
        await self._interact("block_actions", user, payload)

    async def submit(self, view: Json, entries: Mapping[str, Entry], user: str) -> Errors:
        if "submit" not in view:
            raise LookupError("The modal has no submit button.")
        values, errors = fill(view, entries)
        if errors:
            return errors
        payload = {"view": view | {"state": {"values": values}}, "response_urls": []}
        response = await self._interact("view_submission", user, payload)
        action, errors = response.get("response_action"), dict(response.get("errors", {}))
        if action == "errors" and errors and errors.keys() <= inputs_of(view).keys():
            return errors
        if response and action != "clear":
            raise ValueError(f"The ack must be empty, clear, or errors by input. It is {response}.")
        self._dismiss(view, user)
        return {}

    async def close(self, view: Json, user: str) -> None:
        self._dismiss(view, user)
        if view["notify_on_close"]:
            await self._interact("view_closed", user, {"view": view, "is_cleared": False})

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

    async def _interact(self, type: str, user: str, fields: Json) -> Json:
        person = {"id": user, "username": self._team.users.get(user, user), "team_id": TEAM}
        payload = self._common(user) | {"type": type, "team": {"id": TEAM}, "user": person}
        return await self._team.sockets.ask("interactive", payload | fields)

    def _common(self, user: str) -> Json:
        id = f"{self._team.next_ts()}.{secrets.token_hex(16)}"
        self._team.triggers[id] = Trigger(user, time.monotonic() + self._team.trigger_lifetime)
        return {"api_app_id": APP, "trigger_id": id}

    def _response_url(self, target: ResponseUrl) -> str:
        id = secrets.token_hex()
        self._urls[id] = target
        return f"{self._team.url}/respond/{id}"

    def _action(self, surface: Json, label: str, nth: int) -> Json:
        buttons = [
            node | pick(block, "block_id")
            for block in surface.get("blocks", ())
            for node in nodes(block)
            if node.get("type") == "button"
        ]
        matching = [button for button in buttons if button["text"]["text"] == label]
        if nth not in range(-len(matching), len(matching)):
            labels = [button["text"]["text"] for button in buttons]
            raise LookupError(f"There is no button {label!r} with nth={nth} among {labels}.")
        return matching[nth] | {"action_ts": self._team.next_ts()}

    def _dismiss(self, view: Json, user: str) -> None:
        if self._team.modals.get(user) is view:  # The app may have opened another meanwhile.
            del self._team.modals[user]
            self._team.activity.changed()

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
