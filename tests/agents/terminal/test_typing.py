"""What is typed into the real Claude Code's screen, and what never is."""

import asyncio
import json
import os
import signal
from uuid import uuid4

import pytest

from wakeline.agents.session import News, Prompt, Result, Taken, Unasked
from wakeline.agents.terminal import typist
from wakeline.sandbox.model import Tool

both = pytest.mark.parametrize("kind", ["tmux", "cmux"])
cmux = pytest.mark.parametrize("kind", ["cmux"])
TOUCH = Tool("Bash", {"command": "touch made"})
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360000002000001e221bc330000000049454e44ae426082"
)


def heard(tui):
    """The messages in the prompts that the model got."""
    return [tui.message(each) for each in tui.model.requests if each.tool_result is None]


@both
async def test_a_long_message_arrives_whole_as_one_prompt_in_the_users_own_voice(tui):
    lines = [f'{"  " * (n % 3)}line {n}: é😀 "$HOME" #{{x}}; \\' for n in range(40)]
    message = "\n".join([*lines, "", "word " * 600 + "end"])
    tui.reply("got it")
    result = await (await tui.start()).ask(message)
    assert (result.text, heard(tui)) == ("got it", [message])


async def test_a_message_taller_than_the_window_is_sent_however_low_that_is(tui, terminals):
    tui.configure(env={"CLAUDE_CODE_NO_FLICKER": "0"})  # Its box then outgrows the screen.
    tui.reply("one", "two")
    talk, message = await tui.start(), "\n".join(f"line {n}" for n in range(50))
    await talk.ask(message)
    assert heard(tui) == [message]
    await terminals.tmux("resize-window", "-y10")
    assert (await talk.ask("in a\nlow pane")).text == "two"


async def test_text_stays_text_in_copy_mode_too(tui, terminals):
    (secret := tui.home / "secret.txt").write_text("swordfish")
    (image := tui.home / "secret.png").write_bytes(PIXEL)
    talk = await tui.start()
    messages = ["!touch made", "/clear", f"@{secret}\n@{secret}", f"see\n{image}\n", "ends in \\"]
    for message in [*messages, "a\x1b[201~\r!touch made\r\x03\x04\x15b"]:
        await terminals.tmux("copy-mode")
        assert (await talk.ask(message)).outcome == "answered"
    assert heard(tui)[:2] == messages[:2]
    assert heard(tui)[3:] == [*messages[3:], "a�[201~\n!touch made\n���b"]
    sent = json.dumps(tui.model.requests[-1].raw["messages"])
    assert "swordfish" not in sent and "image/png" not in sent
    assert not (tui.cwd / "made").exists()


@cmux
async def test_a_cmux_that_cannot_paste_gets_one_line_in_short_bursts(tui, terminals):
    terminals.cmux.old = True
    message = "first\n!touch made\n" + "word " * 450 + "end"
    await (await tui.start()).ask(message)
    assert heard(tui) == [message.replace("\n", " ⏎ ")]


@cmux
async def test_a_swallowed_enter_is_recovered_with_no_second_copy(tui, terminals):
    talk = await tui.start()
    terminals.cmux.swallow = 2
    await talk.ask("only once")
    assert heard(tui) == ["only once"]
    assert terminals.cmux.swallow == 0
    assert str(terminals.cmux.called("terminal.paste")).count("only once") == 1


@cmux
async def test_a_paste_that_broke_off_is_cleared_and_made_again(tui, terminals, monkeypatch):
    monkeypatch.setattr(typist, "_LATE", 1.0)
    talk = await tui.start()
    terminals.cmux.fail_after = 2
    await talk.ask("one\ntwo\nthree\nfour")
    assert heard(tui) == ["one\ntwo\nthree\nfour"]


async def test_with_a_permission_dialog_open_no_retry_approves_it(tui, until, monkeypatch):
    """The prompt has gone in and opened a dialog, but its receipt is late, so retries are due."""
    monkeypatch.setattr(typist, "LONGEST_RETRY", 0.0)
    tui.reply(TOUCH, "not made")
    talk, looks = await tui.start(), []
    terminal = talk.session.terminal
    look = terminal.host.screen

    async def noting(ref):
        looks.append("Do you want to proceed" in (screen := await look(ref)).text)
        return screen

    with monkeypatch.context() as late:
        late.setattr(terminal.journal, "news", list)
        late.setattr(terminal.host, "screen", noting)
        delivery = await talk.send("make it")
        await until(lambda: sum(looks) >= 6)
    assert await talk.next() == Taken(delivery)
    await talk.decide(False)
    assert (await talk.next()).text == "not made"
    assert (heard(tui), (tui.cwd / "made").exists()) == (["make it"], False)


async def test_a_prompt_waits_for_a_persons_draft_turn_and_dialog(tui, terminals, until):
    tui.reply(TOUCH, "for the desk", "for Slack")
    talk = await tui.start()
    await terminals.type("my own words")
    delivery = await talk.send("from Slack")
    await until(lambda: typist.DRAFT in talk.steps)
    assert talk.session.busy
    await terminals.press("Enter")
    await terminals.shows("Do you want to proceed")
    await until(lambda: typist.DIALOG in talk.steps)
    assert not (tui.cwd / "made").exists()
    await terminals.approve()
    events = [await talk.next() for _ in range(3)]
    assert events == [
        News("resumed"),
        Taken(delivery),
        Result(frozenset({delivery}), "answered", "for Slack"),
    ]
    assert heard(tui) == ["my own words", "from Slack"]


async def test_nothing_is_typed_at_a_suspended_agents_screen(tui):
    terminal = (await tui.start()).session.terminal
    assert await terminal.typed() == ""
    # tmux continues a pane's own process at once, so another stands in for one under a shell.
    sleeper = await asyncio.create_subprocess_exec("sleep", "60")
    agent, terminal.process = terminal.process, type(terminal.process).of(sleeper.pid)
    os.kill(sleeper.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, sleeper.pid, os.WSTOPPED | os.WNOWAIT)
    try:
        assert await terminal.typed() is None
    finally:
        terminal.process = agent
        sleeper.kill()
        await sleeper.wait()


async def test_a_verdict_at_the_desk_withdraws_the_request(tui, terminals, until):
    done = asyncio.Event()
    tui.reply(TOUCH, done, "made it")
    talk = await tui.start()
    await talk.begin("make it")
    asked = await talk.next()
    await until(lambda: talk.session._watch.requests._shown)
    await terminals.approve()
    assert await talk.next() == Unasked(asked.id)
    done.set()
    assert (await talk.next()).text == "made it"


async def test_escape_at_the_desk_ends_the_turn_though_no_hook_says_so(tui, terminals, until):
    tui.reply(asyncio.Event())
    talk = await tui.start()
    await talk.begin("take your time")
    await until(lambda: tui.model.requests)
    await terminals.press("Escape")
    result = await talk.next()
    assert (result.outcome, "interrupted" in result.text) == ("refused", True)


async def test_a_session_is_followed_again_from_where_it_had_got_to(tui, terminals, until):
    tui.reply(TOUCH, "made it")
    talk, delivery = await tui.start(), str(uuid4())
    await talk.session.send(delivery, Prompt("make it"))
    assert await talk.next() == Taken(delivery)
    asked = await talk.next()
    await talk.session.leave()
    again = type(talk)(await tui.agent.rejoin(talk.marker), talk.marker)
    tui.talks.append(again)
    await again.session.send(delivery, Prompt("make it"))
    assert await again.next() == Taken(delivery)
    assert await again.decide(True) == asked
    assert (await again.next()).text == "made it"
    assert heard(tui) == ["make it"]
