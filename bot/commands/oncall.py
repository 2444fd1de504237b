"""The verbs of being on call: ack, oncall and silence."""

import re
from dataclasses import dataclass

from ...comms.body import Body, clipped, code, counted, literal
from ...comms.durations import spoken
from ...comms.outages.pager import Pager
from ...queue import facts, outages, outbox, watched
from ...queue.store import Tx
from ...queue.watched import Silence
from ..slack import markup
from ..slack.team import Team
from ..verbs import first_word
from .ask import Ask, Reply, Unclear, duration

LONGEST_PATTERN = 255
_GROUP = re.compile("S[A-Z0-9]{6,}")
_SILENCES = "`!silence 2h` or `!silence 30m Disk*`; or say `!silence off`"


@dataclass(frozen=True)
class OnCall:
    pager: Pager
    team: Team

    def ack(self, tx: Tx, ask: Ask) -> Reply:
        wanted = ask.said.text.lower()
        paged = [o for o in outages.current(tx) if o.page_id and wanted in ("", o.ref)]
        if not paged:
            raise Unclear(f"{code(wanted)} is not an open page." if wanted else "No page is open.")
        fresh = [outage for outage in paged if not outage.acknowledged_by]
        if not fresh:
            return Reply(f"{literal(paged[0].acknowledged_by or '')} has already acknowledged it.")
        for outage in fresh:
            self.pager.acknowledge(tx, outage, self.team.name(ask.said.author))
        refs = [outage.ref for outage in fresh]
        return Reply(f"Acknowledged {', '.join(refs)}.", {"acknowledged": refs})

    def oncall(self, tx: Tx, ask: Ask) -> Reply:
        if not ask.said.text:
            now = self.pager.oncall(tx)
            name = literal(self.team.name(now[0])) if now else "Nobody"
            return Reply(f"{name} is on call.", {"oncall": now})
        who = ask.said.author if ask.said.text.lower() == "me" else self._person(ask.said.text)
        if self.pager.oncall(tx) != (who,):
            self._hand_over(tx, who, by=ask.said.author)
        text = f"{literal(self.team.name(who))} is on call."
        if not (who.startswith("S") or self.team.allows(who)):
            text += " They are not in `slack.allow`, so they cannot use a page's buttons."
        return Reply(text, {"oncall": [who]})

    def silence(self, tx: Tx, ask: Ask) -> Reply:
        text = self.team.readable(ask.said.text)
        word, rest = first_word(text)
        if word == "off":
            return _end_silences(tx, _pattern(rest))
        length, rest = duration(rest if word == "for" else text, _SILENCES)
        pattern = _pattern(rest)
        jobs = {each.name for each in watched.all_beats(tx)}
        if len(pattern) > LONGEST_PATTERN or (" " in pattern and pattern not in jobs):
            name = code(clipped(pattern, LONGEST_PATTERN))
            raise Unclear(f"{name} is not the name of an alert, a job, an agent or a cause.")
        if (until := ask.said.written_at + length) <= tx.now:
            raise Unclear("That silence was over before I read it. Say it again if you need it.")
        watched.put_silence(tx, Silence(pattern or "*", until, self.team.name(ask.said.author)))
        what, left = code(pattern) if pattern else "anything", spoken(until - tx.now)
        text = f"No page for {what} for {left}. What is still broken then will page."
        return Reply(text, {"until": until})

    def _hand_over(self, tx: Tx, who: str, by: str) -> None:
        facts.put(tx, "oncall", who)
        titles = [f"- {each.title} ({each.ref})" for each in outages.failing(tx) if each.page_id]
        lead = f"You are on call now, with {counted(len(titles), 'page')} open."
        body = Body("\n".join([lead, *titles]), f"Handed over by {self.team.name(by)}", (who,))
        outbox.add(tx, "report", outbox.ONCALL, "", body.stored())

    def _person(self, text: str) -> str:
        """The id of a person or group, from a mention, a name or the id itself."""
        by_name = [key for key, name in self.team.names.items() if name == text.lstrip("@")]
        found = markup.mentions(text) or list(filter(self.team.allows, by_name))
        if not found and (self.team.allows(text) or _GROUP.fullmatch(text)):
            found = [text]
        if len(found) != 1 or found == [self.team.bot]:
            raise Unclear("Name one person or group, as in `!oncall @name`.")
        return found[0]


def _pattern(typed: str) -> str:
    """Blank stands for everything."""
    return "" if typed.lower() in ("all", "everything", "please") else typed.strip("`")


def _end_silences(tx: Tx, pattern: str) -> Reply:
    ended = [each for each in watched.in_force(tx) if pattern in ("", each.pattern)]
    for each in ended:
        watched.put_silence(tx, Silence(each.pattern, tx.now, each.author))
    return Reply(f"Ended {counted(len(ended), 'silence')}.", {"ended": len(ended)})
