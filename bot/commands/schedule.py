"""The verbs for schedules."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from ...comms.body import clipped, code, literal
from ...comms.durations import spoken
from ...queue import conversations, waits
from ...queue.store import Tx
from ...queue.waits import Wait
from ..routing import Router
from .ask import ELSEWHERE, LINES_ALONE, Ask, Reply, Unclear, sections
from .when import USAGE, terms

MOST_SCHEDULES = 200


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
        ask.words_only("A schedule")
        said = ask.said  # Catch-up may have found it hours later.
        wanted = terms(self.router.readable(said.text), self.zone_of(said.author), said.written_at)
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
