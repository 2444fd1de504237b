"""Nodes: the processes that are one bot. Each holds its conversations for as long as its lease."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sqlalchemy import delete, select, update

from .store import Tx
from .tables import metadata, nodes

FOREVER = 1e15

Hearing = Literal["no tokens", "deaf", "connected"]


@dataclass(frozen=True, kw_only=True)
class Offer:
    """What other nodes need to know of an agent."""

    account: str
    host: str = ""
    permission_mode: str = "default"
    model: str | None = None
    allow: list[str] | None = None  # None: everyone on the bot's list.
    channels: list[str] = field(default_factory=list)

    def admits(self, people: Collection[str] | None) -> bool:
        return self.allow is None or (people is not None and set(people) <= set(self.allow))


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str
    offers: dict[str, Offer]  # The first is its default.
    run: str = ""  # Tells its process from any other of that name.
    owner: str | None = None
    sleeps: bool = False
    slack: Hearing = "connected"
    leads: bool = True  # It does what is done once for all.
    joined_at: float = 0.0
    since: float = 0.0  # It has held its lease without a break since then.
    lease_until: float = FOREVER

    @property
    def absence(self) -> str:
        """What it is said to be when it is not alive."""
        return "asleep" if self.sleeps else "away"

    @property
    def stint(self) -> str:
        """Names its unbroken time on the team. It and the others all know that, once it is over."""
        return f"{self.since:.6f}:{self.name}:"

    def alive(self, now: float) -> bool:
        return now < self.lease_until


_ALL = select(nodes).order_by(nodes.c.joined_at, nodes.c.name)


def every(tx: Tx) -> dict[str, Node]:
    """By name, oldest first."""
    return {node.name: node for node in tx.all(_node, _ALL)}


def put(tx: Tx, node: Node) -> None:
    tx.put(nodes, **asdict(node))


def remove(tx: Tx, name: str) -> None:
    tx.execute(delete(nodes).where(nodes.c.name == name))
    tx.notify("nodes")


def inherit(tx: Tx) -> None:
    """Take over all that any node has had. A SQLite store is one machine's, by whatever name."""
    for old in every(tx).keys() - {tx.node}:
        for table in metadata.tables.values():
            if "node" in table.c:
                tx.execute(update(table).where(table.c.node == old), node=tx.node)
        remove(tx, old)


def _node(offers: dict[str, dict[str, Any]], **rest: Any) -> Node:
    return Node(offers={name: Offer(**offer) for name, offer in offers.items()}, **rest)
