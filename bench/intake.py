"""A bot to flood with events, whose agents leave the cores to it."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import cycle
from time import perf_counter
from uuid import uuid4

from wakeline.sandbox.model import Request
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import GENERAL, YOU
from wakeline.sandbox.slack.sockets import Envelope

from .bots import rest

THREADS = 10
FLOOD_SECONDS = 8
UNACKNOWLEDGED = 100  # How many events a flood keeps in flight.
CONDITIONS = (
    f"Each event is a new message in one of {THREADS} threads, whose agents are waiting on a "
    "model that does not answer, and so use no CPU. All were then found in the store."
)


@dataclass
class Flood:
    rig: Rig
    threads: Iterator[str]
    sent: list[Envelope] = field(default_factory=list)

    async def send(self) -> float:
        """Push one message, and return the seconds until it was acknowledged."""
        slack = self.rig.slack
        event = {
            "type": "message",
            "channel": GENERAL,
            "channel_type": "channel",
            "user": YOU,
            "text": "And one more thing, when you have a moment.",
            "ts": slack.next_ts(),
            "thread_ts": next(self.threads),
            "client_msg_id": str(uuid4()),
        }
        envelope = slack.push(event)
        self.sent.append(envelope)
        await asyncio.wait_for(envelope.ack.wait(), 30)
        assert envelope.acked and envelope.sent
        return envelope.acked - envelope.sent

    async def sustained(self) -> float:
        """How many events are acknowledged a second, with many in flight."""
        start, earlier = perf_counter(), len(self.sent)

        async def keep_sending() -> None:
            while perf_counter() < start + FLOOD_SECONDS:
                await self.send()

        await asyncio.gather(*(keep_sending() for _ in range(UNACKNOWLEDGED)))
        return (len(self.sent) - earlier) / (perf_counter() - start)


@asynccontextmanager
async def flooded(rig: Rig) -> AsyncIterator[Flood]:
    """Fails afterwards unless every event that was sent is a queued message."""
    rig.model.script = _never
    threads = [rig.mention("Think it over.")["ts"] for _ in range(THREADS)]
    await rig.slack.until(lambda: len(rig.model.requests) >= THREADS, 60)
    await rest(rig)
    flood = Flood(rig, cycle(threads))
    yield flood
    report = json.loads((await rig.cli("status", "--json")).out)
    stored = sum(each["messages"] for each in report["queued"])
    if stored != len(flood.sent):
        raise RuntimeError(f"{len(flood.sent)} events were acknowledged, and {stored} stored.")


async def _never(request: Request) -> str:
    await asyncio.sleep(3600)  # A bare future would be collected, noisily.
    return ""
