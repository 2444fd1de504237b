"""How a turn in a terminal came out."""

import asyncio
import time
from dataclasses import replace

from ..claude.errors import ApiError
from ..session import Profile, Result
from .dialect import Dialect
from .story import Turn

INTERRUPTED = "The turn was interrupted in the terminal."

_FLUSH = 2.0  # The Stop hook often runs before the answer is in the transcript.


async def by_transcript(
    dialect: Dialect, profile: Profile, turn: Turn, delivery: str
) -> Result | None:
    """None if the prompt is yet to run: it was queued behind the turn that has ended."""
    deadline = time.monotonic() + _FLUSH
    while True:
        record = await asyncio.to_thread(dialect.record, profile, turn.transcript, delivery)
        if record.result:
            return record.result
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(0.02)
    if turn.queued:
        return None
    return replace(await by_hook(dialect, profile, turn), deliveries=frozenset({delivery}))


async def by_hook(dialect: Dialect, profile: Profile, turn: Turn) -> Result:
    if turn.stop is None:
        return Result(frozenset(), "refused", INTERRUPTED)
    words = await asyncio.to_thread(dialect.last_words, turn.stop.payload)
    if turn.stop.event == "Stop":
        return Result(frozenset(), "answered", words)
    error = ApiError(words, turn.stop.payload.get("error", "unknown"))
    return Result(frozenset(), "failed", words, trouble=error.trouble(profile))
