"""One page and one recovery note for each outage, and the work that it holds meanwhile."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..agents.session import Agent, Trouble
from ..queue import conversations, inbox, outages, outbox
from ..queue.conversations import Conversation
from ..queue.outages import Outage
from ..queue.store import Tx
from . import notes
from .body import Body, Button, code, counted
from .pacing import backoff
from .policy import DeliveryPolicy, OutagePolicy, spoken

HEADLINES = {
    "spawn": "cannot start",
    "model": "cannot reach the model",
    "login": "cannot log in",
    "limit": "hit a usage limit",
    "credit": "ran out of credit",
}
# A failure proves that everything earlier on the way to an answer works.
DEPTH = {"spawn": 0, "model": 1, "login": 2, "limit": 3, "credit": 3}
WAITS_FOR_A_PERSON = {"login", "limit", "credit"}
RESUME_AT_ONCE, RESUME_EVERY = 3, 1.0

Alarm = Literal["quiet", "page", "end"]


def alarm(outage: Outage, now: float, policy: OutagePolicy) -> Alarm:
    if outage.recovered_at is not None:
        # Until the healthy spell is over, another failure is a flap of this same outage.
        return "end" if now - outage.recovered_at >= policy.healthy_spell else "quiet"
    # What counts is how long it is known to last: time that nobody watched proves nothing.
    known_to_last = max(outage.failed_at, outage.until or 0) - outage.since
    return "page" if outage.page_id is None and known_to_last >= policy.page_after else "quiet"


def next_try(
    *, since: float, failures: int, until: float | None, now: float, policy: OutagePolicy
) -> float:
    if until is not None and until > now:
        return until
    retry_at = now + backoff(failures, 1.0, policy.probe_every)
    page_at = since + policy.page_after  # Look just then, so the page is neither late nor false.
    return min(retry_at, page_at) if page_at > now else retry_at


@dataclass(frozen=True)
class Outages:
    agents: Mapping[str, Agent]
    policy: OutagePolicy
    delivery: DeliveryPolicy

    def affected(self, outage: Outage) -> list[str]:
        return [name for name in self.agents if outage.scope == self._scope(name, outage.cause)]

    def headline(self, outage: Outage) -> str:
        return f"{', '.join(map(code, self.affected(outage)))} {HEADLINES[outage.cause]}"

    def holding(self, tx: Tx, *agents: str) -> list[Outage]:
        """The outages that these agents' work waits for."""
        return [
            outage
            for outage in outages.current(tx)
            if outage.recovered_at is None and set(agents) & set(self.affected(outage))
        ]

    def hold(self, tx: Tx, conversation: Conversation, thread: str) -> bool:
        """Whether a conversation must wait. Once the outage has paged, it is told, once."""
        holding = self.holding(tx, conversation.agent)
        for outage in [each for each in holding if each.page_id is not None][:1]:
            text = (
                f"{self.headline(outage)}. Your message is saved, "
                "and I'll answer as soon as it's back."
            )
            key = f"held:{outage.id}:{conversation.id}"
            notes.tell(tx, conversation, thread, Body(text, _resets(outage)), key=key)
        return bool(holding)

    def fail(self, tx: Tx, agent: str, trouble: Trouble) -> None:
        """Record a failure, whoever met it."""
        scope = self._scope(agent, trouble.cause)
        same = (o for o in outages.current(tx) if (o.cause, o.scope) == (trouble.cause, scope))
        outage = next(same, None) or outages.add(
            tx,
            **vars(trouble),
            scope=scope,
            since=tx.now,
            failed_at=tx.now,
            failures=0,
            next_try_at=tx.now,
        )
        self._failed_again(tx, outage, **vars(trouble))

    def probed(self, tx: Tx, agent: str, trouble: Trouble | None) -> None:
        for outage in self.holding(tx, agent):
            if trouble is None or DEPTH[trouble.cause] > DEPTH[outage.cause]:
                self._recover(tx, outage)
            elif trouble.cause != outage.cause:
                self._put_off(tx, outage)  # Whether this one is over cannot be seen from here.
        if trouble:
            self.fail(tx, agent, trouble)

    def review(self, tx: Tx) -> tuple[list[str], float | None]:
        """Page and end what is due. Returns the agents to probe, and how soon to look again."""
        to_probe, times = [], []
        for outage in outages.current(tx):
            affected = self.affected(outage)
            if outage.recovered_at is None and not affected:  # The settings have changed.
                outage = self._recover(tx, outage)
            match alarm(outage, tx.now, self.policy):
                case "page":
                    self._page(tx, outage)
                case "end":
                    self._end(tx, outage)
                case _ if outage.recovered_at is not None:
                    times.append(outage.recovered_at + self.policy.healthy_spell)
                case _ if outage.next_try_at <= tx.now:
                    to_probe.append(affected[0])
                case _:
                    times.append(outage.next_try_at)
                    self._give_up_on_old_messages(tx, outage)
        return to_probe, min(times) - tx.now if times else None

    def _scope(self, agent: str, cause: str) -> str:
        return agent if cause == "spawn" else self.agents[agent].account

    def _held(self, tx: Tx, outage: Outage) -> list[inbox.Backlog]:
        affected = self.affected(outage)
        return [each for each in inbox.backlog(tx, "queued") if each.agent in affected]

    def _failed_again(self, tx: Tx, outage: Outage, **seen: object) -> None:
        # Sessions that meet one failure together are one try, not a reason to wait longer.
        is_new_try = outage.recovered_at is not None or outage.next_try_at <= tx.now
        outage = outages.change(tx, outage, **seen, failed_at=tx.now, recovered_at=None)
        if is_new_try or outage.until:
            self._put_off(tx, outage)

    def _put_off(self, tx: Tx, outage: Outage) -> None:
        failures = outage.failures + 1
        at = next_try(
            since=outage.since,
            failures=failures,
            until=outage.until,
            now=tx.now,
            policy=self.policy,
        )
        outages.change(tx, outage, failures=failures, next_try_at=at)

    def _page(self, tx: Tx, outage: Outage) -> None:
        held = self._held(tx, outage)
        waiting = counted(sum(each.count for each in held), "message")
        text = f"🚨 **{self.headline(outage)}**\n\n{notes.detail(outage.detail)}\n\n{outage.cure}"
        footer = f"Since {{time:{outage.since:.0f}}} · {waiting} held {_resets(outage)}".strip()
        agent = self.affected(outage)[0]
        body = Body(text, footer, buttons=(Button("Retry now", f"wake {agent}"),))
        page_id = outbox.add(tx, "page", outbox.ONCALL, "", body.stored(), agent=agent)
        outages.change(tx, outage, page_id=page_id)
        for each in held:
            tx.notify("conversation", each.conversation_id)

    def _recover(self, tx: Tx, outage: Outage) -> Outage:
        for place, each in enumerate(self._held(tx, outage)):
            resume_at = tx.now + place // RESUME_AT_ONCE * RESUME_EVERY
            first = inbox.in_state(tx, each.conversation_id, "queued")[:1]
            inbox.move(tx, first, "queued", next_try_at=resume_at, failing_since=None)
        return outages.change(tx, outage, recovered_at=tx.now)

    def _end(self, tx: Tx, outage: Outage) -> None:
        outages.change(tx, outage, ended_at=tx.now)
        if outage.page_id is not None and outage.recovered_at is not None:
            lasted = spoken(outage.recovered_at - outage.since)
            text = f"✅ **Recovered** after {lasted}. It was: {self.headline(outage).strip()}."
            outbox.add(tx, "recovery", outbox.ONCALL, "", Body(text).stored())

    def _give_up_on_old_messages(self, tx: Tx, outage: Outage) -> None:
        by_person = outage.cause in WAITS_FOR_A_PERSON
        limit = self.delivery.hold_for if by_person else self.delivery.retry_for
        if tx.now - outage.since < limit:
            return
        for each in self._held(tx, outage):
            queued = inbox.in_state(tx, each.conversation_id, "queued")
            if old := [message for message in queued if tx.now - message.queued_at >= limit]:
                why = f"{self.headline(outage)}, and I have waited {spoken(limit)}."
                notes.park(tx, conversations.get(tx, each.conversation_id), old, why)


def _resets(outage: Outage) -> str:
    return f"Resets {{time:{outage.until:.0f}}}" if outage.until else ""
