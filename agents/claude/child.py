"""One Claude Code process. All that reaches beneath the SDK's public surface is in this file."""

import asyncio
import json
import logging
import warnings
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    CanUseToolShadowedWarning,
    ClaudeAgentOptions,
    ClaudeSDKClient,
    CLIConnectionError,
)

from ..processes import MARKER, Process, clear
from .turn import Json

START_TIMEOUT = 30.0
_DEAF_AFTER = 5.0
_GRACE = 0.3  # To wind up after SIGTERM, and for the last words of a dead process to be read.
_STOP_POLL = 0.005
_EXIT_POLL = 0.25
_STDERR_LINES, _STDERR_WIDTH = 8, 300

# Under `bypassPermissions` the callback still carries questions, and serves a stricter mode later.
warnings.filterwarnings("ignore", category=CanUseToolShadowedWarning)

# The SDK calls every exit but a clean one fatal, those that we ask for too. `Exited` tells.
logging.getLogger("claude_agent_sdk._internal.query").addFilter(
    lambda record: "Command failed with exit code" not in record.getMessage()
)


class Child:
    process: Process

    def __init__(self, options: ClaudeAgentOptions) -> None:
        self._marker = options.env[MARKER]
        self._stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._client = ClaudeSDKClient(replace(options, stderr=self._keep))
        self.disowned = False
        self._handle: Any = None

    async def start(self) -> None:
        """Raises ChildProcessError, and on that or on cancellation leaves nothing running."""
        connecting = asyncio.create_task(self._client.connect())
        try:
            async with asyncio.timeout(START_TIMEOUT):
                await self.outlast(connecting)
            if not connecting.done():
                raise ChildProcessError("it exited")
            connecting.result()
            self.process = Process.of(self._handle.pid)
        except BaseException as error:
            connecting.cancel()
            await asyncio.shield(self._end(connecting))
            if not isinstance(error, Exception):
                raise
            late = isinstance(error, TimeoutError)
            reason = f"no sign of life in {START_TIMEOUT:g} s" if late else str(error)
            raise ChildProcessError(self.explain(f"Claude Code did not start: {reason}")) from error

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._handle.terminate()  # Lets it note the cut in its transcript.
            # Before its input is closed, which it would take for a denial, and tell the model.
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE):
                    while self.exit_code is None:
                        await asyncio.sleep(_STOP_POLL)
        disconnecting = asyncio.create_task(self._client.disconnect())
        await asyncio.wait([disconnecting], timeout=0 if self.exit_code is None else _GRACE)
        await self._end(disconnecting)

    async def write(self, message: Json) -> None:
        """The message is buffered whole, so a timeout or a cancellation tears nothing."""
        transport: Any = self._client._transport  # None once it is disconnected.
        with suppress(CLIConnectionError, TimeoutError):
            async with asyncio.timeout(_DEAF_AFTER):
                if transport:  # The public query() makes all prompts verbatim, or none.
                    await transport.write(json.dumps(message) + "\n")

    async def control(self, subtype: str, **request: object) -> Json:
        """Raises ChildProcessError if it is refused or goes unanswered."""
        query: Any = self._client._query
        try:
            async with asyncio.timeout(_DEAF_AFTER):
                reply: Json = await query._send_control_request({"subtype": subtype, **request})
        except Exception as error:  # The SDK raises no narrower type.
            raise ChildProcessError(str(error) or "Claude Code did not answer") from error
        return reply

    def frames(self) -> AsyncIterator[Json]:
        # The public receive_messages() drops `command_lifecycle`, which is the receipt.
        query: Any = self._client._query
        frames: AsyncIterator[Json] = query.receive_messages()
        return frames

    async def outlast(self, task: asyncio.Task[None]) -> None:
        """Wait until the task is done, or the process has exited and the task has had its chance.

        The SDK learns of an exit from the end of the pipes, which a grandchild can hold open.
        """
        while not task.done() and self.exit_code is None:
            await asyncio.wait([task], timeout=_EXIT_POLL)
            self._handle = self._handle or getattr(self._client._transport, "_process", None)
        await asyncio.wait([task], timeout=_GRACE)

    @property
    def exit_code(self) -> int | None:
        return self._handle.returncode if self._handle else None

    def explain(self, what: str) -> str:
        """The first line of `what`, and then the last of what the process wrote to stderr."""
        return "\n".join([what.partition("\n")[0], *self._stderr])

    def _keep(self, line: str) -> None:
        self._stderr.append(line[:_STDERR_WIDTH])

    async def _end(self, pending: asyncio.Task[None]) -> None:
        """Kill what is left, so that the SDK's `pending` call has nothing more to wait for."""
        if self.disowned:
            with suppress(ProcessLookupError):
                self._handle.kill()
        else:
            await clear(self._marker)
        if self._handle:
            await self._handle.aclose()
        await asyncio.gather(pending, return_exceptions=True)
