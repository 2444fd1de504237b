"""Write the newest revision again, as what `tables.py` has that the earlier ones lack."""

import argparse

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from .. import tables
from . import FOLDER, revisions, upgrade

TEMPLATE = '''"""Format {number} of the store. Written by `make revision`."""

import sqlalchemy as sa
from alembic import op

revision = {name!r}
down_revision = {before!r}


def upgrade() -> None:
    {steps}
'''


def main() -> None:
    parser = argparse.ArgumentParser(prog="make revision", description=__doc__)
    parser.add_argument("--new", action="store_true", help="add one: the newest is released")
    earlier = revisions() if parser.parse_args().new else revisions()[:-1]
    tables.speak_postgresql()
    with create_engine("sqlite://").begin() as connection:
        if earlier:
            upgrade(connection, earlier[-1])
        changes = produce_migrations(MigrationContext.configure(connection), tables.metadata)
    assert changes.upgrade_ops is not None
    # In a batch, because SQLite alters a table by copying it.
    code = render_python_code(changes.upgrade_ops, render_as_batch=bool(earlier))
    steps = "\n".join(line for line in code.splitlines() if "# ###" not in line).strip()
    number = len(earlier) + 1
    name, before = f"r{number:04}", earlier[-1] if earlier else None
    file = FOLDER / "versions" / f"{name}.py"
    file.write_text(TEMPLATE.format(number=number, name=name, before=before, steps=steps))
    print(f"Wrote {file.name}.")


if __name__ == "__main__":
    main()
