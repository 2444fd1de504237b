"""`wakeline run`: the process's life, from reading its settings to the signal that ends it."""

import asyncio
import logging
import platform
import signal
from contextlib import suppress
from pathlib import Path

import aiohttp

from ..queue.store import StoreError, open_store
from . import logs, secrets
from .paths import UserError
from .settings import load
from .wiring import Bot

log = logging.getLogger(__name__)


def run(file: Path) -> None:
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve(file))
    except StoreError as error:
        raise UserError(str(error)) from error


async def _serve(file: Path) -> None:
    _end_on_signals()
    settings = load(file)
    own = secrets.take(
        file.with_name(secrets.FILE), (each.cwd for each in settings.agents.values())
    )
    logs.configure(own.mask(settings), settings.log)
    timeout = aiohttp.ClientTimeout(total=settings.posting.timeout)
    with open_store(settings.store.path, owner=platform.node()) as store:
        async with (
            aiohttp.ClientSession(timeout=timeout) as http,
            Bot(file, settings, own, store, http).running(),
        ):
            log.info("wakeline is running, with %s", ", ".join(settings.agents))
            await asyncio.Event().wait()


def _end_on_signals() -> None:
    main = asyncio.current_task()
    assert main is not None

    def end() -> None:
        if not main.cancelling():  # A second signal would cut the clearing up short.
            main.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, end)
