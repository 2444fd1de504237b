"""One agent process, and the JSON-RPC connection on its standard streams."""

import asyncio
import json
import os
import signal
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from acp import RequestError
from acp.connection import Connection

from ..processes import MARKER, clear
from ..wording import ending

Json = dict[str, Any]

MALFORMED = (LookupError, TypeError, AttributeError, ValueError)  # Of reading a wrong shape.

_PING = "_wakeline/ping"
_STDIN, _STDOUT = 0, 1
_GRACE = 0.3  # To wind up, and for the last words of a dead process to be read.
_LONGEST_FRAME = 256 * 2**20  # A tool's result comes on one line, images and all.
_NOISE_LINES, _NOISE_WIDTH = 8, 300


class Child(asyncio.SubprocessProtocol):
    """It is also the connection's transport: the library's own passes over a garbled frame."""

    _pipes: asyncio.SubprocessTransport

    def __init__(self, name: str, marker: str) -> None:
        self.on_update: Callable[[Json], None] = lambda _: None
        self.on_permission: Callable[[Json], Awaitable[Json]] | None = None
        self.broken = asyncio.Event()  # Nothing more will be heard. `stop` is still due.
        self.disowned = False  # Its end spares what has left its process group.
        self._name = name
        self.marker = marker
        self._fault = ""
        self._exited = asyncio.Event()
        self._frames: asyncio.Queue[Json | None] = asyncio.Queue()
        self._unfinished = bytearray()
        self._noise: deque[str] = deque(maxlen=_NOISE_LINES)
        self._connection = Connection(self._handle, self, listening=False)

    async def start(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        """Raises OSError. Once it has returned, `stop` is due."""
        spawn = asyncio.get_running_loop().subprocess_exec
        env = {**env, MARKER: self.marker}
        spawning = asyncio.create_task(
            spawn(lambda: self, *command, cwd=cwd, env=env, start_new_session=True)
        )
        try:
            # If it were cancelled, asyncio would wait for pipes that a grandchild may hold.
            await asyncio.shield(spawning)
        except asyncio.CancelledError:
            with suppress(OSError):
                await spawning
                await self.stop()
            raise
        self._connection.start_listening()

    @property
    def pid(self) -> int:
        return self._pipes.get_pid()

    async def request(self, method: str, **params: Any) -> Json:
        """Raises RequestError, or ConnectionError if the process is lost."""
        return await self._connection.send_request(method, params) or {}

    async def notify(self, method: str, **params: Any) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification(method, params)

    async def ping(self) -> None:
        """The protocol has none, but to refuse a request is to have read all that came before."""
        with suppress(RequestError):
            await self.request(_PING)

    def abandon(self, fault: str = "") -> None:
        """Listen no more, because of a fault that is worded to follow the agent's name."""
        if not self.broken.is_set():
            self._fault = fault
            self._frames.put_nowait(None)
            self.broken.set()

    def garbled(self, frame: object) -> None:
        self.abandon(
            "sent a garbled frame. Update it, and check that nothing else writes to its "
            f"standard output. The frame: {frame!r:.{_NOISE_WIDTH}}"
        )

    async def stop(self) -> None:
        self.abandon()
        try:
            await self._connection.close()
            await self._await_exit()
        finally:
            if not self.disowned:
                await clear(self.marker)
            with suppress(ProcessLookupError, PermissionError):  # macOS, if only zombies are left.
                os.killpg(self.pid, signal.SIGKILL)
            await self._await_exit()
            self._pipes.close()

    def explain(self) -> str:
        """How it ended, and then the last of what it wrote outside the protocol."""
        how = self._fault or ending(self._pipes.get_returncode())
        return "\n".join([f"{self._name} {how}", *self._noise])

    async def send(self, message: Json) -> None:
        """The frame is buffered whole, so a process that does not read holds nobody up."""
        if not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        return await self._frames.get()

    async def close(self) -> None:
        self._stdin.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._pipes = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT:
            if _PING.encode() not in data:  # Some log each request that they refuse.
                self._keep(data)
        elif not self.broken.is_set():
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, self._unfinished = self._unfinished + end, bytearray()
                self._read(line.strip())
            self._unfinished += rest
            if len(self._unfinished) > _LONGEST_FRAME:
                self.garbled(bytes(self._unfinished[:_NOISE_WIDTH]))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self.abandon()

    def process_exited(self) -> None:
        self._exited.set()
        # A launcher's child can outlive it, and hold the pipes open.
        asyncio.get_running_loop().call_later(_GRACE, self.abandon)

    @property
    def _stdin(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self._pipes.get_pipe_transport(_STDIN))

    def _read(self, line: bytearray) -> None:
        if not line.startswith(b"{") and b'"jsonrpc"' not in line:
            self._keep(line)  # A banner or a log line, which took no frame with it.
            return
        try:
            self._frames.put_nowait({**json.loads(line)})
        except (ValueError, TypeError, RecursionError):
            self.garbled(line[:_NOISE_WIDTH].decode(errors="replace"))

    def _keep(self, output: bytes | bytearray) -> None:
        lines = output.decode(errors="replace").splitlines()
        self._noise.extend(line[:_NOISE_WIDTH] for line in lines if line.strip())

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        try:
            if method == "session/update":
                self.on_update(params)
            elif method == "session/request_permission" and self.on_permission:
                return await self.on_permission(params)
            elif not is_notification:
                raise RequestError.method_not_found(method)
        except MALFORMED:
            self.garbled(params)
        return None

    async def _await_exit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _GRACE)
