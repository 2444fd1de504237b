"""Outages on the real store, against the sandbox, with time passed by hand."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from wakeline.agents.session import Trouble
from wakeline.comms.body import Body
from wakeline.comms.outages.tracking import SLACK
from wakeline.comms.planning import Deliver, Sleep
from wakeline.queue import outages, outbox, watched
from wakeline.sandbox.paging import DeadMan, PagerDuty
from wakeline.sandbox.slack import BOT, DM, ONCALL, STRANGER, TEAMMATE, YOU

LOGIN = Trouble("login", "Token <!channel> expired", "Run `claude auth login`.")


@pytest.fixture
async def world(rig):
    """PagerDuty and a dead-man check, set up before the desk is."""
    async with AsyncExitStack() as stack:
        rig.pagerduty = await stack.enter_async_context(PagerDuty())
        rig.deadman = await stack.enter_async_context(DeadMan())
        rig.settings["pagerduty"] = {"url": rig.pagerduty.url}
        rig.env["PAGERDUTY_ROUTING_KEY"] = rig.pagerduty.routing_key
        rig.env["WAKELINE_DEADMAN_URL"] = rig.deadman.url
        yield rig


class Weather:
    """Passes time on a desk, with its agents' probes finding `trouble`."""

    def __init__(self, desk):
        self.desk, self.trouble, self.probes = desk, None, 0

    async def breaks(self, trouble=LOGIN):
        self.trouble = trouble
        await self.desk.run(
            self.desk.bot.outages.fail, self.desk.bot.outages.failure("main", trouble)
        )

    async def lasts(self, seconds):
        desk, bot = self.desk, self.desk.bot
        end = desk.clock.ahead + seconds
        while True:
            to_probe, soon = await desk.run(bot.pager.review)
            for needed in to_probe:
                await self._probe(needed)
            await desk.post()
            if not to_probe and desk.clock.ahead >= end:
                return
            if not to_probe:
                desk.clock.ahead = min(
                    end, desk.clock.ahead + min(soon or 30, max(30, seconds / 20))
                )

    async def _probe(self, needed):
        bot = self.desk.bot
        if needed == SLACK:
            await bot.prober.probe(SLACK)
        else:
            self.probes += 1
            failure = self.trouble and bot.outages.failure(needed, self.trouble)
            await self.desk.run(bot.outages.probed, needed, failure)


@pytest.fixture
def weather(desk):
    return Weather(desk)


def labels(post):
    actions = [block for block in post["blocks"] if block["type"] == "actions"]
    return [button["text"]["text"] for block in actions for button in block["elements"]]


async def test_a_blip_says_nothing(desk, weather):
    desk.mention("hello")
    await desk.push()
    await weather.breaks()
    await weather.lasts(100)
    assert await desk.plan() == Sleep()
    weather.trouble = None
    await weather.lasts(600)
    assert desk.slack.posts() == [] and isinstance(await desk.plan(), Deliver)


async def test_a_page_can_be_acted_on_and_is_edited_in_place(desk, weather):
    desk.mention("one")
    await desk.push()
    await weather.breaks()
    await weather.lasts(130)
    [page] = desk.slack.posts(ONCALL)
    for part in (
        "`main` cannot log in",
        "expired",
        "`claude auth login`",
        "On here since",
        "1 message held",
    ):
        assert part in desk.slack.text_of(page)
    assert labels(page) == ["Acknowledge", "Retry now"] and set(desk.slack.pings) == {YOU}

    desk.mention("two")
    assert await desk.command("!ack", user=TEAMMATE) == "Acknowledged o1."
    assert "teammate has already" in await desk.command("!ack o1")
    await weather.lasts(10)
    assert "2 messages held" in desk.said()[0] and "Acknowledged by teammate" in desk.said()[0]
    assert labels(page) == ["Retry now"]

    weather.trouble = None
    await weather.lasts(300)
    page_text, recovery = desk.said()
    assert "Resolved" in page_text and labels(page) == []
    assert "Recovered after 3 min" in recovery and "Resumed 2 held messages" in recovery


async def test_flaps_fold_into_one_outage_and_after_a_healthy_spell_it_pages_again(desk, weather):
    for _ in range(5):
        await weather.breaks()
        await weather.lasts(130)
        weather.trouble = None
        await weather.lasts(100)
    assert len(desk.said()) == 1
    await weather.lasts(120)
    await weather.breaks()
    await weather.lasts(130)
    assert ["Recovered" in each for each in desk.said()] == [False, True, False]


async def test_a_second_cause_behind_the_first_gets_its_own_page(desk, weather):
    await weather.breaks()
    await weather.lasts(130)
    weather.trouble = Trouble("model", "no network", "Wait.")
    await weather.lasts(70)
    assert [each.cause for each in await desk.run(outages.failing)] == ["login", "model"]
    weather.trouble = Trouble("credit", "balance too low", "Add credit.")
    await weather.lasts(300)
    assert [each.cause for each in await desk.run(outages.failing)] == ["credit"]
    assert sum("🚨 **`main` ran out of credit" in each for each in desk.said()) == 1


async def test_a_usage_limit_is_told_at_once_and_waits_for_its_reset(desk, weather):
    thread = desk.mention("hello")["ts"]
    await desk.push()
    reset = round(desk.clock()) + 5 * 3600
    await weather.breaks(Trouble("limit", "limit reached", "Wait.", until=reset))
    await weather.lasts(0)
    await desk.plan()
    await weather.lasts(5 * 3600 - 60)
    assert weather.probes == 0 and await desk.texts("queued") == ["hello"]
    assert all(f"<!date^{reset}^" in each for each in (*desk.said(), *desk.replies(thread)))
    weather.trouble = None
    await weather.lasts(70)
    assert weather.probes == 1 and isinstance(await desk.plan(), Deliver)


@pytest.mark.parametrize(("cause", "hours"), [("model", 3), ("login", 24)])
async def test_held_messages_are_parked_in_the_end(desk, weather, cause, hours):
    desk.mention("hello")
    await desk.push()
    await weather.breaks(Trouble(cause, "broken", "Mend it."))
    desk.clock.ahead += hours * 3600 - 100
    await weather.lasts(0)
    assert await desk.texts("parked") == []
    await weather.lasts(110)
    assert await desk.texts("parked") == ["hello"]


async def test_held_work_resumes_a_few_at_a_time(desk, weather):
    for number in range(7):
        desk.mention(f"message {number}")
    await desk.push()
    await weather.breaks()
    await desk.run(desk.bot.outages.probed, "main", None)
    starts = [message.next_try_at for message in await desk.messages()]
    assert [round(each - starts[0]) for each in starts] == [0, 0, 0, 1, 1, 1, 2]


async def test_a_silence_covers_planned_work_and_no_more(desk, weather, one_clock):
    assert "No page for `main` for 1 h" in await desk.command(
        "!silence 30m 30 min main", channel=DM
    )
    await weather.breaks()
    await weather.lasts(3500)
    assert desk.said() == [] and "Silenced" in await desk.command("status", channel=DM)
    assert "not paged: silenced by you" in await desk.command("why o1", channel=DM)
    for unclear in ("everything", "30"):
        assert "Say how long" in await desk.command(f"!silence {unclear}", channel=DM)
    assert "for anything" in await desk.command("!silence 1m all", channel=DM)
    assert "`backup` for 14 d" in await desk.command("!silence for 2 weeks backup", channel=DM)
    await weather.lasts(200)
    assert len(desk.said()) == 1


async def test_oncall_hands_over(desk, weather):
    assert await desk.command("!oncall", channel=DM) == "you is on call."
    assert "Name one person" in await desk.command("!oncall nobody", channel=DM)
    assert "cannot use" in await desk.command(f"!oncall <@{STRANGER}>", channel=DM)
    await desk.command("!oncall <!subteam^S0SRE|@sre>", channel=DM)
    desk.slack.pings.clear()
    await weather.breaks()
    await weather.lasts(130)
    assert set(desk.slack.pings) == {"S0SRE"}


async def test_a_page_that_nobody_acknowledges_goes_to_pagerduty_once(world, desk, weather):
    await weather.breaks()
    await weather.lasts(120 + 14 * 60)
    assert world.pagerduty.events == []
    world.pagerduty.lose_response()
    world.pagerduty.fail(500, times=2)
    await weather.lasts(3600)
    [incident] = world.pagerduty.incidents
    assert (incident.summary, incident.state) == ("main cannot log in", "triggered")
    await desk.command("!ack")
    assert incident.state == "acknowledged"
    weather.trouble = None
    await weather.lasts(300)
    assert [each.state for each in world.pagerduty.incidents] == ["resolved"]


async def test_with_slack_down_the_page_goes_round_it_and_slack_gets_a_summary(
    world, desk, weather
):
    desk.slack.faults.down = True
    await desk.bot.prober.probe(SLACK)
    await weather.breaks(Trouble("model", "no network", "Wait."))
    await weather.lasts(600)
    assert [each.summary for each in world.pagerduty.incidents] == ["Slack cannot be reached"]
    desk.slack.faults.down, weather.trouble = False, None
    await weather.lasts(400)
    [summary] = desk.said()
    assert "Over already, after 11 min" in summary and "Slack cannot be reached" in summary
    assert world.pagerduty.incidents[0].state == "resolved" and desk.slack.pings == []


@pytest.mark.parametrize("stored", [True, False], ids=["it was posted", "it was not"])
async def test_a_page_in_doubt_gets_a_recovery_or_becomes_a_summary(desk, weather, stored):
    faults = desk.slack.faults
    faults.lose_response("chat.postMessage") if stored else faults.fail("chat.postMessage")
    faults.fail("conversations.history", times=9)
    await weather.breaks()
    await weather.lasts(121)
    weather.trouble = None
    await weather.lasts(900)
    firsts = [each.split("**")[1] for each in desk.said()]
    assert firsts == (
        ["Resolved:", "Recovered after 3 min."] if stored else ["Over already, after 3 min:"]
    )


async def test_a_revoked_token_is_its_own_outage(world, desk, weather):
    desk.slack.faults.revoked = True
    await desk.bot.prober.probe(SLACK)
    await weather.lasts(130)
    assert "refuses the bot's token" in world.pagerduty.incidents[0].summary


async def test_a_queue_that_stands_still_pages_and_a_long_turn_does_not(desk, weather):
    thread = desk.mention("a long job")["ts"]
    await desk.push()
    await desk.run(desk.bot.settler.confirm, 1, (await desk.begin()).delivery)
    desk.slack.say("behind it", thread=thread)
    await desk.push()
    await weather.lasts(3600)
    assert desk.said() == []
    desk.mention("nobody takes this")
    await desk.push()
    await weather.lasts(1100)
    [page] = desk.said()
    assert "1 message not taken by an agent in 15 min" in page


async def test_a_missed_heartbeat_pages_once_and_the_next_beat_recovers(desk, weather):
    await desk.run(watched.put_beat, "backup", 300)
    await weather.lasts(440)
    assert desk.said() == []
    await weather.lasts(3000)
    await desk.run(watched.forgive_beats, desk.clock() - 60)  # A restart does not mend it.
    await weather.lasts(200)
    [page] = desk.said()
    assert "🚨 **`backup` missed its heartbeat" in page
    await desk.run(watched.put_beat, "backup", 300)
    await weather.lasts(130)
    assert "Recovered" in desk.said()[1]


async def test_a_long_absence_gets_one_note_and_blames_no_job(desk, weather):
    await desk.run(watched.put_beat, "backup", 300)
    await desk.bot.vigil.step()
    desk.mention("while you were out")
    desk.clock.ahead = 9 * 3600
    for _ in range(2):
        await desk.bot.vigil.step()
        await desk.bot.catch_up.step()
        await weather.lasts(60)
    [note] = desk.said()
    assert note.startswith("I was away for 9 h. I caught up on 1 message.")
    desk.clock.ahead += 300
    await desk.run(watched.forgive_beats, desk.clock() - 300)  # But only once.
    await weather.lasts(130)
    assert "missed its heartbeat" in desk.said()[1]


async def test_a_failing_store_pages_directly_and_stops_the_dead_man_ping(world, desk, weather):
    await desk.bot.vigil.step()
    desk.refuse_writes()
    desk.slack.faults.lose_response("chat.postMessage")
    for _ in range(40):
        await desk.bot.vigil.step()
        desk.clock.ahead += 30
    [page] = desk.said()
    assert "The store cannot be written" in page and set(desk.slack.pings) == {YOU}
    assert world.deadman.pings == [""] and len(world.pagerduty.incidents) == 1

    desk.refuse_writes(False)
    await desk.bot.vigil.step()
    await weather.lasts(130)
    page, recovery = desk.said()
    assert "Resolved" in page and "Recovered after 20 min" in recovery
    assert world.deadman.pings == ["", ""] and world.pagerduty.incidents[0].state == "resolved"


async def test_loops_that_failed_with_the_store_are_no_second_page(desk, weather):
    desk.bot.supervisor.failing["posting"] = "the disk is full"
    await weather.lasts(1)
    desk.refuse_writes()
    for seconds in (0, 600):
        desk.clock.ahead += seconds
        await desk.bot.vigil.step()
    desk.refuse_writes(False)
    await asyncio.gather(desk.bot.prober._step(), desk.bot.vigil.step())
    await weather.lasts(300)
    page, recovery = desk.said()
    assert "The store cannot be written" in page and "Recovered" in recovery


async def test_a_watch_that_fails_by_itself_does_not_hold_up_other_pages(desk, monkeypatch):
    vigil = desk.bot.vigil
    desk.refuse_writes()
    await vigil.step()
    desk.refuse_writes(False)
    monkeypatch.setattr(watched, "forgive_beats", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await vigil.step()
    await asyncio.wait_for(vigil.until_well(), 10)


async def test_the_watch_on_a_failing_store_does_not_wake_itself(desk):
    vigil = desk.bot.vigil
    await desk.bot.supervisor.close()  # So that the test takes its steps.
    vigil.start()
    desk.refuse_writes()
    for woken in (True, False):
        vigil._bell._rung.clear()
        await vigil.step()
        assert vigil._bell._rung.is_set() == woken


async def test_a_rate_limit_delays_the_stores_page_no_longer_than_it_asks(desk):
    desk.refuse_writes()
    desk.slack.faults.rate_limit("chat.postMessage", retry_after=0)
    for seconds in (0, 120, 1):
        desk.clock.ahead += seconds
        await desk.bot.vigil.step()
    [page] = desk.said()
    assert "The store cannot be written" in page


async def test_two_blips_do_not_add_up_to_the_time_between_them(desk, weather):
    for _ in range(5):
        await weather.breaks()
        weather.trouble = None
        await weather.lasts(100)
    assert desk.said() == []


async def test_a_page_that_its_channel_refuses_goes_to_the_first_person(desk, weather):
    desk.slack.channel(ONCALL).members.remove(BOT)
    await weather.breaks()
    await weather.lasts(130)
    weather.trouble = None
    await weather.lasts(300)
    page, recovery = desk.said(DM)
    assert "cannot log in" in page and "Recovered" in recovery and YOU in desk.slack.pings


async def test_a_page_waits_behind_no_other_post(desk, weather):
    desk.slack.faults.fail("chat.postMessage")
    desk.slack.faults.fail("conversations.history", times=99)
    await desk.run(outbox.add, "report", outbox.ONCALL, "", Body("in doubt").stored())
    await weather.breaks()
    await weather.lasts(130)
    assert ["cannot log in" in each for each in desk.said()] == [True]


async def test_a_crowd_of_silent_jobs_is_one_page(desk, weather):
    for number in range(300):
        await desk.run(watched.put_beat, f"job{number}", 60)
    await weather.lasts(600)
    [page] = desk.said()
    assert "300 jobs" in page


async def beat(desk, *names, every=60):
    for name in names:
        await desk.run(watched.put_beat, name, every)


async def test_a_job_that_dies_long_after_a_crowd_has_its_own_page(desk, weather):
    await beat(desk, *"abcde")
    await beat(desk, "soon", every=600)
    await beat(desk, "later", every=1200)
    await weather.lasts(1600)
    crowd, own = desk.said()
    assert "6 jobs" in crowd and "`later` missed" in own


async def test_an_old_crowd_that_flaps_pages_nobody_again(desk, weather):
    for seconds in (1200, 400):
        await beat(desk, *"abcde")
        await weather.lasts(seconds)
    assert len(desk.said()) == len(await desk.run(outages.failing)) == 1


async def test_with_no_way_to_page_the_dead_man_ping_stops(world, desk, weather):
    desk.slack.faults.down = True
    world.pagerduty.fail(400)
    await desk.bot.prober.probe(SLACK)
    await weather.lasts(130)
    await desk.bot.vigil.step()
    assert world.deadman.pings == []
