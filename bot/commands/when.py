"""When a schedule is for, as people write that."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from ...comms.body import code, literal
from ...comms.waiting import next_run
from ...queue.waits import Terms
from ..verbs import first_word
from .ask import Unclear, duration

USAGE = (
    "Say when and what: `!schedule in 2h TEXT`, `!schedule tomorrow 9am TEXT`, "
    '`!schedule 2027-03-01 09:00 TEXT` or `!schedule "0 9 * * mon-fri" TEXT`. '
    "A zone such as `Europe/Berlin` may follow the time."
)

_WHEN = re.compile(
    r"""(?: (?:(?:at|on)\s+)?(?:(?P<day>20\d\d-\d\d-\d\d|today|tomorrow)[\sT](?:at\s+)?)?
            (?P<hour>\d\d?)(?=:|\ ?[ap]m\b)(?::(?P<minute>\d\d))?(?>\ ?(?P<half>[ap]m)\b|)
          | ["“”'`](?P<cron>[^"“”'`]{9,100})["“”'`] )
        [,:]?\s+(?P<text>\S.*)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# What reads as more of the time. Taken for the request, it would have that run at the wrong one.
_DAYS = "(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?|mon|tues?|wed|thu|thurs|fri|sat|sun"
_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MORE_OF_A_TIME = re.compile(
    rf"""(?: (?:(?:on|next|this|each|at)\ )?
             (?: {_DAYS} | today|tonight|tomorrow|daily|weekly|noon|midnight
               | (?:{_MONTHS})\ \d+\w* | \d+\ ?(?:{_MONTHS}|[ap]m)
               | \d+[-/:]\d+ | (?:the\ )?\d+(?:st|nd|rd|th) )
           | (?:next|this|each|in\ the)\ (?:day|week|month|morning|afternoon|evening|night)
           | at\ \d+ | every | [ap]\.m | and\ a\ half )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_OWN_ZONE = re.compile(r"(?:my|local) time\b[,:]?\s*", re.IGNORECASE)
_LIKE_A_ZONE = re.compile(
    r"""\(? (?: [A-Z][a-z]+/[A-Z][\w/+-]+
              | (?i: (?:[CEMP][DS]?|[CEW]ES?|[BIJ]S|AE[DS])T\b
                   | (?:pacific|mountain|central|eastern)\b
                   | (?!utc\b|gmt\b)(?:\w+\ ){1,2}time(?=\W+\w)
                   | (?:utc|gmt)?\ ?[+-]\d[\d:]* ) )""",
    re.VERBOSE,
)


def terms(written: str, own_zone: str, now: float) -> Terms:
    (word, rest), known = first_word(written), available_timezones()  # That reads the disk.
    if word == "in":
        after, text = duration(rest, "`!schedule in 2h TEXT`")
        due_at, cron, zone = now + after, None, _checked(own_zone, known)
    elif given := _WHEN.fullmatch(written):
        cron, (zone, text) = given["cron"], _zoned(given["text"], own_zone, known)
        try:
            due_at = _first_run(given, zone, now)
        except ValueError as error:
            raise Unclear(f"That is not a time: {literal(str(error))}.") from error
    else:
        raise Unclear(USAGE)
    if not text:
        raise Unclear(USAGE)
    if not cron and (more := _MORE_OF_A_TIME.match(text)):
        raise Unclear(f"I cannot tell if {code(more[0])} is part of the time. {USAGE}")
    if due_at <= now:
        raise Unclear(f"That time has passed in {code(zone)}.")
    return Terms(kind="schedule", note=text, due_at=due_at, cron=cron, zone=zone)


def _zoned(text: str, own_zone: str, known: set[str]) -> tuple[str, str]:
    """The zone that a text begins with, else the person's own, and the rest of it."""
    if own := _OWN_ZONE.match(text):
        return _checked(own_zone, known), text[own.end() :]
    word, rest = first_word(text)
    # The other names are words, such as Turkey, or know nothing of summer time, such as EST.
    zones = {each.lower(): each for each in known if "/" in each}
    zones |= {"utc": "UTC", "gmt": "UTC"}
    unknown = _LIKE_A_ZONE.match(text)
    longer = unknown and unknown.end() > len(word)  # As in `UTC +2`.
    if (zone := zones.get(word.strip("()"))) and not longer:
        return zone, rest
    if unknown:
        cure = "Put one like `Europe/Berlin`, or `my time`, right after the time."
        raise Unclear(f"{code(unknown[0])} is not a time zone that I know. {cure}")
    return _checked(own_zone, known), text


def _checked(own_zone: str, known: set[str]) -> str:
    if own_zone not in known:
        cure = "Install its time zone data (`tzdata`)."
        raise Unclear(f"This machine does not know your zone, {code(own_zone)}. {cure}")
    return own_zone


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
