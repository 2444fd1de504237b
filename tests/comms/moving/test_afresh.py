"""What `new` leaves to the old conversation, and what goes to the next."""

import subprocess

import pytest
from playing import a_build_ends, ends, looks_stuck, tool, track, unfinished

from wakeline.agents.session import Asked, ToolError
from wakeline.comms.planning import Sleep
from wakeline.queue import conversations, errands, waits
from wakeline.sandbox.slack import DM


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


async def test_new_ends_the_conversation_that_a_schedule_began(desk, thread):
    for command in ("!schedule in 1m look", "!new"):
        await desk.command(command, thread=thread)
    desk.clock.ahead += 61
    await desk.bot.watcher.step()
    await desk.command("!new", thread=thread)
    assert (await desk.run(conversations.get, 2)).ended_at


async def test_isolate_after_new_is_for_the_next_conversation(desk, thread):
    subprocess.run(["git", "init", "-q", desk.bot.roster.agents["main"].profile.cwd], check=True)
    await desk.command("!new", thread=thread)
    assert "c2 has its own worktree" in await desk.command("!isolate", thread=thread)
    assert (await desk.run(conversations.get, 2)).isolated


async def test_new_ends_waits_and_workers_but_not_what_people_asked(desk, thread):
    await tool(desk, "wait_for", seconds=3600, note="look at CI")
    await tool(desk, "delegate", task="Fix")
    desk.slack.say("and tag it", thread=thread)
    assert (await desk.command("!new", thread=thread)).startswith("Stopped.")
    assert await desk.run(waits.every) == await desk.run(errands.all_open) == []
    await ends(desk, desk.order)
    assert [each.text for each in (await desk.begin()).messages] == ["and tag it"]
    assert await desk.texts("cancelled") == []


@pytest.mark.parametrize(("chosen", "kept"), [("!mode plan", "plan"), ("!mode", None)])
async def test_a_plans_approval_lapses_with_new(desk, thread, chosen, kept):
    await desk.command(chosen, thread=thread)
    await desk.hear(1, Asked("id", "plan", "go ahead", "the plan"))
    await desk.post()
    await desk.command("yes", thread=thread)
    assert desk.bot.roster.mode(await desk.run(conversations.get, 1)) == "default"
    await desk.command("!new something else", thread=thread)
    assert (await desk.run(conversations.get, 2)).mode == kept


@pytest.mark.parametrize("under_an_old_message", [False, True])
async def test_a_mode_that_was_chosen_after_new_is_kept(desk, under_an_old_message):
    old = desk.slack.say("hello", channel=DM)["ts"]
    for command in ("!new", "!mode plan", "!new"):
        await desk.command(command, channel=DM)
    desk.slack.say("tidy up", channel=DM, thread=old if under_an_old_message else None)
    await desk.push()
    assert (await desk.begin(3)).conversation.mode == "plan"


async def test_new_stops_a_turn_whose_intent_nobody_approved(desk, thread):
    await tool(desk, "declare_intent", approach="Drop it", files=["a.sql"])
    assert (await desk.command("!new", thread=thread)).startswith("Stopped.")
    assert await desk.texts("cancelled") == ["ship it"]


async def test_a_verdict_that_is_found_with_new_reaches_the_turn_that_waits(desk, thread):
    card = await desk.hear(1, Asked("id", "permission", "run a command", "ls"))
    await desk.post()
    desk.slack.say("no", thread=thread)
    await desk.command("!new", thread=thread)
    order = await desk.plan(turn_id=desk.order.turn.id, awaited={card: "id"})
    assert not order.verdicts[card].allowed


async def test_new_keeps_an_answer_that_was_typed_just_before(desk, thread):
    await tool(desk, "ask", question="Which port?")
    await ends(desk, desk.order)
    desk.slack.say("8080", thread=thread)
    await desk.command("!new", thread=thread)
    assert "8080" in await desk.answer()


async def test_new_keeps_a_workers_answer_that_has_come(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await desk.answer("Fixed.", 2)
    await desk.plan(2)
    await desk.command("!new", thread=thread)
    await ends(desk, desk.order)
    assert "Fixed." in await desk.answer()


async def test_a_worker_opened_after_new_keeps_to_the_last_mode_chosen(desk, thread):
    for command in ("!new", "!mode plan", "!new", "!delegate tidy up"):
        await desk.command(command, thread=thread)
    assert desk.bot.roster.mode(await desk.run(conversations.get, 3)) == "plan"


async def test_the_watchdog_does_not_nudge_what_has_ended(desk, thread):
    await ends(desk, desk.order)
    await desk.command("!new", thread=thread)
    await looks_stuck(desk, 1)
    assert await desk.plan() == Sleep()
