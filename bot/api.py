"""The local API. All of it is on a Unix socket that only its owner can open.

What other systems call is also on TCP, if the settings say so, and there only with the token.
"""

import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from ..agents.session import Host, ToolError
from ..comms import workers
from ..comms.body import code
from ..comms.durations import spoken
from ..comms.policy import Interval
from ..queue import ledger, watched
from ..queue.store import Store, StoreError, Tx
from . import alertmanager, routing
from .commands.ask import Ask, Commands, Reply, said_now
from .commands.attaching import Attach, attach
from .masking import Mask
from .observing.metrics import Metrics
from .observing.routes import routes
from .paths import UserError
from .slack import events
from .slack.characters import escape
from .slack.team import Team

LARGEST_REQUEST = 16 * 2**20
LARGEST_ANSWER = 64 * 1024

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=events.LONGEST_TEXT)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
M = TypeVar("M", bound=BaseModel)


class Command(BaseModel):
    verb: str
    argument: Text = ""


class News(BaseModel):
    title: Name
    text: Annotated[Text, Field(min_length=1)]
    kind: Literal["update", "question", "resumed"] = "update"


class Heartbeat(BaseModel):
    name: Name
    every: Interval | None = None
    off: bool = False


class WorkersAnswer(BaseModel):
    session_id: Name
    text: Annotated[Text, Field(min_length=1)] | None = None
    unanswered: Literal["blank"] | None = None


class ToolCall(BaseModel):
    marker: str
    tool: str
    arguments: dict[str, Any]


class Api:
    def __init__(
        self, store: Store, commands: Commands, team: Team, mask: Mask, host: Host, metrics: Metrics
    ) -> None:
        self._store = store
        self._commands = commands
        self._team = team
        self._mask = mask
        self._public = [
            web.post("/alerts", self._route(alertmanager.Webhook, _alerts)),
            web.post("/mod/answer", self._route(WorkersAnswer, _answer, LARGEST_ANSWER)),
            *routes(metrics),
        ]
        self._private = [
            web.post("/commands", self._route(Command, self._obey)),
            web.post("/notify", self._route(News, _notify)),
            web.post("/attach", self._route(Attach, attach)),
            web.post("/beat", self._route(Heartbeat, _beat)),
            *tool_routes(host),
        ]

    def serve(self, route: str, shape: type[M], job: Callable[[Tx, M], Reply]) -> None:
        """Add a route to the socket, before that opens."""
        self._private.append(web.post(route, self._route(shape, job)))

    @asynccontextmanager
    async def on_socket(self, path: Path) -> AsyncIterator[None]:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.add_routes([*self._public, *self._private])
        async with _serving(app, partial(web.UnixSite, path=path), str(path), "WAKELINE_SOCKET"):
            path.chmod(0o600)
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    @asynccontextmanager
    async def on_tcp(self, address: str, token: str) -> AsyncIterator[None]:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            given = request.headers.get("Authorization", "").encode(errors="replace")
            if request.path == "/mod/answer" and "token" in request.query:  # As lich sends it.
                given = f"Bearer {request.query['token']}".encode(errors="replace")
            if hmac.compare_digest(given, f"Bearer {token}".encode()):
                return await handler(request)
            return self._respond(Reply("Send WAKELINE_API_TOKEN as a Bearer token.", ok=False), 401)

        app = web.Application(client_max_size=LARGEST_REQUEST, middlewares=[guard])
        app.add_routes(self._public)
        host, _, port = address.rpartition(":")
        site = partial(web.TCPSite, host=host.strip("[]"), port=int(port))
        async with _serving(app, site, address, "api.listen"):
            yield

    def _route(
        self, shape: type[M], job: Callable[[Tx, M], Reply], largest: int = LARGEST_REQUEST
    ) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            try:
                body = await request.clone(client_max_size=largest).read()
                reply = await self._store.run(job, shape.model_validate_json(body))
            except web.HTTPRequestEntityTooLarge:
                return self._respond(Reply(f"The most is {largest // 1024} KiB.", ok=False), 413)
            except ValidationError as error:
                return self._respond(Reply(events.problem(error), ok=False), 400)
            except StoreError as error:
                return self._respond(Reply(str(error), ok=False), 503)
            reply = await reply.finished()
            if not reply.text:
                return web.Response(status=204)
            return self._respond(reply, 200 if reply.ok else 400)

        return handle

    def _respond(self, reply: Reply, status: int) -> web.Response:
        answer = self._mask.within({"ok": reply.ok, "text": reply.text, **reply.data})
        answer |= {"patch": reply.patch} if reply.patch else {}
        return web.json_response(answer, status=status)

    def _obey(self, tx: Tx, command: Command) -> Reply:
        """Whoever can open the socket runs the bot, and speaks as its operator in their DM."""
        said = said_now(self._team.operator, escape(command.argument), self._team.operators_dm)
        here = routing.place(tx, said.channel, "", said.written_at).conversation
        return self._commands.run(tx, Ask(command.verb, said, here, anywhere=True))


def tool_routes(host: Host) -> list[web.RouteDef]:
    """What `agents.bridge` forwards, for agents that run outside this process."""

    async def listing(_: web.Request) -> web.Response:
        tools = [
            {"name": each.name, "description": each.description, "inputSchema": each.schema}
            for each in host.tools
        ]
        return web.json_response({"tools": tools})

    async def call(request: web.Request) -> web.Response:
        try:
            given = ToolCall.model_validate_json(await request.read())
            text = await host.call(given.marker, given.tool, given.arguments)
        except (ValidationError, ToolError, web.HTTPRequestEntityTooLarge) as error:
            text = events.problem(error) if isinstance(error, ValidationError) else str(error)
            return web.json_response({"ok": False, "text": text}, status=400)
        return web.json_response({"ok": True, "text": text})

    return [web.post("/tools/list", listing), web.post("/tools/call", call)]


@asynccontextmanager
async def _serving(
    app: web.Application, site: Callable[[web.AppRunner], web.BaseSite], where: str, setting: str
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await site(runner).start()
        except OSError as error:
            raise UserError(f"cannot listen on {where} ({error}): change {setting}") from None
        yield
    finally:
        await runner.cleanup()


def _alerts(tx: Tx, hook: alertmanager.Webhook) -> Reply:
    alertmanager.receive(tx, hook)
    return Reply("Stored.")


def _answer(tx: Tx, given: WorkersAnswer) -> Reply:
    """Says nothing of whether it counted, which it does only for a worker with an open errand."""
    if not (given.text or given.unanswered):
        return Reply("text: give the worker's last message", ok=False)
    if worker := workers.by_session(tx, given.session_id):
        if given.text:
            workers.answer(tx, worker, given.text)
        else:
            workers.fail(tx, worker, workers.NO_WORDS)
    return Reply("")


def _notify(tx: Tx, news: News) -> Reply:
    ref = f"e{ledger.news(tx, news.kind, news.title, news.text)}"
    return Reply(f"Noted. `why {ref}` tells what becomes of it.", {"entry": ref})


def _beat(tx: Tx, beat: Heartbeat) -> Reply:
    name = code(beat.name)
    if beat.off:
        if watched.remove_beat(tx, beat.name):
            return Reply(f"No longer watching {name}.")
        return Reply(f"{name} is not watched.", ok=False)
    before = (each.every for each in watched.all_beats(tx) if each.name == beat.name)
    if not (every := beat.every or next(before, None)):
        return Reply(f"Say how often {name} beats, as in `--every 5m`.", ok=False)
    watched.put_beat(tx, beat.name, every)
    return Reply(f"Heard {name}. The next beat is due in {spoken(every)}.")
