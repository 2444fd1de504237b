import asyncio
import shutil
import sys
import threading
from contextlib import ExitStack
from itertools import chain, repeat
from types import SimpleNamespace

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, select

from wakeline.bot.masking import Mask
from wakeline.queue import copying, datafile, facts, ledger, migrations, tables
from wakeline.queue.store import StoreError, look_at, open_store
from wakeline.sandbox.loopback import free_address
from wakeline.sandbox.postgres import PASSWORD


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def node(url):
    with ExitStack() as stack:
        yield lambda name, **more: stack.enter_context(open_store(url, name, **more))


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        found = connection.execute(statement)
        return found.fetchall() if found.description else None


def count_up(tx):
    facts.put(tx, "count", number := (facts.get(tx, "count") or 0) + 1)
    return number


async def test_jobs_on_several_nodes_act_as_if_one_ran_at_a_time(node):
    async def many(store):
        return [await store.run(count_up) for _ in range(30)]

    seen = await asyncio.gather(*(many(node(name)) for name in "abc"))
    assert sorted(number for each in seen for number in each) == list(range(1, 91))


async def test_a_node_paused_in_a_write_holds_up_no_read_and_then_loses_the_lock(node):
    paused, other = node("paused"), node("other")
    writing, resume = threading.Event(), threading.Event()

    def stall(tx):
        facts.put(tx, "count", 100)
        writing.set()
        resume.wait()

    stalled = asyncio.create_task(paused.run(stall))
    await asyncio.to_thread(writing.wait)
    try:
        assert await other.run(facts.get, "count") is None
        assert await other.run(count_up) == 1
    finally:
        resume.set()
    with pytest.raises(StoreError):
        await stalled
    assert await paused.run(count_up) == 2


async def test_a_commit_wakes_other_nodes_however_many_it_names(node):
    sender, hearer, heard = node("a"), node("b"), set()
    hearer.listen("conversation", heard.add)
    hearer.listen("nodes", heard.add)
    following = asyncio.create_task(hearer.follow())
    async with asyncio.timeout(60):
        while not heard:  # Once it listens, it is woken to look for nodes that it has missed.
            await asyncio.sleep(0.01)
        await sender.run(lambda tx: [tx.notify("conversation", 10**9 + n) for n in range(1000)])
        while len(heard) < 1001:
            await asyncio.sleep(0.01)
    following.cancel()
    assert max(heard) == 10**9 + 999


@pytest.mark.parametrize("went_through", [True, False])
async def test_a_commit_whose_answer_is_lost_counts_once(node, monkeypatch, went_through):
    store, commit = node("a"), psycopg.Connection.commit
    await store.run(count_up)

    def lose(connection):
        monkeypatch.undo()
        if went_through:
            commit(connection)
        connection.close()
        raise psycopg.OperationalError("the connection was reset")

    monkeypatch.setattr(psycopg.Connection, "commit", lose)
    assert await store.insist(count_up) == 2
    assert await store.run(facts.get, "count") == 2


async def test_time_is_the_databases(node, monkeypatch):
    store = node("a")
    before = await store.run(lambda tx: tx.now)
    monkeypatch.setattr("wakeline.queue.postgres.time.time", lambda: 5.0)
    assert await store.run(lambda tx: tx.now) >= before and store.clock() >= before


async def test_a_pause_while_the_time_is_read_does_not_set_the_clock_back(node, monkeypatch):
    store = node("a")
    before = await store.run(lambda tx: tx.now)
    ticks = chain([before], repeat(before + 600))
    monkeypatch.setattr("wakeline.queue.postgres.time", SimpleNamespace(time=lambda: next(ticks)))
    await store.run(facts.get, "anything")
    assert store.clock() > before + 500


async def test_what_others_will_post_has_none_of_this_nodes_secrets_and_no_nul(node):
    store = node("a", hide=Mask(["only-known-here"], by_shape=False).within)
    entry = await store.run(ledger.news, "update", "a\0b", "it is only-known-here")
    [found] = await node("b").run(ledger.by_id, entry)
    assert (found.workspace, found.text) == ("a\ufffdb", "it is [masked]")


@pytest.fixture
def later_release(tmp_path, monkeypatch):
    def become():
        last = migrations.revisions()[-1]
        folder = shutil.copytree(migrations.FOLDER, tmp_path / "later")
        (folder / "versions/r9999.py").write_text(
            f"from alembic import op\nrevision, down_revision = 'r9999', {last!r}\n"
            "def upgrade():\n    op.execute('ALTER TABLE beats ADD COLUMN later TEXT')\n"
        )
        monkeypatch.setattr(migrations, "FOLDER", folder)

    return become


async def test_nodes_that_start_together_migrate_once_and_an_older_one_is_refused(
    url, node, later_release, monkeypatch
):
    def start(name):
        with open_store(url, name):
            pass

    async def together():
        await asyncio.gather(*(asyncio.to_thread(start, name) for name in "abc"))

    await together()
    old = node("old")
    later_release()
    await together()
    assert sql(url, "SELECT version_num FROM alembic_version") == [("r9999",)]
    with pytest.raises(StoreError, match="newer wakeline"):
        await old.run(count_up)
    monkeypatch.undo()
    with pytest.raises(StoreError, match=r"newer wakeline: upgrade this node$"):
        start("old")


def test_the_migrations_make_the_tables(url):
    with create_engine(url.replace("postgresql:", "postgresql+psycopg:")).begin() as connection:
        migrations.upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def other_tables(url):
    sql(url, "CREATE TABLE recipes (name text)")
    return url


def read_only(url):
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only = on")
    return url


def not_its_owner(url):
    sql(url, f"CREATE USER guest PASSWORD '{PASSWORD}'")
    return url.replace("wakeline:", "guest:")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}!"), "password authentication.*check"),
        (lambda url: f"{url}_x", "does not exist.*check store.url"),
        (lambda url: f"postgresql://u:{PASSWORD}@{free_address()}/x", "refused.*is running"),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}%zz"), "malformed"),
        (other_tables, "other tables: name an empty one"),
        (read_only, "cannot write.*primary"),
        (not_its_owner, "cannot write.*owner"),
    ],
)
def test_a_wrong_url_gives_one_line_with_the_cure_and_no_password(url, spoil, said):
    wrong = spoil(url)
    for attempt in (look_at, lambda url: open_store(url, "a").__enter__()):
        with pytest.raises(StoreError, match=said) as refusal:
            attempt(wrong)
        assert PASSWORD not in str(refusal.value) and "\n" not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "wakeline.queue.postgres", None)
    monkeypatch.delattr("wakeline.queue.postgres", raising=False)
    with pytest.raises(StoreError, match="postgres extra"):
        look_at("postgresql:///x")


@pytest.mark.sqlite
async def test_a_copy_is_whole_and_goes_on_where_the_old_store_stopped(desk, rig, url, node):
    def everything(tx):
        return {
            name: tx.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in tables.metadata.tables.items()
            if name not in ("facts", "nodes")
        }

    await desk.bot.membership.join()
    thread = desk.mention("answered")["ts"]
    await desk.push()
    await desk.answer()
    for text in ("!schedule in 1h kept", "!schedule in 2h gone", "!unschedule w2", "waiting ☕"):
        await desk.command(text, thread=thread)
    await desk.bot.shelf.keep("a.bin", bytes(range(256)) * 2000)
    source, target = rig.folder / "backup.db", node("here")
    datafile.back_up(rig.folder / "wakeline.db", source)
    with pytest.raises(StoreError, match="another wakeline is using"):
        await target.run(copying.copy, rig.folder / "wakeline.db")

    await target.run(copying.copy, source)
    assert await target.run(everything) == await desk.run(everything)
    assert sql(url, "SELECT nextval('waits_id_seq'), nextval('conversations_id_seq')") == [(3, 2)]
    with pytest.raises(StoreError, match="in use already"):
        await target.run(copying.copy, source)
