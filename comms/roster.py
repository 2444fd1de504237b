"""The agents of the settings, each in its own folder or in a conversation's worktree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..agents.session import Agent, Desk
from ..queue.conversations import Conversation
from . import modes


@dataclass(frozen=True)
class Roster:
    agents: Mapping[str, Agent]
    moved: Callable[[str, Path], Agent]  # The named agent, working elsewhere.
    worktrees: Path
    desk: Desk

    def of(self, conversation: Conversation) -> Agent | None:
        """None if its agent has left the settings."""
        if conversation.desk:
            return self.desk
        if conversation.agent in self.agents and conversation.workspace:
            return self.moved(conversation.agent, Path(conversation.workspace))
        return self.agents.get(conversation.agent)

    def folder(self, conversation: Conversation) -> Path:
        return Path(conversation.workspace or self.agents[conversation.agent].profile.cwd)

    def mode(self, conversation: Conversation) -> str:
        agent = self.desk if conversation.desk else self.agents[conversation.agent]
        own = agent.profile.permission_mode
        return modes.effective(conversation.mode, modes.effective(conversation.ceiling, own))
