"""The scripted model on OpenAI's Responses API, for the real Codex to talk to."""

import json
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from .script import Json, Refusal, Reply, Tool, Truncated

# For each fault: the status, the error's code and its message.
ERRORS = {
    "login": (401, "invalid_api_key", "Incorrect API key provided."),
    "overloaded": (503, "server_is_overloaded", "The server is overloaded."),
    "error": (500, "server_error", "The server had an error."),
    "credit": (429, "insufficient_quota", "You exceeded your current quota. Check your billing."),
    "limit": (429, "usage_limit_reached", "The usage limit has been reached."),
    "overflow": (400, "context_length_exceeded", "Your input exceeds the context window."),
}

_CONFIG = """\
model = "sandbox"
model_provider = "sandbox"
chatgpt_base_url = "{url}/chatgpt"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false
features.apps = false

[model_providers.sandbox]
name = "sandbox"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def set_up_codex(url: str, home: Path) -> dict[str, str]:
    """Write the settings that keep Codex to this model and home. Returns its environment."""
    folder = home / ".codex"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(_CONFIG.format(url=url))
    return {
        "HOME": str(home),
        "CODEX_HOME": str(folder),
        "OPENAI_API_KEY": "sandbox-key",
        "CODEX_API_KEY": "",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def codex_shell(command: str) -> Tool:
    """Run a command outside Codex's own sandbox, which it has to ask for."""
    outside = {"sandbox_permissions": "require_escalated", "justification": "It is needed."}
    return Tool("exec_command", {"cmd": command, **outside})


def as_messages(body: Json) -> Json:
    """The request with what a script reads of it in the shape of the Messages API."""
    messages = []
    for item in body.pop("input"):
        match item:
            case {"role": "user" | "assistant" as role, "content": content}:
                messages.append({"role": role, "content": list(map(_block, content))})
            case {"type": "function_call_output", "output": output}:
                result = {"type": "tool_result", "content": output}
                messages.append({"role": "user", "content": [result]})
    # Codex has each conversation given a title, by a request that is no part of a turn.
    titling = "format" in (body.get("text") or {})
    tools = [each for each in body.get("tools", ()) if "name" in each and not titling]
    return body | {"messages": messages, "tools": tools}


def events(reply: Reply) -> Iterator[Json]:
    response = {"id": f"resp_{uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    match reply:
        case Tool(name, arguments, preface):
            yield from _saying(preface)
            yield {"type": "response.output_item.done", "item": _call(name, arguments)}
        case Truncated(text):
            yield from _saying(text)
            yield _incomplete(response, "max_output_tokens")
            return
        case Refusal():
            yield _incomplete(response, "content_filter")
            return
        case _:
            yield from _saying(reply)
    yield {"type": "response.completed", "response": response}


def _incomplete(response: Json, reason: str) -> Json:
    details = {"incomplete_details": {"reason": reason}}
    return {"type": "response.incomplete", "response": response | details}


def _block(part: Json) -> Json:
    if part["type"] != "input_image":
        return part
    media_type, _, data = part["image_url"].removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"media_type": media_type, "data": data}}


def _call(name: str, arguments: Json) -> Json:
    """An MCP tool is scripted as `mcp__server__tool`, and called within its server's namespace."""
    namespace, _, tool = name.rpartition("__")
    call = {"type": "function_call", "call_id": f"call_{uuid4().hex}", "name": tool}
    return call | {"namespace": namespace or None, "arguments": json.dumps(arguments)}


def _saying(text: str) -> Iterator[Json]:
    if text:
        item = {"type": "message", "role": "assistant", "id": f"msg_{uuid4().hex}"}
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        yield {"type": "response.output_text.delta", "delta": text}
        content = [{"type": "output_text", "text": text}]
        yield {"type": "response.output_item.done", "item": item | {"content": content}}
