"""How Claude Code is launched for a profile."""

import json
import os
from dataclasses import replace
from typing import cast

from claude_agent_sdk import ClaudeAgentOptions, PermissionMode

from ..processes import MARKER
from ..session import Profile
from .setup import DEFAULTS, RETRIES, SEARCH_TOOLS, settings

_LONGEST_FRAME = 256 * 2**20  # A tool's result comes on one line, images and all.


def for_session(profile: Profile, marker: str, instructions: str = "") -> ClaudeAgentOptions:
    return ClaudeAgentOptions(
        cwd=profile.cwd,
        cli_path=next(iter(profile.command), None),
        model=profile.model,
        permission_mode=cast(PermissionMode, profile.permission_mode),
        system_prompt={"type": "preset", "preset": "claude_code", "append": instructions},
        allowed_tools=[*SEARCH_TOOLS],
        settings=json.dumps(settings(profile)),
        max_buffer_size=_LONGEST_FRAME,
        env={
            **{name: os.environ.get(name, value) for name, value in DEFAULTS.items()},
            **profile.env,
            MARKER: marker,
            "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
        },
    )


def for_probe(profile: Profile, marker: str) -> ClaudeAgentOptions:
    """The same login and model, and nothing that costs tokens or has effects."""
    options = for_session(profile, marker)
    return replace(
        options,
        system_prompt=None,
        tools=[],
        # Unlike --bare, safe mode drops hooks, MCP servers and CLAUDE.md but keeps the login.
        extra_args={"safe-mode": None, "no-session-persistence": None},
        env={**options.env, RETRIES: "0"},
    )
