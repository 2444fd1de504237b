from contextlib import asynccontextmanager

import pytest
from typer.testing import CliRunner

from wakeline.agents.session import Trouble
from wakeline.bot import cli
from wakeline.bot.paths import UserError
from wakeline.bot.wiring import Bot
from wakeline.comms import deciding, delivery
from wakeline.comms.waiting import next_run
from wakeline.queue import conversations, datafile, decisions, facts, ledger, restoring, waits
from wakeline.queue.store import open_store
from wakeline.sandbox.slack import BOT


@pytest.fixture
def wakeline(rig):
    def run(*arguments):
        rig.write_settings()
        given = [*map(str, arguments), "--config", str(rig.folder / "wakeline.toml")]
        return CliRunner().invoke(cli.app, given, catch_exceptions=False).output.strip()

    return run


@asynccontextmanager
async def restarted(desk, path):
    """The desk of a bot that has started on another store."""
    old = desk.bot
    with open_store(path, "here", desk.clock) as store:
        desk.bot = Bot(old._file, old.settings, old._own, store, old._http)
        desk.run = store.run
        await desk.bot.team.meet()
        yield
        await desk.bot.supervisor.close()


def ask(tx):
    request = decisions.Request(kind="permission", title="Run it?", blocking=True)
    return deciding.ask(tx, conversations.get(tx, 1), request)


@pytest.mark.sqlite
async def test_after_a_restore_nothing_old_happens_again(desk, wakeline, tmp_path):
    thread = desk.mention("answered, with its post unsent")["ts"]
    await desk.push()
    await desk.answer()
    desk.mention("in a turn")
    desk.mention("queued")
    for command in ("tasks add tidy up", "schedule in 1m once", "schedule `0 * * * *` again"):
        desk.slack.say(f"<@{BOT}> !{command}", thread=thread)
    desk.mention("!delegate look into it")
    await desk.push()
    await desk.begin(conversation=2)
    await desk.run(ask)
    await desk.run(ledger.news, "question", "shop", "news")
    await desk.run(
        desk.bot.outages.fail, desk.bot.outages.failure("main", Trouble("login", "", ""))
    )
    await desk.run(lambda tx: [waits.change(tx, each, due_at=1) for each in waits.every(tx)])
    backup = wakeline("backup")

    desk.mention("after the backup")
    await desk.push()
    later_card = await desk.run(ask)
    await desk.post()
    posted = len(desk.slack.calls)
    done = restoring.restore(tmp_path / backup, tmp_path / "new/wakeline.db", next_run)
    counts = {"message": 3, "decision": 1, "outage": 1, "errand": 1, "wait": 1, "board": 1}
    assert done.closed.items() >= counts.items()

    async with restarted(desk, tmp_path / "new/wakeline.db"):
        for envelope in desk.slack.envelopes:
            await desk.bot.app.commit(envelope.payload)
        await desk.bot.catch_up.step()
        await desk.bot.watcher.step()
        desk.clock.ahead += 600
        await desk.bot.vigil.step()
        await desk.run(desk.bot.pager.review)
        await desk.run(desk.bot.review_news)
        await desk.plan()
        await desk.post()
        assert await desk.run(delivery._with_work) == []
        assert [c for c in desk.slack.calls[posted:] if c.method.startswith("chat.")] == []
        assert [each.note for each in await desk.run(waits.every)] == ["again"]
        desk.slack.say("and now?", thread=thread)
        await desk.push()
        assert (await desk.begin()).conversation.memory == "memory-1"
        assert (await desk.run(ask)).id > later_card.id


async def test_a_restore_keeps_the_store_that_it_replaces_even_a_damaged_one(rig, wakeline):
    path = rig.folder / "wakeline.db"
    with open_store(path, "here") as store:
        await store.run(facts.put, "a", "kept")
    backup = wakeline("backup", rig.folder / "my copy?.db")
    path.write_text("damaged" * 99)
    assert "Restored" in wakeline("restore", backup)
    [replaced] = datafile.backups(path).glob("*.db")
    assert replaced.read_text() == "damaged" * 99
    with open_store(path, "here") as store:
        assert await store.run(facts.get, "a") == "kept"
        with pytest.raises(UserError, match="stop it"):
            wakeline("restore", backup)
    private = [path, datafile.backups(path), rig.folder / "my copy?.db"]
    assert {each.stat().st_mode & 0o077 for each in private} == {0}


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["backup"], "no store at"),
        (["backup", "wakeline.toml"], "name a new file"),
        (["backup", "nowhere/copy.db"], "folder that exists"),
        (["restore", "missing.db"], "no backup in"),
        (["restore", "wakeline.toml"], "name another backup"),
        (["restore", "shop"], "name another backup"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cure(rig, wakeline, monkeypatch, arguments, cure):
    monkeypatch.chdir(rig.folder)
    with pytest.raises(UserError, match=cure):
        wakeline(*arguments)
    assert not (rig.folder / "wakeline.db").exists()


def test_only_the_latest_backups_are_kept(tmp_path):
    with open_store(path := tmp_path / "wakeline.db", "here"):
        made = [datafile.back_up(path, occasion="before-upgrade")]
        made += [datafile.back_up(path) for _ in range(datafile.KEPT + 1)]
    assert set(datafile.backups(path).iterdir()) == {made[0], *made[2:]}
