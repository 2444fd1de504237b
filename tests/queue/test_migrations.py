import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import create_engine

from wakeline.queue import datafile, facts, migrations
from wakeline.queue.migrations import __main__ as writer
from wakeline.queue.store import StoreError, open_store


def schema(make):
    """Each table and index as SQLite holds it, but for the order and the quoting of its clauses."""
    with create_engine("sqlite://").begin() as connection:
        make(connection)
        found = connection.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL")
        return {
            name: sorted(each.strip() for each in re.split(r",? ?\n", sql.replace('"', "")))
            for name, sql in found
            if name != "alembic_version"
        }


def test_the_migrations_make_the_tables_and_their_indexes():
    made = schema(migrations.upgrade)
    assert made == schema(migrations.create), "queue/tables.py has changed: run `make revision`"
    assert "WHERE ended_at IS NULL" in made["one_open_turn"][0]


def test_a_new_or_current_store_loads_neither_alembic_nor_prometheus(tmp_path):
    program = """
import pathlib, sys, wakeline.bot.run as bot
for _ in range(2):
    with bot.open_store(pathlib.Path("wakeline.db"), "here"):
        pass
assert not {"alembic", "prometheus_client"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.fixture
async def old(tmp_path):
    with open_store(path := tmp_path / "wakeline.db", "here") as store:
        await store.run(facts.put, "kept", 1)
    return path


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Become a later version, whose migration adds a column and then runs a line."""

    def release(line):
        last = migrations.revisions()[-1]
        folder = shutil.copytree(migrations.FOLDER, tmp_path / "100% later")
        (folder / "versions/r9999.py").write_text(
            "from alembic import op\n"
            f"revision, down_revision = 'r9999', {last!r}\n"
            "def upgrade():\n"
            "    op.execute('ALTER TABLE facts ADD COLUMN later TEXT')\n"
            f"    {line}\n"
        )
        monkeypatch.setattr(migrations, "FOLDER", folder)

    return release


def columns(path):
    with closing(sqlite3.connect(path)) as database:
        return [row[1] for row in database.execute("PRAGMA table_info(facts)")]


async def test_an_old_store_is_backed_up_and_then_upgraded_once(old, release):
    release("pass")
    for _ in range(2):
        with open_store(old, "here") as store:
            assert await store.run(facts.get, "kept") == 1
    [backup] = datafile.backups(old).iterdir()
    assert "later" in columns(old) and columns(backup) == ["name", "value"]


def test_an_upgrade_that_fails_changes_nothing(old, release):
    release("op.execute('DROP TABLE nothing')")
    with pytest.raises(StoreError), open_store(old, "here"):
        pass
    assert columns(old) == ["name", "value"]


@pytest.mark.parametrize("new", [False, True], ids=["rewritten", "added"])
def test_make_revision_writes_what_the_earlier_ones_lack(tmp_path, monkeypatch, new):
    (tmp_path / "versions").mkdir()
    monkeypatch.setattr(writer, "FOLDER", tmp_path)
    monkeypatch.setattr(sys, "argv", ["make revision", *["--new"] * new])
    writer.main()
    [file] = tmp_path.glob("versions/*")
    written, last = runpy.run_path(file), migrations.revisions()[-1]
    assert (written["revision"] == last, written["down_revision"] == last) == (not new, new)
    assert ("op." in file.read_text()) != new
