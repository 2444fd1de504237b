"""Follows the ledger, a moment behind, so that no message waits for a log line or a metric."""

import asyncio
import logging
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from ...comms.loops import Supervisor
from ...queue import happenings
from ...queue.happenings import Happening
from ...queue.store import Store, StoreError

log = logging.getLogger(__name__)

EVERY = 1.0
ENTRIES_A_STEP = 100
BOUNDS = (0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, 3600.0, float("inf"))

_ROUTINE = re.compile(r"sent$|(edit|progress) posted")
_TROUBLE = ("parked", "paged", "suspected")
_POSTED = re.compile(r"\w+ posted")


@dataclass
class Latencies:
    counts: list[int] = field(default_factory=lambda: [0] * len(BOUNDS))
    total: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.total += max(0.0, seconds)


class Journal:
    def __init__(self, store: Store) -> None:
        self.deliveries = Latencies()
        self.posts: defaultdict[str, Latencies] = defaultdict(Latencies, answer=Latencies())
        self._store = store
        self._read_through = 0
        self._reading = asyncio.Lock()

    @asynccontextmanager
    async def following(self, supervisor: Supervisor) -> AsyncIterator[None]:
        self._read_through = await self._store.run(happenings.last_id)
        supervisor.loop("journal", self.catch_up, poll=EVERY)
        try:
            yield
        finally:
            with suppress(StoreError):
                await self.catch_up()

    async def catch_up(self) -> None:
        async with self._reading:
            while True:
                found = await self._store.run(happenings.after, self._read_through, ENTRIES_A_STEP)
                for each in found:
                    self._read_through = each.id
                    self._count(each)
                    _tell(each)
                if len(found) < ENTRIES_A_STEP:
                    return

    def _count(self, each: Happening) -> None:
        if each.queued_at is None:
            return
        if each.message_id and each.text == "confirmed":
            self.deliveries.observe(each.at - each.queued_at)
        elif each.post_kind and _POSTED.match(each.text):
            self.posts[each.post_kind].observe(each.at - each.queued_at)


def _tell(each: Happening) -> None:
    if _ROUTINE.match(each.text) and each.kind == "history":
        return
    ref = f"m{each.message_id}" if each.message_id else each.subject or f"e{each.id}"
    conversation = f"c{each.conversation_id}" if each.conversation_id else None
    own, quoted = _split(each, ref)
    refs = {"conversation": conversation, "ref": ref, "link": each.link}
    about = dict.fromkeys(filter(None, (conversation, ref))) if each.kind != "housekeeping" else ()
    log.log(
        logging.WARNING if own.startswith(_TROUBLE) else logging.INFO,
        "%s",
        " ".join([*about, own, *([f"({each.link})"] if each.link else [])]),
        extra={"at": each.at, "detail": quoted, "fields": {k: v for k, v in refs.items() if v}},
    )


def _split(each: Happening, ref: str) -> tuple[str, str]:
    """An entry's own words, and the rest, which may be a person's or an agent's."""
    if each.kind == "housekeeping" or ref.startswith("o"):
        return each.text, ""
    if each.kind != "history":
        return f"news for the feed ({each.kind})", each.text
    # What a message or a post quotes is set as code. A decision's or a task's words follow a colon.
    own = re.split("`" if each.queued_at else "[`:]", each.text, maxsplit=1)[0]
    return own.rstrip(" ,:(."), each.text[len(own) :].lstrip(": ")
