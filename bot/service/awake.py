"""Holding off idle sleep while work is owed."""

import asyncio
import logging
import sys
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE

from ...queue import conversations, decisions, inbox, outbox, sessions, tasks, turns, waits
from ...queue.store import Store, Tx

log = logging.getLogger(__name__)

# Each holds for as long as `cat` runs, which is until the bot's end of a pipe closes, however
# the bot ends.
HOLDER = (
    ("caffeinate", "-i", "cat")
    if sys.platform == "darwin"
    else ("systemd-inhibit", "--what=idle", "--who=wakeline", "--why=An agent is at work", "cat")
)


def owed(tx: Tx) -> bool:
    """Whether sleep would hold anything up. A wait for a person can be slept through."""
    busy = {
        *(turn.conversation_id for turn in turns.all_open(tx)),
        *(each.conversation_id for each in inbox.backlog(tx, "queued")),
        *sessions.working(tx),
        *waits.on_processes(tx),
        *tasks.driven_owners(tx),
    }
    posting = any(post.not_before <= tx.now for post in outbox.heads(tx))
    return bool(conversations.ours(tx, busy - decisions.blocked(tx))) or posting


class Awake:
    def __init__(self, store: Store, command: Sequence[str] = HOLDER) -> None:
        self._store = store
        self._command = command
        self._holder: asyncio.subprocess.Process | None = None
        self._possible = True

    async def step(self) -> None:
        if self._holder and self._holder.returncode is not None:
            said = await self.release()
            self._give_up(said or "it ended")
        elif self._possible and not await self._store.run(owed):
            await self.release()
        elif self._possible and not self._holder:
            try:
                self._holder = await asyncio.create_subprocess_exec(
                    *self._command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, start_new_session=True
                )
            except OSError as error:
                self._give_up(str(error.strerror))

    async def release(self) -> str:
        """Returns what the holder had to complain of."""
        if not (holder := self._holder):
            return ""
        assert holder.stdin is not None
        holder.stdin.close()
        _, said = await holder.communicate()
        self._holder = None
        return said.decode(errors="replace").strip()

    def _give_up(self, why: str) -> None:
        self._possible = False
        log.info("idle sleep is not held off: %s: %s", self._command[0], why)
