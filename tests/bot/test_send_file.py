"""The `send_file` tool, from the workspace to the thread."""

import json
import os
from math import inf
from pathlib import Path

import pytest

from wakeline.agents.session import Record, Result, ToolError
from wakeline.bot import workspaces
from wakeline.comms.durations import DAY
from wakeline.queue import parcels


@pytest.fixture
def settings():
    # The widest workspace: it holds the settings and the store.
    return {"files": {"largest": "1KB"}, "agents": {"main": {"cwd": "."}}}


@pytest.fixture
async def send(desk, rig):
    desk.thread = desk.mention("show me")["ts"]
    await desk.push()
    desk.order = await desk.begin()
    (rig.folder / "a.log").write_text("first")
    return lambda path, **more: desk.bot.toolbox.call(
        "marker-1", "send_file", {"path": path, **more}
    )


async def shared(desk):
    await desk.post()
    [share] = await desk.slack.until(lambda: [p for p in desk.slack.posts() if "files" in p])
    await desk.post(patience=30)
    return desk.slack.files[share["files"][0]["id"]]


@pytest.mark.parametrize("lost", [None, "files.completeUploadExternal"])
async def test_a_snapshot_is_shared_once_and_in_order_and_then_removed(desk, rig, send, lost):
    desk.slack.faults.lose_response(lost)
    await send("a.log", comment="Here <!channel>")
    (rig.folder / "a.log").write_text("second")
    await desk.settle(desk.order, Record("taken", Result(frozenset(), "answered", "Done")))
    file = await shared(desk)
    assert (file.name, file.content) == ("a.log", b"first")
    comment, share, answer = desk.slack.posts(thread=desk.thread)
    assert "Here" in comment["text"] and share["files"] and answer["text"] == "Done"
    assert len(desk.slack.files) == 1 and desk.slack.pings == []
    assert await desk.run(parcels.older_than, inf) == set()


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"\xe9 sandbox-key\r\n", b"\xe9 [masked]\r\n"), (b"\0sandbox-key", b"\0sandbox-key")],
)
async def test_text_is_masked_and_other_files_are_left_whole(desk, rig, send, content, expected):
    (rig.folder / "a.log").write_bytes(content)
    (rig.folder / "link").symlink_to("a.log")
    await send(str(rig.folder / "link"))
    assert (await shared(desk)).content == expected


async def test_what_may_not_be_sent_is_refused_with_the_reason(desk, rig, send, tmp_path_factory):
    here, outside = rig.folder, tmp_path_factory.mktemp("outside")
    (here / ".git").mkdir()
    for path in (outside / "a", here / ".env", here / ".git/config"):
        path.write_text("private")
    (here / "out").symlink_to(outside)
    (here / "env").symlink_to(".env")
    (here / "hard").hardlink_to(here / "wakeline.toml")
    (here / "big").write_bytes(bytes(1001))
    (here / "empty").touch()
    os.mkfifo(here / "pipe")
    desk.bot.shelf.make(folder := desk.bot.shelf.attachments("other"))
    (kept := folder / "a").write_text("another conversation's")
    refused = {
        "outside the workspace": [f"{outside}/a", f"../{outside.name}/a", "out/a"],
        "hidden": [".env", "env", ".git/config"],
        "bot's own": ["wakeline.toml", "wakeline.db", "hard", str(kept)],
        "not a regular file": [".", "shop", "pipe"],
        "limit of 1.0 KB": ["big"],
        "it is empty": ["empty"],
        "No such file": ["missing"],
        "not a path": ["a\0"],
    }
    for reason, paths in refused.items():
        for path in paths:
            with pytest.raises(ToolError, match=reason):
                await send(path)
    assert await desk.post_step() == 0


async def test_what_the_users_own_rules_keep_from_the_agent_is_not_sent(desk, rig, send):
    layers = {
        Path(rig.env["CLAUDE_CONFIG_DIR"], "settings.json"): {"deny": ["Read(**/*.pem)"]},
        rig.folder / ".claude/settings.local.json": {"ask": ["Read(./salaries)"]},
        rig.folder / ".claude/settings.json": {"deny": ["Read(./plans)"]},
    }
    for file, rules in layers.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"permissions": rules}))
    (rig.folder / "link").symlink_to("key.pem")
    for name in ("link", "salaries", "plans"):
        (rig.folder / name).write_text("private")
        with pytest.raises(ToolError, match="permission rules"):
            await send(name)
    assert await desk.post_step() == 0
    await send("a.log")
    assert (await shared(desk)).content == b"first" and rig.model.requests == []


def test_a_link_that_is_put_in_after_the_check_is_not_followed(tmp_path, monkeypatch):
    for folder in ("shop/logs", "outside"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a").write_text(folder)
    logs, realpath = tmp_path / "shop/logs", os.path.realpath

    def resolve_then_swap(path):
        real = realpath(path)
        logs.rename(tmp_path / "gone")
        logs.symlink_to(tmp_path / "outside")
        return real

    with monkeypatch.context() as patch, pytest.raises(workspaces.OffLimits):
        patch.setattr(os.path, "realpath", resolve_then_swap)
        workspaces.read(tmp_path / "shop", "logs/a", [], 100)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda slack: slack.scopes.remove("files:write"), id="no scope"),
        pytest.param(lambda slack: setattr(slack.faults, "lose_share", True), id="never shared"),
    ],
)
async def test_a_file_that_cannot_be_shared_ends_in_a_note_and_is_swept(desk, send, fault):
    fault(desk.slack)
    await send("a.log")
    shelf, desk.clock.ahead = desk.bot.shelf, DAY
    await shelf.sweep()
    assert await desk.run(parcels.older_than, inf)
    await desk.post(patience=200)
    [note] = desk.replies(desk.thread)
    assert "could not share `a.log`" in note
    await shelf.sweep()
    assert not await desk.run(parcels.older_than, inf)
