"""Starting the bot by forking a process that has imported it, which saves a test two seconds."""

import asyncio
import multiprocessing
import os
import runpy
import sys
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload([__name__, f"{__package__}.preloaded"])


class Forked:
    """`wakeline run` as a process of its own, with as much of asyncio's interface as is used."""

    def __init__(self, env: dict[str, str], folder: Path, log: Path) -> None:
        self._process = _SERVER.Process(target=_run, args=(env, folder, log))
        self._process.start()
        assert self._process.pid is not None
        self.pid = self._process.pid

    @property
    def returncode(self) -> int | None:
        return self._process.exitcode

    def send_signal(self, number: int) -> None:
        os.kill(self.pid, number)

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()

    async def wait(self) -> int:
        while (code := self.returncode) is None:
            await asyncio.sleep(0.01)
        return code


def _run(env: dict[str, str], folder: Path, log: Path) -> None:
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv = ["wakeline", "run"]
    runpy.run_module("wakeline.bot", run_name="__main__")
