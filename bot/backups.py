"""`wakeline backup`, `restore` and `store copy`. They work on the store, not through the bot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from . import client, paths
from .options import Config
from .paths import UserError

store_commands = typer.Typer(help="Move the store to PostgreSQL.", no_args_is_help=True)


def backup(
    to: Annotated[
        Path | None, typer.Argument(help="A new file. Default: one in the store's own backups.")
    ] = None,
    config: Config = None,
) -> None:
    """Copy the store, whether or not the bot is running, and print where to."""
    from ..queue import datafile
    from .terminal import working

    if to and (to.exists() or not to.parent.is_dir()):
        raise UserError(f"cannot make {to}: name a new file, in a folder that exists")
    with working("Backing up"), _store(config) as store:
        if not datafile.revision(store, thorough=True, cure="restore an earlier backup"):
            raise UserError(f"there is no store at {store} to back up: check store.url")
        made = datafile.back_up(store, to)
    typer.echo(client.harmless(str(made)))


def restore(
    file: Annotated[Path, typer.Argument(help="What `wakeline backup` made.")],
    config: Config = None,
) -> None:
    """Put a backup in the store's place. Nothing old is answered, run, posted or paged again."""
    from ..comms.body import counted
    from ..comms.waiting import next_run
    from ..queue import restoring
    from .terminal import working

    if running := client.process(paths.settings_file(config)):
        raise UserError(f"the bot is running, as process {running['pid']}: stop it first")
    with working("Restoring"), _store(config) as store:
        done = restoring.restore(file, store, next_run)
    closed = ", ".join(counted(number, what) for what, number in done.closed.items() if number)
    lines = [
        f"Restored {store}. The bot answers what is written after its next start.",
        closed and f"Set aside, because they may have been dealt with since: {closed}.",
        done.replaced and f"The store that was there is now {done.replaced}.",
    ]
    typer.echo(client.harmless("\n".join(str(line) for line in lines if line)))


@store_commands.command()
def copy(
    file: Annotated[
        Path | None, typer.Argument(help="The SQLite store. Default: the one in the usual place.")
    ] = None,
    config: Config = None,
) -> None:
    """Copy a SQLite store into the empty PostgreSQL database that store.url names."""
    import asyncio
    import logging

    from ..queue import copying
    from ..queue.store import StoreError, open_store
    from . import secrets
    from .settings import load
    from .terminal import working

    settings = load(settings_file := paths.settings_file(config))
    if not (settings.store.shared and (node := settings.node.name)):
        raise UserError("there is nowhere to copy to: set store.url to PostgreSQL, and node.name")
    own = secrets.for_settings(settings_file, settings, secrets.from_environment())
    source = file or settings.store.path
    logging.getLogger("wakeline").addHandler(logging.NullHandler())  # Or an error shows twice.
    try:
        with open_store(own.store(settings), node) as target, working(f"Copying {source}"):
            counts = asyncio.run(target.run(copying.copy, source))
    except StoreError as error:
        raise UserError(str(error)) from error
    text = (
        f"Copied {sum(counts.values()):,} rows. Its conversations ({counts['conversations']:,}) "
        f"are on the node {node}. {source} is as it was: do not run a bot on it again."
    )
    typer.echo(client.harmless(text))


@contextmanager
def _store(config: Path | None) -> Iterator[Path]:
    from ..queue.sqlite import explained
    from ..queue.store import StoreError
    from .settings import load

    if (kept := load(paths.settings_file(config)).store).shared:
        raise UserError("the store is in PostgreSQL: use pg_dump, as docs/teams.md shows")
    try:
        with explained(kept.path):
            yield kept.path
    except StoreError as error:
        raise UserError(str(error)) from error
