"""When a usage limit resets. The protocol has no place for that, so agents put it in words."""

import re
from contextlib import suppress
from datetime import datetime

_MINUTE = 60
_SECONDS = {"d": 86400, "h": 3600, "m": _MINUTE, "s": 1}
_AMOUNT = r"(\d{1,6}(?:\.\d{1,9})?) ?(d|h|m(?!s)|s)[a-z]*+"
_AFTER = re.compile(rf"(?:again|retry|resets?) (?:in|after) ((?:{_AMOUNT},? ?){{1,4}})", re.I)
# As Codex has it: in local time, to the minute, and with a date unless that is today's.
_AT = re.compile(r"again at (?:(\w{3} \d\d?)\w\w(, \d{4}) )?(\d\d?:\d\d [AP]M)")


def resets_at(text: str, now: float) -> float | None:
    """None for the wait of a few seconds that providers state even when a day's quota is spent."""
    until = now
    if after := _AFTER.search(text):
        amounts = re.findall(_AMOUNT, after[1].lower())
        until += sum(float(number) * _SECONDS[unit] for number, unit in amounts)
    elif at := _AT.search(text):
        day = at[1] + at[2] if at[1] else f"{datetime.fromtimestamp(now):%b %d, %Y}"
        with suppress(ValueError, OverflowError):
            until = datetime.strptime(f"{day} {at[3]}", "%b %d, %Y %I:%M %p").timestamp() + _MINUTE
    return until if until - now > _MINUTE else None
