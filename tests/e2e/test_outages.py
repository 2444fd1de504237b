import asyncio
import json
import re
import shlex
import shutil
from contextlib import suppress
from datetime import UTC, datetime

import aiohttp
import pytest

from wakeline.agents.claude.setup import BUNDLED
from wakeline.sandbox.loopback import free_address
from wakeline.sandbox.slack import GENERAL, ONCALL, PRIVATE, STRANGER, TEAMMATE

ALERTMANAGER = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


@pytest.fixture
def settings():
    return {"outage": {"page_after": "2s", "probe_every": "3s"}}


def oncall(rig):
    return [rig.slack.text_of(post) for post in rig.slack.posts(ONCALL)]


@pytest.mark.long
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


async def test_an_agent_that_cannot_start_pages_once_and_others_go_on(rig, in_process, exam):
    program, starts = rig.folder / "program", rig.folder / "starts"
    program.write_text(f"#!/bin/sh\necho >> {starts}\necho 'no such library' >&2\nexit 3\n")
    program.chmod(0o755)
    rig.settings["outage"] = {"page_after": "1s", "probe_every": "1h"}
    rig.settings["agents"]["main"]["command"] = "./program"
    rig.settings["agents"]["api"] = {"cwd": "shop", "channels": ["private"]}
    await rig.start()
    threads = [exam.ask() for _ in range(10)]
    await exam.until(lambda: all(map(rig.replies, threads)) and oncall(rig))
    healthy = exam.ask(channel=PRIVATE)
    await exam.until(lambda: rig.replies(healthy))
    assert len(starts.read_text()) < 10, "they share one backoff"

    program.write_text(f'#!/bin/sh\nexec {shlex.quote(str(BUNDLED))} "$@"\n')
    await rig.slack.command("/wake", "main")
    await exam.passed()
    page, recovery = await exam.until(lambda: oncall(rig)[1:] and oncall(rig))
    assert "cannot start" in page and "no such library" in page and "Recovered" in recovery


async def test_ten_conversations_on_one_expired_login_through_two_kills(rig, exam):
    rig.settings["agents"]["api"] = {"cwd": "shop", "channels": ["private"]}
    await rig.start()
    rig.model.fault = "login"
    threads = [exam.ask(channel=channel) for channel in (GENERAL, PRIVATE) * 5]
    await exam.until(lambda: rig.model.requests)
    await rig.kill()
    await rig.start()
    await exam.until(lambda: all(map(rig.replies, threads)) and oncall(rig))
    await rig.kill(children=True)
    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    [page] = rig.slack.posts(ONCALL)
    await rig.slack.tap(ONCALL, page["ts"], "Acknowledge", user=STRANGER)
    await rig.slack.tap(ONCALL, page["ts"], "Acknowledge", user=TEAMMATE)
    await exam.until(lambda: "Acknowledged by teammate" in oncall(rig)[0])
    rig.model.fault = None
    await rig.slack.tap(ONCALL, page["ts"], "Retry now")
    await exam.passed()
    await exam.until(lambda: oncall(rig)[1:])
    await exam.at_rest()
    page, recovery = oncall(rig)
    assert "`main`, `api` cannot log in" in page and "Resumed 10 held messages" in recovery
    assert [len(rig.replies(thread)) for thread in threads] == [2] * 10


@pytest.mark.skipif(not ALERTMANAGER, reason="install prometheus-alertmanager")
async def test_a_real_alertmanager_firing_repeating_and_resolving(rig, in_process, exam):
    ours, theirs = free_address(), free_address()
    rig.settings["api"] = {"listen": ours}
    rig.env["WAKELINE_API_TOKEN"] = token = "a-token-for-tests"
    signed = {"authorization": {"credentials": token}}
    webhook = {"url": f"http://{ours}/alerts", "http_config": signed}
    times = {"group_wait": "0s", "group_interval": "500ms", "repeat_interval": "500ms"}
    config = {
        "route": {"receiver": "wakeline", "group_by": ["alertname"], **times},
        "receivers": [{"name": "wakeline", "webhook_configs": [webhook]}],
    }
    (rig.folder / "alertmanager.yml").write_text(json.dumps(config))
    await rig.start()
    flags = [f"--web.listen-address={theirs}", "--cluster.listen-address=", "--storage.path=data"]
    server = await asyncio.create_subprocess_exec(
        ALERTMANAGER, "--config.file=alertmanager.yml", *flags, cwd=rig.folder, env=rig.env
    )
    async with aiohttp.ClientSession(f"http://{theirs}") as http:

        async def sent():
            with suppress(aiohttp.ClientError):
                metrics = await (await http.get("/metrics")).text()
                return int(
                    re.search(r'notifications_total\{integration="webhook".* (\d+)', metrics)[1]
                )

        async def until_sent(count):
            async with asyncio.timeout(60):
                while (so_far := await sent()) is None or so_far < count:
                    await asyncio.sleep(0.1)
            return so_far

        await until_sent(0)
        alert = {"labels": {"alertname": "DiskFull"}, "annotations": {"summary": "1% is free"}}
        await http.post("/api/v2/alerts", json=[alert], raise_for_status=True)
        await exam.until(lambda: oncall(rig))
        await until_sent(await until_sent(0) + 2)
        ended = alert | {"endsAt": datetime.now(UTC).isoformat()}
        await http.post("/api/v2/alerts", json=[ended], raise_for_status=True)
    await exam.until(lambda: oncall(rig)[1:])
    server.kill()
    await server.wait()
    await exam.at_rest()
    page, recovery = oncall(rig)
    assert "1% is free" in page and "Recovered" in recovery and "Alert `DiskFull`" in recovery


async def test_scripts_beat_notify_and_silence_from_a_terminal(rig, in_process, exam):
    await rig.start()
    assert "--every" in (await rig.cli("beat", "backup")).err
    assert "not a duration" in (await rig.cli("beat", "backup", "--every", "often")).err
    assert (await rig.cli("beat", "backup", "--every", "1s")).code == 0
    await exam.until(lambda: oncall(rig))
    assert (await rig.cli("beat", "backup", "--off")).code == 0
    await exam.until(lambda: oncall(rig)[1:])
    assert "No page for anything" in (await rig.cli("silence", "2h")).out
    await rig.cli("notify", "--title", "nightly", "Build", "passed")
    held = json.loads((await rig.cli("notify", "--title", "nightly", "--json", "Deployed")).out)
    await exam.until(lambda: oncall(rig)[2:])
    assert "pings once in 15 min" in (await rig.cli("why", held["entry"])).out
    assert "nightly: Deployed" in (await rig.cli("brief")).out
    assert oncall(rig)[2].startswith("**nightly**\n\nBuild passed") and len(oncall(rig)) == 3
