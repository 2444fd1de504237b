"""What people are told when a conversation cannot go to the desk, or is the desk's own."""

import pytest

from wakeline.bot.commands.attaching import Attach, attach
from wakeline.queue import conversations
from wakeline.sandbox.slack import DM, GENERAL


def asking(marker="mine", first=True, **changes):
    fields = {"agents": ["main"], "marker": marker, "handle": "1-0.0", "first": first}
    return Attach(**fields | changes)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (asking(conversation="c9"), "no conversation `c9`"),
        (asking(conversation="shop"), "no conversation `shop`"),
        (asking(conversation="c2"), "no memory to open"),
        (asking(conversation="c1", agents=[]), "cannot be opened in a terminal"),
        (asking(agents=[]), "begin one in Slack"),
        (asking("another"), "open in another terminal"),
        (asking("another", first=False), "taken over"),
    ],
)
async def test_a_refusal_says_why(desk, asked, words):
    desk.mention("one")
    desk.mention("two")
    await desk.push()
    await desk.answer()
    assert (await desk.run(attach, asking())).data["ref"] == "c1"
    reply = await desk.run(attach, asked)
    assert (reply.ok, words in reply.text) == (False, True)


async def test_taking_over_what_is_not_attached_changes_nothing(desk):
    thread = desk.mention("one")["ts"]
    assert await desk.command("!takeover", thread=thread) == "c1 is not open in a terminal."


async def test_what_only_the_bots_own_sessions_can_do_is_refused_for_one_started_by_hand(desk):
    await desk.run(conversations.by_hand, GENERAL, "shop", "1-0.0")
    for said in ("mode c1", "isolate c1", "new c1", "diff c1", "tasks add c1 mend it"):
        assert "c1 was started by hand" in await desk.command(f"!{said}", channel=DM)
