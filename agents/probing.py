"""Whether a turn would reach the model, found out by having one."""

import asyncio
from collections.abc import Awaitable, Callable
from uuid import uuid4

from .session import Asked, Event, Exited, Prompt, Result, Session, StartFailed, Trouble

TIMEOUT = 45.0

Wording = Callable[[str], Trouble]  # Adds the agent's own cure to a detail.


async def probe(
    start: Callable[[str], Awaitable[Session]], *, cannot_start: Wording, cannot_reach: Wording
) -> Trouble | None:
    """`start` is given a marker, and its session is closed after one short question."""
    try:
        session = await start(f"probe-{uuid4()}")
    except StartFailed as failure:
        return failure.trouble
    events: asyncio.Queue[Event] = asyncio.Queue()
    session.listener = events.put_nowait
    try:
        async with asyncio.timeout(TIMEOUT):
            await session.send(str(uuid4()), Prompt("Use no tools. Reply with one word: OK"))
            while not isinstance(event := await events.get(), Result | Exited | Asked):
                pass
    except TimeoutError:
        return cannot_reach(f"The model did not answer in {TIMEOUT:g} s.")
    finally:
        await session.close()
    if isinstance(event, Exited):
        return cannot_start(event.detail)
    if isinstance(event, Result) and event.outcome == "failed":
        return event.trouble or cannot_reach(event.text)
    return None  # Even a refusal, or a wish to use a tool, came from the model.
