"""The bot as a service of its user: a systemd unit, or a launchd agent."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path, user_log_path

from ..paths import UserError

STOP_WITHIN = 30
# -P, or a folder named wakeline in the home folder would be imported in place of the package.
WAKELINE = (sys.executable, "-P", "-m", "wakeline.bot")

UNIT = """\
# Written by `wakeline service install`. Put your own changes in: systemctl --user edit {name}
[Unit]
Description=wakeline, the Slack bot for coding agents
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={run}
ExecReload={reload}
{environment}
Restart=always
RestartSec=10
TimeoutStartSec=5min
TimeoutStopSec={stop_within}
WatchdogSec=2min
# The bot ends its own agents, and spares the builds that they wait for.
KillMode=process
# A build that runs out of memory is no reason to stop the bot.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True)
class Systemd:
    name: str

    @property
    def file(self) -> Path:
        return user_config_path("systemd") / "user" / f"{self.name}.service"

    @property
    def log(self) -> str:
        return f"journalctl --user -u {self.name} -f"

    @property
    def setenv(self) -> str:
        return f"systemctl --user edit {self.name}"

    def definition(self, settings: Path, env: Mapping[str, str]) -> bytes:
        def command(verb: str) -> str:
            program, *rest = (*WAKELINE, verb, "--config", str(settings))
            return " ".join(map(_quoted, (f":{program}", *rest)))  # The colon leaves $ alone.

        variables = (f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items())
        return os.fsencode(
            UNIT.format(
                name=self.name,
                run=command("run"),
                reload=command("reload"),
                environment="\n".join(variables),
                stop_within=STOP_WITHIN,
            )
        )

    def check(self) -> None:
        if _run("systemctl", "--user", "show-environment").returncode:
            raise UserError(
                "systemd runs no services for you here: log in as this user (not through su or "
                "sudo), or have another supervisor start `wakeline run`"
            )

    def state(self) -> str:
        said = _run("systemctl", "--user", "is-active", self.name).stdout.strip()
        return {"active": "running", "activating": "starting"}.get(said, "stopped")

    def start(self) -> None:
        _must("systemctl", "--user", "daemon-reload")
        _must("systemctl", "--user", "enable", self.name)
        _must("systemctl", "--user", "restart", self.name, cure=f"see `{self.log}`")

    def remove(self) -> None:
        _must("systemctl", "--user", "disable", "--now", self.name)
        self.file.unlink()
        _must("systemctl", "--user", "daemon-reload")

    def caveat(self) -> str | None:
        asked = _run("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value")
        if asked.stdout.strip() == "yes":
            return None
        return "It stops when you log out. To keep it running, run `loginctl enable-linger`."


@dataclass(frozen=True)
class Launchd:
    name: str
    setenv = "launchctl setenv"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    @property
    def log(self) -> str:
        return f"tail -f {shlex.quote(str(self._log_file))}"

    @property
    def _log_file(self) -> Path:
        return user_log_path("wakeline") / f"{self.name}.log"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def definition(self, settings: Path, env: Mapping[str, str]) -> bytes:
        job = {
            "Label": self.name,
            "ProgramArguments": [*WAKELINE, "run", "--config", str(settings)],
            "EnvironmentVariables": dict(env),
            "WorkingDirectory": str(Path.home()),
            "KeepAlive": True,
            "ExitTimeOut": STOP_WITHIN,
            "AbandonProcessGroup": True,  # As KillMode above.
            "ProcessType": "Interactive",  # Or the agents' builds would be throttled.
            "StandardErrorPath": str(self._log_file),
        }
        return plistlib.dumps(job)

    def check(self) -> None:
        _must("launchctl", "print", self._domain, cure="log in on this Mac's own screen first")

    def state(self) -> str:
        return "running" if "state = running" in self._job().stdout else "stopped"

    def start(self) -> None:
        self._unload()
        self._log_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _must("launchctl", "bootstrap", self._domain, str(self.file))

    def remove(self) -> None:
        self._unload()
        self.file.unlink()

    def caveat(self) -> str | None:
        return None

    def _job(self) -> "subprocess.CompletedProcess[str]":
        return _run("launchctl", "print", f"{self._domain}/{self.name}")

    def _unload(self) -> None:
        _run("launchctl", "bootout", f"{self._domain}/{self.name}")
        deadline = time.monotonic() + STOP_WITHIN
        while self._job().returncode == 0 and time.monotonic() < deadline:  # It may return early.
            time.sleep(0.2)


Manager = Systemd | Launchd


def here(name: str) -> Manager:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII):
        raise UserError(f"{name!r} cannot name a service: use letters, digits, - and _")
    return Launchd(name) if sys.platform == "darwin" else Systemd(name)


def _quoted(word: str) -> str:
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'


def _run(*command: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 127, "", "it is not installed")


def _must(*command: str, cure: str = "run it yourself to see more") -> None:
    if (ran := _run(*command)).returncode:
        said = ran.stderr.strip().partition("\n")[0]
        raise UserError(f"`{shlex.join(command)}` failed ({said}): {cure}")
