"""The ways round Slack, on loopback: PagerDuty's Events API v2 and a Healthchecks check."""

import json
import secrets
from collections import deque
from contextlib import AsyncExitStack
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal, Self
from uuid import uuid4

from aiohttp import web

from .loopback import serve

Json = dict[str, Any]

MAX_EVENT = 512 * 2**10
ACTIONS = ("trigger", "acknowledge", "resolve")
SEVERITIES = ("critical", "error", "warning", "info")


@dataclass
class Incident:
    key: str
    summary: str
    state: Literal["triggered", "acknowledged", "resolved"] = "triggered"


class PagerDuty:
    """One service, which takes events at `url` inside `async with`."""

    url: str

    def __init__(self) -> None:
        self.routing_key = secrets.token_hex(16)
        self.events: list[Json] = []  # As accepted, even those that then changed nothing.
        self.incidents: list[Incident] = []
        self._open: dict[str, Incident] = {}
        self._faults: deque[HTTPStatus | Literal["lost"]] = deque()
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_EVENT)
        app.router.add_post("/v2/enqueue", self._enqueue)
        self.url = f"{await self._running.enter_async_context(serve(app))}/v2/enqueue"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._running.aclose()

    def fail(self, status: int, times: int = 1) -> None:
        """Refuse the next events, with a body that is not JSON."""
        self._faults.extend([HTTPStatus(status)] * times)

    def lose_response(self, times: int = 1) -> None:
        """Take the next events, and drop the connection before their sender hears so."""
        self._faults.extend(["lost"] * times)

    async def _enqueue(self, request: web.Request) -> web.StreamResponse:
        fault = self._faults.popleft() if self._faults else None
        if isinstance(fault, HTTPStatus):
            return web.Response(status=fault, text=fault.phrase)
        try:
            event = _checked(json.loads(await request.read()), self.routing_key)
        except (ValueError, web.HTTPRequestEntityTooLarge) as error:
            refusal = {"status": "invalid event", "message": "Event object is invalid"}
            response = web.json_response(refusal | {"errors": [str(error)]}, status=400)
        else:
            receipt = {"status": "success", "message": "Event processed"}
            response = web.json_response(receipt | {"dedup_key": self._accept(event)}, status=202)
        if fault and request.transport:
            request.transport.abort()
        return response

    def _accept(self, event: Json) -> str:
        self.events.append(event)
        key: str = event.get("dedup_key") or uuid4().hex
        match event["event_action"]:
            case "trigger" if key not in self._open:
                self._open[key] = Incident(key, event["payload"]["summary"])
                self.incidents.append(self._open[key])
            case "acknowledge" if key in self._open:
                self._open[key].state = "acknowledged"
            case "resolve" if key in self._open:
                self._open.pop(key).state = "resolved"
        return key


def _checked(event: Any, routing_key: str) -> Json:
    if not isinstance(event, dict):
        raise ValueError("The event must be a JSON object")
    if event.get("routing_key") != routing_key:
        raise ValueError("Invalid routing key")
    _check_choice(event, "event_action", ACTIONS)
    if "dedup_key" in event or event["event_action"] != "trigger":
        _check_text(event, "dedup_key", 255)
    if event["event_action"] == "trigger":
        if not isinstance(payload := event.get("payload"), dict):
            raise ValueError("'payload' is missing or not an object")
        _check_text(payload, "summary", 1_024)
        _check_text(payload, "source", MAX_EVENT)
        _check_choice(payload, "severity", SEVERITIES)
    return event


def _check_text(fields: Json, name: str, limit: int) -> None:
    if not isinstance(text := fields.get(name), str) or not text.strip():
        raise ValueError(f"'{name}' is missing or blank")
    if len(text) > limit:
        raise ValueError(f"'{name}' is too long (maximum is {limit} characters)")


def _check_choice(fields: Json, name: str, choices: tuple[str, ...]) -> None:
    if fields.get(name) not in choices:
        raise ValueError(f"'{name}' must be one of {', '.join(choices)}")


class DeadMan:
    """One check, which takes pings at `url` inside `async with`."""

    url: str

    def __init__(self) -> None:
        self.pings: list[str] = []  # What followed the URL: "", "/start", "/fail", "/log" or "/0".
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        check = f"/{uuid4()}"
        path = check + r"{suffix:(/start|/fail|/log|/\d+)?}"
        app = web.Application()
        app.add_routes([web.get(path, self._ping), web.post(path, self._ping)])
        self.url = await self._running.enter_async_context(serve(app)) + check
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._running.aclose()

    async def _ping(self, request: web.Request) -> web.StreamResponse:
        suffix = request.match_info["suffix"]
        if suffix[1:].isdecimal() and int(suffix[1:]) > 255:  # No exit status is that high.
            raise web.HTTPBadRequest(text="invalid url format")
        self.pings.append(suffix)
        return web.Response(text="OK")
