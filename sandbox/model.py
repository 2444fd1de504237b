"""A scripted model on loopback: the Messages API for Claude Code, and Responses for Codex."""

import inspect
import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal, Self
from uuid import uuid4

from aiohttp import web

from . import responses
from .loopback import serve
from .script import Json, Refusal, Reply, Request, Script, Tool, Truncated, echo, summarize

__all__ = ["Fault", "Model", "Refusal", "Reply", "Request", "Script", "Tool", "Truncated", "echo"]

Fault = Literal["login", "overloaded", "error", "credit", "limit", "overflow", "unreachable"]

_MAX_REQUEST = 32 * 2**20  # As in the real API.
_ERRORS: dict[Fault, tuple[int, str, str]] = {
    "login": (401, "authentication_error", "invalid x-api-key"),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "error": (500, "api_error", "Internal server error"),
    "credit": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
    "limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
    "overflow": (
        400,
        "invalid_request_error",
        "prompt is too long: 250000 tokens > 200000 maximum",
    ),
}


class Model:
    """Answers with `script`, unless there is a `fault`. Either may be changed at any time."""

    url: str

    def __init__(self) -> None:
        self.script: Script = echo
        self.fault: Fault | None = None
        self.usage = (1, 1)  # The input and output tokens that each reply reports.
        self.unknown_models: set[str] = set()  # A request for one of these is not found.
        self.full_sessions: set[str] = set()  # Each request of these overflows.
        self.resets_at = time.time() + 3600  # What the `limit` fault announces.
        self.requests: list[Request] = []  # Those that met a fault too.
        self.probes = 0  # Requests that offer no tools, and so are no part of a turn.
        self.compactions = 0  # Requests for a summary, which no script sees.
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=_MAX_REQUEST)
        app.router.add_post("/v1/messages", self._messages)
        app.router.add_post("/v1/responses", self._responses)
        self.url = await self._stack.enter_async_context(serve(app, port=0))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def env(self, home: Path) -> dict[str, str]:
        """What keeps Claude Code to this model and this home, whatever else it inherits."""
        return {
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "sandbox-key",
            "ANTHROPIC_AUTH_TOKEN": "",
            "CLAUDE_CODE_OAUTH_TOKEN": "",
            "CLAUDE_CODE_USE_BEDROCK": "",
            "CLAUDE_CODE_USE_FOUNDRY": "",
            "CLAUDE_CODE_USE_VERTEX": "",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    async def _messages(self, http: web.Request) -> web.Response:
        arrived = time.perf_counter()
        request = Request(
            raw=json.loads(await http.read()),
            session=http.headers.get("X-Claude-Code-Session-Id", ""),
            subagent="X-Claude-Code-Agent-Id" in http.headers,
            arrived=arrived,
        )
        return await self._answer(http, request, lambda r: _events(r, request.model, self.usage))

    async def _responses(self, http: web.Request) -> web.Response:
        arrived = time.perf_counter()
        raw = responses.as_messages(json.loads(await http.read()))
        subagent = "X-OpenAI-Subagent" in http.headers
        request = Request(raw, raw["prompt_cache_key"], subagent, arrived)
        return await self._answer(http, request, responses.events)

    async def _answer(
        self, http: web.Request, request: Request, encode: Callable[[Reply], Iterable[Json]]
    ) -> web.Response:
        script: Script
        if request.compacts:
            self.compactions += 1
            script = summarize
        elif request.tools:
            self.requests.append(request)
            script = self.script
        else:
            self.probes += 1
            script = echo
        if self.fault:
            return self._fail(self.fault, http)
        if request.session in self.full_sessions:
            return self._fail("overflow", http)
        if request.model in self.unknown_models:
            return _error(404, "not_found_error", f"model: {request.model}")
        reply = script(request)
        if inspect.isawaitable(reply):
            reply = await reply
        events = encode(reply)
        body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return web.Response(text=body, content_type="text/event-stream")

    def _fail(self, fault: Fault, http: web.Request) -> web.Response:
        if fault == "unreachable":
            if http.transport:
                http.transport.abort()
            return web.Response()
        errors = _ERRORS if http.path == "/v1/messages" else responses.ERRORS
        status, kind, message = errors[fault]
        stated = {"resets_at": int(self.resets_at)} if kind == "usage_limit_reached" else {}
        response = _error(status, kind, message, **stated)
        if fault == "limit":
            # Claude Code heeds the first under an API key, and the rest under a subscription.
            response.headers.update(
                {
                    "retry-after": str(max(1, round(self.resets_at - time.time()))),
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": str(int(self.resets_at)),
                    "anthropic-ratelimit-unified-representative-claim": "five_hour",
                }
            )
        return response


def _error(status: int, kind: str, message: str, **more: int) -> web.Response:
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message, **more}}
    return web.json_response(body, status=status)


def _events(reply: Reply, model: str, tokens: tuple[int, int]) -> Iterator[Json]:
    blocks, stop_reason = _content(reply)
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


def _content(reply: Reply) -> tuple[list[tuple[Json, Json]], str]:
    """Each block as its opening and its one delta, and why the model stopped."""
    match reply:
        case Tool(name, arguments, preface):
            start = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            return [*_saying(preface), (start, delta)], "tool_use"
        case Truncated(text):
            return _saying(text), "max_tokens"
        case Refusal():
            return [], "refusal"
        case _:
            return _saying(reply), "end_turn"


def _saying(text: str) -> list[tuple[Json, Json]]:
    return [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text else []
