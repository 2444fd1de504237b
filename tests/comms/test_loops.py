import asyncio

from wakeline.comms import loops
from wakeline.comms.loops import Bell, Supervisor


async def test_a_step_that_fails_is_reported_and_run_again():
    supervisor, seen, through = Supervisor(), [], asyncio.Event()

    async def step():
        seen.append(dict(supervisor.failing))
        if len(seen) == 1:
            raise RuntimeError("broken")
        through.set()

    supervisor.loop("posting", step, Bell())
    await through.wait()
    await supervisor.close()
    assert seen == [{}, {"posting": "broken"}] and supervisor.failing == {}


async def test_a_ring_during_a_step_is_not_lost():
    supervisor, bell, steps = Supervisor(), Bell(), asyncio.Queue()

    async def step():
        steps.put_nowait(None)
        bell.ring()
        await asyncio.sleep(0)

    supervisor.loop("any", step, bell, poll=3600)
    async with asyncio.timeout(30):
        ran = [await steps.get() for _ in range(3)]
    await supervisor.close()
    assert len(ran) == 3


async def test_a_stop_waits_for_work_that_should_finish_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(loops, "LAST_ORDERS", 0.05)
    supervisor, finished = Supervisor(), []

    async def work(name, seconds):
        await asyncio.sleep(seconds)
        finished.append(name)

    supervisor.spawn(work("ordinary", 0))
    supervisor.spawn(work("post", 0), finish=True)
    supervisor.spawn(work("stuck post", 3600), finish=True)
    await supervisor.close()
    assert finished == ["post"]


async def test_a_try_that_is_only_slow_is_no_longer_reported(monkeypatch):
    monkeypatch.setattr(loops, "POLL", 0.01)
    supervisor, seen = Supervisor(), []

    async def step():
        seen.append(dict(supervisor.failing))
        if len(seen) == 1:
            raise RuntimeError("the disk is full")
        await asyncio.sleep(0.02)
        seen.append(dict(supervisor.failing))

    await supervisor.persevere("catch-up", step)
    assert seen == [{}, {"catch-up": "the disk is full"}, {}]
