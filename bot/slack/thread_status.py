"""Slack's status line under a thread says what its agent is doing. Nothing depends on it."""

import asyncio
import time
import warnings
from contextlib import suppress

from ...comms import progress
from ...comms.loops import Bell, Supervisor
from ...comms.posting import CallFailed
from ...queue import conversations, turns
from ...queue.store import Store, Tx
from ..masking import Mask
from .characters import escape
from .reactions import LINGER
from .web import Web

METHOD = "assistant.threads.setStatus"
EVERY = 2.0
RENEW_AFTER = 60.0  # Slack drops a status after two minutes, and whenever the bot posts there.

Thread = tuple[str, str]

# Its successor needs the app to be declared as an agent, with more scopes, and takes no free text.
warnings.filterwarnings("ignore", message=f".*{METHOD}.*")


class ThreadStatus:
    def __init__(self, web: Web, store: Store, mask: Mask) -> None:
        self._web = web
        self._store = store
        self._mask = mask
        self._shown: dict[Thread, tuple[str, float]] = {}

    def start(self, supervisor: Supervisor) -> None:
        bell = Bell()
        self._store.listen("reactions", bell.ring)
        supervisor.loop_for_all("thread status", self._step, bell, poll=RENEW_AFTER)

    async def _step(self) -> float | None:
        await asyncio.sleep(LINGER)
        wanted = await self._store.run(_doing)
        for thread in [*wanted, *self._shown.keys() - wanted.keys()]:
            text, now = wanted.get(thread, ""), time.monotonic()
            shown, at = self._shown.get(thread, ("", 0.0))
            if (text != shown or now - at > RENEW_AFTER) and not self._web.paces[METHOD].wait(now):
                await self._show(thread, text)
                self._shown[thread] = text, now
        self._shown = {thread: each for thread, each in self._shown.items() if each[0]}
        return EVERY if self._shown or wanted else None

    async def _show(self, thread: Thread, text: str) -> None:
        channel, ts = thread
        with suppress(CallFailed):
            status = escape(self._mask(text))  # In that order, or an escape could hide a secret.
            await self._web.call(METHOD, channel_id=channel, thread_ts=ts, status=status)


def _doing(tx: Tx) -> dict[Thread, str]:
    found = {}
    for turn in turns.all_open(tx):
        if turn.thread and not turn.quiet and tx.now - turn.started_at >= LINGER:
            step = progress.doing(tx, turn)
            found[conversations.get(tx, turn.conversation_id).channel, turn.thread] = f"· {step}…"
    return found
