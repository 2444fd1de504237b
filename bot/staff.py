"""This node's agents, made from its settings, and what it tells other nodes of them."""

from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from ..agents.presets import PRESETS, Preset
from ..agents.session import Agent, Host, Profile
from ..agents.terminal.agent import TerminalAgent
from ..agents.terminal.byhand import ByHand
from ..comms.fleet import Fleet
from ..comms.roster import Roster
from ..queue import datafile
from ..queue.conversations import DESK
from ..queue.nodes import Node, Offer
from . import paths, secrets
from .settings import Settings
from .shelf import Shelf


@dataclass(frozen=True)
class Staff:
    file: Path
    settings: Settings
    host: Host
    shelf: Shelf

    @property
    def private(self) -> tuple[Path, ...]:
        """The bot's own files, which no agent's file tools may touch."""
        store = self.settings.store
        kept = [datafile.beside(store.path, end) for end in (*datafile.ENDINGS, ".lock")]
        kept += [datafile.backups(store.path), store.spool]
        return (self.file, self.file.with_name(secrets.FILE), *kept)

    def roster(self, node: str) -> Roster:
        settings, store, own = self.settings, self.settings.store, self.settings.node
        agents = {name: self._agent(name, each.cwd) for name, each in settings.agents.items()}
        desk = ByHand(Profile(self.file.parent), self.host, store.spool, settings.feed.away_after)
        offers = {name: self._offer(name, agent) for name, agent in (agents | {DESK: desk}).items()}
        me = Node(name=node, offers=offers, run=uuid4().hex, owner=own.owner, sleeps=own.sleeps)
        fleet = Fleet(me, shared=store.shared)
        return Roster(agents, self._agent, store.path.with_name("worktrees"), desk, fleet)

    def _offer(self, name: str, agent: Agent) -> Offer:
        each, owner = self.settings.agents.get(name), self.settings.node.owner
        # On a team, the node that takes a message may have a longer list than this one.
        listed = self.settings.slack.allow if self.settings.store.shared else None
        usual = [owner] if owner else listed
        return Offer(
            account=agent.account,
            host=agent.host,
            permission_mode=agent.profile.permission_mode,
            model=agent.profile.model,
            allow=usual if each is None or each.allow is None else each.allow,
            channels=each.channels if each else [],
        )

    def _agent(self, name: str, folder: Path) -> Agent:
        each, socket = self.settings.agents[name], paths.socket_file(self.file)
        profile = Profile(
            cwd=folder,
            model=each.model,
            permission_mode=each.permission_mode,
            command=each.command,
            env=each.env,
            private=self.private,
            attachments=self.shelf.attachments(name),
        )
        match each.kind:  # An adapter's library takes tens of megabytes, so it is imported late.
            case "claude":
                from ..agents.claude import ClaudeAgent

                return ClaudeAgent(profile, self.host)
            case "acp":
                from ..agents.acp import AcpAgent

                preset = PRESETS[each.preset] if each.preset else Preset()
                return AcpAgent(profile, self.host, preset, socket)
            case "tmux" | "cmux":
                spool, away_after = self.settings.store.spool, self.settings.feed.away_after
                return TerminalAgent(each.kind, profile, self.host, spool, socket, away_after)
