"""The lines for terminals: a prompt's way into tmux, and what a hook costs its agent."""

import asyncio
import json
import os
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from uuid import uuid4

from wakeline.agents.session import Event, Profile, Prompt, Result, Taken, Tool
from wakeline.agents.terminal.agent import TerminalAgent
from wakeline.agents.terminal.journal import hook_command, listening
from wakeline.sandbox.model import Model
from wakeline.sandbox.terminals import Terminals

from .report import MS, Row, ceiling

SAMPLES = 15


class NoTools:
    instructions = ""
    tools: Sequence[Tool] = ()

    async def call(self, marker: str, tool: str, arguments: dict[str, Any]) -> str:
        return ""

    async def pause(self, marker: str) -> None:
        return None


async def tmux() -> AsyncIterator[Row]:
    with TemporaryDirectory() as folder:
        home = Path(folder)
        async with (
            Model() as model,
            Terminals({"PATH": os.environ["PATH"], **model.env(home)}, home) as terminals,
        ):
            profile = Profile(home, env=terminals.env)
            agent = TerminalAgent("tmux", profile, NoTools(), home / "spool", home / "none", 120)
            session, times = await agent.start(uuid4().hex, None), []
            events: asyncio.Queue[Event] = asyncio.Queue()
            session.listener = events.put_nowait
            try:
                for number in range(SAMPLES):
                    start = perf_counter()
                    await session.send(str(uuid4()), Prompt(f"[you]\nQuestion {number}"))
                    while not isinstance(event := await events.get(), Result):
                        if isinstance(event, Taken):
                            times.append(perf_counter() - start)
            finally:
                await session.close()
    yield ceiling("tmux, send to confirmed", median(times) * MS, "ms", at_most=200)


async def hook() -> AsyncIterator[Row]:
    event = json.dumps({"session_id": str(uuid4()), "last_assistant_message": "word " * 400})
    with TemporaryDirectory() as folder:
        spool = Path(folder)
        command = hook_command(spool, "claude", "Stop")
        for state, bot in (("up", listening(spool)), ("down", nullcontext())):
            times = []
            with bot:
                for _ in range(SAMPLES):
                    start = perf_counter()
                    subprocess.run(command, shell=True, input=event.encode(), env={}, check=True)
                    times.append(perf_counter() - start)
            yield ceiling(f"A hook, with the bot {state}", median(times) * MS, "ms", at_most=50)
