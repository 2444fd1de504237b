"""`wakeline backup` and `wakeline restore`. They work on the store's file, not through the bot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from . import client, paths
from .options import Config
from .paths import UserError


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


@contextmanager
def _store(config: Path | None) -> Iterator[Path]:
    from ..queue.sqlite import explained
    from ..queue.store import StoreError
    from .settings import load

    path = load(paths.settings_file(config)).store.path
    try:
        with explained(path):
            yield path
    except StoreError as error:
        raise UserError(str(error)) from error
