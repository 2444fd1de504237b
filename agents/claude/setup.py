"""Where Claude Code is and how it is set up, however it is run. This does not load the SDK."""

import hashlib
import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from ..session import Profile

# In the order in which Claude Code prefers them to a stored login.
KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
RETRIES = "CLAUDE_CODE_MAX_RETRIES"
DEFAULTS = {
    RETRIES: "2",  # Its own ten would hide an outage for three minutes.
    "CLAUDE_CODE_EAGER_FLUSH": "1",  # Puts the prompt on record before the model can act on it.
}
# Naming these brings them in. Else it searches with Bash, which a pause denies.
SEARCH_TOOLS = ("Grep(./**)", "Glob(./**)")

_SDK = find_spec("claude_agent_sdk")
assert _SDK and _SDK.origin
BUNDLED = Path(_SDK.origin).parent / "_bundled" / "claude"

_PROVIDER = re.compile(r"ANTHROPIC_\w*BASE_URL|CLAUDE_CODE_USE_\w+|AWS_PROFILE")


def environment(profile: Profile) -> Mapping[str, str]:
    """The variables that Claude Code will see."""
    return {**os.environ, **profile.env}


def config_dir(profile: Profile) -> Path:
    """Where Claude Code keeps the user's login, settings and transcripts."""
    env = environment(profile)
    return profile.cwd / (
        env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude")
    )


def account(profile: Profile) -> str:
    """Leaves out what every agent inherits, so that replacing that key keeps the account's name."""
    own = [each for each in profile.env.items() if each[0] in KEYS or _PROVIDER.fullmatch(each[0])]
    # From the home folder, so that it is the same on each of a team's machines.
    login = repr((os.path.relpath(config_dir(profile), Path.home()), sorted(own)))
    return f"claude-{hashlib.sha256(login.encode()).hexdigest()[:12]}"


def settings(profile: Profile) -> dict[str, object]:
    # Left alone, plan mode lets a model approve commands, and so allows more than `default`.
    return {"permissions": _permissions(profile), "useAutoModeDuringPlan": False}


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
