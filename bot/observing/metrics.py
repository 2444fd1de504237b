"""`GET /metrics`. It is all worked out when asked for, from the store and the journal."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

from ...comms.spending import Cap
from ...queue import decisions, inbox, ledger, outages, outbox, sessions, spend, turns
from ...queue.store import Store, Tx
from .health import Health
from .journal import BOUNDS, Journal, Latencies

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class Family:
    """One metric. A name that ends in `_total` is a counter, and any other a gauge."""

    name: str
    help: str
    values: Mapping[str, float]  # By the value of its label; by "" if it has none.
    label: str = ""


@dataclass(frozen=True)
class Metrics:
    store: Store
    journal: Journal
    health: Health
    agents: Collection[str]
    cap: Cap

    async def page(self) -> bytes:
        # Imported here, so that a bot which is never scraped does not hold it in memory.
        from prometheus_client import generate_latest

        await self.journal.catch_up()
        families = await self.store.run(lambda tx: list(self._read(tx)))
        return generate_latest(_Collector(families, self.journal))

    def _read(self, tx: Tx) -> Iterator[Family]:
        problems = self.health.problems(tx)
        yield Family(
            "unhealthy",
            "1 while the bot is deaf or jammed, as /healthz says.",
            {name: name in problems for name in ("deaf", "jammed")},
            "problem",
        )
        yield from _queues(tx)
        failing = Counter(each.cause for each in outages.failing(tx))
        yield Family("outages", "Outages that have not recovered.", failing, "cause")
        yield Family(
            "suppressed_posts_total",
            "News that the feed did not post by itself.",
            ledger.suppressed(tx),
            "fate",
        )
        for name, text, things in (
            ("sessions", "Live agent sessions, spares included.", sessions.ours(tx)),
            ("turns", "Turns under way.", turns.all_open(tx)),
            ("open_decisions", "Decisions that wait for a person.", decisions.all_open(tx)),
        ):
            yield Family(name, text, {"": len(things)})
        spent = dict.fromkeys(self.agents, 0.0)
        for each in spend.since(tx, spend.day(tx.now)):
            spent[each.agent] = spent.get(each.agent, 0.0) + each.dollars
        yield Family("spend_today_dollars", "What turns have cost since midnight.", spent, "agent")
        cap = self.cap.today(tx)
        yield Family("spend_cap_dollars", "Today's cap on spend.", {} if cap is None else {"": cap})


def _queues(tx: Tx) -> Iterator[Family]:
    messages: dict[str, float] = dict.fromkeys(inbox.UNFINISHED, 0)
    for each in inbox.backlog(tx, *inbox.UNFINISHED):
        messages[each.state] += each.count
    yield Family("messages", "Messages that are not answered yet.", messages, "state")
    yield Family(
        "oldest_message_age_seconds",
        "How long the oldest message that no agent has taken has waited.",
        {"": inbox.longest_wait(tx)},
    )
    pending, parked = outbox.in_state(tx, "pending"), outbox.in_state(tx, "parked")
    posts = {"pending": len(pending), "parked": len(parked)}
    yield Family("posts", "Posts that are not sent yet.", posts, "state")
    yield Family(
        "oldest_post_age_seconds",
        "How long the oldest pending post has waited.",
        {"": max((tx.now - post.created_at for post in pending), default=0.0)},
    )


@dataclass(frozen=True)
class _Collector:
    families: list[Family]
    journal: Journal

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import (
            CounterMetricFamily,
            GaugeMetricFamily,
            HistogramMetricFamily,
        )

        for each in self.families:
            kind = CounterMetricFamily if each.name.endswith("_total") else GaugeMetricFamily
            metric = kind(f"wakeline_{each.name}", each.help, labels=each.label.split())
            for label, value in each.values.items():
                metric.add_metric([label], value)
            yield metric
        deliveries = HistogramMetricFamily(
            "wakeline_delivery_seconds", "From a message being stored to its agent taking it."
        )
        deliveries.add_metric([], *_buckets(self.journal.deliveries))
        posts = HistogramMetricFamily(
            "wakeline_post_seconds", "From a post being stored to its arrival.", labels=["kind"]
        )
        for name, latencies in self.journal.posts.items():
            posts.add_metric([name], *_buckets(latencies))
        yield from (deliveries, posts)


def _buckets(latencies: Latencies) -> tuple[list[tuple[str, float]], float]:
    bounds = (str(bound).replace("inf", "+Inf") for bound in BOUNDS)
    return list(zip(bounds, accumulate(latencies.counts), strict=True)), latencies.total
