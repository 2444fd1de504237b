"""When the next call may be made."""

from collections import deque
from math import ceil


def backoff(failures: int, first: float, longest: float) -> float:
    """The wait after that many failures in a row."""
    return min(longest, first * 2.0 ** min(failures - 1, 32))


class Pace:
    """At most `calls` in any `window` of seconds, and none while the other side says to wait."""

    def __init__(self, calls: int, window: float) -> None:
        self._calls = calls
        self._window = window
        self._made: deque[float] = deque(maxlen=calls)
        self._paused_until = 0.0

    def wait(self, now: float, reserve: float = 0.0) -> float:
        """How long until a call would still leave that share of the calls for someone else."""
        allowed = max(1, self._calls - ceil(self._calls * reserve))
        free_at = self._made[-allowed] + self._window if len(self._made) >= allowed else 0.0
        return max(0.0, free_at - now, self._paused_until - now)

    def spend(self, now: float) -> None:
        self._made.append(now)

    def pause(self, until: float) -> None:
        self._paused_until = max(self._paused_until, until)
