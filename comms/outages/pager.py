"""The review: bring each outage's page, escalation and recovery note up to date with its row."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ...queue import facts, ledger, nodes, outages, outbox, watched
from ...queue.outages import Failure, Outage
from ...queue.store import Tx
from ..body import Body
from . import absence, pages, rules
from .tracking import SLACK, Outages

# All the failures of one cause that there are now, each with its start.
Check = Callable[[Tx], Iterable[tuple[Failure, float]]]


@dataclass(frozen=True)
class Pager:
    outages: Outages
    checks: Mapping[str, Check]
    default_oncall: str | None
    ack_within: float | None  # None without PagerDuty.

    def oncall(self, tx: Tx) -> tuple[str, ...]:
        who = facts.get(tx, "oncall") or self.default_oncall
        return (who,) if who else ()

    def review(self, tx: Tx) -> tuple[list[str], float | None]:
        """Returns what this node is to probe now, and how soon there will be more to do."""
        absence.notice(tx)
        leads = self.outages.fleet.leads(tx.now)
        for cause, check in self.checks.items():
            if leads or cause in rules.OF_A_NODE:
                self.outages.observe(tx, cause, check(tx))
        if leads:
            self._drop_unwatched(tx)
        to_probe, times, policy = [], [], self.outages.policy
        current = self._announce_all(tx) if leads else outages.current(tx)
        for outage in current:
            needed = self.outages.affected(outage)
            if outage.recovered_at is not None:
                times.append(outage.recovered_at + policy.healthy_spell)
            elif outage.cause not in rules.PROBED:
                times.append(outage.since + policy.page_after)
            elif not (outage.node == tx.node if outage.node else leads):
                continue  # Each node probes its own, and the leader those that befall all.
            elif not needed:
                self.outages.recover(tx, outage)  # Its agent has left the settings.
            elif outage.next_try_at <= tx.now:
                to_probe.append(needed[0])
            else:
                times.append(outage.next_try_at)
                self.outages.park_old_messages(tx, outage)
        return to_probe, min((time - tx.now for time in times if time > tx.now), default=None)

    def acknowledge(self, tx: Tx, outage: Outage, who: str) -> None:
        outages.change(tx, outage, acknowledged_by=who)
        ledger.record(tx, outage.ref, f"acknowledged by {who}")
        if outage.escalation_id:
            self._to_pagerduty(tx, outage, "acknowledgement")

    def _drop_unwatched(self, tx: Tx) -> None:
        """What a node found amiss with itself just before it slept must not page in its absence."""
        for outage in outages.failing(tx):
            unpaged = outage.cause in rules.OF_A_NODE and outage.page_id is None
            if unpaged and not self.outages.fleet.alive(outage.node, tx.now):
                self.outages.recover(tx, outage)

    def _announce_all(self, tx: Tx) -> list[Outage]:
        current, silences = {each.id: each for each in outages.current(tx)}, watched.in_force(tx)
        root_ids = [e.id for e in current.values() if e.cause in rules.ROOTS and not e.recovered_at]
        for outage in current.values():
            roots = [current[each] for each in root_ids]  # As they stand: one may just have paged.
            excuse = rules.excuse(outage, roots, silences)
            current[outage.id] = self._announce(tx, outage, excuse, roots)
        return list(current.values())

    def _announce(self, tx: Tx, outage: Outage, excuse: str | None, roots: list[Outage]) -> Outage:
        alarm = rules.alarm(outage, tx.now, self.outages.policy)
        if alarm == "end":
            return self._end(tx, outage)
        if alarm == "page":
            outage = self._page(tx, outage, excuse)
        if outage.page_id is None:
            return outage
        if outage.recovered_at is None:
            outbox.want(tx, outage.page_id, True)
            if outage.escalation_id:
                outbox.want(tx, outage.escalation_id, not outage.acknowledged_by)
        page = outbox.get(tx, outage.page_id)
        outbox.revise(tx, page, self._body(tx, outage, page.body["pings"]).stored())
        if self.ack_within is None or excuse:
            return outage
        slack_down = any(each.scope == SLACK and each.page_id for each in [*roots, outage])
        age, posted = tx.now - page.created_at, page.state == "posted"
        if rules.escalates(outage, age, self.ack_within, posted=posted, slack_down=slack_down):
            return outages.change(tx, outage, escalation_id=self._to_pagerduty(tx, outage, "page"))
        return outage

    def _page(self, tx: Tx, outage: Outage, excuse: str | None) -> Outage:
        for each in self.outages.held(tx, outage):
            tx.notify("conversation", each.conversation_id)  # Its courier tells the thread.
        if excuse:
            ledger.record_once(tx, outage.ref, f"not paged: {excuse}")
            return outage
        agent = next((name for name in self.outages.affected(outage) if name != SLACK), None)
        body = self._body(tx, outage, self.oncall(tx)).stored()
        # A node that is only cut off from the store looks for this, before it pages for that.
        key = nodes.every(tx)[outage.scope].stint + outage.ref if outage.cause == "node" else None
        page_id = outbox.add(tx, "page", outbox.ONCALL, "", body, key=key, agent=agent)
        ledger.record(tx, outage.ref, "paged", link=f"p{page_id}")
        return outages.change(tx, outage, page_id=page_id)

    def _end(self, tx: Tx, outage: Outage) -> Outage:
        page = outbox.get(tx, outage.page_id) if outage.page_id else None
        if page and page.state == "pending":
            return outage  # It was perhaps posted, and what to say depends on that.
        outage = outages.change(tx, outage, ended_at=tx.now)
        if page is None:
            ledger.record(tx, outage.ref, "ended without a page")
            ledger.housekeeping(tx, f"An outage passed without a page ({outage.cause})")
            return outage
        if page.state == "posted":
            outbox.revise(tx, page, self._body(tx, outage, page.body["pings"]).stored())
            note = pages.recovery(outage)
        else:
            note = pages.summary(outage, _machine(tx, outage))
        if outage.cause == "cap":  # It was told once, and that post now says that it is over.
            return outage
        note_id = outbox.add(tx, "recovery", page.channel, "", note.stored(), agent=page.agent)
        ledger.record(tx, outage.ref, "ended", link=f"p{note_id}")
        if outage.escalation_id and outbox.get(tx, outage.escalation_id).state != "withdrawn":
            self._to_pagerduty(tx, outage, "recovery")
        return outage

    def _body(self, tx: Tx, outage: Outage, oncall: Iterable[str]) -> Body:
        held = sum(each.count for each in self.outages.held(tx, outage))
        return pages.page(outage, machine=_machine(tx, outage), held=held, oncall=tuple(oncall))

    def _to_pagerduty(self, tx: Tx, outage: Outage, kind: outbox.Kind) -> int | None:
        # The key is the thread, so a trigger that is retried can never follow its resolve.
        first = outage.escalation_id and outbox.get(tx, outage.escalation_id).thread
        key = first or f"wakeline-{outage.ref}-{outage.since:.3f}"
        post_id = outbox.add(tx, kind, outbox.PAGERDUTY, key, self._body(tx, outage, ()).stored())
        ledger.record(tx, outage.ref, f"{kind} sent on to PagerDuty", link=f"p{post_id}")
        return post_id


def _machine(tx: Tx, outage: Outage) -> str:
    return outage.scope if outage.cause == "node" else outage.node or tx.node
