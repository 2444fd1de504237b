"""The proof of a set-up: start the real bot, have its agent answer in the DM, and stop it."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

from .. import client, paths
from ..paths import UserError
from ..service.managers import WAKELINE
from .slack import Slack

PATIENCE = 180.0
PROMPT = (
    "I have just set up wakeline, to talk to you from Slack. Use no tools: say hello, and name "
    "the folder that you work in, in two sentences at most."
)


def first_answer(file: Path, tokens: Mapping[str, str], slack: Slack, member: str) -> str:
    earlier = {post["ts"] for post in slack.said_to(member)}
    deadline = time.monotonic() + PATIENCE

    def verb(name: str, argument: str = "") -> dict[str, list[dict[str, str]]]:
        return client.post(
            paths.socket_file(file), "/commands", {"verb": name, "argument": argument}
        )

    def connected() -> bool:
        return bool((running := client.process(file)) and running["connections"])

    def at_rest() -> bool:
        status = verb("status")
        if status["outages"] or status["parked"] or status["decisions"]:
            raise UserError(
                f"the agent did not answer.\n{client.for_terminal(str(status['text']))}"
            )
        return not (status["queued"] or status["working"] or status["posts"])

    def wait(done: Callable[[], bool], what: str) -> None:
        while not done():
            if bot.poll() is not None:
                log.seek(0)
                last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise UserError(f"the bot stopped: {last.removeprefix('wakeline: ')}")
            if time.monotonic() > deadline:
                raise UserError(f"{what} in {PATIENCE:g} s: start `wakeline run` to see its log")
            time.sleep(0.2)

    command = [*WAKELINE, "run", "--config", str(file)]
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            command, env={**os.environ, **tokens}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as bot,
    ):
        try:
            wait(connected, "the bot did not reach Slack")
            verb("wake", PROMPT)
            wait(at_rest, "no answer came")
            verb("new")  # Or the DM would keep this title, and the order to use no tools.
        finally:
            bot.terminate()
    for post in slack.said_to(member):
        if post["ts"] not in earlier:
            return str(post["text"])
    raise UserError("no answer shows in your DM: start `wakeline run` to see its log")
