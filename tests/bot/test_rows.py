"""`queue`, `retry` and `cancel`, and `status --watch`."""

import asyncio
import signal
from pathlib import Path

import pytest

from wakeline.comms.body import Body
from wakeline.queue import inbox, outbox
from wakeline.queue.outages import Failure
from wakeline.sandbox.rig import WAKELINE
from wakeline.sandbox.slack import DM, GENERAL, PRIVATE


async def command(desk, text):
    return await desk.command(f"!{text}", channel=DM)


async def test_one_parked_message_is_retried_and_another_cancelled(desk):
    thread = desk.mention("first")["ts"]
    for text in ("second", "third"):
        desk.slack.say(text, thread=thread)
    await desk.push()
    await desk.run(lambda tx: inbox.move(tx, inbox.in_state(tx, 1, "queued"), "parked"))
    assert "(person, c1) parked, 0 s old: second" in await command(desk, "queue")
    assert "Cancelled m1" in await command(desk, "cancel m1")
    assert "Retrying m2" in await command(desk, "retry M2")
    assert [each.state for each in await desk.messages()] == ["cancelled", "queued", "parked"]
    assert "by a person" in await command(desk, "why m1")
    await desk.begin()
    assert "stop c1" in await command(desk, "cancel m2")


async def test_one_parked_post_is_retried_and_another_cancelled(desk):
    for text in ("keep", "drop"):
        post = await desk.run(outbox.add, "note", GENERAL, "", Body(text).stored())
        await desk.run(outbox.change, post, state="parked", error="is_archived")
    assert "is_archived" in await command(desk, "queue")
    await command(desk, "retry p1")
    await command(desk, "cancel p2")
    assert desk.said(GENERAL) == ["keep"]
    assert await command(desk, "queue") == "Nothing is queued or parked."
    assert "posted already" in await command(desk, "retry p1")


async def test_a_live_page_is_not_cancelled(desk):
    await desk.run(desk.bot.outages.fail, Failure(cause="store", title="full"))
    desk.clock.ahead += 600
    await desk.run(desk.bot.pager.review)
    assert "is the page of o1" in await command(desk, "cancel p1")


async def test_a_channel_does_not_see_words_from_another(desk):
    desk.mention("the private question", channel=PRIVATE)
    listing = await desk.command("!queue")
    assert "m1" in listing and "question" not in listing


@pytest.mark.parametrize("argument", ["", "all", "m", "m1 m2", "m99", f"p{'9' * 30}"])
async def test_a_wrong_ref_points_to_the_list(desk, argument):
    assert "queue" in await command(desk, f"cancel {argument}")


async def test_status_is_watched_through_a_start_of_the_bot(desk, rig):
    watcher = await asyncio.create_subprocess_exec(
        *WAKELINE, "status", "--watch", env=rig.env, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert b"not running" in await watcher.stdout.readline()
        async with desk.bot.api.on_socket(Path(rig.env["WAKELINE_SOCKET"])):
            assert b"All quiet" in await watcher.stdout.readline()
    finally:
        watcher.send_signal(signal.SIGINT)
    assert await watcher.wait() == 0
