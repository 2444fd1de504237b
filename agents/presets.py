"""What is particular to each agent that speaks the Agent Client Protocol."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from .bridge import SERVER

Shape = Mapping[str, Any]  # Fits any JSON object that has at least these members.


@dataclass(frozen=True)
class Preset:
    """The defaults are those of an agent of which nothing is known but the protocol."""

    name: str = "The agent"
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    install: str = "Install it"
    login: str = "Log the agent in"
    keys: tuple[str, ...] = ()  # Variables that can hold its login.
    asking_mode: str = "default"  # Its mode that changes nothing unasked.
    modes: Mapping[str, str] = field(default_factory=lambda: {"plan": "plan"})  # Its own for ours.
    mode_notice: str | None = None  # It tells of a change of mode by a message that begins so.
    compact: str | None = None  # Its command for that.
    forgets: bool = False  # It drops a turn from its memory, if that is cancelled or fails.
    hides_moves: bool = False  # A file that it gives no diff for may be on its way to anywhere.
    own_tool: Shape | None = None  # A call of one of the bot's tools, by what no model can forge.
    began: Shape | None = None  # An update that says that the turn has begun.
    broke: Shape | None = None  # One that says that what follows is an error, not an answer.


def _codex_status(status: str) -> Shape:
    return {"_meta": {"codex": {"threadStatus": {"type": status}}}}


# Left to itself opencode asks for none of these. MCP tools are named `server_tool`.
_OPENCODE_ASKS = dict.fromkeys(("bash", "edit", "webfetch", "websearch", "*_*"), "ask")

PRESETS = {
    "codex": Preset(
        name="Codex",
        command=("codex-acp",),
        env={"NO_BROWSER": "1", "INITIAL_AGENT_MODE": "read-only"},
        install="Run `npm install -g @agentclientprotocol/codex-acp`",
        login="Run `npx @openai/codex login`",
        keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
        asking_mode="read-only",
        modes={"auto": "workspace-write"},
        compact="/compact",
        hides_moves=True,
        own_tool={"_meta": {"is_mcp_tool_call": True}, "rawInput": {"server": SERVER}},
        began=_codex_status("active"),
        broke=_codex_status("systemError"),
    ),
    "gemini": Preset(
        name="Gemini CLI",
        command=("gemini", "--acp"),
        install="Run `npm install -g @google/gemini-cli`",
        login="Run `gemini` and sign in",
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        mode_notice="[MODE_UPDATE] ",
        forgets=True,
        own_tool={"_meta": {"gemini-cli": {"mcp": {"server_name": SERVER}}}},
    ),
    "opencode": Preset(
        name="opencode",
        command=("opencode", "acp"),
        env={
            "OPENCODE_PERMISSION": json.dumps(_OPENCODE_ASKS | {f"{SERVER}_*": "allow"}),
            "OPENCODE_SERVER_PASSWORD": token_hex(),  # It also listens on a port of loopback.
        },
        install="Run `npm install -g opencode-ai`",
        login="Run `opencode auth login`",
        asking_mode="build",
        compact="/compact",
    ),
    "droid": Preset(
        name="Droid",
        # Its other format, `acp-daemon`, is reported to exit when it is given an MCP server.
        command=("droid", "exec", "--output-format", "acp"),
        env={"DROID_DISABLE_AUTO_UPDATE": "true", "FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"},
        install="Run `npm install -g droid`",
        login="Run `droid` and sign in",
        keys=("FACTORY_API_KEY",),
        asking_mode="normal",
        modes={"plan": "spec"},
    ),
}


def fits(value: object, shape: object) -> bool:
    if isinstance(shape, Mapping):
        return isinstance(value, dict) and all(fits(value.get(key), shape[key]) for key in shape)
    return shape is not None and value == shape
