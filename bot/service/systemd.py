"""What the bot tells systemd: that it is ready, that its loops still turn, and that it stops."""

import logging
import os
import socket
from collections import Counter

from ...comms.loops import Supervisor

log = logging.getLogger(__name__)

# Each of these goes through the store every few seconds, and never waits for Slack or an agent.
VITAL = ("delivery", "posting")


class Systemd:
    """It does nothing unless systemd started this process."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no agent can speak for the bot.
        address, microseconds, watched = (
            os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        )
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        ours = microseconds.isdigit() and watched in ("", str(os.getpid()))
        self._deadline = int(microseconds) / 1e6 if ours else 0.0
        self._seen: Counter[str] = Counter()

    def ready(self, supervisor: Supervisor) -> None:
        async def step() -> None:
            self.feed(supervisor.steps)

        self.tell("READY=1")
        self._seen.clear()
        if self._deadline:
            supervisor.loop("systemd", step, poll=self._deadline / 8)

    def feed(self, steps: Counter[str]) -> None:
        """A step that fails counts too: the bot pages for that, and a restart would not mend it."""
        if all(steps[name] > self._seen[name] for name in VITAL):
            self._seen = steps.copy()
            self.tell("WATCHDOG=1")

    def tell(self, state: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.setblocking(False)
                manager.sendto(state.encode(), self._address)
        except OSError as error:
            log.warning("cannot tell systemd %s: %s", state, error)
