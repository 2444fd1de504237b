"""The verbs for schedules."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from ...comms.body import clipped, code, literal
from ...comms.durations import spoken
from ...comms.waiting import next_run
from ...queue import conversations, waits
from ...queue.store import Tx
from ...queue.waits import Terms, Wait
from ..routing import Router
from ..verbs import first_word
from .ask import ELSEWHERE, LINES_ALONE, Ask, Reply, Unclear, duration, sections

MOST_SCHEDULES = 200
USAGE = (
    "Say when and what: `!schedule in 2h TEXT`, `!schedule tomorrow 9am TEXT`, "
    '`!schedule 2027-03-01 09:00 TEXT` or `!schedule "0 9 * * mon-fri" TEXT`. '
    "A zone such as `Europe/Berlin` may follow the time."
)

_WHEN = re.compile(
    r"""(?: (?:(?:at|on)\s+)?(?:(?P<day>20\d\d-\d\d-\d\d|today|tomorrow)[\sT](?:at\s+)?)?
            (?P<hour>\d\d?)(?=:|\ ?[ap]m\b)(?::(?P<minute>\d\d))?(?:\ ?(?P<half>[ap]m)\b)?+
          | ["“”'`](?P<cron>[^"“”'`]{9,100})["“”'`] )
        [,:]?\s+(?P<text>\S.*)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# What reads as more of the time. Taken for the request, it would have that run at the wrong one.
_LIKE_A_ZONE = re.compile(r"[A-Z][a-z]+/[A-Z][\w/+-]+|(?:[CEMP][DS]?|[CEW]ES?|[BIJ]S|AE[DS])T\b")
_LIKE_A_DAY = re.compile(
    r"(?:(?:on|next) )?(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?\b"
    r"|(?:today|tomorrow|daily|every)\b|[ap]\.m\b",
    re.IGNORECASE,
)


def terms(written: str, own_zone: str, now: float) -> Terms:
    word, rest = first_word(written)
    if word == "in":
        after, text = duration(rest, "`!schedule in 2h TEXT`")
        due_at, cron, (zone, text) = now + after, None, _zoned(text, own_zone)
    elif given := _WHEN.fullmatch(written):
        cron, (zone, text) = given["cron"], _zoned(given["text"], own_zone)
        if not cron and (more := _LIKE_A_DAY.match(text)):
            raise Unclear(f"I cannot tell if {code(more[0])} is part of the time. {USAGE}")
        try:
            due_at = _first_run(given, zone, now)
        except ValueError as error:
            raise Unclear(f"That is not a time: {literal(str(error))}.") from error
    else:
        raise Unclear(USAGE)
    if not text:
        raise Unclear(USAGE)
    if due_at <= now:
        raise Unclear(f"That time has passed in {code(zone)}.")
    return Terms(kind="schedule", note=text, due_at=due_at, cron=cron, zone=zone)


def _zoned(text: str, own_zone: str) -> tuple[str, str]:
    """The zone that a text begins with, else the person's own, and the rest of it."""
    word, rest = first_word(text)
    # The other names are words, such as Turkey, or know nothing of summer time, such as EST.
    zones = {each.lower(): each for each in available_timezones() if "/" in each}
    zones |= {"utc": "UTC", "gmt": "UTC"}
    if word in zones:
        return zones[word], rest
    if unknown := _LIKE_A_ZONE.match(text):
        raise Unclear(f"{code(unknown[0])} is not a time zone. Name one like `Europe/Berlin`.")
    if own_zone not in zones.values():
        raise Unclear(f"This machine does not know your zone, {code(own_zone)}. Name another.")
    return own_zone, text


def _first_run(given: re.Match[str], zone: str, now: float) -> float:
    if cron := given["cron"]:
        if len(cron.split()) != 5:
            raise ValueError("a cron expression has five fields")
        return next_run(cron, zone, now)
    hour, minute = int(given["hour"]), int(given["minute"] or 0)
    if given["half"] and hour <= 12:
        hour = hour % 12 + (12 if given["half"].lower() == "pm" else 0)
    if not given["day"]:
        return next_run(f"{minute} {hour} * * *", zone, now)
    today = datetime.fromtimestamp(now, ZoneInfo(zone)).date()
    named = {"today": today, "tomorrow": today + timedelta(days=1)}
    day = named.get(given["day"].lower()) or date.fromisoformat(given["day"])
    return datetime.combine(day, time(hour, minute), ZoneInfo(zone)).timestamp()


@dataclass(frozen=True)
class Schedules:
    router: Router
    zone_of: Callable[[str], str]  # A person's, as Slack has it.

    def schedule(self, tx: Tx, ask: Ask) -> Reply:
        stored = waits.every(tx, "schedule")
        if not ask.said.text:
            lines = [_line(tx, wait, ask) for wait in stored]
            text = sections({"Schedules": lines}, LINES_ALONE) or f"Nothing is scheduled. {USAGE}"
            return Reply(text, {"schedules": list(map(vars, stored))})
        wanted = terms(self.router.readable(ask.said.text), self.zone_of(ask.said.author), tx.now)
        if len(stored) >= MOST_SCHEDULES:
            raise Unclear(
                f"There are {MOST_SCHEDULES} schedules, which is the most. `!unschedule` one."
            )
        wait = waits.add(tx, self.router.conversation(tx, ask, wanted.note).id, wanted)
        data = {"schedule": wait.ref, "due_at": wait.due_at}
        return Reply(f"Scheduled {_line(tx, wait, ask)}", data)

    def unschedule(self, tx: Tx, ask: Ask) -> Reply:
        found = [wait for wait in waits.every(tx, "schedule") if wait.ref == ask.said.text.lower()]
        if not waits.remove(tx, *found):
            raise Unclear("Name one that `!schedule` lists, as in `unschedule w3`.")
        return Reply(f"{found[0].ref} will not run again.")


def _line(tx: Tx, wait: Wait, ask: Ask) -> str:
    conversation = conversations.get(tx, wait.conversation_id)
    what = literal(clipped(wait.note, 100)) if ask.may_show(conversation.channel) else ELSEWHERE
    due = datetime.fromtimestamp(wait.due_at, ZoneInfo(wait.zone or "UTC"))
    when = f"{due:%a %d %b %H:%M} {wait.zone}, in {spoken(wait.due_at - tx.now)}"
    repeats = f", then {code(wait.cron)}" if wait.cron else ""
    return f"`{wait.ref}` {what} ({conversation.ref}): {literal(when)}{repeats}"
