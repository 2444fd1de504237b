"""A reaction on each message shows its state. Only the latest is sent, and nothing waits for it."""

import asyncio
import time
from collections.abc import Mapping

from ...comms.loops import POLL, Bell, Supervisor
from ...comms.posting import CallFailed
from ...queue import inbox
from ...queue.inbox import Message
from ...queue.store import Store
from .web import Web

EMOJI: Mapping[str | None, str] = {
    "queued": "hourglass_flowing_sand",
    "sent": "hourglass_flowing_sand",
    "confirmed": "eyes",
    "answered": "white_check_mark",
    "parked": "x",
    "cancelled": "no_entry_sign",
}
LINGER = 0.3  # A state that passes quicker than this is not worth a call.


class Reactions:
    def __init__(self, web: Web, store: Store) -> None:
        self._web = web
        self._store = store

    def start(self, supervisor: Supervisor) -> None:
        bell = Bell()
        self._store.listen("reactions", bell.ring)
        supervisor.loop_for_all("reactions", self._step, bell)

    async def _step(self) -> float | None:
        await asyncio.sleep(LINGER)
        stale = await self._store.run(inbox.to_show, 50)
        due = [each for each in stale if self._store.clock() - each.queued_at >= LINGER]
        # Removing has the lowest tier, so a first reaction does not queue behind the changes.
        for message in sorted(due, key=lambda each: bool(each.shown)):
            methods = ["reactions.add", *(["reactions.remove"] if message.shown else [])]
            if wait := max(self._web.paces[method].wait(time.monotonic()) for method in methods):
                return wait  # By then the state may have changed again.
            try:
                await self._show(message)
            except CallFailed:
                await asyncio.sleep(POLL)
                return 0.0
            await self._store.run(inbox.change, message.id, shown=message.state)
        return 0.0 if stale else None

    async def _show(self, message: Message) -> None:
        new, old = EMOJI[message.state], EMOJI.get(message.shown)
        if new != old:
            await self._react("reactions.add", message, new)
        if new != old and old:
            await self._react("reactions.remove", message, old)

    async def _react(self, method: str, message: Message, name: str) -> None:
        try:
            await self._web.call(method, channel=message.channel, timestamp=message.ref, name=name)
        except CallFailed as failure:
            if failure.transient:
                raise
