"""The store's formats. Alembic is imported only to move a store from one to another."""

from pathlib import Path

from sqlalchemy import Connection, text

from .. import tables

FOLDER = Path(__file__).parent
OURS = {"alembic_version", "messages", "ledger"}  # Every format has these tables.


def revisions() -> list[str]:
    """Oldest first. Each is named as its file is, so the newest is known without loading any."""
    return sorted(path.stem for path in FOLDER.glob("versions/r*.py"))


def create(connection: Connection) -> None:
    """Make a new store as the migrations would. A test holds them to that."""
    tables.metadata.create_all(connection)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))
    connection.execute(
        text("INSERT INTO alembic_version VALUES (:last)"), {"last": revisions()[-1]}
    )


def upgrade(connection: Connection, to: str = "head") -> None:
    """Within the caller's transaction, so that a failure changes nothing."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, to)
