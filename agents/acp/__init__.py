"""Codex, Gemini CLI, opencode, Droid and others, through the Agent Client Protocol."""

from .agent import AcpAgent

__all__ = ["AcpAgent"]
