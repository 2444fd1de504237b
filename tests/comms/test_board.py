"""The board, workers, waits and the watchdog's rule, on the real store with no session."""

import os
import subprocess
import sys
from datetime import datetime
from types import SimpleNamespace

import pytest

from wakeline.agents.processes import Process
from wakeline.agents.session import Record, Result, ToolError
from wakeline.agents.sightings import Sighting
from wakeline.bot.commands.ask import Unclear
from wakeline.bot.commands.when import terms
from wakeline.comms import workspace
from wakeline.comms.board import advance, runnable
from wakeline.comms.planning import Deliver, Sleep
from wakeline.comms.policy import BoardPolicy, WatchdogPolicy
from wakeline.comms.waiting import next_run, watch_builds
from wakeline.comms.watchdog import Case, _Look, remedy
from wakeline.queue import conversations, errands, inbox, restoring, tasks, waits
from wakeline.queue.tasks import Drive
from wakeline.sandbox.slack import DM, YOU


@pytest.fixture
def settings():
    return {
        "agents": {
            "main": {"cwd": "shop", "may_delegate_to": ["bold"]},
            "bold": {"cwd": "shop", "permission_mode": "acceptEdits", "may_delegate_to": ["main"]},
            "other": {"cwd": "shop"},
        },
        "board": {"most_wakes": 12},
        "workers": {"most": 3},
    }


@pytest.fixture
async def thread(desk):
    """A thread whose conversation, c1, is in the middle of a turn."""
    thread = desk.mention("ship it")["ts"]
    await desk.push()
    desk.order = await desk.begin()
    return thread


async def tool(desk, name, by=1, **arguments):
    return await desk.bot.toolbox.call(f"marker-{by}", name, arguments)


async def track(desk, *cards, by=1):
    return await tool(desk, "track_tasks", by, tasks=list(cards))


async def ends(desk, order, text="So far, so good.", outcome="answered"):
    await desk.settle(order, Record("taken", Result(frozenset(), outcome, text)))
    await desk.run(desk.bot.feed.review)
    await desk.post()


async def woken(desk, conversation=1):
    order = await desk.begin(conversation)
    return order, await desk.prompt(order)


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


@pytest.mark.parametrize(
    ("case", "quiet_for", "expected"),
    [
        pytest.param(Case(False, False), 9999, "leave", id="it owes nothing"),
        pytest.param(Case(False, True), 599, "leave", id="not quiet for long"),
        pytest.param(Case(False, True), 600, "nudge", id="background work has gone quiet"),
        pytest.param(Case(False, True, nudged=True), 9999, "leave", id="one nudge"),
        pytest.param(
            Case(False, True, nudged=True, awaited=True), 600, "tell", id="a stuck worker"
        ),
        pytest.param(Case(True, False), 600, "recover", id="a hung turn"),
        pytest.param(Case(True, False, in_tool=True), 19 * 60, "leave", id="a long, quiet command"),
        pytest.param(Case(True, False, excused=True), 9999, "leave", id="it waits for a person"),
    ],
)
def test_remedy(case, quiet_for, expected):
    assert remedy(case, quiet_for, WatchdogPolicy()) == expected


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


async def test_a_workers_long_answer_wakes_its_caller_once_and_stays_reachable(desk, thread):
    await tool(desk, "delegate", task="Count the sheep")
    await ends(desk, desk.order, "Handed over.")
    order, brief = await woken(desk, 2)
    assert "Count the sheep" in brief and "reply" not in brief
    await ends(desk, order, "x" * 16_000 + "the end")
    for _ in range(2):
        await desk.plan(2)
    order, prompt = await woken(desk)
    assert len(order.messages) == 1 and "[truncated" in prompt and "the end" not in prompt
    assert await tool(desk, "read_answer", worker="c2", offset=16_000) == "the end"
    await ends(desk, order, "A hundred.")
    assert [each.splitlines()[0] for each in desk.replies(thread)] == ["Handed over.", "A hundred."]
    assert (await desk.run(conversations.get, 2)).ended_at
    assert "the end" in "".join([await desk.command("workers c2", channel=DM), *desk.said(DM)])


@pytest.mark.parametrize(
    ("outcome", "text", "why"),
    [
        ("answered", " ", "without a word"),
        ("refused", "I will not.", "could not go on"),
        ("failed", "oops", "broke off"),
    ],
)
async def test_a_worker_that_gives_no_answer_is_reported(desk, thread, outcome, text, why):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    while await desk.run(errands.all_open):
        desk.clock.ahead += 60
        if isinstance(order := await desk.plan(2), Deliver):
            await ends(desk, order, text, outcome)
    prompt = (await woken(desk))[1]
    assert "gave no answer" in prompt and why in prompt and len(desk.replies(thread)) == 1


async def test_workers_are_bounded_and_have_no_more_rights_than_their_caller(desk, thread):
    await tool(desk, "delegate", task="one", agent="bold")
    assert desk.bot.roster.mode((await desk.begin(2)).conversation) == "default"
    await tool(desk, "delegate", by=2, task="two")
    assert desk.bot.roster.mode((await desk.begin(3)).conversation) == "default"
    with pytest.raises(ToolError, match="2 deep"):
        await tool(desk, "delegate", by=3, task="three")
    await tool(desk, "delegate", task="three")
    with pytest.raises(ToolError, match="3 workers are open"):
        await tool(desk, "delegate", task="four")


@pytest.mark.parametrize(("target", "told"), [("c2", True), ("c1", False)])
async def test_a_stopped_worker_is_reported_unless_its_caller_is_stopped_too(
    desk, thread, target, told
):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    await desk.command(f"stop {target}", channel=DM)
    assert await desk.run(errands.all_open) == []
    assert isinstance(await desk.plan(), Deliver) == told


async def test_a_persons_worker_answers_in_their_thread(desk):
    await desk.command("!delegate bold: count the sheep", channel=DM)
    await ends(desk, await desk.begin(), "A hundred.")
    await desk.plan()
    await desk.post()
    assert desk.said(DM)[1] == "**count the sheep**\n\nA hundred.\nbold · c1"


async def test_a_hook_can_answer_for_a_worker_and_the_first_answer_wins(desk, thread, api):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    await desk.begin(2)
    said = [
        ("nobody", "stray"),
        ("memory-2", " "),
        ("memory-2", "x" * 70_000),
        ("memory-2", "first"),
        ("memory-2", "second"),
    ]
    statuses = [
        await api({"session_id": who, "text": text}, route="mod/answer") for who, text in said
    ]
    assert statuses == [204, 400, 413, 204, 204]
    assert (
        await api({"session_id": "memory-2", "text": "hi"}, token=None, route="mod/answer") == 401
    )
    assert (await woken(desk))[1].endswith("has answered:\n\nfirst")


async def test_waits_end_with_their_file_their_process_their_time_or_their_deadline(
    rig, desk, thread
):
    process = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    for what in (
        {"path": "built"},
        {"pid": process.pid},
        {"seconds": 60},
        {"path": "never", "deadline": 120},
    ):
        await tool(desk, "wait_for", **what, note="look")
    await ends(desk, desk.order)
    await desk.bot.watcher.step()
    assert await desk.plan() == Sleep()
    for happen, expected in [
        ((rig.workspace / "built").touch, "built exists. Your note was: look"),
        (lambda: process.communicate(b"\n"), "has ended"),
        (lambda: setattr(desk.clock, "ahead", 61), "the time has come"),
        (lambda: setattr(desk.clock, "ahead", 121), "the deadline has passed"),
    ]:
        happen()
        await desk.bot.watcher.step()
        assert expected in await desk.answer(expected)
    await desk.post()
    assert desk.replies(thread)[1:] == ["the deadline has passed"], "only the last word is posted"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("in 90 min do it", "2027-03-26 11:30"),
        ("9:00 do it", "2027-03-27 08:00"),
        ("at 2027-04-01 09:00 America/New_York do it", "2027-04-01 13:00"),
        ("\u201c0 9 * * mon\u201d do it", "2027-03-29 07:00"),
        ('"0 9 30 2 *" do it', "not a time"),
        ("25:00 do it", "not a time"),
        ("2020-01-01 09:00 do it", "has passed"),
        ("09:00 Mars/Olympus do it", "not a time zone"),
        ("tomorrow do it", "Say when"),
        ("In 2 weeks do it", "2027-04-09 10:00"),
        ("in 1h 30m, do it", "2027-03-26 11:30"),
        ("in 2 months do it", "Say how long"),
        ("in 2h", "Say when"),
        ("9:00 PM do it", "2027-03-26 20:00"),
        ("tomorrow at 12am do it", "2027-03-26 23:00"),
        ("tomorrow 12:30pm do it", "2027-03-27 11:30"),
        ("today 9am do it", "has passed"),
        ("9 do it", "Say when"),
        ("9999-12-31 23:59 Pacific/Midway do it", "Say when"),
        ("9:00 asia/tokyo do it", "2027-03-27 00:00"),
        ("9:00 PST do it", "not a time zone"),
        ("9:00 on Monday do it", "`on Monday` is part of the time"),
        ("in 1 hour and 30 minutes do it", "2027-03-26 11:30"),
        ("in 1 day, 2 hours and 30 min do it", "2027-03-27 12:30"),
        ("in 2 days at 9am do it", "`at 9am` is part of the time"),
        ("9am March 3 do it", "`March 3` is part of the time"),
        ("9am on 2027-04-01 do it", "is part of the time"),
        ("9am next week do it", "`next week` is part of the time"),
        ("9am mon-fri do it", "`mon` is part of the time"),
        ("9am pt do it", "not a time zone"),
        ("9am (PST) do it", "not a time zone"),
        ("9am pacific do it", "not a time zone"),
        ("9am New York time do it", "not a time zone"),
        ("9am (UTC) do it", "2027-03-27 09:00"),
        ("9am pst do it", "not a time zone"),
        ("9:00 UTC +2 do it", "not a time zone"),
        ("9:00 +02:00 do it", "not a time zone"),
        ("9:00 every day do it", "`every` is part of the time"),
    ],
)
def test_when_a_schedule_is_for(written, expected):
    now = datetime.fromisoformat("2027-03-26 10:00Z").timestamp()
    try:
        found = terms(written, "Europe/Berlin", now)
    except Unclear as error:
        assert expected in str(error)
    else:
        assert (found.due_at, found.note) == (
            datetime.fromisoformat(f"{expected}Z").timestamp(),
            "do it",
        )


@pytest.mark.parametrize("text", ["Web/Api sync", "mark 3 done", "and then", "monitor 2 hosts"])
def test_a_request_that_only_resembles_a_time_is_kept_whole(text):
    assert terms(f"in 2h {text}", "UTC", 0).note == text


async def test_runs_missed_during_downtime_merge_into_one(desk):
    assert "`w1`" in await desk.command('!schedule "0 * * * *" check the queue', channel=DM)
    for _ in range(2):
        desk.clock.ahead += 86400
        await desk.bot.watcher.step()
    assert (await desk.answer("All clear.")).count("check the queue") == 1
    await desk.post()
    assert desk.said(DM)[-1].startswith("All clear.")
    await desk.command("unschedule w1", channel=DM)
    assert await desk.run(waits.every) == []


def test_a_run_in_the_hour_that_repeats_is_not_due_again():
    second_ten_past_one = datetime.fromisoformat("2027-11-07 01:10-05:00").timestamp()
    tomorrow = datetime.fromisoformat("2027-11-08 01:30-05:00").timestamp()
    assert next_run("30 1 * * *", "America/New_York", second_ten_past_one) == tomorrow


async def test_a_schedule_runs_in_the_hand_started_session_that_it_was_made_for(desk):
    for name in ("shop", "production"):
        made = await desk.run(conversations.by_hand, DM, name, f"marker-{name}")
    await desk.run(waits.add, made.id, terms("in 1h commit and push", "UTC", desk.clock()))
    desk.clock.ahead += 3601
    await desk.bot.watcher.step()
    assert [each.title for each in await desk.run(inbox.backlog, "queued")] == ["production"]


async def test_a_folder_that_is_no_repository_is_watched_too(tmp_path):
    before = await workspace.state(tmp_path)
    assert await workspace.state(tmp_path) == before
    (tmp_path / "new").touch()
    assert await workspace.state(tmp_path) != before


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


@pytest.mark.parametrize(("deaths", "told"), [(1, "has answered:\n\nBuilt."), (4, "kept ending")])
async def test_a_worker_whose_session_has_gone_is_asked_to_finish(desk, thread, deaths, told):
    await tool(desk, "delegate", task="Build")
    await ends(desk, desk.order)
    for _ in range(deaths):
        await desk.answer("Started.", 2)
        await desk.run(desk.bot.planner.plan, 2, None)
    if await desk.run(errands.all_open):
        await desk.answer("Built.", 2)
        await desk.plan(2)
    assert told in (await woken(desk))[1]


async def test_a_worker_whose_board_stalls_is_reported_to_its_caller(desk, thread):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    order = await desk.begin(2)
    await track(desk, {"id": 1, "title": "Fix it"}, by=2)
    while await desk.run(errands.all_open):
        if isinstance(order, Deliver):
            await ends(desk, order, "Nearly there.")
        desk.clock.ahead += 1800
        order = await desk.plan(2)
    await desk.post()
    assert "gave no answer: **Fix it** has not moved" in (await woken(desk))[1]
    assert len(desk.replies(thread)) == 1


async def test_a_worker_that_fails_is_not_woken_again_and_its_own_workers_are_heard(desk, thread):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    order = await desk.begin(2)
    await tool(desk, "delegate", by=2, task="A part")
    await tool(desk, "wait_for", by=2, seconds=60)
    await ends(desk, order, "I will not.", "refused")
    await desk.plan(2)
    await desk.answer("The part is done.", 3)
    await desk.plan(3)
    assert await desk.run(waits.every) == [] and await desk.run(inbox.in_state, 2, "queued") == []
    assert "The part is done." in (await woken(desk))[1]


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


async def a_build_ends(desk, conversation=1):
    gone = Sighting(Process(os.getpid(), started=-1), "make", age=0, cpu=0, detached=True)
    await desk.run(watch_builds, conversation, [gone], WatchdogPolicy())
    for _ in range(2):
        await desk.bot.watcher.step()
        desk.clock.ahead += 4


async def test_a_worker_is_not_told_to_end_on_a_blank(desk, thread):
    await tool(desk, "delegate", task="Build")
    await desk.answer("Built.", 2)
    await a_build_ends(desk, 2)
    assert (await woken(desk, 2))[1].endswith("give your last message again.")


async def test_a_nudged_worker_is_not_told_to_end_on_a_blank(desk, thread):
    await tool(desk, "delegate", task="Start the server")
    await desk.answer("It is on port 8123.", 2)
    seat = SimpleNamespace(resumed=False, session=SimpleNamespace(busy=True), step="", heard_at=0)
    await desk.run(desk.bot.watchdog._treat, 2, seat, _Look(601, "", 0, 0), "npm run dev")
    assert "If all is well, give your last message again." in (await woken(desk, 2))[1]


async def test_an_agent_that_leaves_a_build_in_every_turn_is_not_woken_for_ever(desk, thread):
    order = desk.order
    for _ in range(13):
        await ends(desk, order, "")
        await a_build_ends(desk)
        order = await desk.plan()
    await desk.post()
    assert order == Sleep() and "After 12 wakes" in desk.replies(thread)[-1]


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


async def unfinished(desk):
    return [(each.title, each.owner_id) for each in await desk.run(tasks.unfinished)]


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


async def test_after_new_the_old_conversation_takes_on_nothing(desk, thread):
    await desk.command("!new", thread=thread)
    calls = {
        "track_tasks": {"tasks": [{"id": 1, "title": "Rewrite"}]},
        "delegate": {"task": "Rewrite"},
        "wait_for": {"seconds": 1, "note": "Rewrite"},
    }
    for name, arguments in calls.items():
        with pytest.raises(ToolError, match="has ended"):
            await tool(desk, name, **arguments)
    await ends(desk, desk.order)
    await a_build_ends(desk)
    assert await desk.plan() == Sleep()


@pytest.mark.parametrize("command", ["!tasks t1 open", "!tasks add c1 Test"])
async def test_work_for_an_ended_conversation_goes_to_the_next(desk, thread, command):
    await track(desk, {"id": 1, "title": "Test"})
    await desk.command("!new", thread=thread)
    await desk.command(command, thread=thread)
    assert await unfinished(desk) == [("Test", 2)]


@pytest.mark.sqlite
async def test_a_worker_that_a_restore_cuts_keeps_no_task(desk, thread):
    await tool(desk, "delegate", task="Migrate")
    await track(desk, {"id": 1, "title": "Migrate", "owner": "c2"})
    await desk.begin(2)
    await track(desk, {"id": 1, "title": "Drop the old table"}, by=2)
    await desk.run(restoring._close_all, next_run)
    assert await unfinished(desk) == [("Migrate", 1)]
    assert await desk.run(tasks.driven_owners) == []


async def test_a_worker_whose_brief_is_cancelled_does_not_start(desk, thread):
    await tool(desk, "delegate", task="Drop the old tables")
    brief = await desk.run(inbox.next_queued, 2)
    await desk.command(f"!cancel m{brief.id}", thread=thread)
    assert await desk.run(errands.all_open) == []
    assert "a person stopped it" in (await desk.run(inbox.next_queued, 1)).text


async def test_a_title_that_begins_like_a_priority_is_kept_whole(desk, thread):
    await desk.command("!tasks add Low disk space", thread=thread)
    assert await unfinished(desk) == [("Low disk space", 1)]


@pytest.mark.parametrize("afresh", [False, True])
async def test_a_persons_worker_keeps_to_the_threads_mode_and_worktree(desk, afresh):
    thread = desk.mention("bold: ship it")["ts"]
    await desk.command("!mode ask", thread=thread)
    await desk.run(conversations.change, 1, isolated=True, workspace="/own", branch="own")
    if afresh:
        assert "the work on `own` is kept" in await desk.command("!new", thread=thread)
    await desk.command("!delegate tidy up", thread=thread)
    worker = await desk.run(conversations.get, 2)
    assert (worker.agent, desk.bot.roster.mode(worker)) == ("bold", "default")
    assert worker.workspace == (None if afresh else "/own")


async def test_new_ends_the_conversation_that_a_schedule_began(desk, thread):
    for command in ("!schedule in 1m look", "!new"):
        await desk.command(command, thread=thread)
    desk.clock.ahead += 61
    await desk.bot.watcher.step()
    await desk.command("!new", thread=thread)
    assert (await desk.run(conversations.get, 2)).ended_at


async def test_a_task_that_a_worker_finished_is_its_callers_again(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await track(desk, {"id": 1, "title": "Fix", "owner": "c2"}, {"id": 1, "status": "done"})
    await desk.answer("Fixed.", 2)
    await desk.plan(2)
    await track(desk, {"id": 1, "status": "open"})
    assert await unfinished(desk) == [("Fix", 1)]


async def test_a_word_to_a_worker_does_not_give_it_its_callers_thread(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await desk.command("!wake c2 skip the slow ones", channel=DM)
    desk.slack.say("what has changed?", thread=thread)
    await desk.push()
    assert [each.conversation_id for each in await desk.messages("queued")] == [2, 1]


async def test_workers_follow_their_caller_into_plan_mode(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await desk.begin(2)
    await tool(desk, "delegate", by=2, task="Test")
    await desk.command("!mode plan", thread=thread)
    opened = [await desk.run(conversations.get, each) for each in (2, 3)]
    assert [*map(desk.bot.roster.mode, opened)] == ["plan", "plan"]


async def test_a_worker_whose_memory_overflows_is_told_its_task_again(desk, thread):
    await tool(desk, "delegate", task="Migrate the billing tables")
    await desk.answer("Building.", 2)
    await a_build_ends(desk, 2)
    await ends(desk, await desk.begin(2), "Prompt is too long", "overflowed")
    assert "Your task was:\nMigrate the billing tables" in (await woken(desk, 2))[1]


async def test_isolate_after_new_is_for_the_next_conversation(desk, thread):
    subprocess.run(["git", "init", "-q", desk.bot.roster.agents["main"].profile.cwd], check=True)
    await desk.command("!new", thread=thread)
    assert "c2 has its own worktree" in await desk.command("!isolate", thread=thread)
    assert (await desk.run(conversations.get, 2)).isolated
