"""What the tour's steps are made of: acting in Slack, checking what came of it, and narrating."""

import asyncio
import html
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text

from .rig import Rig
from .shop import Shop
from .slack import ONCALL, YOU
from .slack.wire import Json

T = TypeVar("T")

PATIENCE = 120.0  # Enough for a real model.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Failed(Exception):
    """The sandbox did not see what a step promised."""


def harmless(text: str) -> str:
    """Text that cannot move a terminal's cursor."""
    return _CONTROL.sub("\ufffd", text)


@dataclass(frozen=True)
class Stage:
    rig: Rig
    shop: Shop
    console: Console

    def tell(self, text: str, style: str = "") -> None:
        self._print(Text(text, style))

    def check(self, holds: object, claim: str) -> None:
        if not holds:
            raise Failed(f"Expected: {claim}")
        self.tell(f"✓ {claim}", "green")

    def ask(self, question: str) -> Json:
        self.tell(f"you: @wakeline {question}", "cyan")
        return self.rig.mention(question)

    def show(self, post: Json) -> None:
        """Print one of the bot's posts, without its footer and buttons."""
        blocks = [block for block in post["blocks"] if block["type"] not in ("context", "actions")]
        text = self.rig.slack.text_of({"blocks": blocks}).replace(f"<@{YOU}>", "@you")
        title = f"wakeline in #{self.rig.slack.channel(post['channel']).name}"
        body = Markdown(harmless(html.unescape(text)), code_theme="ansi_dark", hyperlinks=False)
        self._print(Panel(body, title=title, title_align="left", border_style="dim"))

    async def until(self, seen: Callable[[], T | None], what: str) -> T:
        try:
            return await self.rig.slack.until(seen, PATIENCE)
        except TimeoutError as error:
            raise Failed(f"Expected: {what}\n{error}") from None

    async def marked(self, message: Json, *reactions: str) -> None:
        """Wait for one of these reactions. A page meanwhile says why it will not be coming."""
        slack = self.rig.slack
        pages = len(slack.posts(ONCALL))

        def shown() -> set[str]:
            return slack.reactions(message["channel"], message["ts"]) & set(reactions)

        await self.until(lambda: shown() or slack.posts(ONCALL)[pages:], f":{reactions[0]}:")
        if not shown() and (outages := (await self.status())["outages"]):
            raise Failed(f"{outages[0]['title']}. {outages[0]['cure']} Then try again.")
        await self.until(shown, f":{reactions[0]}:")

    async def replies(self, message: Json) -> list[Json]:
        """All the replies to a message: the bot is done with it, and has nothing left to post."""
        await self.marked(message, "white_check_mark")
        async with asyncio.timeout(PATIENCE):
            while (await self.status())["posts"]:
                await asyncio.sleep(0.1)
        return self.posts(message)

    def posts(self, message: Json) -> list[Json]:
        """What the bot has said under a message, but for a slow turn's passing progress."""
        slack = self.rig.slack
        found = slack.posts(thread=message["ts"])
        return [post for post in found if not slack.text_of(post).startswith("⏳")]

    def home(self) -> str:
        return self.rig.slack.text_of(self.rig.slack.home() or {})

    async def status(self) -> Json:
        ran = await self.rig.cli("status", "--json")
        if ran.code:
            raise Failed(f"Expected: an answer to `wakeline status`\n{ran.err}")
        report: Json = json.loads(ran.out)
        return report

    def _print(self, content: RenderableType) -> None:
        self.console.print(Padding(content, (0, 0, 0, 3), expand=False))
