import pytest

from wakeline.bot.masking import Mask
from wakeline.bot.slack.thread_status import ThreadStatus
from wakeline.queue import turns


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_secret_is_masked_before_it_is_escaped(desk):
    asked = desk.mention("deploy it")
    await desk.push()
    order = await desk.begin()
    await desk.run(turns.change, order.turn, step="Running login salt&pepper > out")
    desk.clock.ahead += 1
    await ThreadStatus(desk.bot.web, desk.bot.store, Mask(["salt&pepper"]))._step()
    shown = desk.slack.thread_status(asked["channel"], asked["ts"])
    assert shown == "· Running login [masked] &gt; out…"
