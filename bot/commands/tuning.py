"""The verbs that change how an agent goes about its work, and what that may cost."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ...comms import modes
from ...comms.body import clipped, code, counted, literal, paragraphs
from ...comms.durations import DAY
from ...comms.fleet import Fleet
from ...comms.spending import Cap, dollars
from ...queue import conversations, decisions, errands, inbox, spend
from ...queue.conversations import Conversation
from ...queue.decisions import Grant
from ...queue.nodes import Offer
from ...queue.spend import Spent
from ...queue.store import Tx
from .ask import Ask, Reply, Unclear, going_on, listed, named_conversation, refuse_by_hand, sections

_MODEL = re.compile(r"[\w.:/@\[\]-]{1,120}")
_AMOUNT = re.compile(r"\$?(\d{1,7}(?:\.\d{1,2})?)")


@dataclass(frozen=True)
class Tuning:
    fleet: Fleet
    cap: Cap
    mode_of: Callable[[Conversation], str]

    def mode(self, tx: Tx, ask: Ask) -> Reply:
        conversation, agent, wanted = self._subject(tx, ask)
        chosen = conversation.mode
        ceiling = modes.effective(conversation.ceiling, agent.permission_mode)
        if wanted:
            if not (chosen := modes.named(wanted)):
                raise Unclear(f"{code(wanted)} is not a mode. Use one of {listed(modes.CHOICES)}.")
            if not modes.within(chosen, ceiling):
                raise Unclear(
                    f"That is more than {conversation.ref} may do. The `permission_mode` of its "
                    f"agent or caller is {code(ceiling)}: raise that in the settings first."
                )
            self._apply(tx, conversation.id, mode=chosen)
            for worker in _peoples_workers_beside(tx, conversation):
                self._bind(tx, worker, chosen)
        now = modes.effective(chosen, ceiling)
        name = next((name for name, mode in modes.CHOICES.items() if mode == now), now)
        return Reply(f"{conversation.ref} is in {code(name)} mode.", {"mode": name})

    def model(self, tx: Tx, ask: Ask) -> Reply:
        conversation, agent, wanted = self._subject(tx, ask)
        chosen = conversation.model
        if wanted:
            if not _MODEL.fullmatch(wanted):
                raise Unclear(f"{code(wanted)} is not a model's name. Try `!model sonnet`.")
            chosen = None if wanted.lower() == "default" else wanted
            conversations.change(tx, conversation.id, model=chosen)
            tx.notify("conversation", conversation.id)
        name = chosen or agent.model
        text = f"{conversation.ref} uses {code(name) if name else 'the default model'}."
        return Reply(text, {"model": name})

    def compact(self, tx: Tx, ask: Ask) -> Reply:
        conversation, _, rest = self._subject(tx, ask)
        if rest:
            raise Unclear("`compact` takes only a conversation, as in `!compact c12`.")
        if conversation.memory is None:
            raise Unclear("There is nothing to compact yet.")
        arrival = replace(ask.at(conversation), kind="compact", conversation_id=conversation.id)
        inbox.add(tx, arrival)
        return Reply(f"{conversation.ref} will be compacted once its work in hand is done.")

    def spend(self, tx: Tx, ask: Ask) -> Reply:
        if ask.said.text:
            return self._lift(tx, ask.said.text)
        week, cap = spend.since(tx, spend.day(tx.now - 6 * DAY)), self.cap.today(tx)
        today, spent = [row for row in week if row.day == spend.day(tx.now)], spend.today(tx)
        lead = f"Today: {dollars(spent)}{'' if cap is None else f' of {dollars(cap)}'}."
        if ask.here and not ask.anywhere:
            in_all = spend.in_conversation(tx, ask.here.id)
            lead += f" This conversation, in all: {dollars(in_all)}."
        lists = {
            "By day": _totals(week, lambda row: row.day),
            "Today, by agent": _totals(today, lambda row: row.agent),
            "Today, by conversation": _totals(today, lambda row: f"c{row.conversation_id}"),
        }
        data = {"today": spent, "cap": cap, "rows": list(map(vars, week))}
        return Reply(paragraphs(lead, sections(lists)), data)

    def rules(self, tx: Tx, ask: Ask) -> Reply:
        def rule(grant: Grant) -> str:
            given_in = conversations.find(tx, grant.conversation_id)  # Unknown, for "always".
            shown = ask.may_show(given_in.channel if given_in else "")
            return code(clipped(grant.rule, 200)) if shown else "a rule (ask me in a DM)"

        grants = decisions.all_grants(tx)
        lines = [
            f"- `g{each.id}` {rule(each)} for {code(self.fleet.title(each))}"
            f"{f' in c{each.conversation_id}' if each.conversation_id else ''}, "
            f"by {literal(each.author)}"
            for each in grants
        ]
        text = "\n".join(["**Standing approvals** (`revoke g1` ends one)", *lines])
        data = {"rules": list(map(vars, grants))}
        return Reply(text if lines else "There is no standing approval.", data)

    def revoke(self, tx: Tx, ask: Ask) -> Reply:
        wanted = ask.said.text.lower()
        found = [each.id for each in decisions.all_grants(tx) if wanted in ("all", f"g{each.id}")]
        if not found:
            raise Unclear(
                "Name a standing approval that `!rules` lists, as in `revoke g1`, or `all`."
            )
        return Reply(f"Revoked {counted(decisions.revoke(tx, *found), 'standing approval')}.")

    def _apply(self, tx: Tx, conversation_id: int, **rights: str | None) -> None:
        """To its session, and to its workers: they have no more rights than it has."""
        conversations.change(tx, conversation_id, **rights)
        tx.notify("conversation", conversation_id)
        mode = self.mode_of(conversations.get(tx, conversation_id))
        for errand in errands.open_for(tx, conversation_id):
            self._bind(tx, conversations.get(tx, errand.worker_id), mode)

    def _bind(self, tx: Tx, worker: Conversation, ceiling: str) -> None:
        """The approval of an earlier plan would lift a worker out of plan mode, so it lapses."""
        mode = worker.chosen_mode if ceiling == "plan" else worker.mode
        self._apply(tx, worker.id, ceiling=ceiling, mode=mode)

    def _lift(self, tx: Tx, text: str) -> Reply:
        if not (amount := _AMOUNT.fullmatch(text)):
            raise Unclear("Give today's cap in dollars, as in `!spend 40`.")
        if self.cap.daily is None:
            raise Unclear("There is no cap to move. Set one as `spend.daily_cap` in the settings.")
        self.cap.lift(tx, float(amount[1]))
        return Reply(f"Today's cap is {dollars(float(amount[1]))}.", {"cap": float(amount[1])})

    def _subject(self, tx: Tx, ask: Ask) -> tuple[Conversation, Offer, str]:
        named, rest = named_conversation(tx, ask.said.text)
        refuse_by_hand(conversation := named or ask.here)
        if conversation and not named and self.fleet.offer(conversation):
            conversation = going_on(tx, conversation, self.fleet, ask.said.author)
        if conversation is None or not (offer := self.fleet.offer(conversation)):
            raise ask.needs_conversation()
        return conversation, offer, rest


def _peoples_workers_beside(tx: Tx, conversation: Conversation) -> list[Conversation]:
    opened = (each.worker_id for each in errands.all_open(tx) if each.caller_id is None)
    place = None if conversation.worker else (conversation.channel, conversation.thread)
    found = (conversations.get(tx, each) for each in opened)
    return [each for each in found if (each.channel, each.thread) == place]


def _totals(rows: Iterable[Spent], name: Callable[[Spent], str]) -> list[str]:
    totals: defaultdict[str, float] = defaultdict(float)
    for row in rows:
        totals[name(row)] += row.dollars
    return [f"{each}: {dollars(amount)}" for each, amount in totals.items()]
