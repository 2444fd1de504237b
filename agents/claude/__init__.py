"""Claude Code, through claude-agent-sdk."""

from .agent import ClaudeAgent

__all__ = ["ClaudeAgent"]
