import pytest

from wakeline.agents.session import Record, Result
from wakeline.comms import modes, progress
from wakeline.comms.planning import Deliver, Sleep
from wakeline.comms.policy import ProgressPolicy
from wakeline.queue import turns
from wakeline.sandbox.slack import DM


@pytest.fixture
def settings():
    return {"spend": {"daily_cap": 10}, "outage": {"page_after": 0}}


@pytest.mark.parametrize(
    ("chosen", "ceiling", "expected"),
    [
        (None, "acceptEdits", "acceptEdits"),
        ("plan", "acceptEdits", "plan"),
        ("acceptEdits", "default", "default"),
        ("planned", "acceptEdits", "acceptEdits"),
        ("planned", "plan", "default"),
    ],
)
def test_a_conversation_never_has_more_rights_than_its_agent(chosen, ceiling, expected):
    assert modes.effective(chosen, ceiling) == expected


async def test_mode_and_model_are_the_conversations_own(desk):
    assert "name one" in await desk.command("!mode plan")
    thread = desk.mention("hello")["ts"]
    assert "`ask` mode" in await desk.command("!mode", thread=thread)
    assert "raise that in the settings" in await desk.command("!mode accept edits", thread=thread)
    assert "not a mode" in await desk.command("!mode yolo", thread=thread)
    assert "not a model" in await desk.command("!model x; rm", thread=thread)
    await desk.command("!mode plan", thread=thread)
    await desk.command("!model c1 opus", channel=DM)
    conversation = (await desk.begin()).conversation
    assert (conversation.mode, conversation.model) == ("plan", "opus")


async def test_the_cap_holds_work_tells_once_and_can_be_raised(desk):
    async def review():
        for _ in range(2):
            await desk.run(desk.bot.pager.review)
            await desk.post(patience=3)

    thread = desk.mention("costly")["ts"]
    await desk.push()
    await desk.settle(
        await desk.begin(), Record("taken", Result(frozenset(), "answered", "Done.", cost=11))
    )
    desk.slack.say("more", thread=thread)
    await desk.push()
    assert await desk.plan() == Sleep()
    await review()
    [page] = desk.said()
    assert "cap of $10.00 is reached" in page and "Raise to $16.00" in page
    report = await desk.command("!spend", thread=thread)
    assert all(part in report for part in ("$11.00 of $10.00", "main: $11.00", "c1: $11.00"))
    await desk.command("!spend 16", channel=DM)
    await review()
    assert isinstance(await desk.plan(), Deliver) and len(desk.said()) == 1
    desk.clock.ahead += 86400
    assert "Today: $0.00 of $10.00" in await desk.command("!spend", channel=DM)


async def test_a_long_turn_has_one_progress_message_which_goes_when_it_ends(desk):
    async def after(seconds):
        desk.clock.ahead += seconds
        await desk.run(progress.review, ProgressPolicy())
        await desk.post(patience=3)
        return desk.replies(thread)

    thread = desk.mention("hello")["ts"]
    await desk.push()
    order = await desk.begin()
    assert await after(20) == []
    assert await after(10) == ["⏳ Thinking · 33 s\nStop"]
    await desk.run(turns.change, order.turn, step="Running the tests")
    assert await after(90) == ["⏳ Running the tests · 2 min\nStop"]
    await desk.settle(order, Record("taken", Result(frozenset(), "answered", "Done.")))
    assert await after(0) == ["Done."]


@pytest.mark.parametrize("next_comes", ["a message", "a schedule"])
async def test_new_keeps_the_mode_and_the_model(desk, next_comes):
    for command in ("!schedule in 1m look", "!mode plan", "!model haiku", "!new"):
        await desk.command(command, channel=DM)
    if next_comes == "a message":
        desk.slack.say("look", channel=DM)
        await desk.push()
    else:
        desk.clock.ahead += 61
        await desk.bot.watcher.step()
    fresh = (await desk.begin(2)).conversation
    assert (fresh.mode, fresh.model) == ("plan", "haiku")
