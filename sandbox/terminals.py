"""Terminals of the sandbox's own: a tmux server and a cmux that no other program uses."""

import asyncio
import json
from contextlib import AsyncExitStack
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from typing import Self

from .cmux import Cmux


class Terminals:
    """With `env`, tmux and cmux mean these, and Claude Code's screen opens with no dialog."""

    def __init__(self, env: dict[str, str], *trusted: Path) -> None:
        """`env` has the PATH, and what keeps Claude Code to the sandbox's model and home."""
        self.env = dict(env)
        self._trusted = trusted
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        sockets = self._stack.enter_context(TemporaryDirectory(dir="/tmp"))
        self.env |= {
            "LANG": "C.UTF-8",
            "XDG_CONFIG_HOME": f"{self.env['HOME']}/.config",
            "TMUX": "",
            "TMUX_TMPDIR": sockets,
            "CMUX_SOCKET_PATH": f"{sockets}/cmux.sock",
            "CMUX_SOCKET_PASSWORD": "",
            "CLAUDE_CODE_TMPDIR": sockets,
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
            "DISABLE_INSTALLATION_CHECKS": "1",
        }
        self.trust(*self._trusted)
        self.cmux = await self._stack.enter_async_context(Cmux(Path(sockets), self.env))
        self._stack.push_async_callback(self.tmux, "kill-server")
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def trust(self, *folders: Path) -> None:
        answers = {
            "hasCompletedOnboarding": True,
            "projects": {str(x.resolve()): {"hasTrustDialogAccepted": True} for x in folders},
            "customApiKeyResponses": {"approved": [self.env["ANTHROPIC_API_KEY"][-20:]]},
        }
        (config := Path(self.env["CLAUDE_CONFIG_DIR"])).mkdir(parents=True, exist_ok=True)
        (config / ".claude.json").write_text(json.dumps(answers))

    async def tmux(self, *arguments: str) -> str:
        """What a person at the desk might run."""
        client = await asyncio.create_subprocess_exec(
            "tmux", "-u", *arguments, env=self.env, stdout=PIPE, stderr=PIPE
        )
        return (await client.communicate())[0].decode()

    async def type(self, text: str, *keys: str) -> None:
        """Type in the newest tmux terminal, and press the keys once the text shows."""
        await self.tmux("send-keys", "-t", await self._newest(), "-l", text)
        await self.shows(text)
        await self.press(*keys)

    async def press(self, *keys: str) -> None:
        await self.tmux("send-keys", "-t", await self._newest(), *keys)

    async def approve(self) -> None:
        """Say yes to a permission dialog, which ignores keys for its first moments."""
        await self.shows(question := "Do you want to proceed")
        while question in await self.screen():
            await self.press("Enter")
            await asyncio.sleep(0.2)

    async def screen(self) -> str:
        return await self.tmux("capture-pane", "-p", "-t", await self._newest())

    async def shows(self, text: str, patience: float = 60) -> None:
        async with asyncio.timeout(patience):
            while text not in await self.screen():
                await asyncio.sleep(0.05)

    async def panes(self) -> list[str]:
        return (await self.tmux("list-panes", "-aF", "#{pane_id}")).split()

    async def _newest(self) -> str:
        return max(await self.panes(), key=lambda pane: int(pane[1:]), default="none")
