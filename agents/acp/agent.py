"""An agent that speaks the Agent Client Protocol, behind the Agent interface."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil
from acp import PROTOCOL_VERSION, RequestError

from .. import probing
from ..presets import Preset
from ..processes import Local
from ..session import Host, MemoryLost, Profile, Receipt, Record, Session, StartFailed, Trouble
from .child import MALFORMED, Child, Json
from .launch import Launch, words
from .options import NotOffered, Options
from .session import AcpSession
from .turn import tag

START_TIMEOUT = 60.0
_NO_SUCH_MEMORY = re.compile(
    r"no rollout found|Invalid session identifier|No previous sessions"
    r"|(resource|session) not found",
    re.I,
)
_LOGIN = re.compile(r"\w*(HOME|KEY|TOKEN|BASE_URL|CONFIG\w*)")
# Without this, Codex gives its own warnings as if the model had said them.
_CAPABILITIES: Json = {"session": {"notices": {}}}


class AcpAgent(Local):
    def __init__(self, profile: Profile, host: Host, preset: Preset, socket: Path) -> None:
        self.profile = profile
        self.forgets = preset.forgets
        self._host = host
        self._launch = Launch(profile, preset, socket)
        own = sorted(each for each in profile.env.items() if _LOGIN.fullmatch(each[0]))
        login = repr((preset.command or profile.command, own))
        self.account = f"acp-{hashlib.sha256(login.encode()).hexdigest()[:12]}"

    async def start(self, marker: str, memory: str | None) -> Session:
        return await self._open(marker, memory, [self._launch.tools(marker)])

    async def probe(self) -> Trouble | None:
        return await probing.probe(
            lambda marker: self._open(marker, None, []),
            cannot_start=self._launch.cannot_start,
            cannot_reach=self._launch.cannot_reach,
        )

    async def record(self, memory: str, delivery: str) -> Record:
        """A replay does not mark the end of a turn, so no text in it is surely an answer."""
        found: Receipt = "absent"
        receipt: Receipt = "unknown"

        def hear(params: Json) -> None:
            nonlocal found
            match params["update"]:
                case {"sessionUpdate": "user_message_chunk", "content": {"text": text}}:
                    found = "taken" if tag(delivery) in text else found

        with suppress(StartFailed):
            async with self._starting(f"record-{uuid4()}") as (child, _):
                child.on_update = hear
                try:
                    await self._request(child, "session/load", [], sessionId=memory)
                    receipt = found
                except RequestError as error:
                    if _NO_SUCH_MEMORY.search(words(error)):  # The first prompt creates it.
                        receipt = "absent"
            await child.stop()
        return Record(receipt)

    async def _open(self, marker: str, memory: str | None, servers: list[Json]) -> AcpSession:
        async with self._starting(marker) as (child, able):
            if memory is None:
                opened = await self._request(child, "session/new", servers)
            else:
                opened = await self._resume(child, able, memory, servers) | {"sessionId": memory}
            images = bool(able.get("promptCapabilities", {}).get("image"))
            options = Options(child, self._launch.preset, opened)
            await options.apply(self.profile.permission_mode, self.profile.model)
            return AcpSession(
                self._launch, self._host, child, options, images=images, resumed=bool(memory)
            )

    async def _resume(self, child: Child, able: Json, memory: str, servers: list[Json]) -> Json:
        quietly = able.get("sessionCapabilities", {}).get("resume") is not None
        method = "session/resume" if quietly else "session/load"
        try:
            return await self._request(child, method, servers, sessionId=memory)
        except RequestError as error:
            # Its codes do not tell a bad memory from a bad start, but a fresh session does.
            await self._request(child, "session/new", [])
            raise MemoryLost(words(error)) from error

    async def _request(self, child: Child, method: str, servers: list[Json], **more: str) -> Json:
        return await child.request(method, cwd=str(self.profile.cwd), mcpServers=servers, **more)

    @asynccontextmanager
    async def _starting(self, marker: str) -> AsyncIterator[tuple[Child, Json]]:
        """A process and its capabilities. It is left running only if the block runs to its end."""
        launch = self._launch
        child = Child(launch.preset.name, marker)
        try:
            await child.start(launch.command, self.profile.cwd, launch.env)
        except OSError as error:
            raise StartFailed(launch.cannot_spawn(error)) from error
        try:
            try:
                async with asyncio.timeout(START_TIMEOUT):
                    yield child, await _greet(child)
            except TimeoutError:
                child.abandon(f"was not ready in {START_TIMEOUT:g} s.")
                raise ConnectionError from None
            except MALFORMED as error:
                child.garbled(error)
                raise ConnectionError from error
        except BaseException as error:
            await asyncio.shield(child.stop())
            if trouble := self._trouble(error, child):
                raise StartFailed(trouble) from error
            raise

    def _trouble(self, error: BaseException, child: Child) -> Trouble | None:
        match error:
            case RequestError():
                text = words(error)
                return self._launch.trouble(text, error.code) or self._launch.cannot_start(text)
            case NotOffered():
                cure = "Change the agent's settings, and restart wakeline."
                return Trouble("spawn", str(error), cure)
            case ConnectionError() | psutil.NoSuchProcess():
                return self._launch.cannot_start(child.explain())
        return None


async def _greet(child: Child) -> Json:
    hello = await child.request(
        "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities=_CAPABILITIES
    )
    if (version := hello["protocolVersion"]) != PROTOCOL_VERSION:
        child.abandon(f"speaks version {version} of the protocol, not {PROTOCOL_VERSION}.")
        raise ConnectionError
    able = hello.get("agentCapabilities") or {}
    return {name: each for name, each in able.items() if each is not None}
