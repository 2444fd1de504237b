"""Claude Code, through claude-agent-sdk."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agent import ClaudeAgent

__all__ = ["ClaudeAgent"]


def __getattr__(name: str) -> object:
    """Terminals share this package's wording and its reader, and have no need of the SDK."""
    if name not in __all__:
        raise AttributeError(name)
    from .agent import ClaudeAgent

    return ClaudeAgent
