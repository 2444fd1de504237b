import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import text

from wakeline.queue import datafile, facts, ledger, watched
from wakeline.queue.store import StoreError, open_store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "wakeline.db"


@pytest.fixture
def store(place):
    with open_store(place, "here") as store:
        yield store


def pragma(tx, statement):
    return tx.execute(text(f"PRAGMA {statement}")).scalar()


async def test_every_commit_is_synced_to_a_file_that_only_its_owner_can_read(path):
    with open_store(path, "here") as store:
        await store.run(facts.put, "a", 1)
        modes = [await store.run(pragma, name) for name in ("journal_mode", "synchronous")]
        assert modes == ["wal", 2]
        assert not any(
            file.stat().st_mode & 0o077 for file in [path.parent, *path.parent.iterdir()]
        )


@pytest.mark.parametrize("odd", ["\0", "\ud83d", "\\u0000 %s :x ☕"])
async def test_json_keeps_any_character(store, odd):
    await store.run(facts.put, "odd", {odd: odd})
    assert await store.run(facts.get, "odd") == {odd: odd}


async def test_rows_come_in_one_order_however_they_were_changed(store):
    def silenced(tx):
        for pattern in ("a", "B", "_c", "a"):
            watched.put_silence(tx, watched.Silence(pattern, tx.now + 60, "you"))
            watched.put_beat(tx, pattern, 60)
        return [s.pattern for s in watched.in_force(tx)], [b.name for b in watched.all_beats(tx)]

    assert await store.run(silenced) == (["B", "_c", "a"],) * 2


async def test_a_job_that_fails_takes_nothing_with_it_but_its_own_work(store):
    woken = []
    store.listen("conversation", woken.append)

    def job(tx, number):
        facts.put(tx, str(number), "kept")
        tx.notify("conversation", number)
        return 1 / (number - 1)

    together = threading.Event()
    jobs = [store.run(lambda tx: together.wait()), *(store.run(job, n) for n in range(3))]
    running = asyncio.gather(*jobs, return_exceptions=True)
    await asyncio.sleep(0)
    together.set()
    _, *results = await running
    assert isinstance(results[1], ZeroDivisionError) and results[::2] == [-1, 1]
    assert [await store.run(facts.get, name) for name in "012"] == ["kept", None, "kept"]
    assert sorted(woken) == [0, 2]


@pytest.mark.sqlite
async def test_a_full_store_refuses_writes_and_insist_waits_for_room(store):
    await store.run(pragma, "max_page_count = 1")
    with pytest.raises(StoreError, match="full"):
        await store.run(facts.put, "big", "x" * 100_000)
    insisting = asyncio.create_task(store.insist(facts.put, "big", "x" * 100_000))
    await asyncio.sleep(0)
    assert await store.run(facts.get, "big") is None
    await store.run(pragma, "max_page_count = 1000000")
    await insisting
    assert len(await store.run(facts.get, "big")) == 100_000


@pytest.mark.sqlite
def test_a_second_opening_is_refused(store, place):
    with pytest.raises(StoreError, match="another wakeline is using"), open_store(place, "here"):
        pass


def of_another_version(path):
    with open_store(path, "here"):
        pass
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'r9999'")


def with_a_bad_page(path):
    with open_store(path, "here"):
        pass
    with closing(sqlite3.connect(path)) as database:
        [page] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'ledger'")
    with path.open("r+b") as file:
        file.seek((page[0] - 1) * 4096)
        file.write(b"\xff" * 64)


def cut_short(path):
    with open_store(path, "here"):
        pass
    path.write_bytes(path.read_bytes()[:20_000])


def of_another_program(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (of_another_version, "newer wakeline: upgrade"),
        (of_another_program, "not a store"),
        (with_a_bad_page, "damaged.*wakeline restore"),
        (cut_short, "damaged.*wakeline restore"),
        (lambda path: path.write_text("notes\n" * 99), "not a database"),
    ],
)
def test_a_file_that_is_not_our_store_is_refused_untouched(tmp_path, make, cause):
    make(path := tmp_path / "other.db")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=rf"{cause}.*store\.url"), open_store(path, "here"):
        pass
    assert path.read_bytes() == before


async def test_damage_that_a_start_cannot_see_is_named_when_met_and_refused_at_the_next(tmp_path):
    with_a_bad_page(path := tmp_path / "wakeline.db")
    datafile.seal(path)
    with open_store(path, "here") as store, pytest.raises(StoreError, match="wakeline restore"):
        await store.run(ledger.housekeeping, "anything")
    with pytest.raises(StoreError, match="damaged"), open_store(path, "here"):
        pass


def test_a_store_that_others_can_read_is_made_private(path):
    for _ in range(2):
        with open_store(path, "here"):
            assert {file.stat().st_mode & 0o077 for file in path.parent.iterdir()} == {0}
        path.chmod(0o644)
