"""No statement of a loop, a verb or a message's path reads through what grows.

A query plan calls a search by a column that every row shares a SEARCH, so the work is counted.
"""

from collections import Counter
from pathlib import Path
from runpy import run_path

import pytest
from sqlalchemy import event

from wakeline.bot.verbs import VERBS
from wakeline.comms import delivery, progress
from wakeline.queue import inbox, retention, sessions, waits
from wakeline.queue.outages import Failure
from wakeline.sandbox.slack import DM

fill = run_path(Path(__file__).parents[2] / "bench/history.py")["fill"]
CONVERSATIONS = 3000  # So the smallest table that grows has 300 rows, and a scan takes 900 steps.
MOST_STEPS = 800
A_ROW = 60  # What a row that is wanted may cost on top.


@pytest.fixture
def place(place):
    fill(place, CONVERSATIONS, entries=2)
    return place


class Meter:
    """The most that each statement has cost SQLite, beyond the rows that it gave."""

    def __init__(self, tx):
        self.worst, self.given, self._steps, self._statement = Counter(), {}, 0, ""
        self.database = tx.connection.connection.driver_connection
        self.database.set_progress_handler(self._step, 10)
        self.database.row_factory = self._row
        event.listen(tx.connection, "before_cursor_execute", self._begin)

    def _begin(self, connection, cursor, statement, parameters, context, many):
        self.worst[self._statement] = max(self.worst[self._statement], self._steps)
        self._statement, self._steps = statement, 0
        self.given[statement] = parameters[0] if many else parameters

    def _step(self):
        self._steps += 10

    def _row(self, cursor, row):
        self._steps -= A_ROW
        return row

    def plans(self, tx, most):
        def plan(sql):
            return self.database.execute(f"EXPLAIN QUERY PLAN {sql}", self.given[sql]).fetchall()

        return "\n\n".join(
            f"{steps} steps: {sql}\n{plan(sql)}"
            for sql, steps in self.worst.items()
            if steps > most
        )


@pytest.mark.sqlite
async def test_the_work_of_a_statement_does_not_grow_with_the_store(desk):
    bot, meter = desk.bot, await desk.run(Meter)
    ours = CONVERSATIONS * 2 - 8
    thread = desk.mention("hello")["ts"]
    for _ in range(2):
        await desk.push()
        await desk.answer(conversation=ours)
        desk.slack.say("and this", thread=thread)
    await desk.command("!tasks add tidy up", thread=thread)
    await desk.run(bot.outages.fail, Failure(cause="store", title="full"))
    desk.clock.ahead += 600
    for job in (bot.pager.review, bot.review_news, delivery._with_work, waits.every):
        await desk.run(job)
    await desk.run(progress.review, bot.settings.progress)
    await desk.run(inbox.to_show, 10)
    await desk.run(inbox.written_between, desk.clock() - 3600, desk.clock())
    await desk.run(sessions.conversation_of, "marker")
    for step in (bot.catch_up.step, bot.vigil.step, bot.metrics.health.report, desk.post):
        await step()
    async with bot.journal.following(bot.supervisor):
        await bot.metrics.page()
    # What `spend` adds up is a week's, and `diff` reads git.
    verbs = [verb for verb in VERBS if verb not in ("spend", "diff")]
    for command in (*verbs, "why c5", "why m5", "why p5", "workers c3001", "delegate look"):
        await desk.command(f"!{command}", thread=thread)
    await desk.command("!status", channel=DM)
    assert len(meter.worst) > 80
    assert not (scans := await desk.run(meter.plans, MOST_STEPS)), scans

    for rule in retention.rules(desk.clock(), 1, 1):
        _, after = await desk.run(retention.step, rule, ())
        await desk.run(retention.step, rule, after or ())
    assert not (scans := await desk.run(meter.plans, retention.ROWS_A_STEP * 400)), scans
