"""What is said about an outage. Nothing here reads the clock, or a page would never be current."""

from collections.abc import Iterator

from ...queue.outages import Outage
from ..body import Body, Button, counted, literal, local_time, paragraphs
from ..durations import spoken
from .rules import PROBED


def page(outage: Outage, *, machine: str, held: int, oncall: tuple[str, ...]) -> Body:
    facts = [f"On {machine} since {local_time(outage.since)}"]
    if outage.recovered_at is not None:
        state = "✅ **Resolved:**" if outage.ended_at else "🟡 **Recovering:**"
        facts += [f"until {local_time(outage.recovered_at)}", outage.ref]
        text = paragraphs(f"{state} {outage.title}", outage.detail)
        return Body(text, " · ".join(facts), oncall)
    facts += _resets(outage)
    if held:
        facts.append(f"{counted(held, _work(outage))} held")
    facts.append(outage.ref)
    who = outage.acknowledged_by
    taken = f"👀 Acknowledged by {literal(who)}." if who else ""
    text = paragraphs(f"🚨 **{outage.title}**", outage.detail, outage.cure, taken)
    return Body(text, " · ".join(facts), oncall, tuple(buttons(outage)))


def buttons(outage: Outage) -> Iterator[Button]:
    """To take a page, and to get the work going again, if anything does."""
    if not outage.acknowledged_by:
        yield Button("Acknowledge", f"ack {outage.ref}")
    if outage.action:
        yield Button(*outage.action)
    elif outage.cause in (*PROBED, "queue"):
        yield Button("Retry now", "wake all")


def recovery(outage: Outage) -> Body:
    text = f"✅ **Recovered after {_lasted(outage)}.** It was: {outage.title}.{_resumed(outage)}"
    return Body(text, outage.ref)


def summary(outage: Outage, machine: str) -> Body:
    """In place of both page and recovery note, when it was over before the page could go out."""
    text = f"**Over already, after {_lasted(outage)}:** {outage.title}.{_resumed(outage)}"
    footer = f"On {machine} from {local_time(outage.since)} · {outage.ref}"
    return Body(paragraphs(text, outage.detail), footer)


def held(outage: Outage) -> Body:
    text = f"{outage.title}. Your message is saved, and I'll answer as soon as it's back."
    return Body(text, "".join(_resets(outage)))


def _lasted(outage: Outage) -> str:
    return spoken((outage.recovered_at or outage.failed_at) - outage.since)


def _resets(outage: Outage) -> list[str]:
    return [f"Resets {local_time(outage.until)}"] if outage.until else []


def _resumed(outage: Outage) -> str:
    return f" Resumed {counted(outage.resumed, f'held {_work(outage)}')}." if outage.resumed else ""


def _work(outage: Outage) -> str:
    return "post" if outage.cause in ("slack", "token") else "message"
