"""The spending cap. Reaching it is an outage like any other: it holds work and tells once."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from ..queue import facts, spend
from ..queue.outages import Failure
from ..queue.store import Tx


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


@dataclass(frozen=True)
class Cap:
    daily: float | None

    def today(self, tx: Tx) -> float | None:
        if self.daily is None:
            return None
        day, more = facts.get(tx, "cap_raised") or ("", 0.0)
        return self.daily + (float(more) if day == spend.day(tx.now) else 0.0)

    def lift(self, tx: Tx, to: float) -> None:
        facts.put(tx, "cap_raised", [spend.day(tx.now), to - (self.daily or 0.0)])
        tx.notify("outages")

    def check(self, tx: Tx) -> Iterator[tuple[Failure, float]]:
        if (cap := self.today(tx)) is None or (spent := spend.today(tx)) < cap:
            return
        midnight = datetime.combine(date.fromtimestamp(tx.now) + timedelta(days=1), time())
        # The button names the new cap, not a step, so that a second tap adds nothing.
        more = f"{spent + (self.daily or 0.0) / 2:.2f}"
        failure = Failure(
            cause="cap",
            title=f"Today's spending cap of {dollars(cap)} is reached",
            detail=f"The agents have spent {dollars(spent)}. Turns under way may finish.",
            cure=f"New work waits for tomorrow, unless you say `!spend {more}`.",
            action=[f"Raise to ${more}", f"spend {more}"],
            until=midnight.timestamp(),
        )
        yield failure, tx.now
