"""Several desks on one PostgreSQL database, with one clock."""

import asyncio
import os
from contextlib import AsyncExitStack
from unittest.mock import AsyncMock

import aiohttp
import pytest

from wakeline.agents.session import Asked, Found, Record, Result, ToolError, Trouble
from wakeline.bot import secrets
from wakeline.bot.api import Command
from wakeline.bot.settings import load
from wakeline.bot.wiring import Bot
from wakeline.comms import deciding
from wakeline.comms.fleet import line_of_succession
from wakeline.comms.membership import NameTaken
from wakeline.comms.planning import Sleep, Stop
from wakeline.comms.policy import DAY
from wakeline.comms.relay import Unanswered
from wakeline.queue import conversations, decisions, facts, outbox, requests
from wakeline.queue.nodes import Node
from wakeline.queue.store import StoreError, open_store
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import DM, GENERAL, ONCALL, TEAMMATE, YOU

LEASE = 1000


class Team:
    def __init__(self, rig, url, stack, desks):
        self.rig, self.url, self.stack = rig, url, stack
        self._desk, self.clock = desks
        self.slack, self.awake = rig.slack, []

    async def add(self, name, agents=None, *, join=True, allow=(YOU, TEAMMATE), **node):
        enter = self.stack.enter_async_context
        rig = await enter(Rig(self.rig.folder / f"{name}{len(self.awake)}", beside=self.rig))
        rig.join(self.url, name, lease=LEASE, **node)
        rig.settings["slack"]["allow"] = list(allow)
        rig.settings["posting"] = {"speed": 100}
        rig.settings["agents"] = {
            n: {"cwd": "shop"} | a for n, a in (agents or {"main": {}}).items()
        }
        rig.write_settings()
        os.environ = dict(rig.env)  # noqa: B003
        settings = load(file := rig.folder / "wakeline.toml")
        own = secrets.for_settings(file, settings, secrets.from_environment())
        store = self.stack.enter_context(open_store(own.store(settings), name, self.clock))
        bot = Bot(file, settings, own, store, await enter(aiohttp.ClientSession()))
        self.stack.push_async_callback(bot.supervisor.close)
        desk = self._desk(rig, bot, self.clock)
        if join:
            await bot.membership.join()
            await bot.team.meet()
            self.awake.append(desk)
            await self.wait(0.001)
        return desk

    async def wait(self, seconds):
        """Let time pass, in which those that are awake keep their leases, review and post."""
        steps = int(seconds // (LEASE / 2)) + 1
        for _ in range(steps):
            self.clock.ahead += seconds / steps
            for desk in self.awake * 2:
                await desk.bot.membership.beat()
            for desk in self.awake:
                await desk.run(desk.bot.pager.review)
            for desk in self.awake:
                if desk.bot.supervisor.leads():
                    await desk.post()

    async def ask(self, desk, text, user=YOU):
        desk.drop_events()
        thread = desk.mention(text, user)["ts"]
        await desk.push()
        return thread

    async def say(self, desk, text, thread, user=YOU):
        """Returns the bot's last words in that thread."""
        desk.drop_events()
        self.slack.say(text, user, thread=thread)
        await desk.push()
        await self.wait(0)
        return self.rig.replies(thread)[-1]


@pytest.fixture
async def team(rig, emptied, desks, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    async with AsyncExitStack() as stack:
        yield Team(rig, emptied, stack, desks)


async def node_of(desk, conversation):
    return (await desk.run(conversations.get, conversation)).node


def node(name, **how):
    return Node(name=name, offers={}, **{"leads": False} | how)


@pytest.mark.parametrize(
    ("nodes", "leader"),
    [
        pytest.param([node("a"), node("b")], "a", id="the oldest"),
        pytest.param([node("a"), node("b", leads=True)], "b", id="no change without a reason"),
        pytest.param([node("a", leads=True, lease_until=100), node("b")], "b", id="lease over"),
        pytest.param([node("a", leads=True, sleeps=True), node("b")], "b", id="not a laptop"),
        pytest.param([node("a", leads=True, slack="deaf"), node("b", sleeps=True)], "b", id="deaf"),
        pytest.param([node("a", slack="no tokens"), node("b", slack="deaf")], "b", id="can page"),
        pytest.param([node("a", slack="no tokens")], None, id="nobody"),
    ],
)
def test_who_leads(nodes, leader):
    assert next((each.name for each in line_of_succession(nodes, 100)), None) == leader


async def test_a_new_conversation_goes_to_a_live_node_that_admits_the_senders_own_first(team):
    server = await team.add("server", {"main": {}, "ci": {"channels": ["#oncall"]}})
    laptop = await team.add("laptop", {"mine": {}, "main": {}}, owner=TEAMMATE, sleeps=True)
    for text, user in (("a", YOU), ("b", TEAMMATE), ("main: c", TEAMMATE), ("ci: d", TEAMMATE)):
        await team.ask(server if user == TEAMMATE else laptop, text, user)
    team.awake.remove(laptop)
    await team.wait(LEASE)
    await team.ask(server, "main: e", TEAMMATE)
    found = [await server.run(conversations.get, number) for number in range(1, 6)]
    assert [server.bot.fleet.title(each) for each in found] == [
        *("main on server", "mine on laptop", "main on laptop", "ci on server", "main on server")
    ]
    assert await server.plan(2) == Sleep()


async def test_an_owners_agent_takes_no_word_tap_or_work_from_anyone_else(team):
    server = await team.add("server", {"main": {"may_delegate_to": ["mine", "open"]}})
    agents = {"mine": {}, "open": {"allow": [YOU, TEAMMATE]}}
    laptop = await team.add("laptop", agents, owner=TEAMMATE)
    thread = await team.ask(server, "hello", TEAMMATE)
    await laptop.begin()
    card = await laptop.hear(1, Asked("a", "permission", "Run it?", "ls", call="ls"))
    await team.wait(0)
    for text in ("yes", "rm -rf", "!mode plan", "!diff", "!tasks add x", "!delegate x", "!new"):
        assert "only for certain people" in await team.say(server, text, thread), text
    assert "only for certain" in await server.bot.app._decide(f"d{card} allow", YOU, "")
    assert (await server.run(decisions.find, card)).state == "open"
    assert await server.texts() == ["hello"]

    await team.ask(server, "open: hello")
    assert await node_of(server, 2) == "laptop"
    await team.ask(server, "hello")
    marker = (await server.begin(3)).turn.marker
    with pytest.raises(ToolError, match="only for certain people"):
        await server.bot.toolbox.call(marker, "delegate", {"task": "x", "agent": "mine"})
    assert await server.bot.app._decide(f"d{card} allow", TEAMMATE, "") is None


async def test_a_nodes_own_list_holds_whichever_node_takes_the_message(team):
    server = await team.add("server")
    await team.add("private", {"mine": {}}, allow=[YOU])
    thread = await team.ask(server, "mine: hello", TEAMMATE)
    await team.wait(0)
    assert "only for certain people" in server.replies(thread)[0] and not await server.texts()


async def test_a_standing_approval_is_for_one_nodes_agent(team):
    server, laptop = await team.add("server"), await team.add("laptop", owner=TEAMMATE)
    await team.ask(server, "hello")
    await team.ask(server, "hello", TEAMMATE)
    asked = Asked("a", "permission", "Deploy?", "deploy", call="deploy", rule="deploy")
    card = await server.hear(1, asked)
    await server.bot.app._decide(f"d{card} always", YOU, "")
    assert (await server.hear(1, asked)).allowed
    assert await laptop.hear(2, asked) == card + 1


async def test_a_schedule_does_not_follow_its_thread_to_an_agent_that_admits_fewer(team):
    server, laptop = await team.add("server"), await team.add("laptop", owner=TEAMMATE)
    thread = await team.ask(server, "!schedule in 1h run this")
    await team.say(server, "!new", thread)
    team.awake.remove(server)
    await team.wait(LEASE)
    await team.say(laptop, "hello", thread, TEAMMATE)
    await team.wait(3600)
    await laptop.bot.watcher.step()
    assert "A scheduled request" not in await laptop.answer(conversation=2)
    await team.wait(0)
    assert "`w1` has ended" in laptop.replies(thread)[-2]


async def test_the_cli_speaks_as_the_nodes_owner(team):
    laptop = await team.add("laptop", owner=TEAMMATE)
    await laptop.run(laptop.bot.api._obey, Command(verb="wake", argument="hello"))
    [message] = await laptop.messages()
    assert message.author == TEAMMATE and message.channel != DM


async def test_a_node_that_does_not_lead_learns_of_a_new_channel(team):
    _, other = await team.add("leader"), await team.add("other")
    other.bot.team.channels.remove(ONCALL)  # As if the bot had been invited since.
    other.bot.team.keep_up(other.bot.supervisor)
    await team.slack.until(lambda: ONCALL in other.bot.team.channels)


async def test_a_message_that_no_socket_heard_makes_every_node_build_a_new_one(team, monkeypatch):
    monkeypatch.setattr("wakeline.bot.slack.socket.PUSH_PATIENCE", 0)
    leader, other = await team.add("leader"), await team.add("other")
    other.bot.supervisor.spawn(other.bot.store.follow())
    for desk in (leader, other):
        team.stack.push_async_callback(desk.bot.socket.close)
        await desk.bot.socket.start()
        await team.slack.until(lambda desk=desk: desk.bot.socket.connections)
    team.slack.faults.deaf = True
    async with asyncio.timeout(60):
        while team.slack.faults.deaf:  # The other may not be listening to the database yet.
            leader.mention("anybody there?")
            await leader.bot.catch_up.step()
            await asyncio.sleep(0.1)
    await team.slack.until(lambda: len(team.slack.sockets.open) == 2)


async def test_a_laptop_that_sleeps_on_a_fault_of_its_own_pages_nobody(team):
    server, laptop = await team.add("server"), await team.add("laptop", sleeps=True)
    laptop.bot.socket._problem = "the lid is closing"
    team.clock.ahead += LEASE - 10
    await server.bot.membership.beat()
    await laptop.run(laptop.bot.pager.review)
    team.awake.remove(laptop)
    for seconds in (20, 200, 200):
        await team.wait(seconds)
    assert server.said() == []


@pytest.mark.parametrize("sleeps", [False, True])
async def test_a_node_that_is_away_is_one_outage_and_one_note_a_conversation(team, sleeps):
    gone = await team.add("gone", sleeps=sleeps)
    thread = await team.ask(gone, "hello")
    first, _ = await team.add("a"), await team.add("b")
    team.awake.remove(gone)
    await team.wait(LEASE + 200)
    note = await team.say(first, "still there?", thread)
    await team.wait(200)
    assert first.replies(thread) == [note] and f"{'asleep' if sleeps else 'away'}." in note
    assert ["is away" in each for each in first.said()] == [True] * (not sleeps)
    assert "gone" in await team.say(first, "!nodes", thread)

    team.awake.append(gone)
    assert "still there?" in await gone.answer()
    for seconds in (0, 0, 200):
        await team.wait(seconds)
    assert len(first.said()) == 2 * (not sleeps)


async def test_a_worker_on_a_node_that_is_away_is_told_of_once(team):
    server, laptop = await team.add("server"), await team.add("laptop", {"mine": {}}, sleeps=True)
    team.awake.remove(laptop)
    thread = await team.ask(server, "!delegate mine: fix it")
    await team.wait(2 * LEASE)
    _, note = server.replies(thread)
    assert "tied to `laptop`, which is asleep" in note and "Stop it" in note


async def test_a_database_that_was_away_makes_no_node_look_dead(team):
    first, second = await team.add("a"), await team.add("b")
    team.clock.ahead += 5 * LEASE
    team.awake.remove(second)
    await team.wait(1)
    team.awake.append(second)
    await team.wait(400)
    assert first.said() == []


async def test_a_moved_conversation_is_answered_once_and_its_old_node_can_only_stop(team):
    old = await team.add("old")
    thread = await team.ask(old, "the first thing")
    await old.answer("the first answer")
    await team.say(old, "the second thing", thread)
    stale = await old.begin()
    new = await team.add("new")
    team.awake.remove(old)
    await team.wait(LEASE)
    assert "wait for it" in await team.say(new, "!nodes forget old", thread)
    assert "goes on as c2" in await team.say(new, "!move", thread)
    assert "moved already" in await team.say(new, "!move c1", thread)

    team.awake.append(old)
    await old.settle(stale, Record("taken", Result(frozenset(), "answered", "from the old")))
    assert await old.plan() == Stop()
    prompt = await new.answer("from the new", 2)
    assert all(each in prompt for each in ("another machine", "first answer", "second thing"))
    await team.say(old, "the third thing", thread)
    assert "another machine" not in await new.answer("again", 2)
    await team.wait(0)
    assert [each for each in new.replies(thread) if each.startswith("from")] == ["from the new"]


async def test_a_forgotten_nodes_threads_start_afresh_elsewhere(team):
    old = await team.add("old")
    thread = await team.ask(old, "hello")
    await old.answer()
    await old.hear(1, Asked("a", "permission", "Run it?", "ls", call="ls"))
    for text in ("!tasks add later", "!schedule in 1h again"):
        await team.say(old, text, thread)
    await old.run(old.bot.desk_watch._note, [Found("1-0.0", "shop", "claude", "", "idle")], ONCALL)
    new = await team.add("new")
    assert "is running" in await team.say(new, "!nodes forget old", thread)
    team.awake.remove(old)
    await team.wait(LEASE)
    assert "`w1` would run there" in await team.say(new, "!nodes forget old", thread)
    await team.say(new, "!unschedule w1", thread)
    assert "Forgot" in await team.say(new, "!nodes forget old", thread)
    await team.wait(0)
    assert "All quiet" in await team.say(new, "!status", thread)
    for text in ("!mode plan", "and now?"):
        await team.say(new, text, thread)
    assert await node_of(new, 3) == "new" and "and now?" in await new.answer(conversation=3)


@pytest.mark.parametrize(("cause", "pages"), [("model", 1), ("login", 2)])
async def test_an_agents_trouble_holds_its_own_node_and_a_shared_cause_pages_once(
    team, cause, pages
):
    well, *ill = [await team.add(name) for name in "abc"]
    for _ in range(2):
        for desk in ill:
            tracking = desk.bot.outages
            await desk.run(tracking.fail, tracking.failure("main", Trouble(cause, "no", "Wait.")))
        await team.wait(130)
    assert len(well.said()) == pages and "On b since" in str(team.slack.calls)
    holding = [await each.run(each.bot.outages.holding, "main") for each in (well, *ill)]
    assert [len(each) for each in holding] == [0, 1, 1]


@pytest.mark.parametrize("answer_is_lost", [False, True])
async def test_a_post_that_a_paused_node_doubles_is_deleted(team, monkeypatch, answer_is_lost):
    paused, other = await team.add("paused"), await team.add("other")
    thread = await team.ask(paused, "hello")
    await paused.answer("once")
    send, sending, resume = paused.bot.web.call, asyncio.Event(), asyncio.Event()

    async def pause(*arguments, **more):
        sending.set()
        await resume.wait()
        return await send(*arguments, **more)

    monkeypatch.setattr(paused.bot.web, "call", pause)
    late = asyncio.create_task(paused.post_step())
    await sending.wait()
    team.awake.remove(paused)
    await team.wait(LEASE)
    [kept] = team.slack.posts(thread=thread)
    team.slack.faults.lose_response("chat.postMessage" if answer_is_lost else None)
    resume.set()
    await late
    assert other.replies(thread) == ["once", "once"]
    await team.wait(60)
    assert [each["ts"] for each in team.slack.posts(thread=thread)] == [kept["ts"]]


async def test_a_node_that_has_lost_the_lead_claims_no_post(team):
    paused, _ = await team.add("paused"), await team.add("other")
    team.clock.ahead += LEASE
    await paused.run(outbox.add, "note", GENERAL, "", deciding.WHICH_CARD.stored())
    await paused.post_step()
    assert team.slack.posts(GENERAL) == []


async def test_a_name_has_one_holder(team):
    first = await team.add("a")
    second = await team.add("a", join=False)
    second.bot.membership._lease = 0.1
    joining = asyncio.create_task(second.bot.membership.join())
    while not joining.done():
        await team.wait(1)
    with pytest.raises(NameTaken, match=r"change node\.name"):
        await joining

    team.clock.ahead += LEASE
    await second.bot.membership.join()
    with pytest.raises(NameTaken):
        await first.run(facts.put, "stale", True)


async def cut_off(*desks):
    def away(tx):
        raise StoreError("PostgreSQL cannot be used")

    for desk in desks:
        await desk.bot.vigil.step()
        desk.bot.store.fence = away
        await desk.bot.vigil.step()


async def reconnect(*desks):
    for desk in desks:
        desk.bot.store.fence = lambda tx: None
        await desk.bot.vigil.step()


@pytest.mark.parametrize("leader_is_dead", [False, True])
async def test_without_the_database_one_page_goes_out_and_later_one_recovery(team, leader_is_dead):
    desks = [await team.add(name) for name in "abc"]
    await cut_off(*desks)
    for seconds in (LEASE + 121, 10, 10, 10, 10):
        team.clock.ahead += seconds
        for desk in reversed(desks[leader_is_dead:]):
            await desk.bot.vigil.step()
    assert len(desks[0].said()) == 1
    await reconnect(*reversed(desks))
    await team.wait(200)
    page, recovery = desks[0].said()
    assert "Resolved" in page and "Recovered" in recovery


async def test_of_two_pages_for_the_database_that_crossed_one_is_deleted(team, monkeypatch):
    team.clock.began -= DAY  # Slack's clock is not set, and a search goes back only so far.
    desks = first, second = await team.add("a"), await team.add("b")
    await cut_off(*desks)
    team.clock.ahead += LEASE + 200
    await first.bot.vigil.step()
    with monkeypatch.context() as patch:
        patch.setattr(second.bot._slack, "find", AsyncMock(return_value=None))
        await second.bot.vigil.step()
    assert len(first.said()) == 2
    await reconnect(*desks)
    await team.wait(200)
    page, recovery = first.said()
    assert "Resolved" in page and "Recovered" in recovery


async def test_a_node_that_alone_loses_the_database_is_one_page_whoever_is_left_to_send_it(team):
    team.clock.began -= DAY  # So that the second search would find the first page.
    alone, other = await team.add("alone"), await team.add("other")
    for survivors, title in (([other], "`alone` is away"), ([], "store cannot be written")):
        earlier = len(other.said())
        await cut_off(alone)
        team.awake = survivors
        for seconds in (121, LEASE - 120, 120, 10, 10, 10):
            await team.wait(seconds)
            await alone.bot.vigil.step()
        [page] = other.said()[earlier:]
        assert title in page
        await reconnect(alone)
        team.awake = [other, alone]
        for seconds in (0, 200):
            await team.wait(seconds)
        page, recovery = other.said()[earlier:]
        assert "Resolved" in page and "Recovered" in recovery


async def test_a_node_answers_what_another_asks_and_a_failure_is_told(team):
    async def double(number):
        return {"twice": 2 * number}

    here, there = await team.add("a"), await team.add("b")
    there.bot.relay.services["double"] = double
    asking = [here.bot.relay.ask("b", "double", number=each) for each in (21, None)]
    answers = asyncio.gather(*asking, return_exceptions=True)
    while len(await there.run(requests.to_answer)) < 2:
        pass
    there.bot.relay.start()
    answered, failed = await answers
    assert answered == {"twice": 42} and str(failed) == "b does not answer"
    team.clock.ahead += 2 * LEASE
    with pytest.raises(Unanswered):
        await here.bot.relay.ask("b", "double", number=1)
