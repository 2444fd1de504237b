"""Workers and their errands, on the real store with no session."""

import pytest
from playing import a_build_ends, ends, looks_stuck, tool, track, unfinished, woken

from wakeline.agents.session import Asked, ToolError
from wakeline.comms.planning import Deliver
from wakeline.comms.waiting import next_run
from wakeline.queue import conversations, errands, inbox, restoring, tasks, waits
from wakeline.sandbox.slack import DM


async def test_a_workers_long_answer_wakes_its_caller_once_and_stays_reachable(desk, thread):
    await tool(desk, "delegate", task="Count the sheep")
    await ends(desk, desk.order, "Handed over.")
    order, brief = await woken(desk, 2)
    assert "Count the sheep" in brief and "reply" not in brief
    await ends(desk, order, "x" * 16_000 + "the end")
    for _ in range(2):
        await desk.plan(2)
    order, prompt = await woken(desk)
    assert len(order.messages) == 1 and "[truncated" in prompt and "the end" not in prompt
    assert await tool(desk, "read_answer", worker="c2", offset=16_000) == "the end"
    await ends(desk, order, "A hundred.")
    assert [each.splitlines()[0] for each in desk.replies(thread)] == ["Handed over.", "A hundred."]
    assert (await desk.run(conversations.get, 2)).ended_at
    assert "the end" in "".join([await desk.command("workers c2", channel=DM), *desk.said(DM)])


@pytest.mark.parametrize("isolated", [False, True])
async def test_a_workers_held_news_is_not_posted_after_its_answer(desk, thread, isolated):
    await tool(desk, "delegate", task="Count the sheep")
    order = await desk.begin(2)
    await desk.run(conversations.change, 2, isolated=isolated)
    for text in ("Ten so far", "Fifty so far"):
        await tool(desk, "notify", by=2, text=text)
        await desk.run(desk.bot.feed.review)
    await ends(desk, order, "A hundred.")
    await desk.plan(2)
    desk.clock.ahead += 3600
    await ends(desk, desk.order, "")
    said = "".join(desk.replies(thread))
    assert "Ten so far" in said and "Fifty so far" not in said


@pytest.mark.parametrize(
    ("outcome", "text", "why"),
    [
        ("answered", " ", "without a word"),
        ("refused", "I will not.", "could not go on"),
        ("failed", "oops", "broke off"),
    ],
)
async def test_a_worker_that_gives_no_answer_is_reported(desk, thread, outcome, text, why):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    while await desk.run(errands.all_open):
        desk.clock.ahead += 60
        if isinstance(order := await desk.plan(2), Deliver):
            await ends(desk, order, text, outcome)
    prompt = (await woken(desk))[1]
    assert "gave no answer" in prompt and why in prompt and len(desk.replies(thread)) == 1


async def test_workers_are_bounded_and_have_no_more_rights_than_their_caller(desk, thread):
    await tool(desk, "delegate", task="one", agent="bold")
    assert desk.bot.roster.mode((await desk.begin(2)).conversation) == "default"
    await tool(desk, "delegate", by=2, task="two")
    assert desk.bot.roster.mode((await desk.begin(3)).conversation) == "default"
    with pytest.raises(ToolError, match="2 deep"):
        await tool(desk, "delegate", by=3, task="three")
    await tool(desk, "delegate", task="three")
    with pytest.raises(ToolError, match="3 workers are open"):
        await tool(desk, "delegate", task="four")


@pytest.mark.parametrize(("target", "told"), [("c2", True), ("c1", False)])
async def test_a_stopped_worker_is_reported_unless_its_caller_is_stopped_too(
    desk, thread, target, told
):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    await desk.command(f"stop {target}", channel=DM)
    assert await desk.run(errands.all_open) == []
    assert isinstance(await desk.plan(), Deliver) == told


async def test_a_persons_worker_answers_in_their_thread(desk):
    await desk.command("!delegate bold: count the sheep", channel=DM)
    await ends(desk, await desk.begin(), "A hundred.")
    await desk.plan()
    await desk.post()
    assert desk.said(DM)[1] == "**count the sheep**\n\nA hundred.\nbold · c1"


async def test_a_hook_can_answer_for_a_worker_and_the_first_answer_wins(desk, thread, api):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    await desk.begin(2)
    said = [
        ("nobody", "stray"),
        ("memory-2", " "),
        ("memory-2", "x" * 70_000),
        ("memory-2", "first"),
        ("memory-2", "second"),
    ]
    statuses = [
        await api({"session_id": who, "text": text}, route="mod/answer") for who, text in said
    ]
    assert statuses == [204, 400, 413, 204, 204]
    assert (
        await api({"session_id": "memory-2", "text": "hi"}, token=None, route="mod/answer") == 401
    )
    assert (await woken(desk))[1].endswith("has answered:\n\nfirst")


@pytest.mark.parametrize(("deaths", "told"), [(1, "has answered:\n\nBuilt."), (4, "kept ending")])
async def test_a_worker_whose_session_has_gone_is_asked_to_finish(desk, thread, deaths, told):
    await tool(desk, "delegate", task="Build")
    await ends(desk, desk.order)
    for _ in range(deaths):
        await desk.answer("Started.", 2)
        await desk.run(desk.bot.planner.plan, 2, None)
    if await desk.run(errands.all_open):
        await desk.answer("Built.", 2)
        await desk.plan(2)
    assert told in (await woken(desk))[1]


async def test_a_worker_whose_board_stalls_is_reported_to_its_caller(desk, thread):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    order = await desk.begin(2)
    await track(desk, {"id": 1, "title": "Fix it"}, by=2)
    while await desk.run(errands.all_open):
        if isinstance(order, Deliver):
            await ends(desk, order, "Nearly there.")
        desk.clock.ahead += 1800
        order = await desk.plan(2)
    await desk.post()
    assert "gave no answer: **Fix it** has not moved" in (await woken(desk))[1]
    assert len(desk.replies(thread)) == 1


async def test_a_worker_that_fails_is_not_woken_again_and_its_own_workers_are_heard(desk, thread):
    await tool(desk, "delegate", task="Try")
    await ends(desk, desk.order)
    order = await desk.begin(2)
    await tool(desk, "delegate", by=2, task="A part")
    await tool(desk, "wait_for", by=2, seconds=60)
    await ends(desk, order, "I will not.", "refused")
    await desk.plan(2)
    await desk.answer("The part is done.", 3)
    await desk.plan(3)
    assert await desk.run(waits.every) == [] and await desk.run(inbox.in_state, 2, "queued") == []
    assert "The part is done." in (await woken(desk))[1]


async def test_a_worker_is_not_told_to_end_on_a_blank(desk, thread):
    await tool(desk, "delegate", task="Build")
    await desk.answer("Built.", 2)
    await a_build_ends(desk, 2)
    assert (await woken(desk, 2))[1].endswith("give your last message again.")


async def test_a_nudged_worker_is_not_told_to_end_on_a_blank(desk, thread):
    await tool(desk, "delegate", task="Start the server")
    await desk.answer("It is on port 8123.", 2)
    await looks_stuck(desk, 2)
    assert "If all is well, give your last message again." in (await woken(desk, 2))[1]


@pytest.mark.sqlite
async def test_a_worker_that_a_restore_cuts_keeps_no_task(desk, thread):
    await tool(desk, "delegate", task="Migrate")
    await track(desk, {"id": 1, "title": "Migrate", "owner": "c2"})
    await desk.begin(2)
    await track(desk, {"id": 1, "title": "Drop the old table"}, by=2)
    await desk.run(restoring._close_all, next_run)
    assert await unfinished(desk) == [("Migrate", 1)]
    assert await desk.run(tasks.driven_owners) == []


async def test_a_worker_whose_brief_is_cancelled_does_not_start(desk, thread):
    await tool(desk, "delegate", task="Drop the old tables")
    brief = await desk.run(inbox.next_queued, 2)
    await desk.command(f"!cancel m{brief.id}", thread=thread)
    assert await desk.run(errands.all_open) == []
    assert "a person stopped it" in (await desk.run(inbox.next_queued, 1)).text


@pytest.mark.parametrize("afresh", [False, True])
async def test_a_persons_worker_keeps_to_the_threads_mode_and_worktree(desk, afresh):
    thread = desk.mention("bold: ship it")["ts"]
    await desk.command("!mode ask", thread=thread)
    await desk.run(conversations.change, 1, isolated=True, workspace="/own", branch="own")
    if afresh:
        assert "the work on `own` is kept" in await desk.command("!new", thread=thread)
    await desk.command("!delegate tidy up", thread=thread)
    worker = await desk.run(conversations.get, 2)
    assert (worker.agent, desk.bot.roster.mode(worker)) == ("bold", "default")
    assert worker.workspace == (None if afresh else "/own")


async def test_a_task_that_a_worker_finished_is_its_callers_again(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await track(desk, {"id": 1, "title": "Fix", "owner": "c2"}, {"id": 1, "status": "done"})
    await desk.answer("Fixed.", 2)
    await desk.plan(2)
    await track(desk, {"id": 1, "status": "open"})
    assert await unfinished(desk) == [("Fix", 1)]


async def test_a_word_to_a_worker_does_not_give_it_its_callers_thread(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await desk.command("!wake c2 skip the slow ones", channel=DM)
    desk.slack.say("what has changed?", thread=thread)
    await desk.push()
    assert [each.conversation_id for each in await desk.messages("queued")] == [2, 1]


async def test_a_closed_worker_is_given_no_task(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await desk.command("stop c2", thread=thread)
    assert "c2 has ended" in await desk.command("!tasks add c2 send it", thread=thread)
    assert await unfinished(desk) == []


async def test_a_call_that_crosses_a_stop_opens_no_worker(desk, thread):
    await desk.command("stop", thread=thread)
    with pytest.raises(ToolError, match="has ended"):
        await tool(desk, "delegate", task="Drop it")


async def test_workers_follow_their_caller_into_plan_mode(desk, thread):
    await tool(desk, "delegate", task="Fix")
    await desk.begin(2)
    await tool(desk, "delegate", by=2, task="Test")
    await desk.command("!delegate tidy up", thread=thread)
    await desk.command("!mode plan", thread=thread)
    opened = [await desk.run(conversations.get, each) for each in (2, 3, 4)]
    assert [*map(desk.bot.roster.mode, opened)] == ["plan"] * 3


@pytest.mark.parametrize(("chosen", "expected"), [("plan", "plan"), ("ask", "default")])
async def test_only_plan_mode_undoes_a_workers_approved_plan(desk, thread, chosen, expected):
    await tool(desk, "delegate", task="Tidy up")
    await desk.begin(2)
    await desk.command("!mode c2 plan", thread=thread)
    await desk.hear(2, Asked("id", "plan", "go ahead", "the plan"))
    await desk.post()
    for text in ("yes", f"!mode {chosen}"):
        await desk.command(text, thread=thread)
    assert desk.bot.roster.mode(await desk.run(conversations.get, 2)) == expected


async def test_a_worker_whose_memory_overflows_is_told_its_task_again(desk, thread):
    await tool(desk, "delegate", task="Migrate the billing tables")
    await desk.answer("Building.", 2)
    await a_build_ends(desk, 2)
    await ends(desk, await desk.begin(2), "Prompt is too long", "overflowed")
    assert "Your task was:\nMigrate the billing tables" in (await woken(desk, 2))[1]
