"""What `doctor` looks at. A check says what it found, or raises a UserError that has the cure."""

import asyncio
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from ...agents.session import Profile
from ...agents.terminal import hook, install
from ...agents.terminal.agent import DIALECTS
from ...comms.body import counted
from ...comms.posting import CallFailed
from ...queue import datafile
from ...queue.sqlite import CURE
from ...queue.store import StoreError, look_at
from .. import client, paths
from ..masking import secrets_in
from ..paths import UserError
from ..secrets import Secrets
from ..settings import Settings
from ..slack.socket import CONNECT_PATIENCE, invitation, refusal_of
from ..wiring import Bot
from . import manifest

LEAST_FREE = 500 * 10**6


@dataclass(frozen=True)
class Scene:
    file: Path
    settings: Settings
    own: Secrets
    bot: Bot  # The real parts, on a scratch store and never started.
    http: aiohttp.ClientSession


async def bot_token(scene: Scene) -> str:
    with refusal_of("SLACK_BOT_TOKEN"):
        me = await scene.bot.web.call("auth.test")
    return f"@{me['user']} in {me['team']}"


async def app_token(scene: Scene) -> str:
    with refusal_of("SLACK_APP_TOKEN"):  # Its address is left unused, so no event comes here.
        await scene.bot.web.call("apps.connections.open", app_token=scene.own.app_token)
    return "it can open a socket"


async def scopes(scene: Scene) -> str:
    headers = (await scene.bot.web.call("auth.test")).headers
    granted = {name.lower(): value for name, value in headers.items()}.get("x-oauth-scopes", "")
    if missing := manifest.scopes() - {each.strip() for each in granted.split(",")}:
        raise UserError(
            f"the app lacks {', '.join(sorted(missing))}: add them on its OAuth & Permissions "
            "page, and reinstall it"
        )
    return "all that the manifest asks for"


async def channels(scene: Scene) -> str:
    team = scene.bot.team
    await team.meet()
    joined = sorted(f"#{team.names[each]}" for each in team.channels if each in team.names)
    named = [each for each in joined if not each.startswith("#mpdm-")]
    more = f" and {len(named) - 5} more" if named[5:] else ""
    return f"in {', '.join(named[:5])}{more}" if named else "DMs only, until you /invite it"


async def people(scene: Scene) -> str:
    if not (allow := scene.settings.slack.allow):
        raise UserError("slack.allow admits nobody: add your member id")
    names = []
    for member in allow:
        try:
            names.append((await scene.bot.web.call("users.info", user=member))["user"]["name"])
        except CallFailed as failure:
            if failure.fault != "content":
                raise
            raise UserError(f"slack.allow: Slack knows no {member}: copy the id again") from None
    return ", ".join(f"@{name}" for name in names)


async def process(scene: Scene) -> str:
    running = await asyncio.to_thread(client.process, scene.file)
    # A deaf bot is for `connections` to report, so that its cure is not skipped.
    if jam := running and running["problems"].get("jammed"):
        raise UserError(f"it is running, but jammed ({jam}): see `wakeline status` and its log")
    return f"running, as process {running['pid']}" if running else "not running"


async def connections(scene: Scene) -> str:
    if running := await asyncio.to_thread(client.process, scene.file):
        # A socket of our own would be handed some of its events.
        count = 0 if "deaf" in running["problems"] else running["connections"]
        when = " when the bot last connected"
    elif scene.settings.store.shared:
        return "only a running node can tell other programs from other nodes"
    else:
        count, when = await _count_connections(scene), ""
    if not count:
        raise UserError("the bot is not connected: see its log, and that Socket Mode is on")
    if count > 1:
        raise UserError(
            f"this app had {counted(count - 1, 'other connection')}{when}, and Slack shares its "
            "events among them: stop the other bot, or give each its own app"
        )
    return f"no other program on this app{when}"


async def _count_connections(scene: Scene) -> int:
    """Read the greeting and hang up. Nothing is acknowledged, so Slack sends any event again."""
    web = scene.bot.web
    address = await invitation(web, scene.bot.team, scene.own.app_token)
    try:
        async with (
            asyncio.timeout(CONNECT_PATIENCE),
            scene.http.ws_connect(address, proxy=web.client.proxy) as socket,
        ):
            hello = await socket.receive_json()
    except (aiohttp.ClientError, OSError, TypeError, ValueError) as error:
        raise UserError(
            f"the socket did not open ({type(error).__name__}): check that Socket Mode is on, "
            "and that WebSockets get out of this network"
        ) from None
    if hello.get("type") != "hello":
        raise UserError(
            f"Slack hung up ({hello.get('reason')}): turn Socket Mode on, and stop other bots"
        )
    return int(hello.get("num_connections", 1))


async def agent(name: str, scene: Scene) -> str:
    """Its program, its login and its model, by one real question."""
    if trouble := await scene.bot.roster.agents[name].probe():
        raise UserError(f"{' '.join(trouble.detail.split()).rstrip('.')}. {trouble.cure}")
    return f"starts in {scene.settings.agents[name].cwd}, is logged in and answers"


async def hooks(scene: Scene) -> str:
    """They fail in silence, so as never to disturb the agent. Here is where that shows."""
    own, found = scene.settings.store.spool, []
    for dialect in DIALECTS.values():
        try:
            spools = install.spools(dialect, Profile(Path.cwd()))
        except install.Unreadable as error:
            raise UserError(str(error)) from None
        if not spools:
            continue
        spool, whole = spools[0], spools == spools[:1] * len(dialect.events)
        if not (whole and spool and (spool == own or hook.is_heard(str(spool)))):
            raise UserError(
                f"{dialect.title}'s hooks are incomplete, or for a wakeline or store that has "
                f"moved: run `wakeline hooks install {dialect.name}`"
            )
        found.append(f"in {dialect.title}, for {'this' if spool == own else 'another'} bot")
    return "; ".join(found) or "none; `wakeline hooks install` has your own sessions ping you"


async def store(scene: Scene) -> str:
    if isinstance(url := scene.own.store(scene.settings), str):
        try:
            made = await asyncio.to_thread(look_at, url)
        except StoreError as error:
            raise UserError(str(error)) from error
        return "PostgreSQL answers" + ("" if made else ", and the first start makes its tables")
    if not (path := scene.settings.store.path).exists():
        return f"the first start makes {path}"
    try:
        await asyncio.to_thread(datafile.revision, path, thorough=True, cure=CURE)
    except datafile.Unfit as error:
        raise UserError(str(error)) from error
    return f"{path} is sound"


async def disk(scene: Scene) -> str:
    folder = next(each for each in scene.settings.store.path.parents if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"you cannot write in {folder}: mend its rights, or change store.url")
    if (free := shutil.disk_usage(folder).free) < LEAST_FREE:
        raise UserError(f"only {free // 10**6} MB is free in {folder}: make some room")
    return f"{free / 10**9:.1f} GB free"


async def file_modes(scene: Scene) -> str:
    path = scene.settings.store.path
    private = [datafile.beside(path, end) for end in (*datafile.ENDINGS, ".files")]
    private += [scene.settings.store.spool, paths.socket_file(scene.file)]
    if any(any(secrets_in(each.env)) for each in scene.settings.agents.values()):
        private.append(scene.file)
    exposed = [each for each in private if each.exists() and each.stat().st_mode & 0o077]
    if not exposed and scene.file.stat().st_mode & 0o002:  # Anyone could add themselves to it.
        exposed = [scene.file]
    if exposed:
        names = shlex.join(map(str, exposed))
        raise UserError(f"other users can get at the bot's files: run chmod go= {names}")
    return "private to you"
