"""cmux, through its socket. A ref is a workspace's and a surface's UUID: short refs are reused."""

import asyncio
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from .hosts import PATIENCE, Gone, Key, Ref, Screen, Unanswered

Json = dict[str, Any]

LINE_BREAK = " ⏎ "  # Stands for one where cmux can only type, and a typed one would submit.

_BACKSPACE = "\x7f"
_LONGEST_REPLY = 16 * 2**20
_TYPED_AT_ONCE, _BETWEEN_BURSTS = 200, 0.1  # 2,000 characters at once have frozen a terminal.
_IS_IT_UP = "Check that cmux is running and awake, with its socket on (Settings > Automation)."
_LET_IN = (
    "In cmux, set Settings > Automation to the `automation` mode. "
    "For the `password` mode, put `CMUX_SOCKET_PASSWORD` in the agent's `env`."
)


class _TooOld(Unanswered):
    """This build of cmux lacks the method."""


class Cmux:
    name = "cmux"

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._undrawn: set[str] = set()

    async def check(self) -> None:
        await self._surfaces()

    async def open(self, title: str, command: Sequence[str]) -> Ref:
        created = await self._call(
            "workspace.create",
            title=title,
            # Older builds put `exec -l` before it, under which Python cannot find its own files.
            initial_command=shlex.join(["/usr/bin/env", *command]),
            focus=False,
        )
        self._undrawn.add(_text(created, "surface_id"))
        return [_text(created, "workspace_id"), _text(created, "surface_id")]

    async def tty(self, ref: Ref) -> str:
        if (surface := (await self._surfaces()).get(ref[1].lower())) is None:
            raise Gone
        return str(surface.get("tty") or "")

    async def screen(self, ref: Ref) -> Screen:
        if ref[1] in self._undrawn:  # A new surface cannot be read until it is sent something.
            await self._on(ref, "surface.send_text", text=_BACKSPACE)
            self._undrawn.discard(ref[1])
        text = _text(await self._on(ref, "surface.read_text"), "text")
        with suppress(_TooOld):
            return Screen(
                text, (await self._on(ref, "surface.input_state")).get("state") == "empty"
            )
        return Screen(text)

    async def paste(self, ref: Ref, pieces: Sequence[str]) -> None:
        try:
            for piece in pieces:
                await self._on(ref, "terminal.paste", text=piece, submit_key="none")
        except _TooOld:
            line = "".join(pieces).replace("\n", LINE_BREAK)
            for start in range(0, len(line), _TYPED_AT_ONCE):
                await self._on(ref, "surface.send_text", text=line[start : start + _TYPED_AT_ONCE])
                await asyncio.sleep(_BETWEEN_BURSTS)

    async def press(self, ref: Ref, key: Key) -> None:
        if key == "enter":  # As a key, it has left prompts unsent in workspaces never shown.
            await self._on(ref, "surface.send_text", text="\r")
        else:
            await self._on(ref, "surface.send_key", key=key)

    async def close(self, ref: Ref) -> None:
        await self._call("workspace.close", workspace_id=ref[0])

    async def _surfaces(self) -> dict[str, Json]:
        tree = await self._call("system.tree", all_windows=True)
        try:
            return {
                surface["id"].lower(): surface
                for window in tree["windows"]
                for workspace in window["workspaces"]
                for pane in workspace["panes"]
                for surface in pane["surfaces"]
            }
        except (LookupError, TypeError, AttributeError):
            raise _garbled(tree) from None

    async def _on(self, ref: Ref, method: str, **params: object) -> Json:
        result = await self._call(method, workspace_id=ref[0], surface_id=ref[1], **params)
        # Some builds take an unknown ref to mean the focused pane. A look precedes all typing.
        if str(result.get("surface_id", ref[1])).lower() != ref[1].lower():
            raise Gone
        return result

    async def _call(self, method: str, **params: object) -> Json:
        request = {"id": uuid4().hex, "method": method, "params": params}
        line = await self._exchange(json.dumps(request))
        if line.startswith(("ERROR", "Invalid password")):
            raise Unanswered(f"cmux refused the connection: {line}", _LET_IN)
        reply = None
        with suppress(ValueError):
            reply = json.loads(line)
        match reply:
            case {"id": which, "ok": True, "result": dict(result)} if which == request["id"]:
                return result
            case {"error": {"code": "not_found" | "process_exited"}} if "workspace_id" in params:
                raise Gone
            case {"error": {"code": "method_not_found"}}:
                raise _TooOld(f"This cmux has no {method}.", "Update cmux.")
            case {"error": {"code": "auth_required" | "auth_failed", "message": message}}:
                raise Unanswered(f"cmux refused the connection: {message}", _LET_IN)
            case {"error": {"code": code, "message": message}}:
                raise Unanswered(f"cmux: {code}: {message}", _IS_IT_UP)
        raise _garbled(line)

    async def _exchange(self, request: str) -> str:
        path = self._socket()
        try:
            async with asyncio.timeout(PATIENCE):
                reader, writer = await asyncio.open_unix_connection(path, limit=_LONGEST_REPLY)
                with closing(writer):

                    async def ask(line: str) -> str:
                        writer.write(f"{line}\n".encode())
                        return (await reader.readuntil()).decode(errors="replace").strip()

                    password = self._env.get("CMUX_SOCKET_PASSWORD")
                    if password and not (said := await ask(f"auth {password}")).startswith("OK"):
                        return said
                    return await ask(request)
        except TimeoutError:
            raise Unanswered(f"cmux did not answer in {PATIENCE:g} s.", _IS_IT_UP) from None
        except (OSError, EOFError, asyncio.LimitOverrunError) as error:
            raise Unanswered(f"Cannot reach cmux at {path}: {error}", _IS_IT_UP) from None

    def _socket(self) -> Path:
        """Looked up each time, because it moves when cmux is updated or restarted."""
        if given := self._env.get("CMUX_SOCKET_PATH"):
            return Path(given)
        home = Path(self._env.get("HOME") or Path.home())
        folders = (home / ".local/state/cmux", home / "Library/Application Support/cmux")
        choices = []
        for folder in folders:
            with suppress(OSError):
                choices.append(Path((folder / "last-socket-path").read_text().strip()))
            choices += [folder / "cmux.sock", folder / f"cmux-{os.getuid()}.sock"]
        return next(filter(Path.is_socket, choices), folders[0] / "cmux.sock")


def _text(result: Json, key: str) -> str:
    if not isinstance(value := result.get(key), str):
        raise _garbled(result)
    return value


def _garbled(reply: object) -> Unanswered:
    cure = "Restart cmux. If `CMUX_SOCKET_PATH` is set, check that the socket is cmux's own."
    return Unanswered(f"cmux sent a garbled reply: {str(reply)[:200]!r}", cure)
