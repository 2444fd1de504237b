import json
import subprocess
import sys
from pathlib import Path

import pytest

from wakeline.sandbox.slack import DM, UNJOINED


async def test_the_verbs_from_a_terminal(rig, exam):
    await rig.start()
    assert Path(rig.env["WAKELINE_SOCKET"]).stat().st_mode & 0o777 == 0o600
    assert "Passed to `main` (c1)" in (await rig.cli("wake", "main", "slow <b> Q1")).out
    [request] = await exam.until(lambda: rig.model.requests)
    assert request.prompt.endswith("\nslow <b> Q1")
    [working] = json.loads((await rig.cli("status", "--json")).out)["working"]
    assert (working["conversation"], working["title"]) == ("c1", "slow <b> Q1")
    exam.gate.set()
    await exam.until(lambda: rig.slack.posts(DM))

    assert json.loads((await rig.cli("new", "--json")).out)["ended"] == "c1"
    assert (await rig.cli("stop")).out == "Nothing is running here.\n"
    assert "`wake" in (await rig.cli("help")).out
    unclear = await rig.cli("stop", "c9")
    assert (unclear.code, unclear.out) == (1, "") and "no conversation `c9`" in unclear.err

    second = await rig.cli("run")
    assert second.code == 1 and "another wakeline is using" in second.err
    assert (await rig.cli("status")).code == 0
    await rig.stop()
    assert "not running" in (await rig.cli("status")).err


async def test_slash_commands(rig, exam):
    rig.env |= {"SLACK_CLIENT_ID": "1", "SLACK_CLIENT_SECRET": "2"}  # Bolt would turn to OAuth.
    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    for command, text in [("/agentstatus", ""), ("/status", ""), ("/wakeline", "status")]:
        assert "All quiet" in (await rig.slack.command(command, text))["text"]
    assert "not a command" in (await rig.slack.command("/wakeline", "dance"))["text"]
    await rig.slack.command("/wake", "hello", channel=UNJOINED)
    await exam.until(lambda: rig.slack.posts(DM) and "c1 m1 answered" in rig.log)


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda rig: rig.env.update(SLACK_BOT_TOKEN="xoxb-old"), "refuses SLACK_BOT_TOKEN"),
        (lambda rig: rig.env.update(SLACK_APP_TOKEN="xapp-old"), "refuses SLACK_APP_TOKEN"),
        (lambda rig: rig.settings["slack"].update(oncall_channel="#random"), "/invite"),
        (lambda rig: rig.settings["slack"].update(allow=["U0NOBODY"]), "slack.allow"),
        (lambda rig: rig.workspace.rmdir(), "is not a folder"),
    ],
)
async def test_a_wrong_token_setting_or_folder_stops_the_start_with_one_line(rig, spoil, expected):
    spoil(rig)
    with pytest.raises(RuntimeError, match="did not start"):
        await rig.start()
    [line] = rig.log.splitlines()
    assert rig.bot.returncode == 1 and expected in line and "-old" not in line
    assert rig.processes() == []


def test_a_verb_does_not_import_the_bot():
    heavy = "{'aiohttp', 'pydantic', 'sqlalchemy', 'slack_sdk', 'claude_agent_sdk'}"
    code = f"import sys, wakeline.bot.cli; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
