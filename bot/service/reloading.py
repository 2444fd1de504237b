"""New settings for a running bot. They are checked at once, and applied once no turn would be cut.

Applying them is building the bot anew on the same store, as a start does, so that every setting
can change and no part needs to know of reloads.
"""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import aiohttp
from pydantic import BaseModel

from ...comms.body import Body, code, counted
from ...comms.loops import Bell
from ...comms.posting import CallFailed
from ...queue import outbox
from ...queue.store import StoreError, Tx, look_at
from .. import secrets
from ..commands.ask import Reply, listed
from ..paths import UserError
from ..secrets import Secrets
from ..settings import Settings, load
from ..slack.socket import invitation
from ..slack.team import Team
from ..slack.web import Web
from ..wiring import Bot

LOOK_EVERY = 0.2
KEPT = "The old settings stay"


@dataclass(frozen=True)
class Config:
    settings: Settings
    own: Secrets

    @classmethod
    def read(cls, file: Path, given: dict[str, str]) -> Self:
        """`given` is the secrets that came in the environment."""
        settings = load(file)
        return cls(settings, secrets.for_settings(file, settings, given))

    def changes_to(self, other: Self) -> list[str]:
        old, new = (each.settings.model_dump() | each.own.values for each in (self, other))
        changed = list(_differences(old, new, ""))
        reordered = not changed and list(old["agents"]) != list(new["agents"])
        return ["agents"] if reordered else changed


def _differences(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}")
    elif old != new:
        yield key.removeprefix(".")


class Reload(BaseModel):
    now: bool = False


class Reloader:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._given = secrets.from_environment()
        self.config = Config.read(file, self._given)
        self._wanted: Config | None = None  # Checked, and not yet running.
        self._fallback: Config | None = None  # What ran before, until its successor has started.
        self._now = False
        self._refusal = ""
        self._bell = Bell()

    def attach(self, bot: Bot, http: aiohttp.ClientSession) -> None:
        def reload(_: Tx, given: Reload) -> Reply:
            return Reply("", sequel=partial(self._consider, bot, http, given.now))

        def describe(tx: Tx, _: BaseModel) -> Reply:
            facts = {
                "pid": os.getpid(),
                "connections": bot.socket.connections,
                "problems": bot.metrics.health.problems(tx),
                "reloading": self._wanted is not None,
                "refusal": self._refusal,
            }
            return Reply("The bot is running.", facts)

        bot.api.serve("/reload", Reload, reload)
        bot.api.serve("/process", Reload, describe)

    async def until_due(self, bot: Bot) -> None:
        """Call it once the bot runs. It returns when that is to make way for one on `config`."""
        self._fallback = None
        if self._wanted is self.config:
            self._wanted = None
        if self._refusal:
            note = Body(f"{KEPT}, because the new ones did not start: {code(self._refusal)}")
            await bot.store.insist(outbox.add, "report", outbox.ONCALL, "", note.stored())
        while not (self._wanted and (self._now or not _at_work(bot))):
            await self._bell.wait(LOOK_EVERY if self._wanted else None)
        self._fallback, self.config = self.config, self._wanted

    def fall_back(self, error: UserError) -> bool:
        """After a start that failed: go back to the settings that ran, if any did."""
        if not self._fallback:
            return False
        self.config = self._wanted = self._fallback
        self._fallback, self._refusal = None, str(error)
        return True

    async def _consider(self, bot: Bot, http: aiohttp.ClientSession, now: bool) -> Reply:
        try:
            new = Config.read(self._file, self._given)
            await _vet(new, bot, http)
        except UserError as error:
            return Reply(f"{KEPT}: {error}", ok=False)
        changed = self.config.changes_to(new)
        bot.team.allowed = new.settings.slack.allow  # Taking someone off must not wait for them.
        self._wanted, self._now, self._refusal = new if changed else None, now, ""
        self._bell.ring()
        waits_for = 0 if now or not changed else _at_work(bot)
        text = f"Applied: {listed(changed)}." if changed else "Nothing has changed."
        if waits_for:
            text = (
                f"Changed: {listed(changed)}. `slack.allow` applies now, and the rest once no "
                f"agent is at work ({counted(waits_for, 'conversation')} now). "
                "`wakeline reload --now` cuts the work short and resumes it."
            )
        return Reply(text, {"changed": changed, "waits_for": waits_for})


def _at_work(bot: Bot) -> int:
    return sum(not seat.waits_for_a_person for seat in bot.pool.working(()).values())


async def _vet(new: Config, bot: Bot, http: aiohttp.ClientSession) -> None:
    """Raises UserError for what would stop a start, as far as that shows without one."""
    if new.settings.store.url != bot.settings.store.url:
        raise UserError("store.url takes a restart, and what is queued stays in the old store")
    if new.settings.node.name != bot.settings.node.name:
        raise UserError("node.name takes a restart, and its conversations stay with the old name")
    new.own.check_for(new.settings)
    if isinstance(url := new.own.store(new.settings), str):
        try:
            await asyncio.to_thread(look_at, url)
        except StoreError as error:
            raise UserError(str(error)) from error
    if not new.own.for_slack:
        return
    web = Web(new.own.bot_token, http, new.settings.posting)
    try:
        await invitation(web, Team(web, bot.store, new.settings), new.own.app_token)
    except CallFailed as failure:
        raise UserError(f"Slack is needed to check them ({failure}): try again") from None
