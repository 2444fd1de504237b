"""The verbs for a team's machines: nodes and move."""

from dataclasses import dataclass
from typing import Any

from ...comms import control, handover
from ...comms.body import code
from ...comms.fleet import Fleet
from ...comms.outages.tracking import Outages
from ...queue import conversations, inbox, nodes, outages, tasks, turns, waits
from ...queue.conversations import DESK, Conversation
from ...queue.store import Tx
from ..verbs import first_word
from .ask import LINES_ALONE, Ask, Reply, Unclear, listed, named_conversation, sections

ALONE = "This bot is one machine. With `store.url` set to PostgreSQL, it can be several."


@dataclass(frozen=True)
class Nodes:
    fleet: Fleet
    tracking: Outages

    def nodes(self, tx: Tx, ask: Ask) -> Reply:
        if not self.fleet.shared:
            return Reply(ALONE, {"nodes": []})
        if not ask.said.text:
            return Reply(words(found := report(tx)), {"nodes": found})
        word, name = first_word(ask.said.text.lower())
        if word != "forget" or not (node := nodes.every(tx).get(name)):
            raise Unclear("Name one that `!nodes` lists, as in `!nodes forget old-laptop`.")
        if node.alive(tx.now):
            raise Unclear(f"{code(name)} is running. Stop wakeline there first.")
        waiting = inbox.backlog(tx, *inbox.UNFINISHED)
        if refs := dict.fromkeys(f"c{e.conversation_id}" for e in waiting if e.node == name):
            where = listed([*refs][:20])
            raise Unclear(f"Messages in {where} wait for it. `!move` or `!stop` each first.")
        schedules = [
            wait.ref
            for wait in waits.every(tx, "schedule")
            if conversations.get(tx, wait.conversation_id).node == name
        ]
        if schedules:
            raise Unclear(
                f"{listed(schedules[:20])} would run there. `!unschedule` each, or `!move` its "
                "conversation, first."
            )
        self._forget(tx, name)
        return Reply(f"Forgot {code(name)}. A reply in one of its threads starts afresh elsewhere.")

    def move(self, tx: Tx, ask: Ask) -> Reply:
        named, wanted = named_conversation(tx, ask.said.text.lower())
        if not self.fleet.shared:
            raise Unclear(ALONE)
        if not (old := named or ask.here):
            raise ask.needs_conversation()
        if old.ended_at:
            raise Unclear(f"{old.ref} has ended, or has been moved already.")
        if old.worker or old.desk:
            raise Unclear(f"{old.ref} is tied to its machine. `!stop {old.ref}` ends its work.")
        agent, node = self._target(tx, old, wanted, ask.said.author)
        new = handover.move(tx, old, agent, node)
        text = (
            f"{old.ref} goes on as {new.ref}, with {code(agent)} on {code(node)}, from a summary. "
            f"Its files stay on {code(old.node)}."
        )
        return Reply(text, {"conversation": new.ref, "node": node})

    def _forget(self, tx: Tx, name: str) -> None:
        """Leave nothing that would wait for it for ever."""
        busy = [each for each in control.busy(tx, None) if each.node == name]
        control.stop(tx, busy, as_of=tx.now)
        for conversation in busy:
            tasks.hand_back(tx, conversation.id)
        for turn in turns.all_open(tx):
            if turn.node == name:
                turns.end(tx, turn)
        for outage in outages.failing(tx):
            if outage.node == name:
                self.tracking.recover(tx, outage)
        nodes.remove(tx, name)
        conversations.abandon(tx, name)

    def _target(self, tx: Tx, old: Conversation, wanted: str, who: str) -> tuple[str, str]:
        places = [
            (agent, node.name)
            for agent in self.fleet.agents(who)
            for node in self.fleet.offering(agent, [who])
            if node.alive(tx.now) and node.name != old.node
            if agent == old.agent or not conversations.live_at(tx, old.channel, old.thread, agent)
        ]
        fitting = [place for place in places if (wanted or old.agent) in place]
        if not fitting:
            choices = listed(dict.fromkeys(f"!move {old.ref} {node}" for _, node in places))
            cure = f"Try {choices}." if choices else "`!nodes` lists them."
            raise Unclear(f"No other live node has {code(wanted or old.agent)} for you. {cure}")
        fitting = [place for place in fitting if place[0] == old.agent] or fitting
        best = self.fleet.best(tx, [self.fleet.nodes[node] for _, node in fitting], [who])
        return next(place for place in fitting if place[1] == best)


def report(tx: Tx) -> list[dict[str, Any]]:
    return [
        {
            "node": node.name,
            "state": "up" if node.alive(tx.now) else node.absence,
            "leads": node.leads and node.alive(tx.now),
            "slack": node.slack,
            "owner": node.owner,
            "agents": [name for name in node.offers if name != DESK],
            "last_seen": None if node.alive(tx.now) else node.lease_until,
        }
        for node in nodes.every(tx).values()
    ]


def words(found: list[dict[str, Any]]) -> str:
    return sections({"Nodes": [*map(node_line, found)]}, LINES_ALONE)


def node_line(each: dict[str, Any]) -> str:
    slack = {"no tokens": "agents only", "deaf": "cannot hear Slack"}.get(each["slack"])
    state = ", ".join(filter(None, [each["state"], each["leads"] and "leads", slack]))
    return f"{code(each['node'])} ({state}): {listed(each['agents'])}"
