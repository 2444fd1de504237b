"""cmux's socket, as its documentation and issues describe it, over a tmux server of its own."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any, Literal, Self
from uuid import uuid4

Json = dict[str, Any]
Fault = Literal[
    "silent",  # Throttled: it accepts connections, and answers none.
    "denied",  # The default mode, `cmuxOnly`.
    "garbled",
    "hangs up",  # Something else holds the path.
    "unavailable",
]

FREEZES_AT = 2000
_KEYS = {"escape": "\x1b", "ctrl-c": "\x03"}


class Refusal(Exception):
    """A code and a message."""


@dataclass
class Surface:
    id: str
    workspace: str
    pane: str = ""
    drawn: bool = False  # Not until it is first sent something.


class Cmux:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        """`folder` holds the sockets, so its path must be short."""
        self.socket = folder / "cmux.sock"
        self.fault: Fault | None = None
        self.password: str | None = None
        self.old = False  # It lacks the newer methods, and takes an unknown ref for the focused.
        self.swallow = 0  # So many presses of Enter are answered `ok` and lost.
        self.unlisted = 0  # So many listings lag, and come back empty.
        self.fail_after: int | None = None  # So many more pastes work, and then one does not.
        self.surfaces: list[Surface] = []
        self.calls: list[tuple[str, Json]] = []
        self._tmux = folder / "cmux-panes.sock"
        self._env = env

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_unix_server(self._serve, self.socket, limit=2**24)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        with suppress(Refusal):
            await self.tmux("kill-server")

    def called(self, method: str) -> list[Json]:
        return [params for name, params in self.calls if name == method]

    async def tmux(self, *arguments: str, stdin: str = "") -> str:
        command = ("tmux", "-u", "-f", "/dev/null", "-S", str(self._tmux), *arguments)
        client = await asyncio.create_subprocess_exec(
            *command, env=self._env, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        out, _ = await client.communicate(stdin.encode())
        if client.returncode:
            raise Refusal("process_exited", "The terminal's process has ended")
        return out.decode()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        admitted = self.password is None
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            while (line := (await reader.readline()).decode()) and self.fault != "hangs up":
                if self.fault == "silent":
                    continue
                if self.fault == "denied":
                    reply = "ERROR: Access denied: only processes started inside cmux can connect"
                elif line.startswith("auth "):
                    admitted = line[5:].strip() == self.password
                    reply = "OK: Authenticated" if admitted else "ERROR: Invalid password"
                elif not admitted:
                    reply = "ERROR: Authentication required"
                else:
                    reply = json.dumps(await self._answer(json.loads(line)))
                writer.write(f"{reply[:20] if self.fault == 'garbled' else reply}\n".encode())
                await writer.drain()

    async def _answer(self, request: Json) -> Json:
        try:
            if self.fault:
                raise Refusal("unavailable", "The app is not ready")
            self.calls.append((request["method"], request["params"]))
            result = await self._call(request["method"], request["params"])
        except Refusal as refusal:
            error = dict(zip(("code", "message"), refusal.args, strict=True))
            return {"id": request["id"], "ok": False, "error": error}
        return {"id": request["id"], "ok": True, "result": result}

    async def _call(self, method: str, params: Json) -> Json:
        match method:
            case "system.tree":
                return await self._tree()
            case "workspace.create":
                return await self._create(params["initial_command"])
            case "workspace.close":
                for each in self.surfaces:
                    if each.workspace == params["workspace_id"]:
                        await self.tmux("kill-pane", "-t", each.pane)
                        return {"workspace_id": each.workspace}
                raise Refusal("not_found", "Workspace not found")
            case "surface.read_text" | "surface.send_text" | "surface.send_key":
                pass
            case "terminal.paste" if not self.old:
                pass
            case _:
                raise Refusal("method_not_found", "Unknown method")
        known = [each for each in self.surfaces if each.id == params["surface_id"]]
        focused = self.surfaces[:1] if self.old else []
        if not (surface := next(iter(known + focused), None)):
            raise Refusal("not_found", "Surface not found")
        ids = {"workspace_id": surface.workspace, "surface_id": surface.id}
        return ids | await self._on(surface, method, params)

    async def _on(self, surface: Surface, method: str, params: Json) -> Json:
        if method == "surface.read_text":
            if not surface.drawn:
                raise Refusal("internal_error", "Failed to read terminal text")
            return {"text": await self.tmux("capture-pane", "-p", "-t", surface.pane)}
        surface.drawn, flags = True, "-dr"
        if method == "surface.send_key":
            keys = _KEYS.get(params["key"], "")  # Its `enter` is lost in a workspace never shown.
        elif method == "terminal.paste":
            keys, flags = params["text"], "-dpr"
            if self.fail_after is not None:
                self.fail_after = self.fail_after - 1 if self.fail_after else None
                if self.fail_after is None:
                    raise Refusal("input_queue_full", "The terminal's input queue is full")
        elif len(keys := params["text"].replace("\n", "\r")) >= FREEZES_AT:
            self.fault, keys = "silent", ""
        elif keys == "\r" and self.swallow:
            self.swallow, keys = self.swallow - 1, ""
        if keys:
            paste = ("paste-buffer", flags, "-t", surface.pane)
            await self.tmux("load-buffer", "-", ";", *paste, stdin=keys)
        return {"queued": False}

    async def _create(self, command: str) -> Json:
        surface = Surface(str(uuid4()).upper(), str(uuid4()).upper())
        names = (f"-eCMUX_WORKSPACE_ID={surface.workspace}", f"-eCMUX_SURFACE_ID={surface.id}")
        window = ("-dP", "-F", "#{pane_id}", "-x", "120", "-y", "40")
        shell = ("env", "-uTMUX", "-uTMUX_PANE", f"CMUX_SOCKET_PATH={self.socket}", "bash", "-c")
        run = f"exec -l {command}"  # As in builds that wrap it in no login shell.
        surface.pane = (await self.tmux("new-session", *window, *names, *shell, run)).strip()
        self.surfaces.append(surface)
        return {"workspace_id": surface.workspace, "surface_id": surface.id}

    async def _tree(self) -> Json:
        ttys: dict[str, str] = {}
        if self.unlisted:
            self.unlisted -= 1
        else:
            with suppress(Refusal):
                panes = await self.tmux("list-panes", "-aF", "#{pane_id} #{pane_tty}")
                ttys = dict(line.split() for line in panes.splitlines())
        workspaces = [
            {
                "id": each.workspace,
                "panes": [{"surfaces": [{"id": each.id, "type": "terminal", "tty": tty}]}],
            }
            for each in self.surfaces
            if (tty := ttys.get(each.pane))
        ]
        return {"windows": [{"workspaces": workspaces}]}
