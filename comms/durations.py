"""Lengths of time in seconds, as people write and say them."""

import re

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
    **dict.fromkeys(("y", "year", "years"), 365 * DAY),
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)(?:,?\s*(?:and\s+)?(?=\d)|\s*)")


def parse_duration(value: str) -> float:
    """Read `90s`, `1h30m` or `1 hour and 30 min`. A bare number is seconds."""
    text = value.strip().lower()
    amounts = _AMOUNT.findall(text)
    units = {unit for _, unit in amounts}
    if not amounts or _AMOUNT.sub("", text) or units - set(_UNITS) or ("" in units and amounts[1:]):
        raise ValueError(f'"{value}" is not a duration: write it like "90s", "5m" or "1h30m"')
    return sum(float(number) * _UNITS[unit] for number, unit in amounts)


def spoken(duration: float) -> str:
    """A duration as people say it."""
    whole = max(0, round(duration))
    if whole < MINUTE:
        return f"{whole} s"
    hours, minutes = divmod(whole // 60, 60)
    days, hours = divmod(hours, 24)
    amounts = ((days, "d"), (hours, "h"), (0 if days else minutes, "min"))
    return " ".join(f"{amount} {unit}" for amount, unit in amounts if amount)
