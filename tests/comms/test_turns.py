from types import SimpleNamespace

import pytest

from wakeline.agents.session import Record, Result
from wakeline.comms import handover, notes, seats
from wakeline.comms.planning import Recover, Sleep, Start
from wakeline.comms.policy import DeliveryPolicy
from wakeline.comms.retry import Fate, fate
from wakeline.queue import conversations, inbox, nodes, turns, waits
from wakeline.sandbox.slack import TEAMMATE, YOU

NOW = 20_000
FRESH = {"state": "sent", "taken": False, "attempts": 0, "resumes": 0, "failing_since": None}


@pytest.mark.parametrize(
    ("message", "setback", "expected"),
    [
        pytest.param({}, "absent", Fate("queued", False, 1, 0, NOW, NOW + 1), id="sent again"),
        pytest.param(
            {"attempts": 20, "failing_since": NOW - 10_799},
            "absent",
            Fate("queued", False, 21, 0, NOW - 10_799, NOW + 300),
            id="for three hours, five minutes apart at most",
        ),
        pytest.param(
            {"attempts": 40, "failing_since": NOW - 10_800},
            "absent",
            Fate("parked", False, 41, 0),
            id="and then parked",
        ),
        pytest.param(
            {"taken": True, "resumes": 1},
            "absent",
            Fate("queued", True, 1, 1, NOW, NOW + 1),
            id="a lost continuation is still a continuation",
        ),
        pytest.param(
            {"state": "confirmed", "resumes": 3},
            "absent",
            Fate("parked", False, 0, 3),
            id="an agent that keeps no record is not run for three hours",
        ),
        pytest.param({}, "cut", Fate("queued", True, 0, 1, None, NOW + 1), id="continued"),
        pytest.param({"resumes": 2}, "cut", Fate("queued", True, 0, 3, None, NOW + 4), id="thrice"),
        pytest.param({"resumes": 3}, "cut", Fate("parked", True, 0, 3), id="and no more"),
        pytest.param({"resumes": 3}, "excused", Fate("queued", True, 0, 3), id="outages are free"),
        pytest.param({}, "refused", Fate("parked", True, 0, 0), id="a refusal is not repeated"),
        pytest.param({}, "unknown", Fate("parked", False, 0, 0), id="only absent is sent again"),
    ],
)
def test_fate(message, setback, expected):
    assert fate(SimpleNamespace(**FRESH | message), setback, NOW, DeliveryPolicy()) == expected


async def test_messages_that_wait_go_together_in_written_order_with_their_authors(desk):
    thread = desk.mention("one")["ts"]
    await desk.push()
    desk.slack.say("two", thread=thread, user=TEAMMATE)
    desk.slack.say("three", thread=thread)
    for envelope in reversed(desk.slack.envelopes):
        await desk.bot.app.commit(envelope.payload)
    lines = [line.split(",")[0] for line in (await desk.answer()).splitlines() if line]
    assert lines == ["[you", "one", "[teammate", "two", "[you", "three"]


async def test_one_turn_takes_only_so_much(desk):
    thread = desk.mention("x" * 39_000)["ts"]
    for _ in range(3):
        desk.slack.say("x" * 39_000, thread=thread)
    await desk.push()
    assert len((await desk.begin()).messages) == 2


async def test_nothing_is_claimed_until_there_is_a_session(desk):
    desk.mention("hello")
    await desk.push()
    assert isinstance(await desk.run(desk.bot.planner.plan, 1, None), Start)
    assert await desk.texts("queued") == ["hello"]


async def test_a_taken_message_is_continued_under_a_new_id_and_not_sent_again(desk):
    desk.mention("deploy " + "details " * 100 + "the end")
    await desk.push()
    first = await desk.begin()
    await desk.settle(first, Record("taken"))
    desk.clock.ahead += 1
    second = await desk.begin()
    prompt = await desk.prompt(second)
    assert second.turn.id != first.turn.id
    assert "may already have run" in prompt and "deploy" in prompt and "the end" not in prompt


async def test_without_its_memory_the_agent_gets_a_taken_message_whole(desk):
    asked = desk.mention("deploy " + "details " * 100 + "the end")
    await desk.push()
    order = await desk.begin()
    await desk.settle(order, Record("taken"))
    await desk.run(handover.start_afresh, order.conversation, notes.MEMORY_LOST)
    desk.clock.ahead += 1
    prompt = await desk.answer()
    await desk.post()
    assert "may already have run" in prompt and "the end" in prompt
    assert "starts afresh" in desk.replies(asked["ts"])[0]


async def test_after_three_hours_it_is_parked_and_the_sender_is_told_once(desk):
    thread = desk.mention("one")["ts"]
    desk.slack.say("two", thread=thread)
    await desk.push()
    while not await desk.texts("parked"):
        await desk.settle(await desk.begin(), Record("absent"))
        desk.clock.ahead += (await desk.plan()).seconds or 0
    await desk.post()
    assert 3 * 3600 <= desk.clock.ahead <= 3 * 3600 + 300
    [note] = desk.replies(thread)
    assert "2 messages" in note and "3 h" in note and set(desk.slack.pings) == {YOU}


async def test_a_turn_is_settled_once(desk):
    asked = desk.mention("hello")
    await desk.push()
    order = await desk.begin()
    for _ in range(2):
        await desk.settle(order, Record("taken", Result(frozenset(), "answered", "hi")))
    await desk.post()
    assert desk.replies(asked["ts"]) == ["hi"]


async def test_a_turn_with_no_text_still_ends_visibly(desk):
    asked = desk.mention("hello")
    await desk.push()
    await desk.answer(" \n")
    await desk.post()
    assert "without a reply" in desk.replies(asked["ts"])[0]


async def test_a_store_of_one_machine_is_still_its_own_under_a_new_name(desk):
    desk.mention("hello")
    await desk.push()
    await desk.begin()
    await desk.bot.membership.join()
    desk.bot.store.node = "renamed"
    desk.bot.fleet.nodes["renamed"] = desk.bot.fleet.me
    assert (await desk.plan(), await desk.run(turns.ours)) == (Sleep(), [])
    await desk.run(nodes.inherit)
    assert isinstance(await desk.run(desk.bot.planner.plan, 1, None), Recover)


async def test_an_answered_message_cannot_be_queued_again(desk):
    desk.mention("hello")
    await desk.push()
    await desk.answer()
    with pytest.raises(ValueError, match="from answered to queued"):
        await desk.run(inbox.move, await desk.messages(), "queued")


async def test_background_work_whose_turn_fails_is_reported(desk):
    asked = desk.mention("build it")
    await desk.push()
    await desk.answer("Started.")
    await desk.run(desk.bot.settler.unprompted, 1, Result(frozenset(), "failed", "out of memory"))
    await desk.post()
    _, note = desk.replies(asked["ts"])
    assert "could not follow up" in note and "out of memory" in note


async def test_a_full_memory_is_left_for_a_new_one_with_a_handover(desk):
    thread = desk.mention("the word is plum")["ts"]
    await desk.push()
    await desk.answer()
    desk.slack.say("which word?", thread=thread)
    await desk.push()
    full = Result(frozenset(), "overflowed", "too long")
    await desk.settle(await desk.begin(), Record("taken", full))
    prompt = await desk.answer()
    await desk.post()
    assert "plum" in prompt and "which word?" in prompt
    assert "fresh session" in desk.replies(thread)[1]


async def test_a_message_for_an_agent_that_has_left_the_settings_is_parked(desk):
    asked = desk.mention("hello")
    await desk.push()
    await desk.run(conversations.change, 1, agent="retired")
    assert await desk.plan() == Sleep()
    await desk.post()
    assert await desk.texts("parked") == ["hello"]
    assert "no longer in the settings" in desk.replies(asked["ts"])[0]


async def test_without_its_worktree_a_conversation_waits_for_a_person(desk):
    asked = desk.mention("hello")
    await desk.push()
    await desk.run(conversations.change, 1, isolated=True)
    await desk.bot.planner.isolation.move(desk.bot.store, (await desk.plan()).conversation)
    await desk.post()
    assert await desk.texts("parked") == ["hello"]
    assert "could not make its worktree" in desk.replies(asked["ts"])[0]


async def test_a_restart_just_after_a_first_turn_spares_the_build_that_it_left(desk):
    desk.mention("build it")
    await desk.push()
    await desk.answer()  # No loop runs, so the pool has yet to describe the session.
    build = await desk.run(waits.add, 1, waits.Terms(kind="build", note="make", due_at=0, pid=1))
    assert await desk.run(seats.unneeded) == []
    await desk.run(waits.remove, build)
    assert [each.marker for each in await desk.run(seats.unneeded)] == ["marker-1"]
