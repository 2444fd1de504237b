"""The bot, put together from its parts."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp

from ..agents.claude import ClaudeAgent
from ..agents.session import Agent, Profile
from ..comms.delivery import Delivery
from ..comms.loops import Supervisor
from ..comms.outages import Outages
from ..comms.pool import Pool
from ..comms.posting import Poster
from ..comms.probing import Prober
from ..comms.turns import Turns
from ..queue.store import Store
from . import paths, secrets
from .api import Api
from .commands import Commands
from .routing import Router
from .secrets import Secrets
from .settings import Settings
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


class Bot:
    def __init__(
        self,
        file: Path,
        settings: Settings,
        own: Secrets,
        store: Store,
        http: aiohttp.ClientSession,
    ) -> None:
        self.store = store
        self.supervisor = supervisor = Supervisor()
        self.mask = mask = own.mask(settings)
        self._file = file

        web = Web(own.bot_token, http, settings.posting)
        self.team = team = Team(web, store, settings)

        # From the inbox to an agent.
        self.outages = Outages(_agents(file, settings), settings.outage, settings.delivery)
        self.turns = Turns(self.outages, settings.delivery)
        self.source = SlackSource(web, team)
        spares = {name: agent.spares for name, agent in settings.agents.items()}
        self.pool = Pool(store, self.outages, spares, settings.sessions)
        self.delivery = Delivery(store, self.pool, self.turns, self.source, supervisor)
        self.prober = Prober(store, self.outages, supervisor)

        # From the outbox to people.
        slack = SlackDestination(web, team, mask, settings.posting)
        self.poster = Poster(store, slack, settings.posting, supervisor)
        self.reactions = Reactions(web, store)

        # From people to the inbox.
        router = Router(list(settings.agents), team.agent_of, self._plain)
        status = Status(self.outages, self._problems, team.link)
        self.commands = Commands(status, self.outages, router, settings.slack)
        intake = Intake(team, self.commands)
        self.app = SlackApp(web, store, intake, mask, supervisor)
        self.socket = Socket(self.app, web, team, own.app_token, supervisor)
        self.catch_up = CatchUp(web, store, intake, settings.slack)
        self.socket.on_connect = self.catch_up.bell.ring
        self.catch_up.on_found = self.socket.should_have_pushed
        self.api = Api(store, self.commands, team, mask)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # Undone last to first. Turns are left open, and the next start goes on with them.
            stack.push_async_callback(self.pool.close_all)
            stack.push_async_callback(self.socket.close)
            stack.push_async_callback(self.supervisor.close)
            await stack.enter_async_context(self.api.serving(paths.socket_file(self._file)))
            await self.socket.start()
            await self.pool.start(self.supervisor)
            self.delivery.start()
            self.poster.start()
            self.prober.start()
            self.reactions.start(self.supervisor)
            self.catch_up.start(self.supervisor)
            yield

    def _plain(self, text: str) -> str:
        return self.mask(markup.readable(text, self.team.names))

    def _problems(self) -> list[str]:
        failing = self.supervisor.failing.copy()  # This runs on the store's thread.
        loops = [self.mask(f"{name} is failing: {why}") for name, why in failing.items()]
        return [*filter(None, [self.socket.problem]), *loops]


def _agents(file: Path, settings: Settings) -> dict[str, Agent]:
    store = [Path(f"{settings.store.path}{suffix}") for suffix in ("", "-wal", "-shm", ".lock")]
    private = (file, file.with_name(secrets.FILE), *store)
    return {
        name: ClaudeAgent(
            Profile(each.cwd, each.model, each.permission_mode, each.program, each.env, private)
        )
        for name, each in settings.agents.items()
    }
