"""The real bot, as a process of its own, between the sandbox's Slack and its model."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import psutil
from yarl import URL

from .forking import Forked
from .model import Model
from .slack import BOT, GENERAL, TEAMMATE, YOU, Slack
from .slack.wire import Json

MARKER = "WAKELINE_RIG"  # Inherited by all that the bot starts, however it is killed.
WAKELINE = (sys.executable, "-m", "wakeline.bot")
READY = "wakeline is running"


@dataclass(frozen=True)
class Ran:
    code: int | None
    out: str
    err: str


class Rig:
    """`settings` and `env` may be changed before any start. A `live` rig uses the real model.

    One that is `beside` another is a second machine: it shares that one's Slack and model.
    """

    def __init__(self, folder: Path, *, live: bool = False, beside: "Rig | None" = None) -> None:
        self.folder = folder
        self.workspace = folder / "shop"
        self.slack: Slack = beside.slack if beside else Slack()
        self.model: Model = beside.model if beside else Model()
        self._servers = () if beside else (self.slack, self.model)
        self.settings: dict[str, Any] = {
            "slack": {"allow": [YOU, TEAMMATE], "oncall_channel": "#oncall"},
            "store": {"url": "sqlite:///wakeline.db"},
            "agents": {"main": {"kind": "claude", "cwd": "shop"}},
            "service": {"stay_awake": False},
        }
        self.env: dict[str, str] = {}
        self.bot: asyncio.subprocess.Process | Forked | None = None
        self.forks: bool = beside.forks if beside else False
        self._live = live
        self._log = folder / "wakeline.log"
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        home = self.folder / "home"
        for folder in (home, self.workspace):
            folder.mkdir(parents=True, exist_ok=True)
        self._log.touch()
        for server in self._servers:
            await self._running.enter_async_context(server)
        # Not in `folder`, whose path may be too long for a socket.
        sockets = self._running.enter_context(TemporaryDirectory(dir="/tmp"))
        self._running.push_async_callback(self.kill, children=True)
        apart = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **self.model.env(home)}
        self.env = {
            **(os.environ if self._live else apart),
            "NO_PROXY": "127.0.0.1",
            "SLACK_API_URL": self.slack.api_url,
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_APP_TOKEN": self.slack.app_token,
            "CLAUDE_CODE_TMPDIR": sockets,  # A killed Claude Code leaves its own socket behind.
            "WAKELINE_CONFIG": str(self.folder / "wakeline.toml"),
            "WAKELINE_SOCKET": f"{sockets}/bot.sock",
            MARKER: str(self.folder),
        }
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._running.aclose()

    @property
    def running(self) -> bool:
        return self.bot is not None and self.bot.returncode is None

    @property
    def log(self) -> str:
        """All that the bot has logged, through every start."""
        return self._logged(0)

    def _logged(self, offset: int) -> str:
        with self._log.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def join(self, url: str, name: str, *, tokens: bool = True, **node: object) -> None:
        """Be a node of the bot whose store is at that PostgreSQL URL."""
        address = URL(url)
        self.settings["store"]["url"] = str(address.with_password(None))
        self.settings["node"] = {"name": name, **node}
        self.env["WAKELINE_STORE_PASSWORD"] = address.password or ""
        if not tokens:
            del self.env["SLACK_BOT_TOKEN"], self.env["SLACK_APP_TOKEN"]

    def write_settings(self) -> None:
        lines = (f"{name} = {_toml(section)}\n" for name, section in self.settings.items())
        (self.folder / "wakeline.toml").write_text("".join(lines), encoding="utf-8")

    async def start(self) -> None:
        """Start the bot and wait until it runs, which it does whether or not Slack is up."""
        self.write_settings()
        earlier = self._log.stat().st_size
        self.bot = Forked(self.env, self.folder, self._log) if self.forks else await self._spawn()
        await self.slack.until(lambda: READY in self._logged(earlier) or not self.running, 60)
        if not self.running:
            raise RuntimeError(f"The bot did not start:\n{self.log}")

    async def _spawn(self) -> asyncio.subprocess.Process:
        with self._log.open("ab") as log:
            return await asyncio.create_subprocess_exec(
                *WAKELINE,
                "run",
                env=self.env,
                cwd=self.folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    async def stop(self) -> int | None:
        """End the bot as a service manager would, and return its exit code."""
        if self.bot and self.running:
            self.bot.terminate()
        return await self.bot.wait() if self.bot else None

    async def kill(self, *, children: bool = False) -> None:
        """kill -9 the bot, and perhaps all that it started."""
        if self.bot and self.running:
            self.bot.kill()
        while children and self.kill_agents():
            await asyncio.sleep(0.01)
        if self.bot:
            await self.bot.wait()

    async def cli(self, *arguments: str) -> Ran:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *WAKELINE, *arguments, env=self.env, cwd=self.folder, stdout=pipe, stderr=pipe
        )
        out, err = await process.communicate()
        return Ran(process.returncode, out.decode(), err.decode())

    def processes(self, name: str = "") -> list[psutil.Process]:
        """Every live process that a bot of this rig started, however indirectly, or those named.

        Any may be gone by the time it is asked something, so its `info` has what was seen of it.
        """
        return [
            process
            for process in psutil.process_iter(["environ", "name"])
            if (process.info["environ"] or {}).get(MARKER) == str(self.folder)
            and process.pid != (self.bot.pid if self.bot else None)
            and name in ("", process.info["name"])
        ]

    def kill_agents(self) -> bool:
        """kill -9 all that the bot has started. Returns whether there was anything."""
        for process in (doomed := self.processes()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return bool(doomed)

    def mention(self, text: str, user: str = YOU, channel: str = GENERAL, **more: Any) -> Json:
        return self.slack.say(f"<@{BOT}> {text}", user, channel, **more)

    def replies(self, thread: str) -> list[str]:
        """What the bot has said in a thread."""
        return [self.slack.text_of(post) for post in self.slack.posts(thread=thread)]


def _toml(value: object) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    pairs = (f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items())
    return f"{{ {', '.join(pairs)} }}"
