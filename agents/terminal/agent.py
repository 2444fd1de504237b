"""An agent that the bot starts in terminals, behind the Agent interface."""

import asyncio
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4
from weakref import WeakSet

import psutil

from .. import bridge, probing, processes
from ..claude.errors import BAD_MEMORY
from ..claude.setup import environment
from ..processes import MARKER, Process
from ..session import Host, MemoryLost, Profile, Record, Session, StartFailed, Trouble
from ..wording import one_line
from . import install, launch
from .claude import CLAUDE
from .cmux import Cmux
from .dialect import Dialect, Launch
from .droid import DROID
from .hook import JOURNAL
from .hosts import Gone, Ref, TerminalHost, Unanswered
from .journal import Journal
from .owner import LetGo, Manner
from .session import TerminalSession
from .terminal import Terminal
from .tmux import Tmux

START_TIMEOUT = 30.0
DIALECTS = {each.name: each for each in (CLAUDE, DROID)}
HOSTS: Mapping[str, Callable[[Mapping[str, str]], TerminalHost]] = {"tmux": Tmux, "cmux": Cmux}

_PLACE, _MANNER = "place", "manner"
# A tmux server hands the variables that it was started with to every window, the person's too.
_OF_A_HOST = ("PATH", "HOME", "LANG", "XDG_", "TMUX", "CMUX_")
_STUCK_AFTER = 2.0  # On one screen that is a known dialog.


def dialect_of(command: Sequence[str]) -> Dialect:
    return DROID if command and "droid" in Path(command[0]).name else CLAUDE


class TerminalAgent(processes.Local):
    by_hand = forgets = False

    def __init__(
        self, kind: str, profile: Profile, tools: Host, spool: Path, socket: Path, away_after: float
    ) -> None:
        self.profile = profile
        self.tools = tools
        self.away_after = away_after
        self.host = kind
        self._dialect = dialect_of(profile.command)
        self.account = self._dialect.account(profile)
        for_host = {name: each for name, each in profile.env.items() if name.startswith(_OF_A_HOST)}
        self._terminals = HOSTS[kind]({**os.environ, **for_host})
        self._spool, self._socket = spool, socket
        self._sessions: WeakSet[TerminalSession] = WeakSet()
        self._starts = False  # Whether its last start was seen to succeed.

    async def start(self, marker: str, memory: str | None) -> Session:
        manner = self.profile.permission_mode, self.profile.model
        known = memory is not None and await asyncio.to_thread(self._remembers, memory)
        resume = memory if known else None
        try:
            terminal = await self._open(marker, resume or str(uuid4()), known, manner)
        except StartFailed as failure:
            if resume and BAD_MEMORY.search(failure.trouble.detail):
                raise MemoryLost(failure.trouble.detail) from failure
            raise
        if memory and not resume:  # Only an agent that can start has the memory to blame.
            await self.clear(marker)
            raise MemoryLost(f"{self._dialect.title} has no transcript of {memory}")
        return self._session(terminal, marker)

    async def rejoin(self, marker: str) -> Session | None:
        journal = Journal(self._spool / marker)
        if not (place := journal.get(_PLACE)) or place["host"] != self.host:
            return None
        process = Process.parse(place["handle"])
        terminal = Terminal(self._dialect, journal, process, self._terminals, place["ref"])
        terminal.catch_up()
        terminal.listed = True
        return None if await terminal.ended() else self._session(terminal, marker)

    async def clear(self, *markers: str) -> None:
        await super().clear(*markers)
        for marker in markers:
            await self._vacate(Journal(self._spool / marker))

    async def probe(self) -> Trouble | None:
        try:
            await self._terminals.check()
            for terminal in [each.terminal for each in self._sessions if each.terminal.trouble]:
                with suppress(Gone):
                    await terminal.screen()
        except Unanswered as error:
            return error.trouble
        # A window is opened only to see that one can be, or where there is no other way to ask.
        if self._starts and self._dialect.probe and not self.profile.command[1:]:
            return await self._dialect.probe(self.profile, self.tools)
        return await probing.probe(
            lambda marker: self.start(marker, None),
            cannot_start=lambda detail: self._failure(detail).trouble,
            cannot_reach=lambda detail: replace(
                self._failure(detail, "and see that it answers").trouble, cause="model"
            ),
        )

    async def may_read(self, path: Path) -> bool:
        if self._dialect is not CLAUDE:
            return True
        from ..claude.agent import ClaudeAgent  # It loads the SDK.

        return await ClaudeAgent(self.profile, self.tools).may_read(path)

    async def record(self, memory: str, delivery: str) -> Record:
        def read() -> Record:
            try:
                path = self._dialect.transcript(self.profile, memory)
            except OSError:
                return Record("unknown")
            return self._dialect.record(self.profile, path, delivery) if path else Record("absent")

        return await asyncio.to_thread(read)

    def refusal(self, terminal: Terminal, manner: Manner) -> str | None:
        usual = manner == (self.profile.permission_mode, self.profile.model)
        why = f"{self._dialect.title}'s mode and model can be set only in its terminal."
        return None if usual or self._dialect.configurable else why

    async def suited(self, terminal: Terminal, manner: Manner, let_go: LetGo) -> Terminal:
        mode, model = terminal.journal.get(_MANNER)
        # A person, or an approved plan, may have changed the mode since it was started.
        if manner == (terminal.story.mode or mode, model) or not self._dialect.configurable:
            return terminal
        await let_go()
        marker, memory = terminal.journal.folder.name, terminal.story.memory
        await self.clear(marker)
        resume = await asyncio.to_thread(self._remembers, memory)
        return await self._open(marker, memory, resume, manner)

    def preface(self, terminal: Terminal) -> str:
        told = self._dialect.configurable or terminal.story.tagged
        return "" if told else f"{self.tools.instructions}\n\n"

    async def end(self, terminal: Terminal, tag: str | None) -> None:
        terminal.trouble = None
        if terminal.disowned:
            await processes.end(terminal.process)
        else:
            await processes.wind_up(terminal.journal.folder.name)
        await self._vacate(terminal.journal)

    def _session(self, terminal: Terminal, marker: str) -> TerminalSession:
        self._sessions.add(session := TerminalSession(self, terminal, marker))
        return session

    def _remembers(self, memory: str) -> bool:
        with suppress(OSError):  # The resume will fail too, and say why.
            return self._dialect.transcript(self.profile, memory) is not None
        return True

    async def _open(self, marker: str, memory: str, resume: bool, manner: Manner) -> Terminal:
        order = Launch(
            self.profile, marker, self._spool, self.tools.instructions, memory, resume, *manner
        )
        journal, ref = Journal(self._spool / marker), None
        try:
            self._prepare(journal, order)
            program = [sys.executable, "-IS", launch.__file__, str(journal.folder)]
            ref = await self._terminals.open(f"{self.profile.cwd.name} {marker[:6]}", program)
            terminal = await self._boot(journal, ref)
            journal.put(_MANNER, manner)
            journal.put(_PLACE, {"host": self.host, "ref": ref, "handle": terminal.process.handle})
        except BaseException as error:
            journal.remove()  # First, so that a terminal which opens late finds no order.
            await asyncio.shield(self.clear(marker))
            if ref:
                await self._shut(ref)
            if isinstance(error, Unanswered):
                raise StartFailed(error.trouble) from error
            self._starts = False
            if isinstance(error, Gone | OSError):
                raise self._failure(str(error) or "Its terminal was closed.") from error
            raise
        self._starts = True
        return terminal

    def _prepare(self, journal: Journal, order: Launch) -> None:
        dialect, env = self._dialect, {**self._dialect.env, **environment(self.profile)}
        name, *arguments = self._command()
        if not (program := shutil.which(name, path=env.get("PATH"))):
            cure = f"Install {dialect.title}, or set the agent's `command` to its full path."
            raise StartFailed(Trouble("spawn", f"There is no program {name}.", cure))
        if not dialect.configurable:
            env[JOURNAL] = order.marker
            if (order.mode, order.model) != ("default", None):
                cure = "Take `model` and `permission_mode` out of the agent's settings."
                detail = f"{dialect.title} chooses its own mode and model."
                raise StartFailed(Trouble("spawn", detail, cure))
            if not install.present(dialect, self.profile, self._spool):
                cure = f"Run `wakeline hooks install {dialect.name}`."
                raise StartFailed(Trouble("spawn", f"{dialect.title} lacks the hooks.", cure))
        self._spool.mkdir(0o700, parents=True, exist_ok=True)
        journal.folder.mkdir(0o700)
        command = [os.path.abspath(program), *arguments, *dialect.arguments(order)]  # noqa: PTH100
        env |= {MARKER: order.marker, bridge.SOCKET: str(self._socket)}
        journal.put(launch.ORDER, {"command": command, "cwd": str(self.profile.cwd), "env": env})

    async def _boot(self, journal: Journal, ref: Ref) -> Terminal:
        """Ready means that its hooks have spoken, and its prompt box is drawn."""
        deadline, title = time.monotonic() + START_TIMEOUT, self._dialect.title
        terminal, screen, since = None, "", 0.0
        while (now := time.monotonic()) < deadline:
            await asyncio.sleep(0.05)
            if not (pid := journal.get(launch.PID)):
                continue
            try:
                if not terminal:
                    process = Process.of(pid)
                    terminal = Terminal(self._dialect, journal, process, self._terminals, ref)
                if await terminal.ended():
                    raise Gone
                terminal.catch_up()
                seen = await terminal.screen()
            except Unanswered:  # A new terminal may be unavailable for a moment.
                continue
            except (Gone, psutil.Error):
                said = (journal.folder / launch.STDERR).read_text(errors="replace")[-1000:]
                raise self._failure(f"{title} exited as it started. {said}".strip()) from None
            if self._dialect.typed(seen) is not None:
                if terminal.story.memory:
                    terminal.listed = True
                    return terminal
            elif seen.text != screen:
                screen, since = seen.text, now
            elif now - since >= _STUCK_AFTER:
                self._refuse_dialog(screen)
        if terminal and terminal.trouble:
            raise Unanswered(terminal.trouble.detail, terminal.trouble.cure)
        last = one_line(screen)[-200:]
        what = f"Its screen ends: {last}" if last else "Its hooks did not run: are they turned off?"
        raise self._failure(f"{title} was not ready in {START_TIMEOUT:g} s. {what}")

    def _refuse_dialog(self, screen: str) -> None:
        for words, question in self._dialect.obstacles.items():
            if words in screen:
                raise self._failure(f"{self._dialect.title} is asking {question}.", "and answer it")

    async def _vacate(self, journal: Journal) -> None:
        place = journal.get(_PLACE)
        journal.remove()
        if place and place["host"] == self.host:
            await self._shut(place["ref"])

    async def _shut(self, ref: Ref) -> None:
        with suppress(Gone, Unanswered):  # As a rule, it has closed with its process.
            await self._terminals.close(ref)

    def _command(self) -> list[str]:
        return [*self.profile.command] or [str(self._dialect.program)]

    def _failure(self, detail: str, then: str = "and see that it starts") -> StartFailed:
        cure = (
            f"On the machine that runs wakeline, run `{shlex.join(self._command())}` in "
            f"`{self.profile.cwd}` {then}."
        )
        return StartFailed(Trouble("spawn", detail, cure))
