"""The way into the Web API: arguments, faults, token, rate and scope, then the method."""

import json
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from time import perf_counter

from aiohttp import web

from .faults import HttpError, RateLimited, ResponseLost
from .methods import METHODS
from .rates import CHANNEL_POSTS, Allowances, Rate
from .sockets import drop_connection
from .team import Team
from .wire import Json, SlackError


@dataclass
class Call:
    method: str
    args: Json
    at: float  # When it arrived, by `perf_counter`.
    outcome: str = "pending"  # Then `ok`, Slack's error code, `http_503` or the like, or `lost`.


class Gateway:
    def __init__(self, team: Team) -> None:
        self.calls: list[Call] = []
        self._team = team
        self._allowances = Allowances()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        call = Call(request.match_info["method"], {}, perf_counter())
        try:
            call.outcome, response = "ok", self._json({"ok": True} | await self._run(request, call))
        except SlackError as error:
            call.outcome, response = error.code, self._json(error.response)
        except RateLimited as limit:
            call.outcome = "ratelimited"
            response = self._json(SlackError(call.outcome).response, HTTPStatus.TOO_MANY_REQUESTS)
            response.headers["Retry-After"] = str(limit.retry_after)
        except HttpError as error:
            call.outcome, response = f"http_{error.status.value}", error_page(error.status)
        except ResponseLost:
            call.outcome, response = "lost", web.Response()
            drop_connection(request)
        self._team.activity.changed()
        return response

    async def _run(self, request: web.Request, call: Call) -> Json:
        call.args = await _arguments(request)
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer").strip()
        token = call.args.pop("token", bearer)
        self.calls.append(call)
        self._team.activity.changed()
        if self._team.faults.down:
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE)
        return await self._team.faults.around(call.method, lambda: self._work(call, token))

    def _work(self, call: Call, token: str) -> Json:
        if call.method not in METHODS:
            raise SlackError("unknown_method", req_method=call.method)
        method = METHODS[call.method]
        self._authenticate(call.method, token)
        if method.scope:
            self._team.require(method.scope)
        if call.method == "chat.postMessage":
            self._spend(f"posts to {call.args.get('channel')}", CHANNEL_POSTS)
        self._spend(call.method, method.rate)
        result = method.run(self._team, call.args)
        self._team.activity.changed()  # A hold may keep the response back for long.
        return result

    def _authenticate(self, method: str, token: str) -> None:
        team = self._team
        if not token:
            raise SlackError("not_authed")
        if token not in (team.bot_token, team.app_token):
            raise SlackError("invalid_auth")
        if team.faults.revoked:
            raise SlackError("token_revoked")
        if (token == team.app_token) != (method == "apps.connections.open"):
            raise SlackError("not_allowed_token_type")

    def _spend(self, key: str, rate: Rate) -> None:
        if self._team.rate_limits and (wait := self._allowances.spend(key, rate, perf_counter())):
            raise RateLimited(wait)

    def _json(self, body: Json, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
        scopes = ",".join(sorted(self._team.scopes))
        return web.json_response(body, status=status, headers={"x-oauth-scopes": scopes})


def error_page(status: HTTPStatus) -> web.Response:
    page = f"<html><body><h1>{status.value} {status.phrase}</h1></body></html>"
    return web.Response(status=status, text=page, content_type="text/html")


async def _arguments(request: web.Request) -> Json:
    args: Json = dict(request.query)
    if request.content_type != "application/json":
        args.update(await request.post())
    elif request.can_read_body:
        try:
            args.update(await request.json())
        except (ValueError, TypeError):
            raise SlackError("invalid_json") from None
    for name in ("blocks", "metadata", "files", "view"):
        if isinstance(args.get(name), str):
            with suppress(ValueError):  # The method refuses it, with the code that fits.
                args[name] = json.loads(args[name])
    return {name: value for name, value in args.items() if value is not None}
