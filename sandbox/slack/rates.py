"""Slack's rate limits, as allowances that refill steadily and may be spent in a burst."""

from dataclasses import dataclass
from math import ceil


@dataclass(frozen=True)
class Rate:
    per_minute: int
    burst: int


TIER_2 = Rate(20, burst=20)
TIER_3 = Rate(50, burst=50)
TIER_4 = Rate(100, burst=100)
HUNDREDS = Rate(300, burst=300)
CHANNEL_POSTS = Rate(60, burst=5)


class Allowances:
    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}

    def spend(self, key: str, rate: Rate, now: float) -> int:
        """Spend one call and return 0, or spend nothing and return the seconds to wait."""
        interval = 60 / rate.per_minute
        owed = max(self._full_at.get(key, now) - now, 0)
        wait = max(ceil(owed - interval * (rate.burst - 1)), 0)
        if not wait:
            self._full_at[key] = now + owed + interval
        return wait
