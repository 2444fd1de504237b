"""The desk: the bot's real parts on the sandbox, with no loop running and a clock that is set."""

import asyncio
import io
import json
import logging
import os
import re
import shutil
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import psycopg
import pytest
from playwright.async_api import async_playwright, expect
from sqlalchemy import select

from wakeline.agents.session import Record, Result
from wakeline.bot import client, secrets
from wakeline.bot.settings import load
from wakeline.bot.wiring import Bot
from wakeline.comms import deciding
from wakeline.comms.planning import Deliver
from wakeline.comms.prompts import compose
from wakeline.queue import inbox, sessions, tables
from wakeline.queue.store import open_store
from wakeline.sandbox.loopback import free_address
from wakeline.sandbox.postgres import Postgres, programs
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import DM, ONCALL

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser")  # The quickest first.
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
NO_GPU = ("--disable-gpu", "--disable-software-rasterizer")  # Setting one up is a third of a start.

# These use a desk for rendering, files, programs or sheer numbers: a second database adds nothing.
NOT_OF_THE_STORE = re.compile(
    r"tests/e2e/|test_(attachments|diff|doctor|home|manifest|send_file)\.|fortnight|a_thousand"
)

signal.signal(signal.SIGINT, signal.default_int_handler)  # Ignored, it would be for children too.
expect.set_options(timeout=30_000)


def pytest_addoption(parser):
    parser.addoption("--store", choices=("sqlite", "postgresql"), default="sqlite")


def pytest_collection_modifyitems(config, items):
    if config.getoption("store") == "postgresql":
        items[:] = [
            each
            for each in items
            if "place" in each.fixturenames
            and not (each.get_closest_marker("sqlite") or NOT_OF_THE_STORE.search(each.nodeid))
        ]


@pytest.fixture(autouse=True)
async def no_task_outlives_its_test():
    """All tests share one event loop."""
    earlier = asyncio.all_tasks()
    yield
    left = asyncio.all_tasks() - earlier - {asyncio.current_task()}
    for task in left:
        task.cancel()
    await asyncio.gather(*left, return_exceptions=True)


@dataclass
class Clock:
    """Stands still at the time when the test began, but for what the test adds."""

    began: float = field(default_factory=time.time)
    ahead: float = 0.0

    def __call__(self):
        return self.began + self.ahead


@pytest.fixture
def one_clock(desk, monkeypatch):
    """Slack's time is the desk's, so that what a test adds has passed there too."""
    ticks = count(1)
    desk.clock.ahead += 5
    monkeypatch.setattr(desk.bot.web, "now", desk.clock)
    monkeypatch.setattr(desk.slack, "next_ts", lambda: f"{desk.clock() + next(ticks) / 1e5:.6f}")


class Desk:
    def __init__(self, rig, bot, clock):
        self.slack, self.mention, self.replies = rig.slack, rig.mention, rig.replies
        self.bot, self.clock, self.run = bot, clock, bot.store.run
        self._pushed = 0

    async def push(self):
        """Hand the bot every event that Slack has had since the last push."""
        envelopes, self._pushed = self.slack.envelopes[self._pushed :], len(self.slack.envelopes)
        for envelope in envelopes:
            await self.bot.app.commit(envelope.payload)

    def drop_events(self):
        self._pushed = len(self.slack.envelopes)

    async def messages(self, *states):
        query = select(tables.messages).where(tables.messages.c.kind == "person")
        found = await self.run(lambda tx: tx.all(inbox.Message, query.order_by("written_at")))
        return [each for each in found if not states or each.state in states]

    async def texts(self, *states):
        return [message.text for message in await self.messages(*states)]

    async def plan(self, conversation=1, *, busy=False, **known):
        """What the conversation needs next, given a session that is in no turn."""
        session = SimpleNamespace(memory=f"memory-{conversation}", handle="1-0.0", busy=busy)
        session.steerable = True
        known = {"turn_id": None, "awaited": {}, "unasked": [], "stopped": True, "step": ""} | known
        seat = SimpleNamespace(marker=f"marker-{conversation}", session=session, **known)
        await self.run(sessions.add, seat.marker, "main")
        return await self.run(self.bot.planner.plan, conversation, seat)

    async def begin(self, conversation=1):
        order = await self.plan(conversation)
        assert isinstance(order, Deliver)
        return order

    async def prompt(self, order):
        batch = [
            (each, await self.bot.source.read(each, order.conversation)) for each in order.messages
        ]
        return compose(batch, remembered=order.conversation.memory is not None).text

    async def hear(self, conversation, asked, shown=()):
        return await self.run(deciding.hear, conversation, asked, shown, self.bot.roster.planning)

    async def settle(self, order, record, **more):
        records = {frozenset([order.delivery]): record}
        await self.run(
            self.bot.settler.settle, order.conversation.id, records, why="it died", **more
        )

    async def answer(self, text="an answer", conversation=1):
        """Take what waits through a turn that ends well, and return that turn's prompt."""
        order = await self.begin(conversation)
        prompt = await self.prompt(order)
        await self.settle(order, Record("taken", Result(frozenset(), "answered", text)))
        return prompt

    async def command(self, text, **where):
        """Type a command as a message, and return the reply."""
        asked = self.slack.say(text, **where)
        await self.push()
        await self.post()
        thread = None if asked["channel"] == DM else asked.get("thread_ts", asked["ts"])
        return self.slack.text_of(self.slack.posts(asked["channel"], thread)[-1])

    def refuse_writes(self, on=True):
        """As a database does whose disk is full."""
        if (database := self.bot.store._database).shared:
            database._options["options"] = f"-c default_transaction_read_only={on}"
            database.close()
        else:
            database._connection.connection.execute(f"PRAGMA query_only = {on}")

    def said(self, channel=ONCALL):
        return [self.slack.text_of(post) for post in self.slack.posts(channel)]

    async def post_step(self):
        """Take each thread's first post one step on, if it is due. Returns how many were."""
        due = [
            post
            for post in await self.run(self.bot.poster.heads)
            if post.not_before <= self.clock()
        ]
        for post in due:
            await self.bot.poster.advance(post)
        return len(due)

    async def post(self, patience=0):
        """Post all that is due, and all that comes due within `patience` seconds."""
        for second in range(patience + 1):
            self.clock.ahead += bool(second)
            while await self.post_step():
                pass


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("Install PostgreSQL's server, with `initdb` on PATH or where Debian puts it.")
    with Postgres(durable=False) as server:
        yield server


@pytest.fixture(scope="session")
def database(postgres):
    with open_store(url := postgres.new_database(), "here"):
        return url


@pytest.fixture
def emptied(database):
    """The URL of a store with no rows. That is much quicker than a new database."""
    names = [table.name for table in reversed(tables.metadata.sorted_tables)]
    renumber = "SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'"
    with psycopg.connect(database) as connection:
        connection.execute("".join(f"DELETE FROM {name}; " for name in names) + renumber)
    return database


@pytest.fixture(scope="session")
def empty_file(tmp_path_factory):
    """Copying this is much quicker than making the tables."""
    with open_store(file := tmp_path_factory.mktemp("store") / "empty.db", "here"):
        return file


@pytest.fixture
def place(request, tmp_path):
    """Where the store is. With `--store postgresql`, the tests that use this run on that."""
    if request.config.getoption("store") == "postgresql":
        return request.getfixturevalue("emptied")
    return shutil.copy(request.getfixturevalue("empty_file"), tmp_path / "wakeline.db")


@pytest.fixture
def codex_acp():
    program = Path(__file__).parents[1] / "build/codex/node_modules/.bin/codex-acp"
    if not program.exists():
        pytest.skip("Codex is missing: install it with `make codex`, which needs npm")
    return str(program)


@pytest.fixture
def settings():
    """Sections to lay over the rig's settings. A test module may define its own."""
    return {}


@pytest.fixture
async def rig(tmp_path, settings):
    async with Rig(tmp_path) as rig:
        # Tests send far more than people do, and their own waits are shorter.
        rig.slack.rate_limits, rig.forks = False, True
        rig.slack.ack_timeout = rig.slack.trigger_lifetime = 30  # A busy machine takes over 3 s.
        rig.settings["posting"] = {"speed": 100}
        for name, section in settings.items():
            rig.settings[name] = rig.settings.get(name, {}) | section
        yield rig
        print(rig.log)


@pytest.fixture
def slack(rig):
    return rig.slack


@pytest.fixture(scope="module")
async def browser():
    if not CHROMIUM:
        pytest.skip("Install Chromium, with `chromium` on PATH, to test the sandbox's page.")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=CHROMIUM, args=NO_GPU) as browser,
    ):
        yield browser


@pytest.fixture
async def page(browser, slack):
    """The page in Chromium. A script error or a request to anywhere else fails the test."""
    async with await browser.new_page(locale="en-US", timezone_id="Asia/Tokyo") as page:
        errors, urls = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        await page.goto(slack.page_url)
        await expect(page.get_by_label("Message #general")).to_be_visible()
        yield page
    assert errors == []
    assert [url for url in urls if not url.startswith(slack.page_url)] == []


@pytest.fixture
async def desk(rig, place, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(rig.env))
    async with _open_desk(rig, place, Clock()) as desk:
        yield desk


@pytest.fixture
def open_desk():
    """For a test that has its own rig, and restarts the bot on it."""
    return _open_desk


@asynccontextmanager
async def _open_desk(rig, place, clock):
    rig.write_settings()
    file = rig.folder / "wakeline.toml"
    given = secrets.from_environment()
    loaded, own = load(file), secrets.read(rig.folder / "none", (), given)
    with open_store(place, "here", clock) as store:
        async with aiohttp.ClientSession() as http:
            bot = Bot(file, loaded, own, store, http)
            await bot.team.meet()
            yield Desk(rig, bot, clock)
            await bot.supervisor.close()


@pytest.fixture
def desks():
    """For a test that sets up several desks: their class, and a clock for them all."""
    return Desk, Clock()


@pytest.fixture
async def api(desk):
    """Posts to the desk's API over TCP, as another system would, and gives the status."""
    address, right = free_address(), "a-token-for-tests"
    async with desk.bot.api.on_tcp(address, right), aiohttp.ClientSession() as http:

        async def post(body, token=right, route="alerts"):
            data = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            async with http.post(f"http://{address}/{route}", data=data, headers=headers) as reply:
                return reply.status

        yield post


class Exam:
    """Numbered questions, a model that answers those in its prompt, and a count of the answers."""

    def __init__(self, rig):
        self.rig = rig
        self.expected = Counter()
        self.gate = asyncio.Event()  # While it is clear, the model keeps a question marked "slow".
        rig.model.script = self.script

    async def script(self, request):
        if "slow" in request.prompt:
            await self.gate.wait()
        return self.answer(request)

    def answer(self, request):
        own = [line for line in request.prompt.splitlines() if not line.startswith(">")]
        return " ".join(f"A{number}" for number in re.findall(r"\bQ(\d+)", "\n".join(own))) or "?"

    def ask(self, text="", thread=None, **where):
        """Ask the next question, in a new thread unless one is given. Returns the thread."""
        number = len(self.expected) + 1
        say = self.rig.slack.say if thread else self.rig.mention
        self.last = say(f"Q{number} {text}", thread=thread, **where)
        self.expected[thread or self.last["ts"], str(number)] = 1
        return thread or self.last["ts"]

    def answers(self):
        slack = self.rig.slack
        return Counter(
            (post.get("thread_ts"), number)
            for post in slack.posts()
            for number in re.findall(r"\bA(\d+)", slack.text_of(post))
        )

    def asked(self, text):
        """The model's requests that had `text` in their prompt."""
        return [request for request in self.rig.model.requests if text in request.prompt]

    async def until(self, predicate, timeout=60):
        return await self.rig.slack.until(predicate, timeout)

    async def status(self):
        socket = Path(self.rig.env["WAKELINE_SOCKET"])
        return await asyncio.to_thread(client.post, socket, "/commands", {"verb": "status"})

    async def status_when(self, predicate):
        async with asyncio.timeout(60):
            while not predicate(status := await self.status()):
                await asyncio.sleep(0.05)
        return status

    async def at_rest(self):
        """Wait until the bot has nothing in hand, from which a second answer could come."""
        await self.status_when(lambda s: not (s["working"] or s["queued"] or s["posts"]))

    async def passed(self):
        """0 lost, 0 doubled, 0 in the wrong thread."""
        await self.until(lambda: self.answers().keys() >= self.expected.keys())
        await self.at_rest()
        assert self.answers() == self.expected


@pytest.fixture
def exam(rig):
    rig.settings["posting"] |= {"timeout": "10s", "settle": "1s"}
    rig.settings.setdefault("delivery", {}).setdefault("first_retry", "50ms")
    # Or a slow machine would add posts of its own to a thread.
    rig.settings["delivery"].setdefault("tell_after", "1h")
    rig.settings.setdefault("progress", {"after": "1h"})
    rig.settings["agents"]["main"].setdefault("spares", 0)  # Each would cost another start.
    exam = Exam(rig)
    yield exam
    exam.gate.set()


@pytest.fixture
def shell(rig):
    """Let agents run any command, through the user's own Claude Code settings."""
    (config := rig.folder / "home" / ".claude").mkdir(exist_ok=True)
    (config / "settings.json").write_text('{"permissions": {"allow": ["Bash"]}}')


@pytest.fixture
async def in_process(rig, place, monkeypatch):
    """Have `rig.start` run the whole bot in this process: far quicker, but it cannot be killed."""

    async def start():
        monkeypatch.setattr(os, "environ", dict(rig.env))
        rig.desk = await running.enter_async_context(_open_desk(rig, place, time.time))
        await running.enter_async_context(rig.desk.bot.running())

    # On PostgreSQL it takes a lease, and never renews it, as its settings name a SQLite file.
    rig.settings["node"] = {"lease": "1h"}
    logger, log = logging.getLogger("wakeline"), logging.FileHandler(rig.folder / "wakeline.log")
    logger.addHandler(log)
    async with AsyncExitStack() as running:
        rig.start, rig.stop = start, running.aclose
        yield
    logger.removeHandler(log)
    log.close()
