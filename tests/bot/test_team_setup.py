"""Setting a node up: its settings, its password, `doctor`, `store copy` and a reload."""

import asyncio
import os
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from wakeline.agents.claude import ClaudeAgent
from wakeline.bot import cli, secrets
from wakeline.bot.paths import UserError
from wakeline.bot.service.reloading import Config, _vet
from wakeline.bot.settings import load
from wakeline.bot.setup import doctor
from wakeline.queue import conversations, nodes, sqlite
from wakeline.queue.store import look_at, open_store
from wakeline.sandbox.postgres import PASSWORD
from wakeline.sandbox.slack import STRANGER


@pytest.fixture
def file(rig, monkeypatch):
    """Writes the rig's settings, and puts its environment in place."""

    def write():
        monkeypatch.setattr(os, "environ", dict(rig.env))
        rig.write_settings()
        return rig.folder / "wakeline.toml"

    return write


@pytest.fixture
def wakeline(file):
    def run(*arguments):
        given = [*map(str, arguments), "--config", str(file())]
        return CliRunner().invoke(cli.app, given, catch_exceptions=False).output

    return lambda *arguments: asyncio.to_thread(run, *arguments)


@pytest.mark.parametrize(
    ("section", "given", "expected"),
    [
        ("node", {}, "node.name is missing"),
        ("node", {"name": "Ada's laptop"}, 'is not a name like "build-1"'),
        ("node", {"name": "a", "owner": STRANGER}, f"node.owner: {STRANGER} is not in slack.allow"),
        ("agents", {"main": {"cwd": "shop", "allow": [STRANGER]}}, "agents.main.allow"),
        ("store", {"url": "postgresql://u:hunter2@x@db/w"}, "write @ as %40"),
        ("store", {"url": "postgresql://u:hunter2/x@db/w"}, "/ as %2F"),
        ("store", {"url": "postgresql://u:hunter2"}, "write it like"),
    ],
)
def test_a_mistake_in_a_nodes_settings_is_named(rig, file, section, given, expected):
    rig.join("postgresql://u@db/w", "a")
    rig.settings[section] = given
    with pytest.raises(UserError, match=expected) as refusal:
        load(file())
    assert "hunter2" not in str(refusal.value)


def test_a_password_in_the_url_makes_the_settings_a_secret(rig, file):
    rig.join("postgresql://u@db/w", "a")
    rig.settings["store"]["url"] = "postgres://u:hunter%402@db/w"
    (written := file()).chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        Config.read(written, {})
    written.chmod(0o600)
    config = Config.read(written, {})
    assert config.own.mask(config.settings)("it is hunter@2") == "it is [masked]"
    assert "hunter" not in repr(config)


def test_a_node_has_both_of_slacks_tokens_or_neither(rig, file):
    rig.join("postgresql://u@db/w", "a")
    assert not Config.read(file(), {}).own.for_slack
    with pytest.raises(UserError, match="SLACK_APP_TOKEN is not set"):
        Config.read(file(), {"SLACK_BOT_TOKEN": rig.slack.bot_token})


async def test_doctor_on_a_node_without_tokens_looks_at_the_store(rig, file, postgres, monkeypatch):
    async def examine():
        found = await doctor.report(file(), secrets.from_environment(), show=False)
        return {each.check: each.detail for each in found if each.state != "ok"}

    monkeypatch.setattr(ClaudeAgent, "probe", lambda _: asyncio.sleep(0))
    rig.join(url := postgres.new_database(), "a", tokens=False)
    assert await examine() == {} and rig.slack.calls == [] and not look_at(url)
    rig.env["WAKELINE_STORE_PASSWORD"] = "a-wrong-one"
    [(check, detail)] = (await examine()).items()
    assert check == "store" and "authentication failed" in detail


async def test_store_copy_gives_the_old_stores_conversations_to_this_node(rig, wakeline, emptied):
    with open_store(old := rig.folder / "wakeline.db", "old-name") as store:
        await store.run(lambda tx: nodes.put(tx, nodes.Node(name=tx.node, offers={})))
        await store.run(conversations.add, agent="main", channel="C1", thread="", title="")
    before = old.read_bytes()
    with pytest.raises(UserError, match="nowhere to copy to"):
        await wakeline("store", "copy", old)
    rig.join(emptied, "server")
    with pytest.raises(UserError, match=r"there is no store at .*: name its file"):
        await wakeline("store", "copy")
    assert "conversations (1) are on the node server" in await wakeline("store", "copy", old)
    with open_store(emptied, "other") as store:
        assert (await store.run(conversations.get, 1)).node == "server"
    assert old.read_bytes() == before
    with pytest.raises(UserError, match="pg_dump"):
        await wakeline("backup")


async def test_two_nodes_cannot_share_a_state_folder(rig, file, emptied):
    rig.join(emptied, "second")
    with sqlite.locked(load(file()).store.path):
        ran = await rig.cli("run")
    [line] = ran.err.splitlines()
    assert ran.code == 1 and "its own XDG_STATE_HOME" in line


async def test_a_reload_with_a_wrong_password_is_refused(rig, file, emptied):
    rig.join(emptied, "a", tokens=False)
    good, bad = (Config.read(file(), {"WAKELINE_STORE_PASSWORD": p}) for p in (PASSWORD, "wrong"))
    running = SimpleNamespace(settings=good.settings)
    await _vet(good, running, None)
    with pytest.raises(UserError, match="WAKELINE_STORE_PASSWORD"):
        await _vet(bad, running, None)
