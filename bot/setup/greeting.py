"""The proof of a set-up: start the real bot, have its agent answer in the DM, and stop it."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from .. import client, paths
from ..paths import UserError
from ..service.managers import WAKELINE
from .slack import Slack

PATIENCE = 180.0
PROMPT = (
    "I have just set up wakeline, to talk to you from Slack. Use no tools: say hello, and name "
    "the folder that you work in, in two sentences at most."
)

Condition = Callable[[Path], bool]  # Of the bot that runs on that settings file.


def first_answer(file: Path, secrets: Mapping[str, str], slack: Slack, member: str) -> str:
    earlier = {post["ts"] for post in slack.said_to(member)}
    with _running(file, secrets) as wait_until:
        wait_until(_connected, "the bot did not reach Slack")
        _command(file, "wake", PROMPT)
        wait_until(_at_rest, "no answer came")
        _command(file, "new")  # Or the DM would keep this title, and the order to use no tools.
    for post in slack.said_to(member):
        if post["ts"] not in earlier:
            return str(post["text"])
    raise UserError("no answer shows in your DM: start `wakeline run` to see its log")


@contextmanager
def _running(file: Path, secrets: Mapping[str, str]) -> Iterator[Callable[[Condition, str], None]]:
    """Gives a way to wait on the bot, which raises UserError if that stops or takes too long."""
    deadline = time.monotonic() + PATIENCE

    def wait_until(done: Condition, otherwise: str) -> None:
        while not done(file):
            if bot.poll() is not None:
                log.seek(0)
                last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise UserError(f"the bot stopped: {last.removeprefix('wakeline: ')}")
            if time.monotonic() > deadline:
                cure = "start `wakeline run` to see its log"
                raise UserError(f"{otherwise} in {PATIENCE:g} s: {cure}")
            time.sleep(0.2)

    command, env = [*WAKELINE, "run", "--config", str(file)], {**os.environ, **secrets}
    with (
        TemporaryFile() as log,
        subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as bot,
    ):
        try:
            yield wait_until
        finally:
            bot.terminate()


def _connected(file: Path) -> bool:
    running = client.process(file)
    return bool(running and running["connections"])


def _at_rest(file: Path) -> bool:
    status = _command(file, "status")
    if status["outages"] or status["parked"] or status["decisions"]:
        raise UserError(f"the agent did not answer.\n{client.for_terminal(status['text'])}")
    return not (status["queued"] or status["working"] or status["posts"])


def _command(file: Path, verb: str, argument: str = "") -> dict[str, Any]:
    return client.post(paths.socket_file(file), "/commands", {"verb": verb, "argument": argument})
