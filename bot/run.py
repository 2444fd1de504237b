"""`wakeline run`: the process's life, from reading its settings to the signal that ends it."""

import asyncio
import gc
import logging
import platform
import signal
from collections.abc import Coroutine
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import aiohttp

from ..comms import restarts
from ..queue import sqlite
from ..queue.store import StoreError, open_store
from . import logs
from .paths import UserError
from .service.reloading import Reloader
from .service.systemd import Systemd
from .settings import StoreSettings
from .wiring import Bot

log = logging.getLogger(__name__)


def run(file: Path) -> None:
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve(file))
    except StoreError as error:
        raise UserError(str(error)) from error


async def _serve(file: Path) -> None:
    systemd = Systemd()
    _end_on_signals(systemd)
    reloader = Reloader(file)
    while True:
        try:
            await _run_until_reloaded(file, reloader, systemd)
        except UserError as error:
            if not reloader.fall_back(error):
                raise
            log.error("the new settings did not start: %s", error)


async def _run_until_reloaded(file: Path, reloader: Reloader, systemd: Systemd) -> None:
    settings, own = reloader.config.settings, reloader.config.own
    logs.configure(own.mask(settings), settings.log)
    timeout = aiohttp.ClientTimeout(total=settings.posting.timeout)
    name, hide = settings.node.name or platform.node(), own.mask(settings, by_shape=False).within
    with _own_files(settings.store), open_store(own.store(settings), name, hide=hide) as store:
        async with aiohttp.ClientSession(timeout=timeout) as http:
            bot, began = Bot(file, settings, own, store, http), store.clock()
            reloader.attach(bot, http)
            if not gc.isenabled():  # What is loaded by now stays, so no collection need look at it.
                gc.freeze()
                # A closed session is 90 kB of cycles, and the heap keeps the size that they reach.
                gc.set_threshold(700, 10, 1)
                gc.enable()
            try:
                async with bot.running():
                    log.info("wakeline is running, with %s", ", ".join(settings.agents))
                    systemd.ready(bot.supervisor)
                    await _first(reloader.until_due(bot), bot.membership.until_evicted())
            finally:
                with suppress(StoreError):  # Jobs run in order, so this sees out every commit.
                    await store.run(restarts.note_stop, began)


def _own_files(kept: StoreSettings) -> AbstractContextManager[object]:
    """A node's files are where a SQLite store would be, and take the same lock."""
    try:
        return sqlite.locked(kept.path).acquire() if kept.shared else nullcontext()
    except TimeoutError:
        cure = "stop it, or give this one its own XDG_STATE_HOME"
        raise UserError(f"another wakeline keeps its files in {kept.path.parent}: {cure}") from None
    except OSError as error:
        raise UserError(f"cannot keep files in {kept.path.parent}: {error.strerror}") from None


async def _first(*rivals: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(each) for each in rivals]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()


def _end_on_signals(systemd: Systemd) -> None:
    main = asyncio.current_task()
    assert main is not None

    def end() -> None:
        if not main.cancelling():  # A second signal would cut the clearing up short.
            log.info("wakeline is stopping")
            systemd.tell("STOPPING=1")
            main.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, end)
