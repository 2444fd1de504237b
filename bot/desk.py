"""The CLI's verbs for a person at their desk: `hooks` and `attach`."""

import os
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..agents.processes import MARKER, Process
from ..agents.session import Profile
from ..agents.terminal import install
from ..agents.terminal.agent import DIALECTS, dialect_of
from ..comms import modes
from . import client, paths, secrets
from .paths import UserError
from .settings import AgentSettings, load

_POLL = 0.2
# Undoes what a killed program leaves on: the other screen, mouse, focus, paste and key reports.
_PLAIN = "\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l\x1b[<u\x1b[?25h\x1b[0m"


def hooks(file: Path | None, name: str) -> str:
    """Install them for the bot of that settings file, or with none, uninstall them."""
    if not (dialect := DIALECTS.get(name)):
        raise UserError(f"there are no hooks for {name}: name {' or '.join(DIALECTS)}")
    profile = Profile(Path.cwd())
    path = dialect.hooks_file(profile)
    try:
        changed = install.install(dialect, profile, load(file).store.spool if file else None)
    except install.Unreadable as error:
        raise UserError(str(error)) from None
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    if not changed:
        return f"{path} has {'the hooks already' if file else 'no hooks of wakeline'}."
    if file:
        return f"Added the hooks to {path}. They apply to sessions that you start from now on."
    return f"Took the hooks out of {path}."


def attach(file: Path, conversation: str) -> str:
    """The bot takes the conversation back when this process has ended, however it ends."""
    if not sys.stdin.isatty():
        raise UserError("attach opens the agent's own screen: run it in a terminal")
    agents, marker = load(file).agents, uuid4().hex
    request = {
        "conversation": conversation,
        "agents": [name for name, each in agents.items() if each.kind != "acp"],
        "marker": marker,
        "handle": Process.of(os.getpid()).handle,
    }

    def ask(*, first: bool = False) -> dict[str, Any]:
        reply = client.post(paths.socket_file(file), "/attach", request | {"first": first})
        if not reply["ok"]:
            raise UserError(client.for_terminal(reply["text"]))
        request["conversation"] = reply["ref"]
        return reply

    reply = ask(first=True)
    title = client.for_terminal(reply["text"])
    print(f"Opening {reply['ref']} as soon as its agent is free: {title}", flush=True)
    while not (reply := ask())["ready"]:
        time.sleep(_POLL)
    with _lent_terminal(), _open(agents[reply["agent"]], marker, reply) as agent:
        try:
            ask()  # A Take over before this could not have found the process to end it.
        except UserError:
            agent.kill()
            raise
    if agent.returncode:  # Perhaps by a Take over, and then this says so.
        ask()
    return f"{reply['ref']} is back in Slack."


def _open(agent: AgentSettings, marker: str, about: dict[str, Any]) -> "subprocess.Popen[bytes]":
    dialect = dialect_of(agent.command)
    command = [*(agent.command or [dialect.program]), "--resume", about["memory"]]
    if dialect.configurable:
        mode, model = modes.effective(about["mode"], agent.permission_mode), about["model"]
        command += [f"--permission-mode={mode}"]
        command += [f"--model={model or agent.model}"] if model or agent.model else []
    folder = about["workspace"] or agent.cwd
    env = {name: value for name, value in os.environ.items() if name not in secrets.NAMES}
    try:
        return subprocess.Popen(command, cwd=folder, env=env | agent.env | {MARKER: marker})
    except OSError as error:
        raise UserError(f"cannot run {command[0]} ({error.strerror}): check `command`") from None


@contextmanager
def _lent_terminal() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the agent.
    try:
        yield
    finally:
        with suppress(OSError, termios.error):  # The terminal itself has been closed.
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
            print(_PLAIN, flush=True)
