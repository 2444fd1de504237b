"""Waits, builds and the watchdog's rule, on the real store with no session."""

import subprocess
import sys

import pytest
from playing import a_build_ends, ends, tool

from wakeline.comms import workspace
from wakeline.comms.planning import Sleep
from wakeline.comms.policy import WatchdogPolicy
from wakeline.comms.watchdog import Case, remedy
from wakeline.queue import waits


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


async def test_a_folder_that_is_no_repository_is_watched_too(tmp_path):
    before = await workspace.state(tmp_path)
    assert await workspace.state(tmp_path) == before
    (tmp_path / "new").touch()
    assert await workspace.state(tmp_path) != before


async def test_an_agent_that_leaves_a_build_in_every_turn_is_not_woken_for_ever(desk, thread):
    order = desk.order
    for _ in range(13):
        await ends(desk, order, "")
        await a_build_ends(desk)
        order = await desk.plan()
    await desk.post()
    assert order == Sleep() and "After 12 wakes" in desk.replies(thread)[-1]


async def test_processes_left_running_do_not_use_up_an_agents_waits(desk, thread):
    for pid in range(1, 11):
        await desk.run(waits.add, 1, waits.Terms(kind="build", note="serve", due_at=0, pid=pid))
    assert "Watching" in await tool(desk, "wait_for", seconds=60, note="check the deploy")
