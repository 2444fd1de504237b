"""The scripted model, as the real Claude Code meets it."""

import asyncio
import time

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

from wakeline.sandbox.model import Model, Tool


@pytest.fixture
async def model():
    async with Model() as model:
        yield model


@pytest.fixture
async def ask(model, tmp_path):
    env = {**model.env(tmp_path), "CLAUDE_CODE_MAX_RETRIES": "0"}
    async with ClaudeSDKClient(ClaudeAgentOptions(cwd=tmp_path, env=env)) as client:

        async def ask(prompt):
            await client.query(prompt)
            return [message async for message in client.receive_response()][-1]

        yield ask


async def test_it_echoes_and_keeps_what_it_was_asked(model, ask):
    before = time.perf_counter()
    await ask("one")
    end = await ask("two")
    assert end.result == "You said: two"
    first, second = model.requests
    assert (first.prompt, first.history) == ("one", "")
    assert (second.prompt, second.history) == ("two", "one\nYou said: one")
    assert (second.session, second.subagent, model.probes) == (end.session_id, False, 0)
    assert before < first.arrived < second.arrived


async def test_a_script_calls_a_tool_and_is_told_its_result_once(model, ask):
    model.script = lambda request: request.tool_result or Tool("Bash", {"command": "echo hi"})
    assert (await ask("one")).result == "hi"
    await ask("two")
    seen = [(each.prompt, each.tool_result) for each in model.requests]
    assert seen == [("one", None), ("one", "hi"), ("two", None), ("two", "hi")]


async def test_it_reports_its_usage_and_writes_summaries_without_the_script(model, ask):
    model.usage = (1000, 200)
    end = await ask("one")
    assert (end.usage["input_tokens"], end.usage["output_tokens"]) == model.usage
    await ask("two")
    await ask("/compact")
    await ask("three")
    assert (model.compactions, len(model.requests)) == (1, 3)
    last = model.requests[-1]
    assert "In short: one" in last.history
    assert (last.model, "Bash" in last.tools, last.images) == (*end.model_usage, True, [])


async def test_a_script_can_hold_its_reply(model, ask):
    asked, release = asyncio.Event(), asyncio.Event()

    async def script(_):
        asked.set()
        await release.wait()
        return "At last."

    model.script = script
    asking = asyncio.create_task(ask("hello"))
    await asked.wait()
    assert not asking.done()
    release.set()
    assert (await asking).result == "At last."


async def test_claude_code_knows_each_fault_for_what_it_is(model, ask):
    faults = {
        "login": "Invalid API key",
        "overloaded": "529",
        "error": "500",
        "credit": "Credit balance is too low",
        "limit": "429",
        "overflow": "Prompt is too long",
        "unreachable": "Connection",
    }
    for model.fault, words in faults.items():
        end = await ask("hello")
        assert end.is_error
        assert words in end.result
    assert all(each.raw["stream"] for each in model.requests)
    model.fault = None
    assert (await ask("again")).result == "You said: again"
