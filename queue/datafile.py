"""The store as a file: whether it is fit to open, and its backups. Nothing here writes to it."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from . import migrations

KEPT = 10  # Of each occasion, in the store's own folder of backups.
ENDINGS = ("", "-wal", "-shm")  # Of the files that are one store.
Occasion = Literal["backup", "before-upgrade", "replaced"]


class Unfit(Exception):
    """A file cannot be used as it is. The text has the cause and the cure."""


def revision(path: Path, *, thorough: bool, cure: str) -> str | None:
    """The format of a store that this version can use, or None if it is empty."""
    if not path.exists():
        return None
    try:
        with _reading(path) as database:
            names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if not names:
                return None
            if not names >= migrations.OURS:
                raise Unfit(f"{path} is not a store of wakeline's: {cure}")
            [found] = database.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            if found not in migrations.revisions():
                raise Unfit(f"{path} is from a newer wakeline: upgrade this one, or {cure}")
            if thorough and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise Unfit(f"{path} is damaged: {cure}")
    except sqlite3.OperationalError as error:
        raise Unfit(f"cannot read {path} ({error}): check its rights, or {cure}") from error
    except sqlite3.DatabaseError as error:
        raise Unfit(f"{path} is damaged ({error}): {cure}") from error
    return str(found)


def seal(store: Path) -> None:
    """Note that a sound store has been closed, which spares the next start from reading it all."""
    with suppress(OSError):
        beside(store, ".closed").touch(mode=0o600)
        beside(store, ".closed").write_text(_state(store))


def unseal(store: Path) -> bool:
    """Whether it is still as it was closed."""
    try:
        return beside(store, ".closed").read_text(errors="replace") == _state(store)
    except FileNotFoundError:
        return False
    finally:
        beside(store, ".closed").unlink(missing_ok=True)


def back_up(store: Path, to: Path | None = None, occasion: Occasion = "backup") -> Path:
    """Copy one moment of a store, in use or not, to a file that appears only when it is whole."""
    target = to or backup_place(store, occasion)
    with staged(store, target) as copy:
        copy.replace(target)
    if to is None:
        prune(store, occasion)
    return target


@contextmanager
def staged(source: Path, target: Path) -> Iterator[Path]:
    """A private copy of a sound store, beside `target`, to be moved there."""
    with tempfile.TemporaryDirectory(prefix=".wakeline-", dir=target.parent) as folder:
        copy = Path(folder, "copy.db")
        copy.touch(mode=0o600)
        with _reading(source) as database, closing(sqlite3.connect(copy)) as destination:
            database.backup(destination)
            destination.execute("PRAGMA journal_mode = DELETE")  # So that it is one file.
        yield copy


def backups(store: Path) -> Path:
    return beside(store, ".backups")


def backup_place(store: Path, occasion: Occasion) -> Path:
    backups(store).mkdir(mode=0o700, exist_ok=True)
    now = datetime.now(UTC)
    return backups(store) / f"{now:%Y%m%dT%H%M%S}.{now.microsecond // 1000:03}Z-{occasion}.db"


def prune(store: Path, occasion: Occasion) -> None:
    for old in sorted(backups(store).glob(f"*Z-{occasion}.db"))[:-KEPT]:
        for ending in ENDINGS:
            beside(old, ending).unlink(missing_ok=True)


def beside(store: Path, ending: str) -> Path:
    return Path(f"{store}{ending}")


def _state(store: Path) -> str:
    found = store.stat()
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"


def _reading(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))
