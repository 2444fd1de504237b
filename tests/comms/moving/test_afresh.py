"""What `new` leaves to the old conversation, and what goes to the next."""

import subprocess

import pytest
from playing import a_build_ends, ends, tool, track, unfinished

from wakeline.agents.session import ToolError
from wakeline.comms.planning import Sleep
from wakeline.queue import conversations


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
