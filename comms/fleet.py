"""The nodes as this one last saw them: who leads, who offers which agent, and to whom."""

from collections import Counter
from collections.abc import Collection, Iterable

from ..queue import turns
from ..queue.conversations import DESK, Conversation
from ..queue.decisions import Grant
from ..queue.nodes import Node, Offer
from ..queue.store import Tx
from .body import code


class Barred(Exception):
    """An agent does not take that from this person. The text says so, as Markdown."""


def line_of_succession(nodes: Iterable[Node], now: float) -> list[Node]:
    """Those that could lead, best first. The lead changes hands only for a reason."""
    able = [node for node in nodes if node.alive(now) and node.slack != "no tokens"]
    return sorted(able, key=lambda node: (node.slack == "deaf", node.sleeps, not node.leads))


class Fleet:
    def __init__(self, me: Node, *, shared: bool = False) -> None:
        self.shared = shared
        self.name = me.name
        self.nodes = {me.name: me}  # Oldest first.

    @property
    def me(self) -> Node:
        return self.nodes[self.name]

    @property
    def has_choices(self) -> bool:
        """Whether people need to be told who has answered."""
        return self.shared or len(self.agents()) > 1

    def title(self, of: Conversation | Grant) -> str:
        return f"{of.agent} on {of.node}" if self.shared else of.agent

    def alive(self, name: str, now: float) -> bool:
        return name in self.nodes and self.nodes[name].alive(now)

    def leads(self, now: float) -> bool:
        return self.me.leads and self.me.alive(now)

    def leader(self, now: float) -> str | None:
        return next((n.name for n in self.nodes.values() if n.leads and n.alive(now)), None)

    def turn_to_page(self) -> int | None:
        """How many nodes would page ahead of this one, should the store fail. None: it does not."""
        line = line_of_succession(self.nodes.values(), now=0.0)
        able = [node.name for node in line if node.leads or not node.sleeps]
        return able.index(self.name) if self.name in able else None

    def offers(self, node: str) -> dict[str, Offer]:
        return self.nodes[node].offers if node in self.nodes else {}

    def offer(self, conversation: Conversation) -> Offer | None:
        """None if its agent has left the settings."""
        return self.offers(conversation.node).get(conversation.agent)

    def agents(self, person: str = "") -> list[str]:
        """Every agent's name. The first is that person's default."""
        offered = [
            (node, name) for node in self.nodes.values() for name in node.offers if name != DESK
        ]

        def rank(offer: tuple[Node, str]) -> tuple[bool, bool]:
            node, name = offer
            return not node.offers[name].admits([person]), node.owner != person

        return list(dict.fromkeys(name for _, name in sorted(offered, key=rank)))

    def admit(self, conversation: Conversation, people: Collection[str] | None) -> None:
        """Raises Barred. If its agent has left the settings, its node's usual list stands."""
        offer = self.offer(conversation) or self.offers(conversation.node).get(DESK)
        if offer and not offer.admits(people):
            raise _barred(conversation.agent)

    def offering(self, agent: str, people: Collection[str] | None) -> list[Node]:
        found = (node for node in self.nodes.values() if agent in node.offers)
        return [node for node in found if node.offers[agent].admits(people)]

    def choose(self, tx: Tx, agent: str, people: Collection[str] | None, near: str = "") -> str:
        """The node for a new conversation that `people`, or everyone, will steer. Raises Barred."""
        if not (able := self.offering(agent, people)):
            raise _barred(agent)
        return self.best(tx, able, people, near)

    def best(self, tx: Tx, able: list[Node], people: Collection[str] | None, near: str = "") -> str:
        """By these, in order: it is alive, `near`, their own, never asleep, least busy."""

        def rank(node: Node) -> tuple[bool, bool, bool, bool, int]:
            own = node.owner in (people or ())
            return not node.alive(tx.now), node.name != near, not own, node.sleeps, load[node.name]

        load = Counter(turn.node for turn in turns.all_open(tx)) if able[1:] else Counter()
        return min(able, key=rank).name


def _barred(agent: str) -> Barred:
    return Barred(
        f"{code(agent)} is only for certain people. Whoever runs it can change its `allow`."
    )
