import pytest
from sqlalchemy import func, select

from wakeline.comms import forgetting, handover, notes
from wakeline.comms.body import Body
from wakeline.comms.durations import DAY
from wakeline.queue import conversations, desks, inbox, ledger, outbox, retention, sessions, tables
from wakeline.queue.outages import Failure
from wakeline.sandbox.slack import BOT, GENERAL

# These have a row for each thing that is live now, or that a person has set up.
BOUNDED = {
    "facts",
    "sessions",
    "beats",
    "waits",
    "parts",
    "nodes",
    "requests",
    "parcels",
    "desks",
    "attached",
}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(retention, "ROWS_A_STEP", 4)


async def age(desk, days):
    desk.clock.ahead += days * DAY
    await forgetting.sweep(desk.bot.store, 90 * DAY, 365 * DAY, pause=0)


async def count(desk, table):
    query = select(func.count()).select_from(tables.metadata.tables[table])
    return await desk.run(lambda tx: tx.execute(query).scalar())


async def talk(desk, exchanges, conversation=1):
    said = [desk.mention("question 0")]
    for number in range(exchanges):
        if number:
            said.append(desk.slack.say(f"question {number}", thread=said[0]["ts"]))
        await desk.push()
        desk.clock.ahead += 1
        await desk.answer(f"answer {number}", conversation)
    await desk.post()
    return said


def test_every_table_has_a_rule_or_needs_none():
    ruled = {rule.table.name for rule in retention.rules(DAY, 1, 1)}
    assert tables.metadata.tables.keys() - ruled == BOUNDED


async def test_a_live_conversation_keeps_its_routing_and_its_handover(desk):
    said = await talk(desk, 10)
    await age(desk, 89)
    assert len(await desk.messages()) == 10
    await age(desk, 2)
    assert [await count(desk, name) for name in ("messages", "posts", "parts")] == [7, 7, 7]
    assert await count(desk, "ledger") == 1
    desk.slack.say("still there?", thread=said[0]["ts"])
    await desk.push()
    await desk.run(lambda tx: handover.start_afresh(tx, conversations.get(tx, 1), notes.OVERFLOWED))
    prompt = await desk.answer()
    kept = ["question 0", *(f"{word} {n}" for word in ("question", "answer") for n in range(4, 10))]
    assert [each for each in [*kept, "still there?"] if each not in prompt] == []


async def test_a_forgotten_message_is_not_answered_again_by_any_road(desk):
    said = await talk(desk, 10)
    await age(desk, 91)
    assert "question 2" not in await desk.texts()
    desk.slack.edit(GENERAL, said[2]["ts"], f"<@{BOT}> question 2, edited")
    for envelope in desk.slack.envelopes:
        await desk.bot.app.commit(envelope.payload)
    await desk.bot.catch_up.step()
    assert await desk.texts("queued") == []


async def test_a_message_from_a_long_absence_is_still_answered(desk):
    await talk(desk, 10)
    desk.mention("while you were away")
    await age(desk, 200)
    await desk.push()
    assert await desk.texts("queued") == ["while you were away"]


async def test_what_is_unfinished_stays_however_old(desk):
    desk.mention("parked")
    scheduled = desk.mention("!schedule in 300d look again")
    await desk.command(f"<@{BOT}> !tasks add tidy up")
    await desk.run(lambda tx: inbox.move(tx, inbox.in_state(tx, 1, "queued"), "parked"))
    await desk.run(outbox.add, "note", GENERAL, "", Body("waits").stored())
    await desk.run(desk.bot.outages.fail, Failure(cause="beat", title="late"))
    await desk.run(ledger.news, "update", "shop", "undecided")
    await talk(desk, 1, conversation=4)
    await desk.run(outbox.change, 3, state="parked")
    before = await desk.run(desk.bot.brief.status.report, None)
    for _ in range(3):
        await age(desk, 400)
    after = await desk.run(desk.bot.brief.status.report, None)
    for name in ("parked", "posts", "tasks", "outages"):
        assert len(after[name]) == len(before[name]) == 1, name
    assert len(await desk.run(ledger.undecided, 9)) == 1
    desk.slack.say("make that sooner", thread=scheduled["ts"])
    await desk.push()
    assert (await desk.messages("queued"))[-1].conversation_id == 2


async def test_a_silent_conversation_goes_whole_and_no_id_is_used_again(desk):
    for number in range(1, 6):
        await talk(desk, 2, conversation=number)
        await desk.run(sessions.remove, f"marker-{number}")
    for days in (366, 91):
        await age(desk, days)
    counts = {name: await count(desk, name) for name in tables.metadata.tables.keys() - {"facts"}}
    last = ("conversations", "messages", "turns", "posts", "parts", "ledger")
    assert {name: n for name, n in counts.items() if n} == dict.fromkeys(last, 1)
    desk.mention("anew")
    await desk.push()
    assert [(each.id, each.conversation_id) for each in await desk.messages("queued")] == [(11, 6)]


async def test_a_conversation_at_the_desk_is_not_ended_however_long_it_is_silent(desk):
    await talk(desk, 1)
    await desk.run(desks.attach, desks.Attached(1, "marker", "1-0.0", 0.0))
    by_hand = await desk.run(conversations.by_hand, GENERAL, "shop", "2-0.0")
    await desk.run(desks.put, desks.Desk("2-0.0", by_hand.id, "U1", "Droid", "", "idle", 0.0))
    await age(desk, 400)
    assert [(await desk.run(conversations.get, n)).ended_at for n in (1, 2)] == [None, None]
