"""The verbs for schedules."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from ...comms.body import clipped, code, literal
from ...comms.durations import spoken
from ...comms.waiting import next_run
from ...queue import conversations, waits
from ...queue.store import Tx
from ...queue.waits import Terms, Wait
from ..routing import Router
from .ask import ELSEWHERE, LINES_ALONE, Ask, Reply, Unclear, duration, sections

MOST_SCHEDULES = 200
USAGE = (
    "Say when and what: `!schedule in 2h TEXT`, `!schedule 09:00 TEXT`, "
    '`!schedule 2027-03-01 09:00 TEXT` or `!schedule "0 9 * * mon-fri" TEXT`. '
    "A zone such as `Europe/Berlin` may follow the time."
)

_WHEN = re.compile(
    r"""(?: in\s+(?P<after>\d[\w.]*(?:\ (?:sec|min|hour|hr|day)\w*)?)
          | (?:at\s+)?(?:(?P<day>\d{4}-\d\d-\d\d)[\sT])?(?P<time>\d\d?:\d\d)
          | ["“”'`](?P<cron>[^"“”'`]{9,100})["“”'`] )
        (?:\s+(?P<zone>UTC|[A-Z][A-Za-z]+(?:/[A-Z][\w+-]+){1,2}))?
        \s+(?P<text>\S.*)""",
    re.VERBOSE | re.DOTALL,
)


def terms(written: str, own_zone: str, now: float) -> Terms:
    if not (given := _WHEN.fullmatch(written)):
        raise Unclear(USAGE)
    zone, cron = given["zone"] or own_zone, given["cron"]
    if zone not in available_timezones():
        raise Unclear(f"{code(zone)} is not a time zone that this machine knows.")
    try:
        if given["after"]:
            due_at = now + duration(given["after"], "!schedule in 2h TEXT")
        elif given["day"]:
            local = datetime.strptime(f"{given['day']} {given['time']}", "%Y-%m-%d %H:%M")
            due_at = local.replace(tzinfo=ZoneInfo(zone)).timestamp()
        elif cron and len(cron.split()) != 5:
            raise ValueError("a cron expression has five fields")
        else:
            hour, _, minute = (given["time"] or "").partition(":")
            due_at = next_run(cron or f"{int(minute)} {int(hour)} * * *", zone, now)
    except ValueError as error:
        raise Unclear(f"That is not a time: {literal(str(error))}.") from error
    if due_at <= now:
        raise Unclear(f"That time has passed in {code(zone)}.")
    return Terms(kind="schedule", note=given["text"], due_at=due_at, cron=cron, zone=zone)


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
