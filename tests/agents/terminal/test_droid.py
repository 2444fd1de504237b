"""Droid cannot run without an account, so a script plays it, as its documentation describes it."""

import sys

import pytest

from wakeline.agents.session import Record, StartFailed
from wakeline.agents.terminal import text
from wakeline.agents.terminal.droid import DROID
from wakeline.agents.terminal.install import install

PLAYER = r"""
import json, os, pathlib, re, subprocess, sys, tty, uuid
home, session = pathlib.Path.home() / ".factory", str(uuid.uuid4())
transcript = home / "sessions" / "-work" / f"{session}.jsonl"
transcript.parent.mkdir(parents=True, exist_ok=True)

def fire(event, **own):
    payload = {"session_id": session, "transcript_path": str(transcript), "cwd": os.getcwd(), **own}
    for group in json.loads((home / "settings.json").read_text())["hooks"][event]:
        subprocess.run(group["hooks"][0]["command"], shell=True, input=json.dumps(payload).encode())

def note(role, words):
    message = {"role": role, "content": [{"type": "text", "text": words}]}
    with transcript.open("a") as file:
        print(json.dumps({"type": "message", "message": message}), file=file)

tty.setraw(0)
fire("SessionStart", source="startup")
typed, presses = "", 0
while True:
    lines = "\r\n│   ".join(typed.split("\n"))
    print(f"\x1b[?2004h\x1b[2J\x1b[H╭────╮\r\n│ > {lines}\r\n╰────╯\r\n? for help", flush=True)
    keys = re.sub(r"\x1b\[20[01]~", "", os.read(0, 65536).decode())
    typed, presses = typed + keys.replace("\r", ""), presses + keys.count("\r")
    if "\r" in keys and presses > 1:  # The first is swallowed.
        fire("UserPromptSubmit", prompt=typed)
        note("user", typed)
        note("assistant", f"You said: {typed}")
        typed = ""
        fire("Stop")
"""


@pytest.fixture
def droid(tui):
    (program := tui.home / "droid").write_text(f"#!{sys.executable}\n{PLAYER}")
    program.chmod(0o700)
    tui.configure(command=[str(program)])
    return tui


async def test_without_its_hooks_it_is_not_started(droid):
    with pytest.raises(StartFailed) as raised:
        await droid.start()
    assert "wakeline hooks install droid" in raised.value.trouble.cure


async def test_a_swallowed_enter_is_pressed_again_and_the_answer_is_read_from_its_record(droid):
    install(DROID, droid.agent.profile, droid.spool)
    talk = await droid.start()
    first, second = await talk.ask("!one"), await talk.ask("two")
    tags = [text.tag(*each.deliveries) for each in (first, second)]
    assert first.text == f"You said: {text.LEAD}{droid.host.instructions}\n\n!one {tags[0]}"
    assert second.text == f"You said: {text.LEAD}two {tags[1]}"
    assert await droid.recorded(talk, first)
    assert await droid.agent.record(talk.session.memory, "f" * 32) == Record("absent")
    await talk.session.configure(mode="plan", model=None)
    await talk.send("three")
    assert "only in its terminal" in (await talk.next()).text
