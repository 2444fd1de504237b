"""The questions and the files. The way to a first answer is in tests/e2e/test_init.py."""

import asyncio
import os
from dataclasses import replace

import pytest

from wakeline.bot import paths, secrets
from wakeline.bot.paths import UserError
from wakeline.bot.settings import load
from wakeline.bot.setup.dialog import Dialog
from wakeline.bot.setup.guide import Flags, Guide
from wakeline.sandbox.slack import BOT, ONCALL, YOU


@pytest.fixture
def file(rig):
    return rig.folder / "config/wakeline.toml"


@pytest.fixture
def init(rig, file, monkeypatch):
    async def init(typed=None, **flags):
        monkeypatch.setattr(os, "environ", rig.env | {"PATH": str(rig.folder / "bin")})
        monkeypatch.chdir(rig.folder)
        monkeypatch.setattr(Guide, "_prove", lambda *_: None)
        monkeypatch.setattr(Dialog, "read", lambda _, __, default, secret: typed.pop(0) or default)
        usual = Flags() if typed else Flags(member=YOU, repos=["shop"])
        guide = Guide(file, replace(usual, **flags), Dialog(guided=bool(typed)))
        await asyncio.to_thread(guide.run)
        return load(file)

    return init


async def test_flags_write_private_files_that_load(rig, file, init):
    names = ('My "Shop" é', "a/api", "b/api", "c12", "desk", "商店")
    folders = [rig.folder / name for name in names]
    for folder in folders:
        folder.mkdir(parents=True)
    settings = await init(repos=[*map(str, folders)], oncall_channel=ONCALL, mode="accept-edits")
    assert list(settings.agents) == ["my-shop", "api", "api-2", "agent-c12", "agent-desk", "agent"]
    assert [each.cwd for each in settings.agents.values()] == folders
    assert settings.agents["api"].permission_mode == "acceptEdits"
    assert (settings.slack.allow, settings.slack.oncall_channel) == ([YOU], "#oncall")
    assert secrets.read(file.with_name(secrets.FILE), (), {}).bot_token == rig.slack.bot_token


async def test_a_second_bot_gets_a_store_of_its_own(file, init, monkeypatch):
    assert (await init()).store.path == file.with_name("wakeline.db")
    monkeypatch.setattr(paths, "usual_settings", lambda: file)
    assert (await init(force=True)).store.path.parent != file.parent


async def test_a_stale_token_in_the_shell_is_pointed_out(rig, init, capsys):
    good, rig.env["SLACK_BOT_TOKEN"] = rig.env["SLACK_BOT_TOKEN"], "xoxb-old"
    await init([good, YOU, "", "shop", "", ""])
    said = capsys.readouterr().out
    assert "Unset SLACK_BOT_TOKEN" in said and "SLACK_APP_TOKEN came from the environment" in said


async def test_a_slip_is_explained_and_asked_again(rig, init, capsys):
    (rig.folder / "bin").mkdir()
    (rig.folder / "bin/codex-acp").touch(0o700)
    bot, app = rig.env.pop("SLACK_BOT_TOKEN"), rig.env.pop("SLACK_APP_TOKEN")
    typed = [
        *(app, "xoxb-old", f' "{bot}" ', f"SLACK_APP_TOKEN={app}"),
        *("@me", YOU.lower(), "random", ""),
        *("nowhere", ".", "'shop'", ""),
        *("gemini", "claude, codex", "yolo", ""),
    ]
    settings, said = await init(typed), capsys.readouterr().out
    assert typed == [] and settings.slack.oncall_channel == "#oncall"
    presets = {name: each.preset for name, each in settings.agents.items()}
    assert presets == {"shop-claude": None, "shop-codex": "codex"}
    cures = ["other token", "token anew", "Copy member ID", "/invite", "not a folder"]
    cures += ["where an agent can read it", "npm install", "choose from plan"]
    assert [cure for cure in cures if cure not in said] == []
    assert bot not in said and app not in said and "xoxb-old" not in said


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ({"member": None}, "give --member"),
        ({"member": BOT}, "no person's member id"),
        ({"repos": []}, "with --repo"),
        ({"repos": ["shop", "."]}, "where an agent can read it"),
    ],
)
async def test_a_wrong_flag_writes_nothing(file, init, flags, cure):
    with pytest.raises(UserError, match=cure):
        await init(**flags)
    assert not file.parent.exists()


@pytest.mark.parametrize("name", ["wakeline.toml", "secrets.env"])
async def test_nothing_is_replaced_unasked(file, init, name):
    file.parent.mkdir()
    file.with_name(name).write_text(mine := "SLACK_BOT_TOKEN=xoxb-mine\nPAGERDUTY_ROUTING_KEY=k\n")
    with pytest.raises(UserError, match="--force"):
        await init()
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {name: mine}
    await init(force=True)
    own = secrets.read(file.with_name(secrets.FILE), (), {})
    assert own.bot_token != "xoxb-mine" and own.routing_key == "k" * (name == "secrets.env")
