"""Failures and recoveries become outage rows, and those hold the work that needs the thing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ...agents.session import Trouble
from ...queue import conversations, inbox, ledger, outages, outbox
from ...queue.conversations import DESK, Conversation
from ...queue.inbox import Message
from ...queue.nodes import Offer
from ...queue.outages import Failure, Outage
from ...queue.store import Tx
from .. import notes
from ..body import code
from ..durations import spoken
from ..fleet import Fleet
from ..policy import DeliveryPolicy, OutagePolicy
from . import absence, pages, rules

SLACK = "@slack"  # Like an agent's name, it stands for something that work needs.

_BEFALLS = {
    "host": "cannot reach its terminals",
    "spawn": "cannot start",
    "model": "cannot reach the model",
    "login": "cannot log in",
    "limit": "hit a usage limit",
    "credit": "ran out of credit",
}
WAITS_FOR_A_PERSON = ("host", "login", "limit", "credit")
RESUME_AT_ONCE, RESUME_EVERY = 3, 1.0


@dataclass(frozen=True)
class Outages:
    fleet: Fleet
    policy: OutagePolicy
    delivery: DeliveryPolicy

    def failure(self, agent: str, trouble: Trouble) -> Failure:
        """An agent's trouble, which it shares with all who share its account."""
        node = self.fleet.me
        scope = _scope(agent, node.offers[agent], trouble.cause)
        names = ", ".join(map(code, self._sharing(trouble.cause, scope, node.name)))
        return Failure(
            cause=trouble.cause,
            scope=scope,
            node=node.name,
            title=f"{names} {_BEFALLS[trouble.cause]}",
            detail=notes.detail(trouble.detail),
            cure=trouble.cure,
            until=trouble.until,
        )

    def affected(self, outage: Outage) -> list[str]:
        """The agents that it holds, or SLACK."""
        if outage.scope == SLACK:
            return [SLACK]
        return self._sharing(outage.cause, outage.scope, outage.node)

    def holding(self, tx: Tx, *needed: str) -> list[Outage]:
        """Those that hold any of these on this node."""
        here = (each for each in outages.failing(tx) if each.node in ("", tx.node))
        return [each for each in here if set(needed) & set(self.affected(each))]

    def held(self, tx: Tx, outage: Outage) -> list[inbox.Backlog]:
        if outage.cause == "node":
            return [each for each in inbox.backlog(tx, "queued") if each.node == outage.scope]
        agents = self.affected(outage)
        queued = inbox.backlog(tx, "queued") if agents else []
        return [each for each in queued if each.agent in agents and outage.node in ("", each.node)]

    def hold(self, tx: Tx, conversation: Conversation, queued: Sequence[Message]) -> bool:
        """Whether these messages must wait. Once the outage has paged, their thread is told."""
        if not (holding := self.holding(tx, conversation.agent)):
            return False
        outage = next((each for each in holding if each.page_id), holding[0])
        for message in queued:
            why = f"held by {outage.ref}: {outage.title}"
            ledger.record_once(tx, message.key, why, conversation.id)
        lasts = outage.page_id or rules.alarm(outage, tx.now, self.policy) == "page"
        if lasts and inbox.awaited(queued):
            key = f"held:{outage.id}:{conversation.id}"
            notes.tell(tx, conversation, queued[-1].thread, pages.held(outage), key=key)
        return True

    def fail(self, tx: Tx, failure: Failure, since: float | None = None) -> Outage:
        """Record a failure, however many have met it."""
        began = tx.now if since is None else since
        outage = outages.find(tx, failure.cause, failure.scope, failure.node)
        if outage is None:
            outage = outages.add(tx, failure, began)
            ledger.record(tx, outage.ref, f"suspected: {failure.title}")
        elif outage.recovered_at is not None:
            ledger.record(tx, outage.ref, "failed again within the healthy spell")
            # Towards a page, only the time spent failing counts.
            well = 0.0 if outage.page_id else max(0.0, began - outage.recovered_at)
            flap = {"recovered_at": None, "next_try_at": 0.0, "since": outage.since + well}
            outage = outages.change(tx, outage, **flap)
        if failure.cause not in rules.PROBED:
            return outages.change(tx, outage, **vars(failure))
        outage = outages.change(tx, outage, **vars(failure), failed_at=tx.now)
        # Sessions that meet one failure together are one try, not a reason to wait longer.
        return self._put_off(tx, outage) if outage.next_try_at <= tx.now or outage.until else outage

    def probed(self, tx: Tx, needed: str, failure: Failure | None) -> None:
        for outage in self.holding(tx, needed):
            if failure is None or rules.PROBED[failure.cause] > rules.PROBED[outage.cause]:
                self.recover(tx, outage)
            elif failure.cause != outage.cause:
                self._put_off(tx, outage)  # Whether this one is over cannot be seen from here.
        if failure:
            self.fail(tx, failure)

    def observe(self, tx: Tx, cause: str, found: Iterable[tuple[Failure, float]]) -> None:
        """Take all the failures of a cause that there are now, each with its start."""
        node = tx.node if cause in rules.OF_A_NODE else ""
        scopes = {self.fail(tx, replace(each, node=node), since).scope for each, since in found}
        for outage in outages.failing(tx):
            if (outage.cause, outage.node) == (cause, node) and outage.scope not in scopes:
                self.recover(tx, outage)

    def recover(self, tx: Tx, outage: Outage) -> Outage:
        """Let its work go on, a few conversations at a time."""
        held = self.held(tx, outage)
        for place, each in enumerate(held):
            resume_at = tx.now + place // RESUME_AT_ONCE * RESUME_EVERY
            first = inbox.in_state(tx, each.conversation_id, "queued")[:1]
            why = f"{outage.ref} has recovered"
            inbox.move(tx, first, "queued", why, next_try_at=resume_at, failing_since=None)
        for post_id in filter(None, (outage.page_id, outage.escalation_id)):
            outbox.want(tx, post_id, False)  # If it has not gone out yet, it would be stale.
        resumed = sum(each.count for each in held)
        if outage.scope == SLACK:
            resumed = outbox.hasten(tx)
        for other in outages.failing(tx):
            if rules.explains(outage, other) and other.page_id is None:
                # It pages only if it outlasts its explanation.
                outages.change(tx, other, since=tx.now, next_try_at=tx.now)
        ledger.record(tx, outage.ref, "recovered")
        return outages.change(tx, outage, recovered_at=tx.now, resumed=max(resumed, outage.resumed))

    def park_old_messages(self, tx: Tx, outage: Outage) -> None:
        by_person = outage.cause in WAITS_FOR_A_PERSON
        limit = self.delivery.hold_for if by_person else self.delivery.retry_for
        # A stated end is worth waiting for.
        if outage.until or tx.now - outage.since < limit or absence.just_back(tx):
            return
        for each in self.held(tx, outage):
            queued = inbox.in_state(tx, each.conversation_id, "queued")
            if old := [message for message in queued if tx.now - message.queued_at >= limit]:
                why = f"{outage.title}, and I have waited {spoken(limit)}."
                notes.park(tx, conversations.get(tx, each.conversation_id), old, why)

    def _sharing(self, cause: str, scope: str, node: str) -> list[str]:
        if cause not in _BEFALLS:
            return [*self.fleet.agents(), DESK] if cause == "cap" else []
        offers = self.fleet.offers(node).items()
        return [name for name, offer in offers if scope == _scope(name, offer, cause)]

    def _put_off(self, tx: Tx, outage: Outage) -> Outage:
        at = rules.next_try(outage, tx.now, self.policy)
        return outages.change(tx, outage, failures=outage.failures + 1, next_try_at=at)


def _scope(name: str, offer: Offer, cause: str) -> str:
    return {"spawn": name, "host": offer.host}.get(cause, offer.account)
