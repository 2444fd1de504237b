"""Images, joined prompts, models, compaction and cost, with the real Claude Code."""

import asyncio
import base64
import os
import signal
from uuid import uuid4

import pytest

from wakeline.agents.session import Exited, Image, Record, Result, Taken
from wakeline.sandbox.model import Tool

LOOK = Tool("Glob", {"pattern": "*"})
DOT = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PICTURE = [Image("image/png", DOT)]


async def compact(talk):
    delivery = str(uuid4())
    await talk.session.compact(delivery)
    assert await talk.next() == Taken(delivery)
    return await talk.next()


@pytest.fixture
def steered(claude, until):
    """Steer a turn while the model is thinking of the first of these replies."""

    async def steered(*replies, **manner):
        release = asyncio.Event()
        claude.reply(release, *replies)
        talk = await claude.start()
        first = await talk.begin("one")
        await until(lambda: claude.model.requests)
        second = await talk.send("two", steers=True, **manner)
        await talk.session.warm()  # Its reply shows that the prompt has been read.
        assert talk.events.empty()
        assert await claude.agent.record(talk.session.memory, second) == Record("absent")
        release.set()
        return talk, first, second

    return steered


async def test_images_reach_the_model_with_or_without_words(claude):
    talk = await claude.start()
    assert (await talk.ask("see", images=PICTURE * 2)).text == "You said: see"
    await talk.ask("and now?")
    assert await claude.recorded(talk, await talk.ask("", images=PICTURE))
    dot = ("image/png", DOT)
    assert [each.images for each in claude.model.requests] == [[dot, dot], [], [dot]]


async def test_a_prompt_that_steers_joins_the_turn_and_shares_its_result(claude, steered):
    talk, first, second = await steered(LOOK, "Both.", images=PICTURE)
    assert await talk.next() == Taken(second)
    result = await talk.next()
    assert result == Result(frozenset({first, second}), "answered", "Both.")
    assert claude.model.requests[1].steers == ["two"]
    assert claude.model.requests[1].images == [("image/png", DOT)]
    assert await claude.recorded(talk, result)


async def test_a_prompt_that_misses_the_turn_gets_its_own(claude, steered):
    talk, first, second = await steered("One.", "Two.")
    one, taken, two = [await talk.next() for _ in range(3)]
    assert one == Result(frozenset({first}), "answered", "One.")
    assert (taken, two) == (Taken(second), Result(frozenset({second}), "answered", "Two."))
    assert await claude.recorded(talk, one)
    assert await claude.recorded(talk, two)


async def test_a_joined_prompt_that_was_taken_is_on_record_after_a_kill(claude, steered):
    talk, first, second = await steered(LOOK, asyncio.Event())
    assert await talk.next() == Taken(second)
    os.kill(talk.session.process.pid, signal.SIGKILL)
    assert isinstance(await talk.next(), Exited)
    for delivery in (first, second):
        assert await claude.agent.record(talk.session.memory, delivery) == Record("taken")


async def test_a_kill_as_a_prompt_joins_leaves_it_taken_only_if_on_record(claude, steered):
    def kill(_):
        os.kill(talk.session.process.pid, signal.SIGKILL)
        return "Too late."

    talk, _, second = await steered(LOOK, kill)
    if await talk.next() == Taken(second):
        assert await claude.agent.record(talk.session.memory, second) == Record("taken")
    else:
        assert await claude.agent.record(talk.session.memory, second) == Record("absent")


async def test_a_prompt_may_join_a_turn_that_the_agent_began(claude, until):
    release = asyncio.Event()
    wait = {"command": "until [ -e built ]; do sleep 0.02; done", "run_in_background": True}
    claude.reply(Tool("Bash", wait), "Building.", release, LOOK, "Built, and yes.")
    (claude.config / "settings.json").write_text('{"permissions": {"allow": ["Bash"]}}')
    talk = await claude.start()
    await talk.ask("build")
    (claude.cwd / "built").touch()
    await until(lambda: len(claude.model.requests) == 3)
    delivery = await talk.send("well?", steers=True)
    await talk.session.warm()
    release.set()
    assert await talk.next() == Taken(delivery)
    assert await claude.recorded(talk, await talk.next())


async def test_settings_that_stand_need_no_word_from_the_process(claude):
    talk = await claude.start()
    await talk.session.configure(mode="plan", model="sonnet")
    await talk.ask("hello")
    os.kill(talk.session.process.pid, signal.SIGSTOP)
    await talk.session.configure(mode="plan", model="sonnet")
    os.kill(talk.session.process.pid, signal.SIGCONT)
    assert (await talk.ask("again")).text == "You said: again"


async def test_a_model_can_be_changed_mid_turn_and_private_files_stay_denied(claude, until):
    release = asyncio.Event()
    (claude.cwd / "keys").write_text("inside")
    claude.configure(private=(claude.cwd / "keys",))
    claude.reply(release, Tool("Read", {"file_path": str(claude.cwd / "keys")}), "Done.")
    talk = await claude.start()
    await talk.begin("go")
    await until(lambda: claude.model.requests)
    await talk.session.configure(mode="default", model="claude-haiku-4-5")
    release.set()
    result = await talk.next()
    assert (result.text, len(result.denied)) == ("Done.", 1)
    assert claude.model.requests[1].model == "claude-haiku-4-5"
    assert await claude.recorded(talk, result)


@pytest.mark.parametrize("named_in", ["profile", "settings"])
async def test_an_unknown_model_is_the_conversations_fault_and_can_be_undone(claude, named_in):
    usual = "claude-sonnet-4-5"
    if named_in == "profile":
        claude.configure(model=usual)
    else:
        (claude.config / "settings.json").write_text(f'{{"model": "{usual}"}}')
    claude.model.unknown_models = {"no-such"}
    talk = await claude.start()
    await talk.session.configure(mode="default", model="no-such")
    result = await talk.ask("hello")
    assert (result.outcome, result.trouble, "no-such" in result.text) == ("refused", None, True)
    assert await claude.recorded(talk, result)
    for model in (None, "claude-haiku-4-5"):
        await talk.session.configure(mode="default", model=model)
        await talk.ask("hello")
        assert claude.model.requests[-1].model == (model or usual)
    await talk.session.close()
    talk = await claude.start(talk.session.memory)
    await talk.session.configure(mode="default", model=None)
    await talk.ask("hello")
    assert claude.model.requests[-1].model == usual


async def test_compacting_shortens_the_memory_or_says_why_not(claude):
    talk = await claude.start()
    results = [await compact(talk)]
    await talk.ask("one")
    await talk.ask("two")
    for claude.model.fault in ("error", "overflow", None):
        results.append(await compact(talk))
    assert [each.outcome for each in results] == ["answered", "failed", "overflowed", "answered"]
    assert results[0].text == "There is too little to compact."
    assert not talk.session.busy
    await talk.ask("three")
    assert "In short:" in claude.model.requests[-1].history
    for result in results:
        assert await claude.recorded(talk, result)


async def test_each_turn_costs_its_own_share_through_compaction_resumes_and_kills(claude):
    claude.configure(model="claude-haiku-4-5")
    claude.model.usage = (1000, 200)  # At $1 and $5 for a million.
    talk = await claude.start()
    results = [await talk.ask("one"), await talk.ask("two"), await compact(talk)]
    for sign in (signal.SIGTERM, signal.SIGKILL):
        os.kill(talk.session.process.pid, sign)
        assert isinstance(await talk.next(), Exited)
        talk = await claude.start(talk.session.memory)
        results.append(await talk.ask("more"))
    assert [each.cost for each in results] == pytest.approx([0.002] * 5)
