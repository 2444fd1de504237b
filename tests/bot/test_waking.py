"""The machine sleeps while its owner writes from a phone. Then all falls due at once."""

import asyncio
import os
from dataclasses import replace

import pytest
from playing import ends, mid_turn

from wakeline.agents.processes import Process
from wakeline.agents.session import Asked, Trouble
from wakeline.agents.sightings import Sighting
from wakeline.bot.commands.ask import Ask, said_now
from wakeline.bot.slack.catchup import MOST_DISCARDS
from wakeline.comms.durations import DAY, HOUR
from wakeline.comms.outages.absence import SETTLING_IN
from wakeline.comms.policy import WatchdogPolicy
from wakeline.comms.waiting import watch_builds
from wakeline.queue import conversations, cursors, decisions, errands, facts, inbox, waits, watched
from wakeline.sandbox.slack import DM, YOU


@pytest.fixture
async def thread(desk, one_clock):
    thread = await mid_turn(desk, "hello")
    await ends(desk, desk.order)
    await desk.bot.catch_up.step()
    await desk.bot.vigil.step()
    return thread


async def overnight(desk, *said):
    """Each is a text and its place, written an hour apart. None is pushed."""
    for text, place in said:
        desk.clock.ahead += HOUR
        desk.slack.say(text, **({"channel": DM} if place == DM else {"thread": place}))
    desk.drop_events()
    desk.clock.ahead += 8 * HOUR
    await desk.bot.watcher.step()  # It needs no network, so it comes first.


async def catches_up(desk):
    await desk.bot.catch_up.step()
    await desk.bot.watcher.step()
    return [each.text for each in await desk.run(inbox.in_state, 1, "queued")]


@pytest.mark.parametrize("stop", ["stop all", "stop c1"])
async def test_a_stop_from_the_dm_covers_an_earlier_message_in_a_thread(desk, thread, stop):
    await overnight(desk, ("drop the tables", thread), (stop, DM))
    assert await catches_up(desk) == []


@pytest.mark.parametrize("typed", [True, False], ids=["typed", "a slash command"])
async def test_stop_all_on_waking_covers_what_has_yet_to_be_found(desk, thread, typed):
    asked = ("drop the tables", "!delegate drop the rest", "!new drop them all")
    await overnight(desk, *((text, thread) for text in asked))
    if typed:
        await desk.command("Stop All", channel=DM)
    else:
        await desk.run(desk.bot.commands.run, Ask("stop", said_now(YOU, "all", DM)))
    await catches_up(desk)
    assert await desk.run(inbox.backlog, "queued") == []
    assert (await desk.run(conversations.get, 1)).ended_at


async def test_stop_all_spares_what_is_written_after_it_though_this_clock_is_fast(desk):
    desk.clock.ahead += 180
    said = replace(said_now(YOU, "all", DM), written_at=desk.clock())
    await desk.run(desk.bot.commands.run, Ask("stop", said))
    desk.slack.say("do this instead", channel=DM)
    await desk.push()
    assert await desk.texts("queued") == ["do this instead"]


async def test_a_stop_here_spares_what_was_passed_to_another_conversation(desk, thread):
    await overnight(desk, ("!wake c1 ship it", DM))
    await desk.command("stop", channel=DM)
    assert await catches_up(desk) == ["ship it"]


async def test_a_stop_spares_a_worker_that_was_asked_for_later(desk, thread):
    await overnight(desk, ("stop all", thread), ("!delegate write the notes", DM))
    await catches_up(desk)
    assert len(await desk.run(errands.all_open)) == 1


async def test_the_mode_that_was_written_last_wins(desk, thread):
    await overnight(desk, ("!mode ask", thread), ("!mode c1 plan", DM), ("rework it", thread))
    await catches_up(desk)
    assert desk.bot.roster.mode((await desk.begin()).conversation) == "plan"


@pytest.mark.parametrize("failures", [0, 2])
async def test_a_no_under_a_card_beats_a_later_yes_in_the_dm(desk, thread, failures):
    desk.slack.say("clean up", channel=DM)
    await desk.push()
    await desk.begin(2)
    await desk.hear(2, Asked("id", "permission", "run a command", "rm -rf data"))
    await desk.post()
    desk.clock.ahead += HOUR
    desk.slack.say("no", channel=DM, thread=desk.slack.posts(DM)[-1]["ts"])
    await overnight(desk, ("go ahead", DM))
    for _ in range(failures):
        desk.slack.faults.fail("conversations.replies", status=503)
    for _ in range(1 + failures):
        await catches_up(desk)
    assert (await desk.run(decisions.find, 1)).allowed is False


@pytest.mark.parametrize(("said", "runs"), [("!unschedule w1", 0), ("stop", 1)])
async def test_a_missed_run_waits_for_what_was_said_before_it(desk, thread, said, runs):
    await desk.command("!schedule in 6h deploy", thread=thread)
    await overnight(desk, (said, thread))
    assert len(await catches_up(desk)) == runs


async def test_a_schedules_thread_is_read_first_however_many_there_are(desk, thread):
    await desk.command("!schedule in 78h deploy", thread=thread)
    desk.clock.ahead += 3 * DAY
    await catches_up(desk)
    desk.clock.ahead += 60
    await catches_up(desk)
    for number in range(40):
        await desk.run(cursors.watch, DM, f"{number}.0", latest=0, ours=True)
    await overnight(desk, ("!unschedule w1", thread))
    assert await catches_up(desk) == []


async def test_a_thread_that_keeps_failing_does_not_hold_up_the_rest(desk, thread):
    await overnight(desk, ("prod is down", DM))
    desk.slack.faults.fail("conversations.replies", status=503, times=99)
    for _ in range(MOST_DISCARDS + 1):
        await catches_up(desk)
    assert "prod is down" in await desk.texts()


async def test_a_pass_that_spans_a_sleep_skips_nothing_and_frees_earlier_runs(desk, thread):
    await desk.command("!schedule in 6h deploy", thread=thread)
    await overnight(desk)
    hold = desk.slack.faults.hold("conversations.replies")
    step = asyncio.create_task(desk.bot.catch_up.step())
    await hold.reached()  # The DM has been read, and the lid closes.
    await overnight(desk, ("fix the build", DM))
    await desk.bot.team.list_channels()  # As a node does while it does not lead.
    hold.release()
    await step
    await desk.bot.watcher.step()
    assert await desk.run(waits.every) == []
    await catches_up(desk)
    assert "fix the build" in await desk.texts()


async def test_time_in_which_the_store_failed_is_not_told_of_again_as_an_absence(desk, thread):
    desk.refuse_writes()
    await desk.bot.vigil.step()
    desk.clock.ahead += HOUR
    desk.refuse_writes(False)
    await desk.bot.watcher.step()
    await desk.bot.vigil.step()
    await catches_up(desk)
    await desk.post()
    assert "I was away" not in "".join(desk.said())


async def test_a_missed_run_does_not_wait_long_for_a_slack_that_is_down(desk, thread):
    await desk.command("!schedule in 6h deploy", thread=thread)
    await overnight(desk)
    for _ in range(int(SETTLING_IN // 60)):
        assert await desk.run(waits.every)
        desk.clock.ahead += 60
        await desk.bot.vigil.step()
        await desk.bot.watcher.step()
    assert len(await desk.run(inbox.in_state, 1, "queued")) == 1


async def test_schedules_and_silences_count_from_when_they_were_written(desk, thread):
    await overnight(desk, ("!schedule in 12h look", thread), ("!silence 8h", DM))
    await catches_up(desk)
    [wait] = await desk.run(waits.every)
    assert wait.due_at - desk.clock() == pytest.approx(3 * HOUR, abs=1)
    desk.clock.ahead += 1
    assert await desk.run(watched.in_force) == []


async def test_a_silence_that_is_over_when_it_is_found_says_so(desk, thread):
    await overnight(desk, ("!silence 1h", DM))
    await catches_up(desk)
    await desk.post()
    assert "was over before I read it" in desk.said(DM)[0]


async def test_a_beat_that_was_due_pages_nobody_whichever_loop_wakes_first(desk, thread):
    await desk.run(watched.put_beat, "backup", HOUR)
    desk.clock.ahead += 8 * HOUR
    await desk.run(desk.bot.pager.review)
    await desk.post()
    assert desk.said() == []


async def test_a_beat_that_was_due_in_a_short_restart_is_forgiven(desk):
    await desk.run(facts.put, "alive_at", desk.clock())
    await desk.run(watched.put_beat, "sync", 30)
    desk.clock.ahead += 40
    await desk.bot.vigil.step()
    assert [beat.forgiven for beat in await desk.run(watched.all_beats)] == [True]


async def test_a_beat_that_was_due_in_a_short_failure_of_the_store_is_forgiven(desk, thread):
    await desk.run(watched.put_beat, "sync", 30)
    desk.refuse_writes()
    await desk.bot.vigil.step()
    desk.clock.ahead += 40
    desk.refuse_writes(False)
    await desk.bot.watcher.step()
    await desk.bot.vigil.step()
    assert [beat.forgiven for beat in await desk.run(watched.all_beats)] == [True]


async def test_a_build_that_slept_too_is_still_watched(desk, thread):
    build = Sighting(Process.of(os.getpid()), "make", age=60, cpu=0, detached=True)
    await desk.run(watch_builds, 1, [build], WatchdogPolicy())
    await overnight(desk)
    await catches_up(desk)
    assert len(await desk.run(waits.every, "build")) == 1


@pytest.mark.parametrize(("before", "pages"), [(0, 0), (120, 1)])
async def test_failures_on_both_sides_of_a_sleep_are_no_long_outage(desk, thread, before, pages):
    await desk.command("fix the tests", thread=thread)
    rules = desk.bot.outages
    offline = rules.failure("main", Trouble("model", "Connection error.", "Check the network."))
    for seconds in (0, before / 2, before / 2, 8 * HOUR):
        desk.clock.ahead += seconds
        await desk.bot.vigil.step()
        await desk.run(rules.probed, "main", offline)
        await desk.run(desk.bot.pager.review)
    await desk.post()
    assert len(desk.said()) == pages and await desk.texts("queued") == ["fix the tests"]
