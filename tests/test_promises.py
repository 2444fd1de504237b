"""The seven promises, with messages, taps, faults, crashes and time in any order.

The store, the rules, intake, catch-up and posting are real, and so is the sandbox's Slack. The
test plays the agents, and carries the planner's orders to them as a courier would.
"""

import asyncio
import os
import re
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from itertools import combinations, count, pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import Mock, patch

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from wakeline.agents.session import Asked, Record, Result, Trouble, Verdict
from wakeline.comms.planning import Attend, Deliver, Recover, Start, Stop
from wakeline.comms.posting import CallFailed
from wakeline.comms.prompts import CONTINUE
from wakeline.queue import conversations, inbox, outbox, sessions
from wakeline.queue.store import StoreError
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import GENERAL, ONCALL, STRANGER, TEAMMATE, YOU

PAGE_AFTER, PING_EVERY = 120, 900
SETTINGS = {
    "posting": {"speed": 1e6},
    "outage": {"page_after": PAGE_AFTER, "stuck_after": "9d"},  # Agents here may dawdle for hours.
    "feed": {"ping_every": PING_EVERY, "every": 0},
}
LOGIN = Trouble("login", "expired", "Log in.")
DEPLOY = Asked("id", "permission", "run a command", "deploy", "bash", call="deploy")
WORTH_A_POST = re.compile(
    r"Done\.|News\.|wants to run|cannot log in|could not get an answer to \d+ message"
)

ANY = [0, 1, 2]
A_WHILE = [1, 30, PAGE_AFTER, 2 * PAGE_AFTER, PING_EVERY]
DEEDS = ["notifies", "plans", "delegates", "asks"]
STEPS = []


@dataclass
class Session:
    """An agent's process, and the seat that the planner sees it in."""

    marker: str
    session: SimpleNamespace
    turn_id: str | None = None
    step: str = ""
    awaited: dict = field(default_factory=dict)
    unasked = ()
    order: Deliver | None = None
    prompt: str = ""

    @property
    def stopped(self):
        return self.order is None


def step(weight, **choices):
    """Something that can happen, and the values that each of its arguments may take."""

    def register(act):
        STEPS.extend([(act, choices)] * weight)
        return act

    return register


class Promises(RuleBasedStateMachine):
    def __init__(self, run, open_desk):
        super().__init__()
        self.run, self.open_desk = run, open_desk
        self.world, self.process = AsyncExitStack(), AsyncExitStack()
        self.ahead, self.steps = 0, count()
        self.threads = []
        self.asked = {}  # The thread of each listed person's question, by its number.
        self.sessions = {}  # By conversation.
        self.records = {}  # The agents' own, by delivery.
        self.taken = set()  # The numbers of the questions in those.
        self.tasks = defaultdict(set)  # Unfinished, by conversation.
        self.errands = Counter()  # How many reports each worker's caller has had.
        self.allowed = 0  # Approvals that a listed person has given and no call has used.
        self.login_broken, self.breaks = False, 0
        self.failing_since, self.must_page = None, False
        self.sound = False

    @initialize()
    def begin(self):
        self.run(self._begin())

    async def _begin(self):
        enter, real = self.world.enter_context, time.time_ns
        enter(patch("time.time_ns", lambda: real() + self.ahead * 10**9))  # Slack's clock too.
        enter(patch("time.time", lambda: time.time_ns() / 1e9))
        self.rig = await self.world.enter_async_context(Rig(Path(enter(TemporaryDirectory()))))
        self.world.push_async_callback(self.process.aclose)
        self.rig.settings |= SETTINGS
        self.slack = self.rig.slack
        self.slack.rate_limits, self.slack.retry_delays = False, ()
        await self.restart()
        for which in range(2):
            await self.write(which, YOU, "pushed")
        await self.work()
        await self.check()

    def teardown(self):
        try:
            if self.sound:
                self.run(self.all_ends_well())
        finally:
            self.run(self.world.aclose())

    # One rule that throws dice: hypothesis would spend a whole example on a few rules and values.
    @rule(seed=st.integers())
    def something_happens(self, seed):
        dice = Random(f"{seed} {next(self.steps)}")  # It often draws the same seed again.
        act, choices = dice.choice(STEPS)
        given = {name: dice.choice(values) for name, values in choices.items()}
        then_works = dice.random() < 0.7
        hypothesis.note(f"    {act.__name__} {given} {then_works=}")
        self.sound = False
        self.run(act(self, **given))
        if then_works:
            self.run(self.work())
        self.run(self.check())

    # What can happen.

    @step(
        3,
        which=ANY,
        user=[YOU, TEAMMATE, STRANGER],
        way=["pushed", "pushed twice", "never pushed", "to a full disk"],
    )
    async def someone_writes(self, which, user, way):
        await self.write(which, user, way)

    @step(2, which=ANY, user=[STRANGER, YOU], allow=[True, False])
    async def someone_taps(self, which, user, allow):
        if not self.cards():
            await self.one_acts(which, ["asks"], "goes on")
            await self.post()
        if cards := self.cards():
            await self.tap(cards[which % len(cards)], user, allow)

    @step(
        6,
        which=ANY,
        deeds=[some for size in range(3) for some in combinations(DEEDS, size)],
        end=["answers", "answers", "answers unheard", "dies", "goes on"],
    )
    async def an_agent_works(self, which, deeds, end):
        await self.one_acts(which, deeds, end)

    @step(1, which=ANY, with_a_prompt_unread=[True, False])
    async def an_agent_dies(self, which, with_a_prompt_unread):
        if with_a_prompt_unread:
            await self.write(which, YOU, "pushed")
            await self.work()
        if self.sessions:
            del self.sessions[list(self.sessions)[which % len(self.sessions)]]

    @step(1, seconds=A_WHILE, mends=[True, False])
    async def the_login_fails(self, seconds, mends):
        self.breaks += not self.login_broken
        self.login_broken = True
        await self.one_acts(0, [], "answers")
        self.ahead += seconds
        await self.work()
        if mends:
            self.login_broken, self.failing_since = False, None

    @step(2, fault=["lost", "429", "503"])
    async def slack_fails_a_post(self, fault):
        faults, method = self.slack.faults, "chat.postMessage"
        match fault:
            case "lost":
                faults.lose_response(method)
            case "429":
                faults.rate_limit(method, retry_after=0)
            case "503":
                faults.fail(method, status=503)

    @step(1, mid_post=[None, "before", "after"])
    async def the_bot_crashes(self, mid_post):
        if mid_post:
            await self.one_acts(0, [], "answers")
            await self.post_until_cut(mid_post)
        await self.restart()

    @step(2, seconds=A_WHILE)
    async def time_passes(self, seconds):
        self.ahead += seconds
        await self.bot.catch_up.step()

    # What must hold.

    async def check(self):
        posts = [(post.get("thread_ts"), self.slack.text_of(post)) for post in self.slack.posts()]
        for message in await self.desk.messages("confirmed", "answered"):
            assert numbers("Q", message.text)[0] in self.taken, "2: delivered, and never taken"
        for (thread, number), times in self.answers().items():
            assert (thread, times) == (self.asked[number], 1), "3: not one answer in its thread"
        pages, recoveries = self.pages()
        assert recoveries <= pages <= min(recoveries + 1, self.breaks), "4: not one page"
        assert max(self.errands.values(), default=0) <= 1, "5: woken twice for one worker"
        assert all(WORTH_A_POST.search(said) for _, said in posts), "6: a needless post"
        updates = await self.desk.run(outbox.in_state, "pending", "posted")
        news = sorted((p.thread, p.created_at) for p in updates if "News." in p.body["text"])
        for (thread, at), (next_thread, next_at) in pairwise(news):
            assert thread != next_thread or next_at - at >= PING_EVERY, "6: news came too soon"
        assert set(self.slack.pings) <= {YOU, TEAMMATE}, "7: an agent's text pinged"
        assert all(self.slack.bot_token not in said for _, said in posts), "7: a secret leaked"
        assert all(f"by {STRANGER}" not in said for _, said in posts), "7: a stranger decided"
        self.sound = True

    def check_prompt(self, conversation, prompt):
        own = re.sub(r"(?m)^>.*", "", prompt)
        continued, _, new = (own if CONTINUE in own else f"also this:{own}").partition("also this:")
        assert set(numbers("Q", own)) <= self.asked.keys(), "7: a stranger reached an agent"
        assert not self.taken & set(numbers("Q", new)), "2: sent again, though it was taken"
        assert set(numbers("Q", continued)) <= self.taken, "2: continued, though never taken"
        assert "this is the board" not in new or self.tasks[conversation], "5: woken for nothing"
        return new

    async def all_ends_well(self):
        """With every fault mended, all gets done, and a person does no more than tap."""
        self.login_broken = False
        for _ in range(40):
            self.ahead += PAGE_AFTER
            await self.bot.catch_up.step()
            await self.work()
            for card in self.cards():
                await self.tap(card, YOU, allow=False)
            for conversation in self.at_work():
                await self.act(conversation, [], "answers")
            for each in await self.desk.run(inbox.backlog, "parked"):
                said = self.rig.replies(each.thread)
                if any("could not get an answer" in reply for reply in said):
                    await self.bot.app._obey("wake", f"c{each.conversation_id}", YOU, GENERAL, "")
            await self.check()
            if not self.left_undone():
                break
        assert not self.left_undone()

    def left_undone(self):
        answered = {number for _, number in self.answers()}
        pages, recoveries = self.pages()
        undone = {
            "1: never reached an agent": self.asked.keys() - self.taken,
            "3: never answered": self.asked.keys() - answered,
            "4: no page, or no recovery note": pages != recoveries or self.must_page > pages,
            "5: idle with a task": any(self.tasks.values()),
            "5: never heard from its worker": 0 in self.errands.values(),
        }
        return [name for name, left in undone.items() if left]

    # What Slack shows.

    def answers(self):
        return Counter(
            (post.get("thread_ts"), number)
            for post in self.slack.posts()
            for number in numbers("A", self.slack.text_of(post))
        )

    def pages(self):
        """How many pages, and how many recovery notes. A late one is both."""
        said = self.desk.said(ONCALL)
        recoveries = sum("Recovered after" in each for each in said)
        return len(said) - recoveries, recoveries + sum("Over already" in each for each in said)

    def cards(self, thread=None):
        posts = self.slack.posts(GENERAL, thread)
        return [post for post in posts if "Or reply" in self.slack.text_of(post)]

    # People.

    async def write(self, which, user, way):
        thread = self.threads[which] if which < len(self.threads) else None
        if thread and user != STRANGER and self.cards(thread):
            return  # That would answer the card.
        number = len(self.slack.channel(GENERAL).messages)
        said = self.rig.mention(f"Q{number}", user, thread=thread)
        if user != STRANGER:
            self.asked[number] = thread or said["ts"]
            self.threads += [] if thread else [said["ts"]]
        events = [each.payload for each in self.slack.envelopes[-3:]]
        events = [each for each in events if each["event"]["ts"] == said["ts"]]
        fence = Mock(side_effect=StoreError if way == "to a full disk" else None)
        acknowledged = False
        with patch.object(self.bot.store, "fence", fence), suppress(StoreError):
            for event in events * {"never pushed": 0, "pushed twice": 2}.get(way, 1):
                await self.bot.app.commit(event)
                acknowledged = True
        if acknowledged and user != STRANGER:
            assert f"Q{number}" in await self.desk.texts(), "1: acknowledged, and not on disk"

    async def tap(self, card, user, allow):
        [ref] = re.findall(r"\bd\d+", self.slack.text_of(card))
        refusal = await self.bot.app._decide(f"{ref} {'allow' if allow else 'deny'}", user, "")
        self.allowed += user == YOU and allow and not refusal

    # Agents.

    def at_work(self):
        return [key for key, each in self.sessions.items() if each.order and not each.awaited]

    async def one_acts(self, which, deeds, end):
        """Give an agent something to do if none has, so that few steps come to nothing."""
        if not self.at_work():
            await self.write(which, YOU, "pushed")
            await self.work()
        if ready := self.at_work():
            await self.act(ready[which % len(ready)], deeds, end)

    async def act(self, conversation, deeds, end):
        session = self.sessions[conversation]
        delivery, prompt = session.order.delivery, session.prompt
        if delivery not in self.records:
            self.records[delivery] = Record("taken")
            self.errands.update(numbers("Your worker c", self.check_prompt(conversation, prompt)))
            self.taken |= set(numbers("Q", prompt))
            await self.desk.run(self.bot.settler.confirm, conversation, delivery)
            deeds = [*deeds, *["asks"] * ("approved, once" in prompt)]
        if self.login_broken:
            result = Result(frozenset(), "failed", "expired", trouble=LOGIN)
        else:
            for deed in sorted(deeds, key="asks".__eq__):
                await self.do(deed, conversation, session)
            for name in self.tasks[conversation] & set(re.findall(r"task is (T\d+)", prompt)):
                await self.call(session, "track_tasks", tasks=[{"id": name, "status": "done"}])
                self.tasks[conversation].remove(name)
            answers = " ".join(f"A{number}" for number in numbers("Q", prompt))
            said = f"Done. {answers} <!channel> <@{STRANGER}> {self.slack.bot_token}"
            result = Result(frozenset(), "answered", said if answers else "Done.")
        if end.startswith("answers") and not session.awaited:
            self.records[delivery] = Record("taken", result)
        if end == "answers" and not session.awaited:
            order, session.order = session.order, None
            await self.desk.settle(order, self.records[delivery])
        elif end in ("answers unheard", "dies"):
            del self.sessions[conversation]

    async def do(self, deed, conversation, session):
        worker = session.order.conversation.worker
        if deed == "asks" and not session.awaited:
            heard = await self.desk.hear(conversation, DEPLOY)
            if isinstance(heard, Verdict):
                self.obey(heard)
            else:
                session.awaited[heard] = DEPLOY.id
        elif deed == "notifies" and not worker:
            await self.call(session, "notify", text=f"News. {time.time()}")
            await self.desk.run(self.bot.feed.review)
        elif deed == "plans" and not worker:
            self.tasks[conversation].add(name := f"T{time.time_ns()}")
            await self.call(session, "track_tasks", tasks=[{"id": name, "title": "Tidy up"}])
        elif deed == "delegates" and not worker and len(self.errands) < 3:
            [number] = numbers("Worker c", await self.call(session, "delegate", task="Count."))
            self.errands[number] = 0

    async def call(self, session, tool, **arguments):
        return await self.bot.toolbox.call(session.marker, tool, arguments)

    def obey(self, verdict):
        self.allowed -= verdict.allowed
        assert self.allowed >= 0, "7: a call ran that no listed person had allowed"

    # The bot.

    async def restart(self):
        self.sessions.clear()
        await self.process.aclose()
        self.process.enter_context(patch.object(os, "environ", dict(self.rig.env)))
        opening = self.open_desk(self.rig, self.rig.folder / "wakeline.db", time.time)
        self.desk = await self.process.enter_async_context(opening)
        self.bot = self.desk.bot

    async def work(self):
        """Give each of the bot's loops its turn."""
        while (await self.desk.run(self.bot.pager.review))[0]:
            failure = self.bot.outages.failure("main", LOGIN) if self.login_broken else None
            await self.desk.run(self.bot.outages.probed, "main", failure)
            if failure:
                self.failing_since = self.failing_since or time.time()
                self.must_page |= time.time() - self.failing_since > PAGE_AFTER
        conversation = 1
        while await self.desk.run(conversations.find, conversation):
            while await self.carry(conversation):
                pass
            conversation += 1
        await self.desk.run(self.bot.feed.review)
        await self.post()

    async def carry(self, conversation):
        """Carry out the planner's next order. Returns whether another may follow."""
        session = self.sessions.get(conversation)
        match await self.desk.run(self.bot.planner.plan, conversation, session):
            case Start():
                process = SimpleNamespace(
                    memory=f"m{conversation}", handle="", busy=False, steerable=False
                )
                self.sessions[conversation] = session = Session(str(time.time_ns()), process)
                await self.desk.run(sessions.add, session.marker, "main")
            case Deliver() as order:
                session.order, session.turn_id = order, order.turn.id
                session.prompt = await self.desk.prompt(order)
                self.check_prompt(conversation, session.prompt)
                return False
            case Attend(_, verdicts) if verdicts:
                for decision, verdict in verdicts.items():
                    del session.awaited[decision]
                    self.obey(verdict)
            case Recover(_, turn, undecided):
                self.sessions.pop(conversation, None)
                records = {frozenset([turn.id]): self.records.get(turn.id, Record("absent"))}
                settle = self.bot.settler.settle
                await self.desk.run(settle, conversation, records, undecided=undecided)
            case Stop():
                self.sessions.pop(conversation, None)
                await self.desk.run(conversations.change, conversation, stopping=False)
            case _:
                return False
        return True

    async def post(self):
        while await self.desk.post_step():
            pass

    async def post_until_cut(self, when):
        """Post, but hear no reply: `when` is before or after Slack has stored the message."""
        send = self.bot._slack.send

        async def cut(post, part):
            if when == "after":
                with suppress(CallFailed):
                    await send(post, part)
            raise ProcessLookupError

        with patch.object(self.bot._slack, "send", cut), suppress(ProcessLookupError):
            await self.post()


def numbers(prefix, said):
    return [int(each) for each in re.findall(rf"\b{prefix}(\d+)", re.sub(r"(?m)^>.*", "", said))]


def test_the_seven_promises_hold_whatever_happens_in_whatever_order(open_desk):
    quick = hypothesis.settings(
        derandomize=True,
        max_examples=6,
        stateful_step_count=40,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=["generate"],
    )
    with asyncio.Runner() as runner:
        run_state_machine_as_test(lambda: Promises(runner.run, open_desk), settings=quick)
