"""Claude Code's terminal, as measured on the version that the SDK bundles."""

import json
import re
import shlex
from pathlib import Path

from .. import bridge
from ..claude import setup, transcript
from ..claude.turn import Json, blocks
from ..session import Host, Profile, Record, Trouble
from . import text
from .dialect import Dialect, Launch, hook_entry
from .hook import JOURNAL

_MARK, _TEXT = "\u276f", r"(.*(?:\n(?: .*)?)*?)"
_EVENTS = ("SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure")


def _arguments(launch: Launch) -> list[str]:
    own = f"{JOURNAL}={shlex.quote(launch.marker)} "
    events = (*_EVENTS, "PreToolUse", "PostToolBatch")
    settings = {
        **setup.settings(launch.profile),
        "hooks": {event: [hook_entry(launch.spool, "claude", event, own)] for event in events},
    }
    tools = {"command": bridge.COMMAND[0], "args": bridge.COMMAND[1:], "alwaysLoad": True}
    return [
        *("--mcp-config", json.dumps({"mcpServers": {bridge.SERVER: tools}})),
        *("--allowed-tools", f"mcp__{bridge.SERVER}", *setup.SEARCH_TOOLS),
        *("--settings", json.dumps(settings)),
        f"--append-system-prompt={launch.instructions}",
        f"--permission-mode={launch.mode}",
        *([f"--model={launch.model}"] if launch.model else []),
        f"--{'resume' if launch.resume else 'session-id'}={launch.memory}",
    ]


def _record(profile: Profile, path: Path, delivery: str) -> Record:
    tag = text.tag(delivery)

    def taken(row: Json) -> set[str]:
        match row:
            case {"type": "user", "promptSource": _}:
                prompt = "".join(block["text"] for block in blocks(row, "text"))
            case {"attachment": {"type": "queued_command", "prompt": str(prompt)}}:
                pass
            case _:
                return set()
        return {delivery} if text.tag_of(prompt) == tag else set()

    return transcript.read_turn(profile, path, delivery, tag, taken)


async def _probe(profile: Profile, tools: Host) -> Trouble | None:
    from ..claude.agent import ClaudeAgent  # It loads the SDK, which only an outage needs.

    return await ClaudeAgent(profile, tools).probe()


CLAUDE = Dialect(
    name="claude",
    title="Claude Code",
    boxes=[
        # In full screen its text scrolls: the upper rule says so, and the mark is out of sight.
        re.compile(rf"^─{{3}}(?:.*\n{_MARK}| ↑.*){_TEXT}\n─{{3}}", re.MULTILINE),
        # Otherwise it grows until its top is off the screen. Then only a footer may follow it.
        re.compile(rf"\A(?:{_MARK}|(?=[ \n])){_TEXT}\n─+(?=(?:\n(?:  [^{_MARK}\n]*)?)*\Z)"),
    ],
    hint=re.compile(r'Try ".*"|Press up to edit queued messages'),
    dialog=re.compile(r"esc to (cancel|close|go back)|enter to (confirm|select)", re.IGNORECASE),
    working=re.compile("esc to interrupt"),
    obstacles={
        "trust": "whether to trust the folder",
        "API key": "whether to use the API key",
        "Bypass Permissions": "whether to bypass permissions",
        "MCP server": "whether to use the project's MCP servers",
        "text style": "its first-run questions",
        "login method": "how to log in",
    },
    compact="/compact Keep what the work still needs.",
    events=_EVENTS,
    configurable=True,
    program=str(setup.BUNDLED),
    arguments=_arguments,
    env={
        **setup.DEFAULTS,
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",  # It would look like a person's draft.
    },
    hooks_file=lambda profile: setup.config_dir(profile) / "settings.json",
    account=setup.account,
    transcript=transcript.find,
    record=_record,
    last_words=lambda stop: stop.get("last_assistant_message", ""),
    probe=_probe,
)
