import asyncio
import os
import pty
import re
from contextlib import suppress

import pytest

from wakeline.bot.setup import greeting, manifest
from wakeline.sandbox.paging import DeadMan
from wakeline.sandbox.rig import WAKELINE
from wakeline.sandbox.slack import DM, YOU


@pytest.fixture
async def dead_man():
    async with DeadMan() as check:
        yield check


async def test_from_nothing_to_an_answer_in_a_terminal(rig, exam, dead_man):
    # What stands in for the programs that hold off sleep, which the default settings use.
    (programs := rig.folder / "bin").mkdir()
    for name in ("systemd-inhibit", "caffeinate"):
        (programs / name).write_text("#!/bin/sh\nexec /bin/cat")
        (programs / name).chmod(0o700)
    tokens = [rig.env.pop(name) for name in ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN")]
    del rig.env["WAKELINE_CONFIG"]
    rig.env |= {"PATH": str(programs), "TERM": "xterm", "NO_COLOR": "1"}
    rig.env["WAKELINE_DEADMAN_URL"] = dead_man.url
    rig.slack.scopes = manifest.scopes()
    rig.model.script = lambda _: "Hello from the shop."

    ours, theirs = pty.openpty()
    screen, loop = bytearray(), asyncio.get_running_loop()

    def read():
        with suppress(OSError):
            screen.extend(os.read(ours, 2**16))

    async def shows(pattern):
        return await exam.until(lambda: re.search(pattern, screen.decode(errors="replace")))

    loop.add_reader(ours, read)
    try:
        rig.bot = await asyncio.create_subprocess_exec(
            *(*WAKELINE, "run"),
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            env=rig.env,
            cwd=rig.folder,
            start_new_session=True,
        )
        for question, answer in [
            (r"Bot token \(.*: ", tokens[0]),
            (r"App-level token \(.*: ", tokens[1]),
            ("Member id: ", ""),
        ]:
            await shows(question)
            os.write(ours, f"{answer}\n".encode())
        rig.slack.say((await shows(r"Send (?:\x1b\[1m)?(\d{6})"))[1], channel=DM)
        await shows(YOU)
        os.write(ours, b"\nshop\n\n\n")
        await shows(r"wrote in your DM:.*\s+Hello from the shop")
        await shows("connected to Slack")
        await exam.until(lambda: dead_man.pings[1:])  # A secret in the shell outlasts the set-up.
        rig.slack.say("What is in the cart?", channel=DM)
        await exam.until(lambda: rig.slack.posts(DM)[1:])
        assert await rig.stop() == 0
    finally:
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
        print(screen.decode(errors="replace"))
    assert [rig.slack.text_of(post) for post in rig.slack.posts(DM)] == ["Hello from the shop."] * 2
    assert greeting.PROMPT not in str(rig.model.requests[-1].raw)
    assert b"installation_store" not in screen  # Bolt's warning is not for users.
    assert not any(token.encode() in screen for token in tokens)
    assert not re.search(rb"\x1b\[(\d+;)*3\dm", screen) and rig.processes() == []
    assert "missing_scope" not in {call.outcome for call in rig.slack.calls}
