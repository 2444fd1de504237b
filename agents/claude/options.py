"""How Claude Code is launched for a profile."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from claude_agent_sdk import ClaudeAgentOptions, PermissionMode

from ..processes import MARKER
from ..session import Profile

_RETRIES = "CLAUDE_CODE_MAX_RETRIES"
_LONGEST_FRAME = 256 * 2**20  # A tool's result comes on one line, images and all.


def environment(profile: Profile) -> Mapping[str, str]:
    """The variables that Claude Code will see."""
    return {**os.environ, **profile.env}


def config_dir(profile: Profile) -> Path:
    """Where Claude Code keeps the user's login, settings and transcripts."""
    env = environment(profile)
    return profile.cwd / (
        env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude")
    )


def for_session(profile: Profile, marker: str, instructions: str = "") -> ClaudeAgentOptions:
    return ClaudeAgentOptions(
        cwd=profile.cwd,
        cli_path=next(iter(profile.command), None),
        model=profile.model,
        permission_mode=cast(PermissionMode, profile.permission_mode),
        system_prompt={"type": "preset", "preset": "claude_code", "append": instructions},
        # Naming these brings them in. Else it searches with Bash, which a pause denies.
        allowed_tools=["Grep(./**)", "Glob(./**)"],
        # Left alone, plan mode lets a model approve commands, and so allows more than `default`.
        settings=json.dumps({"permissions": _permissions(profile), "useAutoModeDuringPlan": False}),
        max_buffer_size=_LONGEST_FRAME,
        env={
            # Its own ten retries would hide an outage for three minutes.
            _RETRIES: os.environ.get(_RETRIES, "2"),
            **profile.env,
            MARKER: marker,
            # Puts the prompt in the transcript before the model can act on it.
            "CLAUDE_CODE_EAGER_FLUSH": "1",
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
        env={**options.env, _RETRIES: "0"},
    )


def _permissions(profile: Profile) -> dict[str, list[str]]:
    """Read and Edit rules also bind Write, and shell commands that name the path."""
    return {
        "allow": [f"Read({_pattern(profile.attachments)}/**)"] if profile.attachments else [],
        "deny": [f"{tool}({_pattern(x)})" for x in profile.private for tool in ("Read", "Edit")],
    }


def _pattern(path: Path) -> str:
    # Escaped first as a gitignore pattern, then for the brackets of the rule around it.
    literal = re.sub(r"([\\*\[\]])", r"\\\1", str(path.resolve()))
    return "/" + re.sub(r"([\\()])", r"\\\1", literal)  # With one slash it would be relative.
