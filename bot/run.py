"""Wiring: builds the bot from its settings, and runs it until it is told to end."""

import asyncio
import logging
import os
import platform
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from ..agents.claude import ClaudeAgent
from ..agents.session import Agent, Profile
from ..comms.delivery import Delivery
from ..comms.loops import Supervisor
from ..comms.outages import Outages
from ..comms.pool import Pool
from ..comms.posting import Poster
from ..comms.probing import Prober
from ..comms.turns import Turns
from ..queue.store import StoreError, open_store
from . import logs, paths, secrets
from .api import Api
from .commands import Commands
from .masking import Mask, secrets_in
from .paths import UserError
from .routing import Router
from .secrets import Secrets
from .settings import Settings, load
from .slack import markup
from .slack.app import SlackApp
from .slack.catchup import CatchUp
from .slack.intake import Intake
from .slack.reactions import Reactions
from .slack.reading import SlackSource
from .slack.sender import SlackDestination
from .slack.socket import Socket
from .slack.team import Team
from .slack.web import Web
from .status import Status

log = logging.getLogger(__name__)


def run(file: Path) -> None:
    settings = load(file)
    own = secrets.take(file.with_name(secrets.FILE))
    known = [os.environ, *(agent.env for agent in settings.agents.values())]
    mask = Mask([*own.values.values(), *(secret for env in known for secret in secrets_in(env))])
    logs.configure(mask)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve(file, settings, own, mask))
    except StoreError as error:
        raise UserError(str(error)) from error


def _agents(file: Path, settings: Settings) -> dict[str, Agent]:
    store = [Path(f"{settings.store.path}{suffix}") for suffix in ("", "-wal", "-shm", ".lock")]
    private = (file, file.with_name(secrets.FILE), *store)
    return {
        name: ClaudeAgent(
            Profile(each.cwd, each.model, each.permission_mode, each.program, each.env, private)
        )
        for name, each in settings.agents.items()
    }


async def _serve(file: Path, settings: Settings, own: Secrets, mask: Mask) -> None:
    main = asyncio.current_task()
    assert main is not None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: main.cancelling() or main.cancel()
        )

    async with AsyncExitStack() as stack:
        store = stack.enter_context(open_store(settings.store.path, owner=platform.node()))
        timeout = aiohttp.ClientTimeout(total=settings.posting.timeout)
        http = await stack.enter_async_context(aiohttp.ClientSession(timeout=timeout))
        supervisor = Supervisor()

        outages = Outages(_agents(file, settings), settings.outage, settings.delivery)
        spares = {name: agent.spares for name, agent in settings.agents.items()}
        pool = Pool(store, outages, spares, settings.sessions)

        url = os.environ.get("SLACK_API_URL") or AsyncWebClient.BASE_URL
        web = Web(own.bot_token, url, http, settings.posting)
        team = Team(web, store, settings)

        def problems() -> list[str]:
            failing = [
                f"{name} is failing: {why}" for name, why in supervisor.failing.copy().items()
            ]
            return [*filter(None, [socket.problem]), *failing]

        router = Router(
            list(settings.agents),
            team.agent_of,
            lambda text: mask(markup.readable(text, team.names)),
        )
        commands = Commands(Status(outages, problems, team.link), outages, router, settings.slack)
        intake = Intake(team, commands)
        socket = Socket(
            SlackApp(web, store, intake, mask, supervisor), web, team, own.app_token, supervisor
        )
        catch_up = CatchUp(web, store, intake, settings.slack)
        socket.on_connect, catch_up.on_found = catch_up.bell.ring, socket.should_have_pushed

        # Undone last to first. Turns are left open, and the next start goes on with them.
        stack.push_async_callback(pool.close_all)
        stack.push_async_callback(socket.close)
        stack.push_async_callback(supervisor.close)
        await stack.enter_async_context(
            Api(store, commands, team, mask).serving(paths.socket_file(file))
        )
        await socket.start()
        await pool.start(supervisor)
        Delivery(
            store, pool, Turns(outages, settings.delivery), SlackSource(web, team), supervisor
        ).start()
        Poster(
            store, SlackDestination(web, team, mask, settings.posting), settings.posting, supervisor
        ).start()
        Prober(store, outages, supervisor).start()
        Reactions(web, store).start(supervisor)
        catch_up.start(supervisor)
        log.info("wakeline is running, with %s", ", ".join(settings.agents))
        await asyncio.Event().wait()
