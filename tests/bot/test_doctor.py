import asyncio
import os
import shutil
from types import SimpleNamespace

import pytest
import yaml
from yarl import URL

from wakeline.agents.claude import ClaudeAgent
from wakeline.agents.session import Profile
from wakeline.agents.terminal.claude import CLAUDE
from wakeline.agents.terminal.install import install
from wakeline.agents.terminal.journal import listening
from wakeline.bot import client, secrets
from wakeline.bot.setup import checks, doctor, manifest
from wakeline.queue.store import open_store
from wakeline.sandbox.slack import DM


@pytest.fixture
def examine(rig, monkeypatch):
    """The failures, by check. Agents are really started only with `agents`."""

    async def examine(*, agents=False):
        monkeypatch.setattr(os, "environ", dict(rig.env))
        rig.write_settings()
        with monkeypatch.context() as patch:
            if not agents:
                patch.setattr(ClaudeAgent, "probe", lambda _: asyncio.sleep(0))
            found = await doctor.report(rig.folder / "wakeline.toml", secrets.from_environment())
        return {each.check: each.detail for each in found if each.state == "failed"}

    return examine


def store(rig, mode=0o600):
    with open_store(path := rig.folder / "wakeline.db", "here"):
        pass
    path.chmod(mode)
    return path


def hooks(rig, old="", new="", spool="wakeline.db.terminals"):
    profile = Profile(rig.folder, env=rig.env)
    install(CLAUDE, profile, rig.folder / spool)
    (file := CLAUDE.hooks_file(profile)).write_text(file.read_text().replace(old, new, 1))


def damage(rig):
    with store(rig).open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("check", "spoil", "cure"),
    [
        ("settings", lambda rig: rig.settings.update(slak={}), "did you mean slack?"),
        ("secrets", lambda rig: rig.env.pop("SLACK_APP_TOKEN"), "App-Level Tokens"),
        ("bot token", lambda rig: rig.env.update(SLACK_BOT_TOKEN="xoxb-old"), "token anew"),
        ("app token", lambda rig: rig.env.update(SLACK_APP_TOKEN="xapp-old"), "token anew"),
        ("scopes", lambda rig: rig.slack.scopes.remove("files:write"), "lacks files:write: add"),
        ("people", lambda rig: rig.settings["slack"]["allow"].append("U0GONE"), "copy the id"),
        ("people", lambda rig: rig.settings["slack"].update(allow=[]), "add your member id"),
        ("channels", lambda rig: rig.settings["slack"].update(feed_channel="random"), "/invite"),
        ("hooks", lambda rig: hooks(rig, spool="moved"), "run `wakeline hooks install claude`"),
        ("hooks", lambda rig: hooks(rig, "hook.py", "hook.py.gone"), "hooks install"),
        ("hooks", lambda rig: hooks(rig, '"Stop"', '"Other"'), "hooks install"),
        ("hooks", lambda rig: hooks(rig, "{", '{"disableAllHooks": true,'), "take that out"),
        ("store", damage, "wakeline restore"),
        ("disk", lambda rig: rig.settings["store"].update(url="sqlite:///wakeline.toml/x"), "url"),
        ("file modes", lambda rig: store(rig, 0o644), "chmod go="),
    ],
)
async def test_each_fault_fails_its_own_check_and_names_the_cure(rig, examine, check, spoil, cure):
    spoil(rig)
    [(failed, detail)] = (await examine()).items()
    assert failed == check and cure in detail and "-old" not in detail


async def test_hooks_pass_for_this_bot_and_for_another_that_runs(rig, examine):
    hooks(rig)
    assert not await examine()
    hooks(rig, spool="another")
    with listening(rig.folder / "another"):
        assert not await examine()


async def test_a_nearly_full_disk(examine, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    assert "make some room" in (await examine())["disk"]


async def test_a_slack_that_is_down(rig, examine):
    rig.slack.faults.down = True
    failed = await examine()
    assert list(failed) == ["bot token", "app token"] and "the network" in failed["bot token"]


async def test_an_agent_without_its_program_or_its_login(rig, examine):
    rig.settings["agents"]["gone"] = {"cwd": "shop", "command": "/no/such/claude"}
    rig.model.fault = "login"
    failed = await examine(agents=True)
    assert "Replace `ANTHROPIC_API_KEY`" in failed.pop("agent main")
    assert "/no/such/claude` starts in" in failed.pop("agent gone") and not failed


async def test_another_connection_is_found_and_no_event_is_acknowledged(rig, desk, examine):
    opened = await desk.bot.web.call("apps.connections.open", app_token=rig.slack.app_token)
    async with desk.bot.web.client.session.ws_connect(opened["url"]):
        examining = asyncio.create_task(examine())
        while not examining.done():
            rig.slack.say("hello", channel=DM)
            await asyncio.wait([examining], timeout=0.01)
    assert "1 other connection" in examining.result()["connections"]
    assert not any(each.acked for each in rig.slack.envelopes)


@pytest.mark.parametrize(
    ("count", "problems", "check", "cure"),
    [
        (0, {}, "connections", "Socket Mode is on"),
        (1, {"deaf": "No events"}, "connections", "Socket Mode is on"),
        (2, {}, "connections", "stop the other bot"),
        (1, {"jammed": "A loop fails"}, "bot", "A loop fails"),
    ],
)
async def test_beside_a_running_bot_it_asks_that_and_opens_no_socket(
    examine, monkeypatch, count, problems, check, cure
):
    running = {"pid": 1, "connections": count, "problems": problems}
    monkeypatch.setattr(client, "process", lambda _: running)
    monkeypatch.delattr(checks, "_count_connections")
    assert cure in (await examine())[check]


async def test_a_bot_that_does_not_answer(rig, examine):
    async def hang_up(_, writer):
        writer.close()

    async with await asyncio.start_unix_server(hang_up, rig.env["WAKELINE_SOCKET"]):
        failed = await examine()
    assert "see its log" in failed["bot"] and "connections" not in failed


def test_the_link_and_the_scopes_are_the_manifests():
    whole = yaml.safe_load(manifest._FILE.read_text())
    assert yaml.safe_load(URL(manifest.link()).query["manifest_yaml"]) == whole
    assert manifest.scopes() == set(whole["oauth_config"]["scopes"]["bot"])
