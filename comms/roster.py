"""The agents of the settings, each in its own folder or in a conversation's worktree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..agents.session import Agent, DeskAgent
from ..queue.conversations import DESK, Conversation
from . import modes, workspace
from .fleet import Fleet


@dataclass(frozen=True)
class Roster:
    agents: Mapping[str, Agent]
    moved: Callable[[str, Path], Agent]  # The named agent, working elsewhere.
    worktrees: Path
    desk: DeskAgent
    fleet: Fleet

    def named(self, name: str) -> Agent | None:
        return self.desk if name == DESK else self.agents.get(name)

    def of(self, conversation: Conversation) -> Agent | None:
        """None if its agent has left the settings."""
        if conversation.desk:
            return self.desk
        if conversation.agent in self.agents and conversation.workspace:
            return self.moved(conversation.agent, Path(conversation.workspace))
        return self.agents.get(conversation.agent)

    def folder(self, conversation: Conversation) -> Path:
        return Path(conversation.workspace or self.agents[conversation.agent].profile.cwd)

    def lacks_git(self, agent: str, node: str) -> bool:
        """As far as can be seen from here. Another node says so itself, when it comes to it."""
        here = node == self.fleet.name
        return here and not workspace.in_repository(self.agents[agent].profile.cwd)

    def mode(self, conversation: Conversation) -> str:
        own = self.fleet.offers(conversation.node)[conversation.agent].permission_mode
        return modes.effective(conversation.mode, modes.effective(conversation.ceiling, own))

    def planning(self, conversation: Conversation) -> bool:
        return not conversation.desk and self.mode(conversation) == "plan"
