"""The bot's tools as an MCP server on stdio, for agents that run outside the bot's process.

Every session starts one, so it imports only a little of the standard library.
"""

import json
import os
import socket
import sys
from http.client import HTTPConnection, HTTPException
from threading import Lock, Thread
from time import monotonic, sleep
from typing import Any

SERVER = "wakeline"
SOCKET = "WAKELINE_SOCKET"
MARKER = "WAKELINE_SESSION"
COMMAND = (sys.executable, "-P", "-m", "wakeline.agents.bridge")  # -P: no imports from the cwd.

RESTART_PATIENCE = 5.0
_ANSWER_PATIENCE = 300.0
_VERSION = "2025-06-18"
_PARSE_ERROR, _NO_SUCH_METHOD, _INTERNAL_ERROR = -32700, -32601, -32603

Json = dict[str, Any]

_writing = Lock()


class Unreachable(Exception):
    pass


def main() -> None:
    if not (os.environ.get(SOCKET) and os.environ.get(MARKER)):
        sys.exit(f"This server is started by wakeline's agents, with {SOCKET} and {MARKER} set.")
    for line in sys.stdin.buffer:
        if line.strip():
            Thread(target=_serve, args=[line]).start()  # A slow call holds up no other.


def _serve(line: bytes) -> None:
    try:
        request = json.loads(line)
        if "id" not in request or "method" not in request:
            return
        response = {"id": request["id"], **_respond(request["method"], request.get("params") or {})}
    except (ValueError, TypeError):
        response = {"id": None, **_error(_PARSE_ERROR, "Send one JSON-RPC message on each line.")}
    with _writing:
        print(json.dumps({"jsonrpc": "2.0", **response}), flush=True)


def _respond(method: str, params: Json) -> Json:
    match method:
        case "initialize":
            about = {"serverInfo": {"name": SERVER, "version": "1"}, "capabilities": {"tools": {}}}
            return {"result": {"protocolVersion": _VERSION, **about}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            try:
                return {"result": {"tools": _post("/tools/list", {})["tools"]}}
            except Unreachable as error:
                return _error(_INTERNAL_ERROR, str(error))
        case "tools/call":
            return {"result": _call(params.get("name"), params.get("arguments") or {})}
        case _:
            return _error(_NO_SUCH_METHOD, f"There is no method {method}.")


def _call(tool: str | None, arguments: Json) -> Json:
    call = {"marker": os.environ[MARKER], "tool": tool, "arguments": arguments}
    try:
        answer = _post("/tools/call", call)
    except Unreachable as error:
        answer = {"ok": False, "text": str(error)}
    return {"content": [{"type": "text", "text": answer["text"]}], "isError": not answer["ok"]}


def _post(path: str, body: Json) -> Json:
    http = HTTPConnection("localhost")
    http.sock = _connect()  # Anew for each call, so that this outlives a restart of the bot.
    try:
        http.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        answer: Json = json.load(http.getresponse())
    except (OSError, HTTPException, ValueError) as error:
        raise Unreachable(
            f"wakeline did not answer ({error}). The call may have taken effect: check first."
        ) from error
    finally:
        http.close()
    return answer


def _connect() -> socket.socket:
    deadline = monotonic() + RESTART_PATIENCE
    while True:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_ANSWER_PATIENCE)
        try:
            connection.connect(os.environ[SOCKET])
        except OSError as error:
            connection.close()
            if monotonic() > deadline:
                raise Unreachable(
                    f"wakeline is not running ({error}). Nothing was done: try again later."
                ) from error
            sleep(0.1)
        else:
            return connection


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


if __name__ == "__main__":
    main()
