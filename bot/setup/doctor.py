"""`wakeline doctor`: run the checks, and leave out those that an earlier failure explains."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import aiohttp

from ...comms.posting import CallFailed
from ...queue.store import open_store
from .. import paths, secrets
from ..paths import UserError
from ..secrets import Secrets
from ..settings import SQLITE, Settings, StoreSettings, load
from ..terminal import say, working
from ..wiring import Bot
from . import checks
from .checks import Scene
from .slack import for_a_person

Check = Callable[[Scene], Awaitable[str]]
OF_SLACK = ("bot token", "app token", "scopes", "people", "channels", "connections")
_STYLES = {"ok": "green", "failed": "bold red", "skipped": "dim"}


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "failed", "skipped"]
    detail: str

    def show(self) -> None:
        say((f"{self.state:<8}", _STYLES[self.state]), (f"{self.check:<12} ", "bold"), self.detail)


class _Scratch(StoreSettings):
    real: StoreSettings

    @property
    def spool(self) -> Path:
        """An agent's installed hooks write to no other."""
        return self.real.spool


def plan(settings: Settings) -> list[tuple[str, Check, tuple[str, ...]]]:
    """Each check, with those that must have passed for it to tell anything."""
    return [
        ("bot", checks.process, ()),
        ("bot token", checks.bot_token, ("secrets",)),
        ("app token", checks.app_token, ("secrets",)),
        ("scopes", checks.scopes, ("bot token",)),
        ("people", checks.people, ("scopes",)),
        ("channels", checks.channels, ("scopes",)),
        ("connections", checks.connections, ("bot", "app token", "channels")),
        *((f"agent {name}", partial(checks.agent, name), ()) for name in settings.agents),
        ("hooks", checks.hooks, ()),
        ("store", checks.store, ()),
        ("disk", checks.disk, ()),
        ("file modes", checks.file_modes, ()),
    ]


async def report(file: Path, given: dict[str, str], *, show: bool = True) -> list[Finding]:
    """`given` is the secrets that came in the environment."""
    findings = []
    async with aclosing(_examine(file, given)) as examination:  # Showing fails into `| head`.
        async for finding in examination:
            findings.append(finding)
            if show:
                finding.show()
    return findings


def healthy(findings: list[Finding]) -> bool:
    return all(each.state == "ok" for each in findings)


async def _examine(file: Path, given: dict[str, str]) -> AsyncGenerator[Finding, None]:
    try:
        settings = load(paths.settings_file(file))
    except UserError as error:
        yield Finding("settings", "failed", str(error))
        return
    yield Finding("settings", "ok", str(file))
    own, passed = Secrets({name: prefix for name, (prefix, _) in secrets.TOKENS.items()}), set()
    try:
        (found := secrets.for_settings(file, settings, given)).check_for(settings)
    except UserError as error:
        yield Finding("secrets", "failed", str(error))
    else:
        own, passed = found, {"secrets"}
        names = (f"{name} (environment)" if name in given else name for name in own.values)
        yield Finding("secrets", "ok", ", ".join(names) or "none: it only serves its agents")
    async with staged(file, settings, own) as scene:
        for name, check, needs in plan(settings):
            if not own.for_slack and name in OF_SLACK:
                continue
            if lacking := [each for each in needs if each not in passed]:
                yield Finding(name, "skipped", f"it needs {' and '.join(lacking)}")
                continue
            finding = await _run(name, check, scene)
            if finding.state == "ok":
                passed.add(name)
            yield finding


@asynccontextmanager
async def staged(file: Path, settings: Settings, own: Secrets) -> AsyncIterator[Scene]:
    timeout = aiohttp.ClientTimeout(total=settings.posting.timeout)
    with TemporaryDirectory(prefix="wakeline-") as scratch:
        elsewhere = _Scratch.model_construct(
            url=f"{SQLITE}{scratch}/wakeline.db", real=settings.store
        )
        with open_store(elsewhere.path, "doctor") as store:
            async with aiohttp.ClientSession(timeout=timeout) as http:
                bot = Bot(file, settings.model_copy(update={"store": elsewhere}), own, store, http)
                yield Scene(file, settings, own, bot, http)


async def _run(name: str, check: Check, scene: Scene) -> Finding:
    try:
        with working(f"Checking {name}"):
            return Finding(name, "ok", await check(scene))
    except (UserError, CallFailed) as error:
        return Finding(name, "failed", scene.bot.mask(str(for_a_person(error))))
