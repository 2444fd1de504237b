"""`wakeline demo`, run as a person runs it."""

import asyncio
import os
import pty
import re
import signal
from contextlib import asynccontextmanager
from subprocess import DEVNULL, PIPE, STDOUT

import aiohttp
import psutil
import pytest

from wakeline.sandbox.model import Model
from wakeline.sandbox.rig import MARKER, WAKELINE
from wakeline.sandbox.shop import REVIEW
from wakeline.sandbox.slack import DM, YOU

PATIENCE = 180


@pytest.fixture
async def users_model():
    """Stands where the user's own login would lead."""
    async with Model() as model:
        yield model


@pytest.fixture
def demo(tmp_path, users_model):
    """Runs the demo, and checks that it leaves no process or file behind."""
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    home.mkdir()
    temporary.mkdir()
    env = {"PATH": os.environ["PATH"], "TMPDIR": str(temporary), **users_model.env(home)}

    @asynccontextmanager
    async def running(*arguments, stdout=PIPE, **more_env):
        process = await asyncio.create_subprocess_exec(
            *(*WAKELINE, "demo", *arguments),
            env=env | more_env,
            cwd=temporary,
            stdin=DEVNULL,
            stdout=stdout,
            stderr=STDOUT,
        )
        try:
            async with asyncio.timeout(PATIENCE):
                yield process
        finally:
            if process.returncode is None:
                process.terminate()
            await process.wait()
        assert list(temporary.iterdir()) == []
        assert started_under(temporary) == []

    return running


def started_under(folder):
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARKER, "").startswith(str(folder))
    ]


async def read_until(stream, pattern):
    seen = ""
    while not (found := re.search(pattern, seen)):
        line = await stream.readline()
        assert line, seen
        seen += line.decode()
    return found


async def test_a_live_tour_asks_the_users_model_and_prints_its_words_as_text(demo, users_model):
    killed = asyncio.Event()

    async def script(request):
        if REVIEW in request.prompt:
            await killed.wait()
        return "Compare FREE_SHIPPING_FROM with >=. [red]\x1b[2J"

    users_model.script = script
    async with demo("--live") as process:
        await read_until(process.stdout, "The bot died")
        killed.set()
        output = (await process.communicate())[0].decode()
    assert process.returncode == 0, output
    assert "Compare FREE_SHIPPING_FROM with >=. [red]" in output
    assert "\x1b" not in output
    assert "Lose the model" not in output


async def test_a_live_tour_without_a_login_fails_and_says_how_to_log_in(demo):
    async with demo("--live", ANTHROPIC_API_KEY="") as process:
        output = (await process.communicate())[0].decode()
    assert process.returncode == 1
    assert "wakeline is running" in output.partition("The bot's log:")[2]
    assert "auth login" in output.splitlines()[-1]


@pytest.mark.long
async def test_the_tour_passes_without_the_users_login_and_stays_up(demo, users_model, tmp_path):
    ours, theirs = pty.openpty()
    screen = asyncio.StreamReader()
    reading, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(screen), os.fdopen(ours, "rb")
    )
    async with demo(stdout=theirs) as process:
        os.close(theirs)
        url = (await read_until(screen, r"http://[\d.:]+"))[0]
        tour = (await read_until(screen, "Ctrl-C")).string
        assert "Still exactly one answer." in tour and "The card says who allowed it." in tour
        assert "The board woke it for each" in tour and "One page and one recovery note." in tour
        async with (
            aiohttp.ClientSession(url, raise_for_status=True) as page,
            page.get("/view", params={"user": YOU, "channel": DM}) as view,
        ):
            [bot] = psutil.Process(process.pid).children()
            await page.post("/act", json={"do": "action", "label": "kill -9 the bot"})
            assert not bot.is_running()
            switch = {"do": "switch", "label": "Credit has run out"}
            await page.post("/act", json=switch | {"on": True})
            await page.post("/act", json={"do": "send", "text": "hi", "user": YOU, "channel": DM})
            await read_until(view.content, "ran out of credit")
            await page.post("/act", json=switch | {"on": False})
            await read_until(view.content, "I am a scripted model")
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 0
    reading.close()
    assert (users_model.requests, users_model.probes) == ([], 0)
    assert list((tmp_path / "home").iterdir()) == []
