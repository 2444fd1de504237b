"""The `diff` verb, on real repositories."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from wakeline.comms import changes
from wakeline.sandbox.slack import DM

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="install git")


@pytest.fixture
def settings():
    return {"files": {"largest": "100KB"}}


@pytest.fixture
def git(rig, desk):
    def git(*arguments):
        who = ["-c", "user.name=you", "-c", "user.email=you@example.com"]
        subprocess.run(["git", *who, *arguments], cwd=rig.workspace, check=True)

    git("init", "-q")
    (rig.workspace / "cart.py").write_text("old\n")
    git("add", ".")
    return git


@pytest.fixture
def cart(rig, git):
    git("commit", "-qm", "Begin")
    return rig.workspace / "cart.py"


async def reply(desk):
    async with asyncio.timeout(30):
        while not await desk.post_step():
            await asyncio.sleep(0.01)
    await desk.post()
    return desk.said(DM)[0]


async def diff(desk, text="diff"):
    desk.slack.say(text, channel=DM)
    await desk.push()
    return await reply(desk)


async def test_the_summary_leads_and_untracked_files_are_only_named(desk, git, cart):
    cart.write_text("**new** sandbox-key\n```\n")
    cart.with_name("notes.txt").write_text("unseen")
    cart.with_name("logo.png").write_bytes(b"\0")
    git("add", "logo.png")
    said = await diff(desk)
    assert said.startswith("`shop`: 2 files changed, +2 -1, 1 untracked.")
    assert "`logo.png` binary" in said and "`notes.txt`" in said and "unseen" not in said
    assert "-old\n+**new** [masked]\n" in said
    assert await desk.messages() == []


async def test_a_tree_that_was_only_touched_is_clean(desk, cart):
    os.utime(cart, (0, 0))
    assert "`shop` is clean" in await diff(desk, "diff main")


async def test_a_rename_is_one_change(desk, git, cart):
    git("mv", "cart.py", "basket.py")
    assert "`cart.py → basket.py` +0 -0" in await diff(desk)


async def test_before_the_first_commit_all_is_new(desk, git):
    assert "+old" in await diff(desk)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("diff", "not in a git repository"), ("!diff x", "or an agent: `main`"), ("diff c9", "`c9`")],
)
async def test_what_has_no_diff_is_explained(desk, text, expected):
    assert expected in await diff(desk, text)


async def test_a_long_diff_is_a_file(desk, cart):
    cart.write_text("a line\n" * 1000)
    assert "+1000 -1" in await diff(desk)
    [file] = desk.slack.files.values()
    assert file.name == "changes.diff" and file.content.count(b"+a line\n") == 1000


async def test_a_diff_over_the_limit_is_only_summed_up(desk, cart):
    cart.write_text("a line\n" * 100_000)
    said = await diff(desk)
    assert "+100000 -1" in said and "limit of 100.0 KB" in said and not desk.slack.files


@pytest.mark.parametrize(
    "key",
    [
        "core.fsmonitor",
        "diff.external",
        "diff.a=b.command",
        "diff.a=b.textconv",
        "filter.a=b.clean",
        "filter.a=b.process",
    ],
)
async def test_nothing_that_the_repository_configures_is_run(rig, git, cart, key):
    ran = rig.folder / "ran"
    git("config", key, f"touch {ran}; true")
    cart.with_name(".gitattributes").write_text("* diff=a=b filter=a=b")
    cart.write_text("new\n")
    assert "+new" in (await changes.in_tree(rig.workspace, 1000)).patch
    assert not ran.exists()
    await asyncio.to_thread(subprocess.run, ["git", "diff"], cwd=rig.workspace)
    assert ran.exists()


async def test_from_a_terminal_and_as_a_slash_command(rig, desk, cart):
    cart.write_text("**kwargs \\* \x1b[2J\n")
    async with desk.bot.api.on_socket(Path(rig.env["WAKELINE_SOCKET"])):
        ran = await rig.cli("diff")
    assert ran.out.startswith("`shop`: 1 file") and ran.out.endswith("+**kwargs \\* \ufffd[2J\n")
    await desk.bot.socket.start()
    await desk.slack.until(lambda: desk.slack.connected)
    assert "direct message" in (await desk.slack.command("/wakeline", "diff"))["text"]
    await desk.bot.socket.close()
    assert "+**kwargs" in await reply(desk)
