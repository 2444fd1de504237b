"""Claude Code, behind the Agent interface."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from claude_agent_sdk import ClaudeAgentOptions

from .. import probing
from ..processes import Local
from ..session import Host, MemoryLost, Profile, Record, Session, StartFailed, Trouble
from .child import Child
from .errors import BAD_MEMORY, cannot_reach, cannot_start
from .gate import Gate
from .options import for_probe, for_session
from .session import ClaudeSession
from .setup import account
from .tools import SERVER, server
from .transcript import Past, read_past, read_record


class ClaudeAgent(Local):
    forgets = False

    def __init__(self, profile: Profile, host: Host) -> None:
        self.profile = profile
        self._host = host
        self.account = account(profile)

    async def start(self, marker: str, memory: str | None) -> Session:
        gate = Gate(self.profile, self._host, marker)
        options = replace(
            for_session(self.profile, marker, self._host.instructions),
            mcp_servers={SERVER: server(self._host, marker)},
            hooks={"PreToolUse": [gate.hook]},
            can_use_tool=gate.ask,
        )
        try:
            return await self._open(options, gate, memory)
        except StartFailed as failure:
            if memory and BAD_MEMORY.search(failure.trouble.detail):
                raise MemoryLost(failure.trouble.detail) from failure
            raise

    async def probe(self) -> Trouble | None:
        async def bare(marker: str) -> Session:
            unwired = Gate(self.profile, self._host, marker)
            return await self._open(for_probe(self.profile, marker), unwired, None)

        return await probing.probe(
            bare, cannot_start=partial(cannot_start, self.profile), cannot_reach=cannot_reach
        )

    async def may_read(self, path: Path) -> bool:
        """Only Claude Code can tell what the rules in all its layers of settings add up to."""
        child = Child(for_probe(self.profile, f"probe-{uuid4()}"))
        try:
            await child.start()
            try:
                await child.control("read_file", path=str(path), max_bytes=1)
            finally:
                await child.stop()
        except ChildProcessError:
            return False
        return True

    async def record(self, memory: str, delivery: str) -> Record:
        return await asyncio.to_thread(read_record, self.profile, memory, delivery)

    async def _open(
        self, options: ClaudeAgentOptions, gate: Gate, resume: str | None
    ) -> ClaudeSession:
        memory = resume or str(uuid4())
        past = await asyncio.to_thread(read_past, self.profile, resume) if resume else Past()
        child = Child(replace(options, resume=resume, session_id=None if resume else memory))
        try:
            await child.start()
        except ChildProcessError as error:
            raise StartFailed(cannot_start(self.profile, str(error))) from error
        return ClaudeSession(self.profile, child, gate, memory, past)
