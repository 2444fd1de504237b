"""The real bot with the real Codex."""

from pathlib import Path

import pytest

from wakeline.sandbox.model import Tool
from wakeline.sandbox.responses import codex_shell, set_up_codex
from wakeline.sandbox.slack import GENERAL, ONCALL


@pytest.fixture
def settings():
    return {"outage": {"page_after": "1s", "probe_every": "3s"}}


@pytest.fixture(autouse=True)
def codex(rig, codex_acp):
    rig.env |= set_up_codex(rig.model.url, Path(rig.env["HOME"]))
    rig.settings["agents"]["main"] |= {
        "kind": "acp",
        "preset": "codex",
        "command": codex_acp,
        "spares": 0,
    }


async def test_it_uses_the_bots_tools_asks_on_a_card_and_answers(rig, in_process, exam):
    replies = iter([Tool("mcp__wakeline__status", {}), codex_shell("echo ran >> runs"), "A1"])
    rig.model.script = lambda _: next(replies)
    await rig.start()
    thread = exam.ask()
    [card] = await exam.until(lambda: rig.slack.posts(thread=thread))
    assert "echo ran >> runs" in rig.slack.text_of(card)
    assert "c1" in rig.model.requests[1].tool_result
    await rig.slack.tap(GENERAL, card["ts"], "Allow")
    await exam.passed()
    assert (rig.workspace / "runs").read_text() == "ran\n"


async def test_kill_9_in_the_middle_of_a_turn_gives_one_answer(rig, exam):
    await rig.start()
    exam.ask("slow")
    await exam.until(lambda: exam.asked("slow"))
    await rig.kill()
    await rig.start()
    await exam.until(lambda: exam.asked("Your last turn ended"))
    exam.gate.set()
    await exam.passed()
    await rig.stop()
    assert not rig.processes()


async def test_a_login_outage_pages_once_and_held_work_resumes(rig, in_process, exam):
    def oncall():
        return [rig.slack.text_of(post) for post in rig.slack.posts(ONCALL)]

    rig.model.fault = "login"
    await rig.start()
    exam.ask()
    await exam.until(lambda: oncall() and exam.asked("one word"))
    assert "cannot log in" in oncall()[0] and "codex login" in oncall()[0]
    rig.model.fault = None
    await exam.passed()
    await exam.until(lambda: oncall()[1:])
    _, recovery = oncall()
    assert "Recovered" in recovery
