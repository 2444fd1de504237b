"""What every adapter promises, tried on the real agent behind each."""

import asyncio
from uuid import uuid4

import pytest

from wakeline.agents.session import Exited, MemoryLost, Record, StartFailed, Unasked, Verdict
from wakeline.sandbox.model import Tool

ADAPTERS = ["claude", "codex", "tmux", "cmux"]  # Fixtures of conftest.py that give a Stand.


@pytest.fixture(params=ADAPTERS)
def stand(request):
    return request.getfixturevalue(request.param)


def told(stand):
    """All that the model knew when it last spoke."""
    return str(stand.model.requests[-1].raw)


async def receipt(stand, talk, delivery):
    return (await stand.agent.record(talk.session.memory, delivery)).receipt


async def test_each_prompt_is_confirmed_answered_and_on_record(stand, until):
    talk = await stand.start()
    first, second = await talk.ask("one"), await talk.ask("two\n\n  lines ✓")
    assert (first.outcome, first.text) == ("answered", "You said: one")
    assert second.text == "You said: two\n\n  lines ✓"
    assert told(stand).count(stand.host.instructions) == 1
    await until(lambda: talk.rhythm[-2:] == ["Result", "Idle"])
    assert not talk.session.busy
    await talk.session.close()
    assert await receipt(stand, talk, *second.deliveries) == "taken"
    assert await receipt(stand, talk, str(uuid4())) == "absent"


async def test_a_prompt_attaches_no_file_and_runs_no_slash_command(stand):
    (stand.cwd / "diary").write_text("dear diary")
    talk = await stand.start()
    for prompt in (f"see @diary and @{stand.cwd}/diary", "/compact", "!touch x"):
        assert (await talk.ask(prompt)).text == f"You said: {prompt}"
    assert "dear diary" not in told(stand)


async def test_a_command_runs_if_allowed_and_a_denial_is_explained_and_answered(stand):
    append, log = stand.shell("echo ran >> log"), stand.cwd / "log"
    stand.reply(append, append, "Done.")
    talk = await stand.start()
    delivery = await talk.begin("go")
    asked = await talk.next()
    assert (asked.kind, asked.title, asked.shown) == (
        "permission",
        "run a command",
        "echo ran >> log",
    )
    assert talk.session.busy and not log.exists()
    talk.session.decide(asked.id, Verdict(True))
    assert (await talk.decide(False, reason="Not on prod.")).call == asked.call
    result = await talk.next()
    assert (result.deliveries, result.outcome, result.text) == ({delivery}, "answered", "Done.")
    assert "Not on prod." in told(stand)
    assert log.read_text() == "ran\n"
    assert talk.steps[0] and not talk.steps[-1]


async def test_a_pause_stops_changes_unasked_but_not_the_hosts_tools(stand):
    stand.host.paused = "Declare your intent first."
    stand.reply(Tool("mcp__wakeline__notify", {"text": "hi"}), stand.shell("touch x"), "Waiting.")
    talk = await stand.start()
    assert (await talk.ask("go")).text == "Waiting."
    assert stand.host.calls == [(talk.marker, "notify", {"text": "hi"})]
    assert "Told." in told(stand) and stand.host.paused in told(stand)
    assert not (stand.cwd / "x").exists()


async def test_a_stop_ends_the_turn_and_every_process(stand, carriers, until):
    stand.reply(stand.shell("touch x; sleep 60"), asyncio.Event())
    talk = await stand.start()
    await talk.begin("work hard")
    await talk.decide(True)
    await until(lambda: "sleep" in carriers(talk.marker))
    await talk.session.close()
    assert isinstance(await talk.next(), Exited)
    assert not carriers(talk.marker) and not talk.session.busy
    await talk.send("anybody there?")
    await talk.session.close()
    assert talk.events.empty()


async def test_a_turn_that_is_killed_is_on_record_and_its_memory_resumes(stand, carriers):
    stand.reply(stand.shell("touch x"), lambda request: f"Before: {request.history}")
    talk = await stand.start()
    delivery = await talk.begin("work hard")
    asked = await talk.next()
    async with asyncio.timeout(60):
        while stand.records_late and await receipt(stand, talk, delivery) != "taken":
            await asyncio.sleep(0.01)
    stand.kill(talk)
    assert await talk.next() == Unasked(asked.id)
    assert isinstance(await talk.next(), Exited)
    assert not carriers(talk.marker)
    assert await stand.agent.record(talk.session.memory, delivery) == Record("taken")
    resumed = await stand.start(talk.session.memory)
    assert "work hard" in (await resumed.ask("go on")).text
    assert not (stand.cwd / "x").exists()


async def test_a_memory_that_never_was_is_lost_and_holds_no_delivery(stand, marker, carriers):
    with pytest.raises(MemoryLost):
        await stand.agent.start(marker, str(uuid4()))
    assert not carriers(marker)
    assert await stand.agent.record(str(uuid4()), str(uuid4())) == Record("absent")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda stand: stand.configure(command=["/no/such/agent"]), "/no/such/agent"),
        (lambda stand: stand.cwd.rmdir(), "/work"),
        (lambda stand: stand.program("read line; echo out of luck >&2; exit 3"), "out of luck"),
        (lambda stand: stand.program("read line; sleep 600 & exit 0"), "exited"),
    ],
    ids=["no program", "no folder", "crash", "silent exit"],
)
async def test_a_failed_start_says_why_and_does_not_blame_the_memory(
    stand, marker, carriers, spoil, words
):
    spoil(stand)
    with pytest.raises(StartFailed, match=words) as failure:
        await stand.agent.start(marker, str(uuid4()))
    assert failure.value.trouble.cause == "spawn"
    assert not carriers(marker)
    assert (await stand.agent.probe()).cause == "spawn"


async def test_a_cancelled_start_leaves_nothing_behind(stand, marker, carriers, until):
    stand.program("sleep 600")
    starting = asyncio.create_task(stand.agent.start(marker, None))
    await until(lambda: "sleep" in carriers(marker))
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert not carriers(marker)
