"""Random failures, recoveries, restarts and waits, on the real store and rules."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.agents.session import Trouble
from wakeline.comms.fleet import Fleet
from wakeline.comms.outages.pager import Pager
from wakeline.comms.outages.tracking import Outages
from wakeline.comms.policy import DeliveryPolicy, OutagePolicy
from wakeline.queue import outbox
from wakeline.queue.nodes import Node, Offer
from wakeline.queue.store import open_store

PAGE_AFTER, HEALTHY_AFTER, PROBE_EVERY = 120, 300, 60
ALONE = Node(name="here", offers={"main": Offer(account="one")})
TROUBLE = Trouble("login", "expired", "Log in.")

steps = st.lists(
    st.tuples(
        st.sampled_from(["fail", "mend", "restart", "wait"]),
        st.sampled_from([0, 1, 30, 119, 120, 121, 299, 300, 361, 700]),
    ),
    max_size=14,
)


@dataclass
class World:
    now: float = 0.0
    broken_since: float | None = None
    mended_at: float | None = None


async def live(store, pager, world, seconds, said):
    """Run the outage loop for that long, jumping from one wake-up to the next."""
    tracking, end = pager.outages, world.now + seconds
    while True:
        to_probe, soon = await store.run(pager.review)
        if to_probe:
            failure = None if world.broken_since is None else tracking.failure("main", TROUBLE)
            await store.run(tracking.probed, "main", failure)
            continue
        for post in await store.run(outbox.in_state, "pending"):
            await store.run(outbox.change, post.id, state="posted")
            if post.kind == "page":
                assert said[-1:] != ["page"], "paged twice"
                assert world.broken_since is not None, "paged for what was over"
            if post.kind == "recovery":
                assert said[-1:] == ["page"], "a recovery without a page"
                assert world.broken_since is None and world.now - world.mended_at >= HEALTHY_AFTER
            said += [post.kind] if post.kind != "edit" else []
        if (
            world.broken_since is not None
            and world.now - world.broken_since >= PAGE_AFTER + PROBE_EVERY
        ):
            assert said[-1:] == ["page"], "it outlasted page_after and went unpaged"
        if world.now >= end:
            return
        world.now = min(end, world.now + (soon or seconds))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(steps=steps)
async def test_each_outage_has_one_page_and_one_recovery(empty_file, steps):
    world, said = World(), []
    policy = OutagePolicy(page_after=PAGE_AFTER, healthy_after=HEALTHY_AFTER)
    with (
        TemporaryDirectory() as folder,
        open_store(shutil.copy(empty_file, Path(folder, "db")), "here", lambda: world.now) as store,
    ):
        for step, seconds in [*steps, ("mend", PROBE_EVERY + HEALTHY_AFTER)]:
            # Each step gets new rules, which know only what the store does.
            tracking = Outages(Fleet(ALONE), policy, DeliveryPolicy())
            if step == "fail":
                if world.broken_since is None:
                    world.broken_since = world.now
                for _ in range(2):
                    await store.run(tracking.fail, tracking.failure("main", TROUBLE))
            elif step == "mend" and world.broken_since is not None:
                world.broken_since, world.mended_at = None, world.now
            elif step == "restart":
                world.now, seconds = world.now + seconds, 0
            await live(store, Pager(tracking, {}, None, None), world, seconds, said)
    assert said == ["page", "recovery"] * (len(said) // 2)
