import pytest

from wakeline.bot.settings import SlackSettings
from wakeline.bot.slack.catchup import CALLS_A_PASS, choose, reach
from wakeline.comms.body import Body
from wakeline.comms.durations import DAY
from wakeline.queue import outbox
from wakeline.queue.cursors import Cursor
from wakeline.sandbox.slack import BOT, DM, GENERAL, STRANGER


@pytest.fixture
async def old(rig):
    """A mention from before the bot's first start."""
    return rig.mention("ancient")


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        pytest.param((1, 2, 3), (1, 2, 3), id="few places are all read"),
        pytest.param((0, 30, 30), (0, 20, 10), id="older ones get turns"),
        pytest.param((30, 30, 2), (28, 0, 2), id="unread ones come first"),
        pytest.param((0, 5, 30), (0, 5, 25), id="older ones use what is left"),
    ],
)
def test_choose(sizes, expected):
    chosen = choose(*([kind] * size for kind, size in enumerate(sizes)))
    assert tuple(map(chosen.count, range(3))) == expected


@pytest.mark.parametrize(
    ("channel", "thread", "since", "expected"),
    [
        pytest.param(DM, "1.0", DAY, 60, id="a thread only overlaps its last scan"),
        pytest.param(GENERAL, "", DAY, DAY, id="a channel shows its recent parents"),
        pytest.param(DM, "", 120, DAY, id="so does a DM while the passes keep up"),
        pytest.param(DM, "", 121, 30 * DAY, id="after a gap, a DM shows a month of them"),
    ],
)
def test_reach(channel, thread, since, expected):
    cursor = Cursor(channel, thread, read_through=0, latest=0, ours=True, scanned_at=0)
    assert reach(cursor, since, SlackSettings(allow=[])) == expected


async def test_the_first_start_answers_nothing_old(old, desk):
    desk.slack.say("a reply makes the parent change", user=STRANGER, thread=old["ts"])
    await desk.push()
    await desk.bot.catch_up.step()
    assert await desk.texts() == []


async def test_it_finds_what_was_never_pushed_once_and_through_the_access_check(old, desk):
    known = desk.mention("pushed")["ts"]
    await desk.push()
    await desk.bot.catch_up.step()
    new = desk.mention("top level")["ts"]
    desk.slack.say("its follow-up", thread=new)
    desk.slack.say("in a known thread", thread=known)
    desk.mention("in an unknown thread", thread=old["ts"])
    desk.slack.say("direct", channel=DM)
    desk.mention("not allowed", user=STRANGER)
    for _ in range(3):
        await desk.bot.catch_up.step()
    await desk.push()
    assert await desk.texts() == [
        "pushed",
        "top level",
        "its follow-up",
        "in a known thread",
        "in an unknown thread",
        "direct",
    ]


async def test_a_pushed_event_does_not_hide_an_earlier_miss(desk, monkeypatch):
    monkeypatch.setattr("wakeline.bot.slack.catchup.OVERLAP", 0)
    await desk.bot.catch_up.step()
    thread = desk.mention("first")["ts"]
    await desk.push()
    desk.mention("missed at the top")
    desk.slack.say("missed in the thread", thread=thread)
    desk.drop_events()
    desk.mention("pushed at the top")
    desk.slack.say("pushed in the thread", thread=thread)
    await desk.push()
    await desk.bot.catch_up.step()
    assert len(await desk.texts()) == 5


async def test_a_scan_that_breaks_off_moves_no_cursor(desk, monkeypatch):
    monkeypatch.setattr("wakeline.bot.slack.catchup.OVERLAP", 0)
    thread = desk.mention("first")["ts"]
    await desk.push()
    desk.slack.page_size = 2
    for number in range(7):
        desk.slack.say(f"reply {number}", thread=thread)
    desk.slack.faults.hold("conversations.replies").release()  # The first page gets through.
    desk.slack.faults.fail("conversations.replies", status=503)
    await desk.bot.catch_up.step()
    assert await desk.texts() == ["first"]
    await desk.bot.catch_up.step()
    assert len(await desk.texts()) == 8


async def test_a_message_that_shows_late_in_history_is_still_found(desk):
    desk.slack.faults.history_lag = 600
    desk.mention("late")
    await desk.bot.catch_up.step()
    assert await desk.texts() == []
    desk.slack.faults.history_lag = 0
    await desk.bot.catch_up.step()
    assert await desk.texts() == ["late"]


async def test_a_reply_that_shows_later_than_its_parent_tells_of_it_is_still_found(desk):
    thread = desk.slack.say("the build is red", user=STRANGER)["ts"]
    desk.mention("late", thread=thread)
    shown = desk.bot.catch_up._web.messages

    async def lagging(channel, thread, **options):
        async for each in shown(channel, thread, **options):
            if "late" not in each["text"]:
                yield each

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(desk.bot.catch_up._web, "messages", lagging)
        await desk.bot.catch_up.step()
    assert await desk.texts() == []
    await desk.bot.catch_up.step()
    assert await desk.texts() == ["late"]


@pytest.mark.parametrize(
    "begun_by", ["!schedule in 72h go", "!delegate go", "page", "question", "update"]
)
async def test_a_first_reply_is_found_days_after_the_thread_began(desk, one_clock, begun_by):
    if begun_by.startswith("!"):
        await desk.command(f"<@{BOT}> {begun_by}")
    else:
        await desk.run(outbox.add, begun_by, GENERAL, "", Body("Look.").stored())
        await desk.post()
    post = desk.slack.posts(GENERAL)[-1]
    await desk.bot.catch_up.step()
    desk.clock.ahead += 2 * 86400
    await desk.bot.catch_up.step()
    desk.slack.say("roll it back", thread=post.get("thread_ts", post["ts"]))
    await desk.bot.catch_up.step()
    assert await desk.texts() == ["roll it back"]


@pytest.mark.parametrize(
    ("channel", "age"),
    [
        pytest.param(GENERAL, DAY / 2, id="in a channel, under what was recent when it left"),
        pytest.param(DM, 20 * DAY, id="in a DM, under an answer of weeks before"),
    ],
)
async def test_a_first_reply_is_found_after_a_weekend_away(desk, one_clock, channel, age):
    await desk.run(outbox.add, "answer", channel, "", Body("Deployed.").stored())
    await desk.post()
    desk.clock.ahead += age
    await desk.bot.catch_up.step()
    desk.clock.ahead += 3 * DAY
    desk.mention("roll it back", channel=channel, thread=desk.slack.posts(channel)[-1]["ts"])
    await desk.bot.catch_up.step()
    assert await desk.texts() == ["roll it back"]


async def test_old_threads_are_rotated_through_within_the_budget(desk):
    threads = [desk.mention(f"thread {number}")["ts"] for number in range(70)]
    await desk.push()
    for _ in range(3):
        await desk.bot.catch_up.step()
    desk.clock.ahead = 30 * 86400
    for thread in threads:
        desk.slack.say("a month later", thread=thread)
    for _ in range(3):
        desk.slack.calls.clear()
        await desk.bot.catch_up.step()
        assert (
            sum(call.method == "conversations.replies" for call in desk.slack.calls) <= CALLS_A_PASS
        )
    assert (await desk.texts()).count("a month later") == 70


async def test_the_mention_that_invited_the_bot_is_answered(desk):
    await desk.bot.catch_up.step()
    channel = desk.slack.add_channel("new", members={STRANGER})
    desk.mention("come in", channel=channel)
    desk.slack.channel(channel).members.add(BOT)
    await desk.bot.catch_up.step()
    assert await desk.texts() == ["come in"]


async def test_an_unreadable_thread_does_not_stop_the_rest(desk):
    gone, kept = desk.mention("gone")["ts"], desk.mention("kept")["ts"]
    await desk.push()
    desk.slack.delete(GENERAL, gone)
    desk.slack.say("missed", thread=kept)
    await desk.bot.catch_up.step()
    assert "missed" in await desk.texts()


async def test_a_stop_that_is_found_late_spares_what_was_written_after_it(desk):
    thread = desk.mention("before")["ts"]
    await desk.push()
    desk.slack.say("stop", thread=thread)
    desk.drop_events()
    desk.slack.say("after", thread=thread)
    await desk.push()
    await desk.bot.catch_up.step()
    assert (await desk.texts("cancelled"), await desk.texts("queued")) == (["before"], ["after"])


async def test_a_message_that_is_found_after_its_stop_does_not_run(desk):
    desk.slack.say("drop the table", channel=DM)
    desk.drop_events()
    await desk.command("stop", channel=DM)
    desk.clock.ahead = 60
    await desk.bot.catch_up.step()
    assert await desk.texts() == []


async def test_a_channel_that_keeps_failing_does_not_starve_the_others(desk):
    for channel in desk.bot.team.channels:
        desk.mention("missed", channel=channel)
    desk.slack.faults.fail("conversations.history")
    await desk.bot.catch_up.step()
    assert len(await desk.texts()) == len(desk.bot.team.channels) - 1
    await desk.bot.catch_up.step()
    assert len(await desk.texts()) == len(desk.bot.team.channels)


async def test_what_was_refused_does_not_run_once_its_author_is_allowed(desk):
    desk.mention("remove it all", user=STRANGER)
    await desk.push()
    desk.bot.settings.slack.allow.append(STRANGER)
    await desk.bot.catch_up.step()
    assert await desk.texts() == []


async def test_a_message_that_trips_a_fault_is_told_of_once_and_holds_up_no_other(desk):
    desk.bot.commands.handlers["spend"] = lambda tx, ask: 1 / 0
    for text in ("before", "!spend", "after"):
        desk.slack.say(text, channel=DM)
    for _ in range(2):
        await desk.bot.catch_up.step()
    await desk.post()
    [note] = desk.said(DM)
    assert "nothing was done" in note and await desk.texts("queued") == ["before", "after"]
