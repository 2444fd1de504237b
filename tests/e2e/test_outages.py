import asyncio
import shlex

import pytest

from wakeline.agents.claude.errors import _BUNDLED
from wakeline.sandbox.slack import ONCALL


@pytest.fixture
def settings():
    return {"outage": {"page_after": "2s", "probe_every": "3s"}}


def oncall(rig):
    return [rig.slack.text_of(post) for post in rig.slack.posts(ONCALL)]


async def test_the_model_refusing_the_key_for_a_minute(rig, exam):
    await rig.start()
    rig.model.fault = "login"
    minute = asyncio.create_task(asyncio.sleep(60))
    threads = [exam.ask() for _ in range(3)]
    await exam.until(lambda: all(map(rig.replies, threads)))
    await rig.kill()
    await rig.start()
    exam.ask("", threads[0])
    threads.append(exam.ask())
    await minute
    assert len(rig.model.requests) <= 3 * 3, "held messages are not what probes the model"
    rig.model.fault = None
    await exam.passed()
    await exam.until(lambda: oncall(rig)[1:])
    await exam.at_rest()
    page, recovery = oncall(rig)
    assert "cannot log in" in page and "Recovered" in recovery
    for thread in threads:
        note, _ = rig.replies(thread)
        assert "I'll answer as soon as it's back" in note


async def test_an_agent_that_cannot_start_pages_once_and_others_go_on(rig, exam):
    program, starts = rig.folder / "program", rig.folder / "starts"
    program.write_text(f"#!/bin/sh\necho >> {starts}\necho 'no such library' >&2\nexit 3\n")
    program.chmod(0o755)
    rig.settings["outage"] = {"page_after": "1s", "probe_every": "1h"}
    rig.settings["agents"]["main"]["program"] = "program"
    rig.settings["agents"]["api"] = {"cwd": "shop", "channels": ["private"]}
    await rig.start()
    threads = [exam.ask() for _ in range(10)]
    await exam.until(lambda: all(map(rig.replies, threads)))
    healthy = exam.ask(channel="C0PRIVATE1")
    await exam.until(lambda: rig.replies(healthy))
    assert len(starts.read_text()) < 10, "they share one backoff"

    program.write_text(f'#!/bin/sh\nexec {shlex.quote(str(_BUNDLED))} "$@"\n')
    assert "outage" in (await rig.slack.command("/wake", "main"))["text"]
    await exam.passed()
    page, recovery = await exam.until(lambda: oncall(rig)[1:] and oncall(rig))
    assert "cannot start" in page and "no such library" in page and "Recovered" in recovery
