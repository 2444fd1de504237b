"""A live Claude Code, behind the Session interface."""

import asyncio
import logging
from collections.abc import Callable

from claude_agent_sdk import ProcessError

from ..session import Event, Exited, Profile
from .child import Child
from .stream import Interrupted, Stream

log = logging.getLogger(__name__)


class ClaudeSession:
    def __init__(self, profile: Profile, child: Child, memory: str) -> None:
        self.memory = memory
        self.process = child.process
        self.listener: Callable[[Event], None] = lambda _: None
        self._child = child
        self._stream = Stream(profile)
        self._reading = asyncio.create_task(self._read())
        self._living = asyncio.create_task(self._live())

    @property
    def busy(self) -> bool:
        return self._stream.busy and not self._reading.done()

    async def warm(self) -> None:
        await self._child.warm()

    async def send(self, delivery: str, prompt: str) -> None:
        await self._child.write(
            {
                "type": "user",
                "uuid": delivery,
                "priority": "later",  # A turn of its own, even if another is running.
                "message": {"role": "user", "content": prompt},
            }
        )

    async def close(self) -> None:
        self._reading.cancel()
        await asyncio.shield(self._living)

    async def _read(self) -> None:
        try:
            async for frame in self._child.frames():
                for event in self._stream.hear(frame):
                    self.listener(event)
        except (ProcessError, Interrupted):
            pass  # `Exited` tells.
        except Exception:
            log.exception("Ending the session of process %d", self.process.pid)

    async def _live(self) -> None:
        """However the session ends, it ends here."""
        try:
            await self._child.outlast(self._reading)
        finally:
            self._reading.cancel()
            await self._child.stop()
        code = self._child.exit_code or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        self.listener(Exited(self._child.explain(f"Claude Code {how}.")))
