"""The local API, on a Unix socket that only its owner can open."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from ..queue.inbox import Arrival
from ..queue.store import Store, StoreError, Tx
from . import routing
from .commands import Ask, Commands, Reply
from .masking import Mask
from .paths import UserError
from .slack import events
from .slack.characters import escape
from .slack.team import Team


class Command(BaseModel):
    verb: str
    argument: Annotated[str, Field(max_length=events.LONGEST_TEXT)] = ""


class Api:
    def __init__(self, store: Store, commands: Commands, team: Team, mask: Mask) -> None:
        self._store = store
        self._commands = commands
        self._team = team
        self._mask = mask

    @asynccontextmanager
    async def serving(self, path: Path) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_post("/commands", self._command)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.UnixSite(runner, path).start()
                path.chmod(0o600)
            except OSError as error:
                raise UserError(f"cannot listen on {path} ({error}): set WAKELINE_SOCKET") from None
            yield
        finally:
            await runner.cleanup()
            path.unlink(missing_ok=True)

    async def _command(self, request: web.Request) -> web.Response:
        try:
            reply = await self._store.run(
                self._obey, Command.model_validate_json(await request.read())
            )
            status = 200 if reply.ok else 400
        except ValidationError as error:
            reply, status = Reply(events.problem(error), ok=False), 400
        except StoreError as error:
            reply, status = Reply(str(error), ok=False), 503
        answer = {"ok": reply.ok, "text": self._mask(reply.text), **reply.data}
        return web.json_response(answer, status=status)

    def _obey(self, tx: Tx, command: Command) -> Reply:
        """Whoever can open the socket runs the bot, and speaks as the first person in their DM."""
        said = Arrival(
            key=f"command:{uuid4().hex}",
            channel=self._team.home,
            thread="",
            author=next(iter(self._commands.slack.allow), ""),
            text=escape(command.argument),
            written_at=time.time(),
        )
        here = routing.place(tx, said.channel, "", said.written_at).conversation
        return self._commands.run(tx, Ask(command.verb, said, here, anywhere=True))
