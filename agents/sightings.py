"""What a session has running besides its agent, as seen from outside."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from .processes import Process, heads, marked
from .wording import clipped, one_line

LONGEST_COMMAND = 200


@dataclass(frozen=True)
class Sighting:
    process: Process
    command: str
    age: float
    cpu: float  # Seconds, with those of the children that it has seen out.
    detached: bool  # It heads a family of its own, so the agent will not hear of its end.


async def beside(marker: str) -> list[Sighting]:
    return (await of(marker))[1:]  # The first to have started is the agent.


async def of(marker: str) -> list[Sighting]:
    return await asyncio.to_thread(_of, marker)


def _of(marker: str) -> list[Sighting]:
    family = marked(frozenset([marker]))
    detached, seen = set(heads(family)), []
    for each in family:
        with suppress(psutil.Error):
            command = clipped(one_line(" ".join(each.cmdline())), LONGEST_COMMAND)
            command = command.encode(errors="replace").decode()  # It need not be UTF-8.
            age, cpu = time.time() - each.create_time(), sum(each.cpu_times()[:4])
            seen.append(Sighting(Process.of(each.pid), command, age, cpu, each in detached))
    return sorted(seen, key=lambda each: (each.process.started, not each.detached))
