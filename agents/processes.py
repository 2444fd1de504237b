"""Whether a session's process still lives, and how to end all that it started."""

import asyncio
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from .session import Liveness, Session

MARKER = "WAKELINE_SESSION"  # Inherited, so it finds processes that have left their parent.

_LOOKS = 3
_BETWEEN_LOOKS = 0.05
_PATIENCE = 2.0  # With each signal. A process that is stuck in the kernel outlasts even SIGKILL.


@dataclass(frozen=True)
class Process:
    """One process, told apart from any later one that gets its pid."""

    pid: int
    started: float  # By the kernel's reckoning: good for comparing, not for showing.

    @classmethod
    def of(cls, pid: int) -> Self:
        """The process that has `pid` now. Raises psutil.NoSuchProcess if none has."""
        # create_time() moves when the system clock is set; psutil's own identity does not.
        return cls(*psutil.Process(pid)._ident)  # type: ignore[attr-defined]

    @classmethod
    def parse(cls, handle: str) -> Self:
        pid, _, started = handle.partition("-")
        return cls(int(pid), float(started))

    @property
    def handle(self) -> str:
        return f"{self.pid}-{self.started}"


class Local:
    """What all agents share whose sessions are processes on this machine."""

    host = ""

    async def rejoin(self, marker: str) -> Session | None:
        return None

    async def liveness(self, handle: str) -> Liveness:
        return await liveness(Process.parse(handle))

    async def clear(self, *markers: str) -> None:
        await wind_up(*markers)

    async def may_read(self, path: Path) -> bool:
        return True


class Piped:
    """What all sessions share that only the bot can speak to, through their pipes."""

    process: Process
    kept = False

    @property
    def handle(self) -> str:
        return self.process.handle

    async def leave(self) -> bool:
        return False


async def liveness(process: Process) -> Liveness:
    for _ in range(_LOOKS - 1):
        if (seen := _look(process)) != "unknown":
            return seen
        await asyncio.sleep(_BETWEEN_LOOKS)
    return _look(process)


def _look(process: Process) -> Liveness:
    try:
        zombie = psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE
        return "gone" if zombie or Process.of(process.pid) != process else "alive"
    except psutil.NoSuchProcess:
        return "gone"
    except (psutil.Error, OSError):
        return "unknown"


async def clear(*markers: str) -> None:
    """Kill every process that carries one of the markers, and all their descendants."""
    await asyncio.to_thread(_kill_all, lambda: marked(frozenset(markers)))


async def wind_up(*markers: str) -> None:
    """As `clear`, but with SIGTERM first: an agent's screen is ahead of its record."""

    def ask_first() -> None:
        family = marked(frozenset(markers))
        _send(signal.SIGTERM, heads(family), time.monotonic() + _PATIENCE)
        # One that lacks the marker cannot be found again, now that its parent has gone.
        _send(signal.SIGKILL, family, time.monotonic() + _PATIENCE)

    await asyncio.to_thread(ask_first)
    await clear(*markers)


async def end(process: Process) -> None:
    """Kill this process alone."""

    def find() -> list[psutil.Process]:
        return [psutil.Process(process.pid)] if _look(process) == "alive" else []

    with suppress(psutil.Error):
        await asyncio.to_thread(_kill_all, find)


def _kill_all(find: Callable[[], list[psutil.Process]]) -> None:
    deadline = time.monotonic() + _PATIENCE
    # Again until none is found, because one may fork between being seen and being killed.
    while _send(signal.SIGKILL, find(), deadline) and time.monotonic() < deadline:
        pass


def _send(number: int, processes: Iterable[psutil.Process], deadline: float) -> bool:
    """Signal them, and wait until they are gone. Returns whether there was any."""
    reached = []
    for each in processes:
        with suppress(psutil.Error):  # It has ended by itself, or belongs to another user.
            process = Process.of(each.pid)
            each.send_signal(number)
            reached.append(process)
    while any(_look(each) == "alive" for each in reached) and time.monotonic() < deadline:
        time.sleep(0.002)
    return bool(reached)


def heads(family: list[psutil.Process]) -> list[psutil.Process]:
    """The agent, and whatever has left it."""
    pids, found = {each.pid for each in family}, []
    for each in family:
        with suppress(psutil.Error):
            if each.ppid() not in pids:
                found.append(each)
    return found


def marked(markers: frozenset[str]) -> list[psutil.Process]:
    everyone: dict[int, psutil.Process] = {}
    children: defaultdict[int, list[int]] = defaultdict(list)
    carriers: set[int] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                everyone[pid] = process
                children[process.ppid()].append(pid)
                if process.environ().get(MARKER) in markers:
                    carriers.add(pid)

    def families(roots: Iterable[int]) -> set[int]:
        found: set[int] = set()
        generation = set(roots)
        while generation:
            found |= generation
            generation = {child for pid in generation for child in children[pid]} - found
        return found

    doomed = families(carriers)
    if os.getpid() in doomed:  # An agent's command started this bot.
        doomed -= families([os.getpid()])
    # In order of pid, which as a rule leaves a parent no time to act on its child's death.
    return [process for pid, process in everyone.items() if pid in doomed]
