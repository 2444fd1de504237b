import random
from collections import Counter
from datetime import datetime, time

import pytest

from wakeline.agents.session import Trouble
from wakeline.bot.commands.brief import last_due
from wakeline.comms.durations import DAY
from wakeline.comms.feed import ruling
from wakeline.comms.policy import FeedPolicy
from wakeline.queue import ledger
from wakeline.queue.ledger import Entry
from wakeline.queue.pings import Ping
from wakeline.sandbox.slack import DM, GENERAL, ONCALL, YOU


@pytest.fixture
def settings():
    return {"feed": {"brief_at": "09:00"}}


async def tell(desk, workspace, text, kind="update", conversation=None):
    await desk.run(ledger.news, kind, workspace, text, conversation)
    await after(desk, 0)


async def after(desk, seconds):
    desk.clock.ahead += seconds
    await desk.run(desk.bot.feed.review)
    await desk.post()


@pytest.mark.parametrize(
    ("kind", "last", "overtaken", "expected"),
    [
        pytest.param("update", None, False, "ping", id="its first word"),
        pytest.param("update", Ping("w", 101, "other"), False, "hold", id="inside 15 minutes"),
        pytest.param("update", Ping("w", 100, "other"), False, "ping", id="they are over"),
        pytest.param("question", Ping("w", 999, "other"), False, "ask", id="a real question"),
        pytest.param("question", Ping("w", 999, "same"), False, "repeat", id="the same again"),
        pytest.param("update", Ping("w", 0, "same"), False, "ping", id="the same much later"),
        pytest.param("question", None, True, "moot", id="already answered"),
    ],
)
def test_ruling(kind, last, overtaken, expected):
    entry = Entry(id=1, at=1000, kind=kind, text="same")
    assert ruling(entry, last, overtaken=overtaken, now=1000, policy=FeedPolicy()) == expected


@pytest.mark.parametrize(("now", "day"), [("2027-03-02 08:59", 1), ("2027-03-02 09:00", 2)])
def test_last_due(now, day):
    due = last_due(time(9), datetime.fromisoformat(now).timestamp())
    assert datetime.fromtimestamp(due) == datetime(2027, 3, day, 9)


async def test_what_was_held_back_is_folded_into_one_ping(desk):
    for step in range(4):
        await tell(desk, "shop", f"step {step}")
        await after(desk, 200)
    assert desk.said() == ["**shop**\n\nstep 0\ne1"]
    assert "held, because a workspace pings once in 15 min" in await desk.command(
        "why e3", channel=DM
    )
    await after(desk, 100)
    await after(desk, 3600)
    assert desk.said()[1:] == ["**shop**\n\nstep 3\nafter 2 earlier updates · e5"]
    assert (
        "folded" in (story := await desk.command("why e3", channel=DM)) and "update posted" in story
    )
    assert desk.slack.pings == []


async def test_a_question_is_posted_at_once_and_pings(desk):
    await tell(desk, "shop", "started")
    await tell(desk, "shop", "Which database, <!channel>?", "question")
    await tell(desk, "shop", "Which database, <!channel>?", "question")
    assert len(desk.said()) == 2 and "**shop** asks" in desk.said()[1]
    assert set(desk.slack.pings) == {YOU}


async def test_what_no_longer_matters_is_not_posted(desk):
    thread = desk.mention("hello")["ts"]
    await desk.push()
    desk.clock.ahead = 600
    for workspace, conversation in (("script", None), ("agent", 1)):
        await tell(desk, workspace, "first", conversation=conversation)
        await after(desk, 60)
        await tell(desk, workspace, "idle, waiting for you", conversation=conversation)
    await tell(desk, "script", "back at work", "resumed")
    desk.slack.say("go on", thread=thread, ts=f"{desk.clock() + 1:.6f}")
    await desk.push()
    await after(desk, 3600)
    assert (len(desk.said()), len(desk.replies(thread))) == (1, 1)


async def test_a_pass_posts_five_updates_and_one_summary(desk):
    for number in range(40):
        await desk.run(ledger.news, "update", f"job {number}", "done")
    await after(desk, 0)
    await tell(desk, "one more", "done")
    assert len(desk.said()) == 6 and "35 more workspaces" in desk.said()[-1]
    await after(desk, 60)
    assert len(desk.said()) == 7


async def test_the_brief_has_what_finished_what_needs_you_and_what_was_held_back(desk):
    desk.slack.say("private matter", channel=DM)
    await desk.push()
    await desk.answer()
    await tell(desk, "shop", "tests pass")
    await tell(desk, "shop", "deployed")
    await tell(desk, "api", "Drop the column?", "question")
    for _ in range(3):
        await desk.run(ledger.housekeeping, "A session was closed")
    brief = await desk.command("brief", channel=DM)
    for part in ("Drop the column?", "private matter", "deployed (1 update; `why e", "closed: 3"):
        assert part in brief
    assert "private matter" not in await desk.command("!brief", channel=GENERAL)


async def test_why_tells_a_messages_story_from_its_link(desk):
    asked = desk.mention("hello")
    await desk.push()
    await desk.run(
        desk.bot.outages.fail, desk.bot.outages.failure("main", Trouble("login", "", ""))
    )
    await desk.plan()
    await desk.run(desk.bot.outages.probed, "main", None)
    await desk.answer()
    desk.slack.faults.lose_response("chat.postMessage")
    await desk.post(patience=2)
    story = await desk.command(f"!why <{desk.bot.team.link(GENERAL, asked['ts'])}>", channel=DM)
    steps = [
        "queued",
        "held by o1",
        "o1 has recovered",
        "sent",
        "answered",
        "put off",
        "a search found",
    ]
    places = [story.index(step) for step in steps]
    assert places == sorted(places)
    assert "no record" in await desk.command(f"!why {GENERAL}:1.000001", channel=DM)


async def test_a_synthetic_fortnight_of_1500_events_makes_at_most_100_posts(desk):
    """The mix is in docs/on-call.md. Nobody answers the feed, which is the noisiest case."""
    chance, events = random.Random(14), []

    def scatter(count):
        return [chance.uniform(0, 13.8 * DAY) for _ in range(count)]

    events += [(at, "reply", number) for number, at in enumerate(scatter(16))]
    events += [(at, "question", number) for number, at in enumerate(scatter(10))]
    events += [(at, "housekeeping", 0) for at in scatter(1000)]
    for start in scatter(16):  # A workspace that reports every step of a ten-minute job.
        job = chance.randrange(4)
        events += [(start + step * 40, "update", job) for step in range(15)]
    for start in scatter(3):  # An outage, met again and again.
        events += [(start + step * 60, "failure", 0) for step in range(80)]
        events.append((start + 80 * 60, "recovery", 0))
    wake_ups = [(hour * 3600, "", 0) for hour in range(14 * 24)]
    wake_ups += [(at + 900, "", 0) for at, kind, _ in events if kind in ("update", "recovery")]
    failure = desk.bot.outages.failure("main", Trouble("model", "overloaded", "Wait."))

    def happen(tx, kind, number):
        match kind:
            case "housekeeping":
                ledger.housekeeping(tx, "A session was closed when idle")
            case "question":
                ledger.news(tx, "question", f"job {number % 4}", f"Question {number}?")
            case "update":
                ledger.news(tx, "update", f"job {number}", f"Step done at {tx.now}")
            case "failure":
                desk.bot.outages.fail(tx, failure)
            case "recovery":
                desk.bot.outages.probed(tx, "main", None)
        desk.bot.pager.review(tx)
        desk.bot.review_news(tx)

    unanswered = []
    for at, kind, number in sorted(events + wake_ups):
        desk.clock.ahead = at
        await desk.run(happen, kind, number)
        if kind == "reply":
            desk.mention(f"Request {number}")
            await desk.push()
            unanswered.append((len(await desk.messages()), number))
        if unanswered and not await desk.run(desk.bot.outages.holding, "main"):
            await desk.answer(f"Reply {unanswered[0][1]}.", unanswered.pop(0)[0])
        await desk.post()

    posts = [desk.slack.text_of(post) for post in desk.slack.posts()]
    count = Counter(line for post in posts if "The brief" not in post for line in post.splitlines())
    print(f"{len(events)} events, {len(posts)} posts")
    assert [count[f"Reply {number}."] for number in range(16)] == [1] * 16
    assert [count[f"Question {number}?"] for number in range(10)] == [1] * 10
    assert sum("Recovered" in post for post in posts) == 3
    assert sum("The brief" in post for post in posts) in (13, 14)
    assert len(events) > 1500 and len(posts) <= 100


async def test_the_same_question_after_going_back_to_work_is_a_new_one(desk):
    for kind in ("question", "resumed", "question"):
        await tell(desk, "shop", "Proceed?", kind)
    assert len(desk.said()) == 2


async def test_a_secret_is_masked_however_its_line_was_cut_or_escaped(desk):
    token = "ghp_" + "A1b2" * 9
    await tell(desk, "shop", f"used {token}")
    await tell(desk, "api", f"{'word ' * 20}{desk.slack.bot_token}")
    brief = await desk.command("brief", channel=DM)
    assert "used [masked]" in brief and "A1b2" not in brief and "xoxb" not in brief


async def test_a_summary_keeps_a_dms_news_out_of_the_feed(desk):
    desk.slack.say("draft the list", channel=DM)
    await desk.push()
    desk.clock.ahead += 3600  # Its news comes after what was written.
    for number in range(6):
        await desk.run(ledger.news, "update", f"job {number}", "halfway")
    await tell(desk, "the list", "Ada is on it", conversation=1)
    await after(desk, 60)
    assert "1 more workspace had news" in desk.said()[-1]
    assert "Ada" not in "".join(desk.said()) and "Ada" in desk.said(DM)[-1]


@pytest.mark.parametrize("end", ["an answer", "a stop"])
async def test_held_progress_is_not_posted_after_the_work_is_over(desk, end):
    desk.slack.say("deploy", channel=DM)
    await desk.push()
    desk.clock.ahead += 3600
    for text in ("Starting", "Halfway"):
        await tell(desk, "deploy", text, conversation=1)
        await after(desk, 61)
    await (desk.answer() if end == "an answer" else desk.command("stop", channel=DM))
    await after(desk, 900)
    assert "Starting" in desk.said(DM)[0] and "Halfway" not in "".join(desk.said(DM))


@pytest.mark.parametrize("command", ["!brief", "!why e1"])
async def test_a_scripts_news_shows_in_no_shared_channel_but_the_feeds(desk, command):
    await tell(desk, "hr", "The letter is ready")
    assert "The letter" in await desk.command(command, channel=ONCALL)
    assert "The letter" not in await desk.command(command, channel=GENERAL)
