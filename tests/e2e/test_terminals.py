"""The bot with Claude Code's real screen: in its own terminals, and in people's."""

import asyncio
import shutil

import pytest

from wakeline.agents.claude.setup import BUNDLED
from wakeline.agents.terminal import cmux, watch
from wakeline.sandbox.model import Tool
from wakeline.sandbox.rig import WAKELINE
from wakeline.sandbox.slack import GENERAL, ONCALL, YOU
from wakeline.sandbox.terminals import Terminals

RUN = Tool("Bash", {"command": "echo ran >> runs"})


@pytest.fixture
def kind():
    return "tmux"


@pytest.fixture
def settings(kind):
    agent = {"kind": kind, "cwd": "shop"}
    return {"agents": {"main": agent}, "feed": {"away_after": "1s", "every": 0, "ping_every": 0}}


@pytest.fixture(autouse=True)
async def terminals(rig):
    if not shutil.which("tmux"):
        pytest.skip("install tmux")
    async with Terminals(rig.env, rig.workspace) as terminals:
        rig.env = terminals.env
        yield terminals
        print(await terminals.screen())


async def post_with(rig, words, channel=GENERAL):
    def found():
        return [post for post in rig.slack.posts(channel) if words in rig.slack.text_of(post)]

    return (await rig.slack.until(found, 60))[0]


async def ping_of(exam, words):
    """Once the bot has it on record: a reply that came sooner would be under nobody's post."""
    ping = await post_with(exam.rig, words, ONCALL)
    await exam.status_when(lambda status: not status["posts"])
    return ping


async def by_hand(rig, terminals, *before):
    ran = await rig.cli("hooks", "install")
    assert (ran.code, "Added" in ran.out) == (0, True), ran.err
    claude = (*before, str(BUNDLED), "--permission-mode", "default")
    await terminals.tmux("new-session", "-d", "-x120", "-y40", "-c", str(rig.workspace), *claude)
    await terminals.shows("manual mode on")


async def test_a_terminal_outlives_the_bot_at_rest_mid_turn_and_at_a_dialog(rig, exam, terminals):
    await rig.start()
    assert await terminals.panes() == []  # No spare.
    thread = exam.ask()
    await exam.passed()
    panes = await terminals.tmux("list-panes", "-aF", "#{pane_pid}")
    await rig.stop()
    await rig.start()
    exam.ask("slow", thread)
    await exam.until(lambda: exam.asked("slow"))
    await rig.kill()
    exam.gate.set()
    await terminals.shows("A2")
    await rig.start()
    await exam.passed()
    assert len(exam.asked("slow")) == 1

    rig.model.script = lambda request: RUN if request.tool_result is None else "A3"
    exam.ask("run it", thread)
    card = await post_with(rig, "echo ran")
    await exam.status_when(lambda status: not status["posts"])
    await rig.kill()
    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    await rig.slack.tap(GENERAL, card["ts"], "Allow")
    await exam.passed()
    assert (rig.workspace / "runs").read_text() == "ran\n"
    assert len(rig.replies(thread)) == 4
    assert await terminals.tmux("list-panes", "-aF", "#{pane_pid}") == panes


async def test_a_turn_typed_at_the_desk_is_no_answer_and_installed_hooks_double_nothing(
    rig, exam, terminals
):
    rig.settings["feed"]["away_after"] = "1h"
    await rig.start()
    await rig.cli("hooks", "install")
    thread = exam.ask()
    await exam.passed()
    await terminals.type("Q77", "Enter")
    await terminals.shows("A77")
    exam.ask(thread=thread)
    await exam.passed()
    assert (len(rig.slack.posts()), (await exam.status())["desk"]) == (2, [])


async def test_a_worker_answers_by_its_stop_hook_once_no_background_work_is_left(
    rig, exam, shell, terminals
):
    job = Tool(
        "Bash", {"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": True}
    )
    subagent = Tool("Agent", {"description": "Look", "prompt": "Look", "run_in_background": False})
    first = [subagent, job]

    def script(request):
        if request.subagent:
            return "A subagent's word."
        return first.pop(0) if first else "Built." if (rig.workspace / "go").exists() else "Begun."

    rig.model.script = script
    await rig.start()
    thread = rig.mention("!delegate Build")["ts"]
    await exam.status_when(lambda status: "background work" in status["text"])
    await rig.kill()
    (rig.workspace / "go").touch()
    await terminals.shows("Built.")
    await rig.start()
    await post_with(rig, "**Build**")
    await exam.status_when(lambda status: not (status["sessions"] or status["posts"]))
    assert rig.replies(thread)[-1].startswith("**Build**\n\nBuilt.")
    assert not any(word in str(rig.replies(thread)) for word in ("Begun", "subagent"))
    assert await terminals.panes() == []


async def test_a_boot_prompt_that_never_lands_has_its_terminal_closed(rig, exam, terminals):
    rig.settings["agents"]["main"]["kind"] = "cmux"
    rig.settings["delivery"]["confirm_within"] = "5s"
    host = terminals.cmux
    host.swallow = 1000
    await rig.start()
    exam.ask()
    await exam.until(lambda: host.called("workspace.close"))
    host.swallow = 0
    await exam.passed()
    assert len(exam.asked("Q1")) == 1
    assert len((await host.tmux("list-panes", "-a")).splitlines()) == 1


@pytest.mark.parametrize("kind", ["cmux"])
async def test_a_host_that_does_not_answer_for_an_hour_causes_no_respawn_and_one_page(
    terminals, desk, monkeypatch
):
    bot, host = desk.bot, terminals.cmux

    async def until(condition):
        async with asyncio.timeout(60):
            while not await condition():
                await asyncio.sleep(0.05)

    async def answers(count):
        await until(lambda: answered(count))

    async def answered(count):
        return len(await desk.messages("answered")) == count

    async def minute():
        desk.clock.ahead += 60
        for agent in (await desk.run(bot.pager.review))[0]:
            await bot.prober.probe(agent)
        await desk.post()

    monkeypatch.setattr(watch, "IDLE_LOOK", 1.0)
    await bot.pool.start(bot.supervisor)
    bot.delivery.start()
    thread = desk.mention("one")["ts"]
    await desk.push()
    await answers(1)
    with monkeypatch.context() as impatient:
        impatient.setattr(cmux, "PATIENCE", 0.02)
        host.fault = "silent"
        desk.slack.say("two", thread=thread)
        await desk.push()
        await until(lambda: desk.run(bot.outages.holding, "main"))
        # From here on, any session that may be closed, or any prompt given up on, is at once.
        impatient.setitem(vars(bot.settings.sessions), "idle_after", 0.01)
        impatient.setitem(vars(bot.settings.delivery), "confirm_within", 0.01)
        for _ in range(60):
            await desk.run(lambda tx: tx.notify("conversation", 1))
            await minute()
    (page,) = desk.said()
    assert "cannot reach its terminals" in page and "running and awake" in page
    host.fault = None
    await bot.prober.probe("main")
    await answers(2)
    for _ in range(3):
        await minute()
    assert [each[:12] for each in desk.said()[1:]] == ["✅ **Recovere"]
    assert (len(host.called("workspace.create")), host.called("workspace.close")) == (1, [])
    await bot.pool.close(1)


async def test_a_session_started_by_hand_pings_and_is_reached_from_slack(rig, exam, terminals):
    def script(request):
        if "run it" in request.prompt and request.tool_result is None:
            return RUN
        return "It ran." if request.tool_result is not None else exam.answer(request)

    rig.model.script = script
    rig.write_settings()
    await by_hand(rig, terminals)
    await terminals.type("Q1", "Enter")
    await terminals.shows("A1")
    await rig.start()  # What happened while the bot was down is kept.
    ping = await post_with(rig, "A1", ONCALL)
    assert rig.slack.text_of(ping).startswith("**shop (c1)**")
    assert "idle in tmux" in (await exam.status())["text"]
    rig.slack.open_home()
    await exam.until(lambda: "idle in tmux" in str(rig.slack.home()))

    await terminals.type("run it", "Enter")
    card = await post_with(rig, "`shop` wants to run a command", ONCALL)
    assert f"<@{YOU}>" in str(card)
    await rig.slack.tap(ONCALL, card["ts"], "Allow")
    await post_with(rig, "It ran.", ONCALL)

    rig.slack.say("Q2", channel=ONCALL, thread=ping["ts"])
    await exam.until(lambda: rig.replies(ping["ts"]) == ["A2"])
    await terminals.shows("Q2")
    # Neither falls to the default agent, whose folder may be another.
    rig.slack.say("!delegate Q8", channel=ONCALL, thread=ping["ts"])
    await post_with(rig, "name an agent", ONCALL)
    rig.slack.say("!schedule in 1s Q9", channel=ONCALL, thread=ping["ts"])
    await terminals.shows("A9")
    assert len(await terminals.panes()) == 1

    await terminals.tmux("kill-server")
    await exam.status_when(lambda status: not status["desk"])
    rig.slack.say("Q3", channel=ONCALL, thread=ping["ts"])
    await post_with(rig, "no terminal to type into", ONCALL)


async def test_stop_interrupts_a_persons_session_and_leaves_it_running(rig, exam, terminals):
    await rig.start()
    await by_hand(rig, terminals)
    await terminals.type("Q1", "Enter")
    thread = (await ping_of(exam, "A1"))["ts"]
    rig.slack.say("Q2 slow", channel=ONCALL, thread=thread)
    await exam.until(lambda: exam.asked("slow"))
    rig.slack.say("stop", channel=ONCALL, thread=thread)
    await post_with(rig, "Stopped", ONCALL)
    exam.gate.set()
    rig.slack.say("Q3", channel=ONCALL, thread=thread)
    await post_with(rig, "A3", ONCALL)


async def test_a_reply_to_a_session_outside_tmux_says_that_there_is_no_terminal(
    rig, exam, terminals
):
    await rig.start()
    await by_hand(rig, terminals, "env", "-uTMUX")
    await terminals.type("Q1", "Enter")
    ping = await ping_of(exam, "A1")
    rig.slack.say("Q2", channel=ONCALL, thread=ping["ts"])
    await post_with(rig, "no terminal to type into", ONCALL)
    assert not exam.asked("Q2")


@pytest.mark.parametrize("kind", ["claude"])
async def test_attach_lends_a_conversation_to_one_writer_at_a_time(rig, exam, terminals):
    async def attach():
        shell = ("sh", "-c", '"$@"; exec sleep 600', "sh", *WAKELINE, "attach")
        await terminals.tmux("new-session", "-d", "-x120", "-y40", *shell)
        await terminals.shows("manual mode on")
        assert (await exam.status())["sessions"] == 0

    await rig.start()
    thread = exam.ask()
    await exam.passed()
    await attach()
    await terminals.type("at the desk Q77", "Enter")
    await terminals.shows("A77")
    exam.ask(thread=thread)
    offer = await post_with(rig, "open in a terminal")
    assert not exam.asked("Q2")
    await rig.slack.tap(GENERAL, offer["ts"], "Take over")
    await terminals.shows("c1 was taken over from Slack")
    await exam.passed()
    assert "at the desk" in exam.asked("Q2")[0].history

    await attach()
    exam.ask(thread=thread)
    await terminals.type("/exit", "Enter")
    await terminals.shows("c1 is back in Slack")
    await exam.passed()
