import pytest

from wakeline.agents.session import Record, Trouble
from wakeline.bot import verbs
from wakeline.bot.client import for_terminal
from wakeline.comms import workers
from wakeline.comms.planning import Deliver, Recover, Sleep
from wakeline.queue import conversations, outages
from wakeline.sandbox.slack import DM, GENERAL

NAMES = {"/agentstatus": "status", "/wake": "wake", "/wakeline": ""}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("status", ("status", "")),
        ("Stop!", ("stop", "")),
        ("\u00a0/status ", ("status", "")),
        ("/agentstatus", ("status", "")),
        ("/wakeline", ("help", "")),
        ("/wakeline stop c3", ("stop", "c3")),
        ("!WAKE api Fix it\nnow", ("wake", "api Fix it\nnow")),
        ("!new", ("new", "")),
        ("stop c1", ("stop", "c1")),
        ("Wake api.", ("wake", "api")),
        ("why e7", ("why", "e7")),
        ("/wake fix it", ("wake", "fix it")),
        ("why?", None),
        ("/new returns a 500", None),
        ("new", None),
        ("stop the server", None),
        ("/status returns a 500", None),
        ("/etc/hosts is wrong", None),
        ("!important", None),
        ("!stpo", ("stpo", "")),
        ("!stpo c1", ("stpo", "c1")),
        ("!shedule in 2h deploy", ("shedule", "in 2h deploy")),
        ("!status of it", ("status", "of it")),
        ("!Stop!", ("stop", "")),
        ("!stop now", ("stop", "")),
        ("Stop, please.", ("stop", "")),
        ("`!stop c1`", ("stop", "c1")),
        ("*stop*", ("stop", "")),
        ("`status` or `state`", None),
        ("deploy now", None),
        ("`/new`", None),
        ("/new?", None),
        ("!make test", None),
        ("Status: all green", None),
        ("", None),
    ],
)
def test_which_messages_are_commands(text, expected):
    assert verbs.from_message(text, NAMES, ["api"], addressed=True) == expected


@pytest.mark.parametrize(
    ("text", "obeyed"),
    [("!status", True), ("/wake it", True), ("stop all", False), ("!new release is out", False)],
)
def test_which_commands_need_no_mention(text, obeyed):
    assert bool(verbs.from_message(text, NAMES, [], addressed=False)) == obeyed


async def test_a_misspelt_verb_is_pointed_out_and_reaches_no_agent(desk):
    assert "Did you mean `stop`?" in await desk.command("!stpo", channel=DM)
    assert await desk.command("!queue", channel=DM) == "Nothing is queued or parked."


async def test_every_verb_has_its_handler(desk):
    assert list(desk.bot.commands.handlers) == list(verbs.VERBS)


def test_a_title_cannot_control_the_terminal():
    shown = for_terminal("**Working**\n- [a\\_b \x1b\\[2J](https://x/y) (main, c1)")
    assert shown == "Working\n- a_b \ufffd[2J (main, c1)"


@pytest.mark.parametrize(
    "text", ["`ls **/*.py`", "```\nf(**kw) \\* [a](b)\n```", pytest.param("[" * 10**5, id="[[[")]
)
def test_a_terminal_shows_code_and_stray_brackets_as_they_are(text):
    assert for_terminal(f"**a** {text}") == f"a {text}"


async def test_a_command_is_carried_out_once_however_often_it_is_seen(desk):
    desk.mention("status")
    await desk.push()
    await desk.bot.catch_up.step()
    await desk.post()
    assert len(desk.slack.posts()) == 1
    assert await desk.texts() == []


async def test_status_tells_what_needs_you_what_works_and_what_waits(desk):
    for title in ("parked one", "working one", "waiting one"):
        desk.mention(title)
    await desk.push()
    await desk.settle(await desk.begin(1), Record("unknown"))
    await desk.begin(2)
    failure = desk.bot.outages.failure("main", Trouble("login", "expired", "Log in."))
    await desk.run(desk.bot.outages.fail, failure)
    desk.clock.ahead = 300
    status = for_terminal(await desk.command("status", channel=DM))
    expected = [
        "Needs you",
        "`main` cannot log in, for 5 min",
        "parked one (main, c1): 1 message, 5 min, parked. `wake c1` retries.",
        "Working\n- working one (main, c2): 5 min",
        "Waiting\n- waiting one (main, c3): 1 message, 5 min",
    ]
    places = [status.index(each) for each in expected]
    assert places == sorted(places)


async def test_status_in_a_channel_does_not_show_what_was_said_elsewhere(desk):
    desk.slack.say("my salary review", channel=DM)
    desk.mention("public matter")
    status = await desk.command("!status", channel=GENERAL)
    assert "public matter" in status and "salary" not in status and "c1" in status


async def test_stop_in_a_thread_ends_that_turn_and_what_waits_behind_it(desk):
    thread = desk.mention("running")["ts"]
    desk.mention("elsewhere")
    await desk.push()
    order = await desk.begin()
    desk.slack.say("waiting", thread=thread)
    assert await desk.command("stop", thread=thread) == "Stopped. Dropped 1 waiting message."
    assert (await desk.run(conversations.get, 1)).stopping
    assert isinstance(await desk.plan(), Recover)
    await desk.settle(order, Record("taken"))
    assert await desk.texts("queued") == ["elsewhere"]


async def test_stop_asks_which_one_rather_than_guess(desk):
    desk.mention("one")
    desk.mention("two")
    assert "`stop c1`, `stop c2`" in await desk.command("!stop")
    assert "no conversation `c9`" in await desk.command("!stop c9")
    assert "`the server`" in await desk.command("!stop the server")
    assert await desk.texts("queued") == ["one", "two"]
    await desk.command("stop c2", thread=desk.slack.posts()[0]["thread_ts"])
    assert await desk.texts("queued") == ["one"]
    await desk.command("!stop all")
    assert await desk.command("!stop") == "Nothing is running here."


async def test_wake_skips_the_backoff_and_revives_what_is_parked(desk):
    desk.mention("backing off")
    desk.mention("parked")
    await desk.push()
    for _ in range(8):
        desk.clock.ahead += 300
        await desk.settle(await desk.begin(1), Record("absent"))
    await desk.settle(await desk.begin(2), Record("unknown"))
    assert isinstance(await desk.plan(1), Sleep)
    reply = await desk.command("wake", channel=DM)
    assert reply == "Retrying 1 message now. Revived 1 parked message."
    assert all([isinstance(await desk.plan(each), Deliver) for each in (1, 2)])
    assert await desk.command("wake", channel=DM) == "Nothing is waiting to be retried."


async def test_the_wake_command_probes_an_open_outage_and_says_so(desk):
    failure = desk.bot.outages.failure("main", Trouble("login", "expired", "Log in."))
    await desk.run(desk.bot.outages.fail, failure)
    [outage] = await desk.run(outages.failing)
    await desk.run(lambda tx: outages.change(tx, outage, next_try_at=tx.now + 3600))
    await desk.bot.socket.start()
    await desk.slack.until(lambda: desk.slack.connected)
    reply = await desk.slack.command("/wake")
    await desk.bot.socket.close()
    assert reply["text"] == "Checking on 1 outage now."
    assert await desk.run(lambda tx: outages.failing(tx)[0].next_try_at <= tx.now)


async def test_help_lists_every_verb_or_explains_one(desk):
    listing = await desk.command("help", channel=DM)
    assert [name for name, verb in verbs.VERBS.items() if verb.summary not in listing] == []
    assert await desk.command("!help unschedule", channel=DM) == "`unschedule w3`: End a schedule"


async def test_a_task_is_read_as_people_write_it(desk):
    assert "high priority" in await desk.command("!tasks add High: mend it", channel=DM)
    assert "t1 is cancelled" in await desk.command("!tasks cancel t1", channel=DM)
    assert "needs a git repository" in await desk.command("!delegate isolated: it", channel=DM)


async def test_wake_with_text_is_a_message_for_the_conversation_it_names(desk):
    thread = desk.mention("first")["ts"]
    await desk.command("!wake c1: keep going", channel=DM)
    message = (await desk.messages())[-1]
    assert (message.text, message.conversation_id, message.thread) == ("keep going", 1, thread)


async def test_new_begins_a_conversation_with_no_memory_and_no_thread(desk):
    thread = desk.mention("remember me")["ts"]
    await desk.push()
    await desk.answer()
    await desk.command("!new", thread=thread)
    desk.slack.say("who am I?", thread=thread)
    await desk.push()
    order = await desk.begin(2)
    assert order.conversation.memory is None
    assert "remember me" not in await desk.prompt(order)
    await desk.command("!new once more", thread=thread)
    assert [message.text for message in (await desk.begin(3)).messages] == ["once more"]


async def test_stop_reaches_every_conversation_in_its_thread(desk):
    thread = desk.mention("long job")["ts"]
    await desk.push()
    await desk.begin()
    await desk.command("!new another", thread=thread)
    assert await desk.command("stop", thread=thread) == "Stopped. Dropped 1 waiting message."


async def test_deleting_a_command_takes_back_the_message_that_it_carried(desk):
    said = desk.slack.say("!new drop the table", channel=DM)
    desk.slack.delete(DM, said["ts"])
    await desk.push()
    assert await desk.texts("cancelled") == ["drop the table"]


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param("漢字 " * 1_500, id="too large for the socket"),
        pytest.param("|a|\n|-|\n\n|b|\n|-|\n", id="more than one message"),
    ],
)
async def test_a_long_reply_to_a_slash_command_comes_whole_by_dm(desk, answer):
    await desk.command("!delegate look into it", channel=DM)
    await desk.run(lambda tx: workers.answer(tx, conversations.get(tx, 1), f"{answer}\nEND"))
    await desk.post()
    before = len(desk.said(DM))
    await desk.bot.socket.start()
    await desk.slack.until(lambda: desk.slack.connected)
    assert "direct message" in (await desk.slack.command("/wakeline", "workers c1"))["text"]
    desk.bot.poster.start()
    await desk.slack.until(lambda: "END" in "".join(desk.said(DM)[before:]))
    await desk.bot.socket.close()


async def test_a_slash_command_that_trips_a_fault_says_so(desk, caplog):
    desk.bot.commands.handlers["spend"] = lambda tx, ask: 1 / 0
    await desk.bot.socket.start()
    await desk.slack.until(lambda: desk.slack.connected)
    assert "nothing was done" in (await desk.slack.command("/wakeline", "spend"))["text"]
    assert "ZeroDivisionError" in caplog.text
    await desk.bot.socket.close()
