"""The board and its drive, on the real store with no session."""

from types import SimpleNamespace

import pytest
from playing import ends, tool, track, unfinished, woken

from wakeline.agents.session import ToolError
from wakeline.comms.board import advance, runnable
from wakeline.comms.planning import Deliver, Sleep
from wakeline.comms.policy import BoardPolicy
from wakeline.queue import errands, tasks, waits
from wakeline.queue.tasks import Drive
from wakeline.sandbox.slack import DM, YOU


def task(id, status="open", priority="normal", parent=None, owner_id=1):
    return SimpleNamespace(
        id=id, name=str(id), status=status, priority=priority, parent=parent, owner_id=owner_id
    )


@pytest.mark.parametrize(
    ("board", "expected"),
    [
        pytest.param(
            [task(1, priority="low"), task(2), task(3, priority="urgent")],
            [3, 2, 1],
            id="by priority",
        ),
        pytest.param(
            [task(1), task(2, "working"), task(3)], [2, 1, 3], id="under way, then oldest"
        ),
        pytest.param(
            [task(1, "working"), task(2, priority="high")], [2, 1], id="priority comes first"
        ),
        pytest.param(
            [task(1, "waiting"), task(2, "done"), task(3, owner_id=2)], [], id="none to do"
        ),
        pytest.param([task(1), task(2, "waiting", parent="1")], [], id="a parent waits for a part"),
        pytest.param([task(1), task(2, "done", parent="1")], [1], id="and is then wrapped up"),
    ],
)
def test_runnable(board, expected):
    assert [each.id for each in runnable(board, owner_id=1)] == expected


@pytest.mark.parametrize(
    ("drive", "move", "after"),
    [
        pytest.param({"board_then": "old", "stalls": 3}, "wake", (0, None), id="progress"),
        pytest.param({}, "back off", (0, 130), id="none: wait half a minute"),
        pytest.param({"next_at": 101}, "back off", (0, 101), id="not yet"),
        pytest.param({"next_at": 100}, "wake", (1, None), id="now"),
        pytest.param({"stalls": 3}, "back off", (3, 1900), id="and at last half an hour"),
        pytest.param({"stalls": 4}, "stalled", (4, None), id="then ask a person"),
    ],
)
def test_advance(drive, move, after):
    found, drive = advance(
        Drive(conversation_id=1, **{"board_then": "now"} | drive), "now", 100, BoardPolicy()
    )
    assert (found, (drive.stalls, drive.next_at)) == (move, after)


async def test_a_board_with_no_progress_backs_off_and_asks_a_person_once(desk, thread):
    assert (await track(desk, {"id": 1, "title": "Fix it"})).endswith('Next: 1 "Fix it" (normal)')
    await ends(desk, desk.order, "On it.")
    gaps = []
    for _ in range(20):
        if isinstance(order := await desk.plan(), Deliver):
            assert "invent no work" in await desk.prompt(order)
            await ends(desk, order, "")
        elif order.seconds:
            gaps.append(round(order.seconds))
            desk.clock.ahead += order.seconds + 0.01
    await desk.post()
    assert gaps == [30, 120, 600, 1800]
    _, asked = desk.replies(thread)
    assert "**Fix it** has not moved in 5 wakes" in asked and set(desk.slack.pings) == {YOU}
    assert await desk.run(tasks.driven_owners) == []
    assert "Going on with the tasks" in await desk.command("wake", thread=thread)
    assert isinstance(await desk.plan(), Deliver)


async def test_an_agent_that_keeps_adding_tasks_is_stopped(desk, thread):
    order, number = desk.order, 0
    while isinstance(order, Deliver):
        number += 1
        await track(desk, {"id": number, "title": "More"})
        await ends(desk, order, f"Added {number}.")
        order = await desk.plan()
    await desk.post()
    assert number == 13 and len(desk.replies(thread)) == 2, "and its turns were not posted"
    assert "After 12 wakes" in desk.replies(thread)[1]


async def test_two_agents_that_hand_a_task_back_and_forth_share_the_bound(desk, thread):
    order, by, turns = desk.order, 1, 0
    while isinstance(order, Deliver):
        turns += 1
        card = {"id": turns, "title": "Yours", "owner": "bold" if by == 1 else "main"}
        await track(
            desk, card, *([{"id": turns - 1, "status": "done"}] if turns > 1 else []), by=by
        )
        await ends(desk, order)
        order = await desk.plan(by := 3 - by)
    assert turns == 13


async def test_a_waiting_task_asks_once_while_the_others_go_on(desk, thread):
    await track(
        desk, {"id": "a", "title": "Migrate", "priority": "high"}, {"id": "b", "title": "Docs"}
    )
    await tool(desk, "ask", question="Which database?", task="a")
    await ends(desk, desk.order)
    order, prompt = await woken(desk)
    assert 'b "Docs" (normal)' in prompt
    await track(desk, {"id": "b", "status": "waiting"})
    await ends(desk, order, "")
    assert [await desk.plan() for _ in range(3)] == [Sleep()] * 3
    await desk.post()
    card, _, waiting = desk.replies(thread)
    assert "Which database?" in card and waiting.count("**") == 2 and "Docs" in waiting
    desk.slack.say("staging", thread=thread)
    await desk.push()
    assert "The answer: staging" in await desk.answer()
    assert 'a "Migrate" (high)' in (await woken(desk))[1]


async def test_stop_pauses_the_drive_until_a_person_writes(desk, thread):
    await track(desk, {"id": 1, "title": "Fix it"})
    await ends(desk, desk.order)
    assert "tasks wait" in await desk.command("stop", thread=thread)
    desk.clock.ahead += 3600
    assert await desk.plan() == Sleep() and "(paused" in await desk.command("tasks", thread=thread)
    desk.slack.say("go on", thread=thread)
    await desk.push()
    await desk.answer()
    assert isinstance(await desk.plan(), Deliver)


async def test_people_add_reprioritise_and_cancel(desk):
    for text in ("!tasks add tidy up", "!tasks add high fix a &lt; b", "!tasks add low polish"):
        await desk.command(text, channel=DM)
    await desk.command("!tasks t3 urgent", channel=DM)
    await desk.command("!tasks t1 cancel", channel=DM)
    assert "no task `t9`" in await desk.command("!tasks t9 done", channel=DM)
    assert [line[:6] for line in (await desk.command("tasks", channel=DM)).splitlines()[1:]] == [
        "- `t3`",
        "- `t2`",
    ]
    assert "polish" not in await desk.command("!tasks")
    assert '"polish" (urgent)' in (await woken(desk))[1]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (
            "track_tasks",
            {"tasks": [{"id": 1, "title": "ok"}, {"id": 2, "status": "done"}]},
            "no task 2",
        ),
        ("track_tasks", {"tasks": [{"id": 1, "title": "a", "status": "finished"}]}, "'done'"),
        ("track_tasks", {"tasks": [{"id": 1, "title": "a", "parent": 1}]}, "part of itself"),
        ("track_tasks", {"tasks": [{"id": 1, "title": "a", "owner": "other"}]}, "main, bold"),
        ("ask", {"question": "?", "task": "9"}, "no task 9"),
        ("delegate", {"task": "a", "agent": "other"}, "main, bold"),
        ("delegate", {"task": "a", "isolated": True}, "git repository"),
        ("wait_for", {"pid": 1, "seconds": 1}, "exactly one"),
        ("wait_for", {"path": "/etc/shadow"}, "working folder"),
        ("wait_for", {"path": "x" * 300}, "too long"),
    ],
)
async def test_a_bad_call_says_what_to_do_and_changes_nothing(
    desk, thread, name, arguments, expected
):
    with pytest.raises(ToolError, match=expected):
        await tool(desk, name, **arguments)
    assert [await desk.run(each) for each in (tasks.unfinished, errands.all_open, waits.every)] == [
        []
    ] * 3


async def test_a_server_in_the_background_does_not_hold_up_the_board(desk, thread):
    await track(desk, {"id": 1, "title": "Fix it"})
    await ends(desk, desk.order, "The server is up.")
    order = await desk.plan(busy=True)
    assert isinstance(order, Deliver)
    await ends(desk, order, "The tests are running.")
    assert await desk.plan(busy=True) == Sleep(), "a wake that changed nothing is not repeated"


async def test_a_waiting_task_asks_while_its_owner_waits_for_something_else(desk, thread):
    await track(desk, {"id": 1, "title": "Pick a name", "status": "waiting"})
    await tool(desk, "wait_for", seconds=86400)
    await ends(desk, desk.order)
    await desk.plan()
    await desk.post()
    assert "Waiting for you: **Pick a name**" in desk.replies(thread)[-1]


async def test_a_result_is_posted_though_the_last_turn_says_nothing(desk, thread):
    desk.clock.ahead += 60  # Past the time at which the person wrote.
    await track(desk, {"id": 1, "title": "Count"})
    await ends(desk, desk.order, "On it.")
    await ends(desk, await desk.begin(), "There are a hundred.")
    desk.clock.ahead += 31
    await desk.plan()
    desk.clock.ahead += 31
    order = await desk.begin()
    await track(desk, {"id": 1, "status": "done"})
    await ends(desk, order, "")
    desk.clock.ahead += 900
    await desk.run(desk.bot.feed.review)
    await desk.post()
    assert "There are a hundred." in desk.replies(thread)[-1]


@pytest.mark.parametrize(
    ("agent", "card", "expected"),
    [
        ("bold", {"id": 2, "title": "Edit it all", "owner": "bold"}, "may do more"),
        ("bold", {"id": 1, "title": "Edit it all"}, "may do more"),
        ("other", {"id": 1, "title": "Edit it all"}, "cannot give work"),
    ],
)
async def test_the_board_lends_no_rights(desk, thread, agent, card, expected):
    desk.slack.say(f"{agent}: have a look", thread=thread)
    await desk.push()
    order = await desk.begin(2)
    await track(desk, {"id": 1, "title": "Look"}, by=2)
    await ends(desk, order)
    with pytest.raises(ToolError, match=expected):
        await track(desk, card)
    assert [each.title for each in await desk.run(tasks.unfinished)] == ["Look"]


async def test_writing_to_one_agent_ends_the_pause_of_another_in_the_thread(desk, thread):
    await track(desk, {"id": 1, "title": "Yours", "owner": "bold"})
    await ends(desk, desk.order)
    await desk.command("stop", thread=thread)
    assert await desk.run(tasks.driven_owners) == []
    desk.slack.say("go on", thread=thread)
    await desk.push()
    assert await desk.run(tasks.driven_owners) == [2]
    assert isinstance(await desk.plan(2), Deliver)


@pytest.mark.parametrize(
    ("afresh", "card", "expected"),
    [
        pytest.param(True, {"title": "Test", "status": "open"}, [("Test", 2)], id="after new"),
        pytest.param(True, {"title": "Test"}, [("Test", 2)], id="after new, with no status"),
        pytest.param(False, {"title": "Document"}, [("Document", 1)], id="with another title"),
        pytest.param(False, {"title": "Test"}, [], id="a task that is only repeated stays done"),
    ],
)
async def test_a_finished_tasks_id_can_be_used_again(desk, thread, afresh, card, expected):
    await track(desk, {"id": 1, "title": "Test", "status": "done"})
    await ends(desk, desk.order)
    if afresh:
        await desk.command("!new go on", thread=thread)
        await desk.begin(2)
    await track(desk, {"id": 1, **card}, by=2 if afresh else 1)
    assert await unfinished(desk) == expected


async def test_a_cancelled_task_takes_its_parts_with_it(desk, thread):
    parts = [{"id": each, "title": "Part", "parent": each - 1} for each in (2, 3)]
    await track(desk, {"id": 1, "title": "Migrate"}, *parts)
    assert await track(desk, {"id": 1, "status": "cancelled"}) == "Next: nothing."
    assert await unfinished(desk) == []


async def test_a_parked_message_holds_the_board_only_until_a_person_moves_on(desk, thread):
    await ends(desk, desk.order, "I will not.", "refused")
    assert "behind a parked message" in await desk.command("!tasks add migrate", thread=thread)
    assert await desk.plan() == Sleep()
    desk.slack.say("never mind that", thread=thread)
    await desk.push()
    await desk.answer()
    assert '"migrate"' in (await woken(desk))[1]


async def test_a_title_that_begins_like_a_priority_is_kept_whole(desk, thread):
    await desk.command("!tasks add Low disk space", thread=thread)
    assert await unfinished(desk) == [("Low disk space", 1)]
