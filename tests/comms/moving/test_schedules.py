"""When a schedule is for, and where it runs."""

from datetime import datetime

import pytest

from wakeline.bot.commands.ask import Unclear
from wakeline.bot.commands.when import terms
from wakeline.comms.waiting import next_run
from wakeline.queue import conversations, inbox, waits
from wakeline.sandbox.slack import DM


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
        ("9am Berlin time do it", "not a time zone"),
        ("9am beijing time do it", "not a time zone"),
        ("9am new york time do it", "not a time zone"),
        ("9am Moscow Standard Time do it", "not a time zone"),
        ("9am US Eastern time, do it", "not a time zone"),
        ("9am my time, do it", "2027-03-27 08:00"),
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


def test_a_request_may_speak_of_time():
    assert terms("9am Measure build time", "UTC", 0).note == "Measure build time"
    assert terms("9am UTC check time entries", "UTC", 0).note == "check time entries"
