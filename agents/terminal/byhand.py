"""Sessions that people started themselves, known by the journals that installed hooks write."""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakSet

import psutil

from ..processes import Local, Process
from ..session import (
    Found,
    Host,
    Liveness,
    Profile,
    Record,
    Session,
    StartFailed,
    Trouble,
)
from . import text
from .agent import DIALECTS
from .cmux import Cmux
from .hook import BY_HAND
from .hosts import Gone, Ref, TerminalHost, Unanswered
from .journal import Entry, Journal
from .owner import LetGo, Manner
from .session import TerminalSession
from .terminal import Terminal
from .tmux import Tmux

_KEPT_FOR = 86400.0  # After its agent has ended, a journal still says where the transcript is.
_CLOCK_SLACK = 2.0  # The kernel gives a process's start in whole seconds since boot.
_SETTLE = 0.5


class ByHand(Local):
    """A session's marker, which serves as its memory too, is the handle of its process."""

    account = host = "desk"
    forgets = False

    def __init__(self, profile: Profile, tools: Host, spool: Path, away_after: float) -> None:
        self.profile = profile
        self._owner = Person(profile, tools, away_after)
        self._spool = spool
        self._seen: dict[str, Terminal] = {}
        self._sessions: WeakSet[TerminalSession] = WeakSet()

    def survey(self) -> list[Found]:
        """The live sessions that have been given a prompt."""
        seen = {}
        for folder in self._spool.glob(f"{BY_HAND}*"):
            try:
                marker = Process.of(int(folder.name.removeprefix(BY_HAND))).handle
            except (psutil.Error, ValueError):
                _expire(folder)
                continue
            if terminal := self._seen.get(marker) or self._terminal(marker):
                terminal.catch_up()
                terminal.story.unprompted.clear()  # Its session reports those.
                seen[marker] = terminal
        self._seen = seen
        following = {each.memory: each.terminal for each in self._sessions if not each.over}
        # One that is followed knows more: what its screen shows, and whether it can be reached.
        terminals = {marker: following.get(marker, each) for marker, each in seen.items()}
        return [_found(marker, each) for marker, each in terminals.items() if each.story.latest]

    async def rejoin(self, marker: str) -> Session | None:
        if not (terminal := self._terminal(marker)) or await terminal.ended():
            return None
        owner = replace(self._owner, profile=replace(self.profile, cwd=_folder(terminal)))
        self._sessions.add(session := TerminalSession(owner, terminal, marker))
        return session

    async def start(self, marker: str, memory: str | None) -> Session:
        cure = "Start it in a terminal."
        raise StartFailed(Trouble("spawn", "Only a person starts a session by hand.", cure))

    async def liveness(self, handle: str) -> Liveness:
        return "gone"  # It may run for days, and nothing that the bot began is left in it.

    async def clear(self, *markers: str) -> None:
        """Its processes are the person's own."""

    async def probe(self) -> Trouble | None:
        for session in [each for each in self._sessions if each.busy and each.terminal.trouble]:
            try:
                with suppress(Gone):
                    await session.terminal.check()
            except Unanswered as error:
                return error.trouble
        return None

    async def record(self, memory: str, delivery: str) -> Record:
        journal = Journal(self._spool / f"{BY_HAND}{Process.parse(memory).pid}")
        entries = journal.news()
        if not entries:
            return Record("unknown")
        for entry in entries:
            if text.tag_of(entry.payload.get("prompt", "")) == text.tag(delivery):
                read, path = DIALECTS[entry.dialect].record, Path(entry.payload["transcript_path"])
                record = await asyncio.to_thread(read, self.profile, path, delivery)
                return Record("taken", record.result)
        return Record("absent")

    def _terminal(self, marker: str) -> Terminal | None:
        process = Process.parse(marker)
        try:
            since = psutil.Process(process.pid).create_time() - _CLOCK_SLACK
        except psutil.Error:
            return None
        folder = self._spool / f"{BY_HAND}{process.pid}"
        first = next(iter(Journal(folder, since).news()), None)
        if first is None or first.dialect not in DIALECTS:
            return None
        journal = Journal(folder, since)
        terminal = Terminal(DIALECTS[first.dialect], journal, process, *_place(first))
        terminal.catch_up()
        return terminal


@dataclass
class Person:
    """The session is theirs: its mode is as they set it, and only they end it."""

    profile: Profile
    tools: Host
    away_after: float
    by_hand: bool = True

    def refusal(self, terminal: Terminal, manner: Manner) -> str | None:
        return None

    async def suited(self, terminal: Terminal, manner: Manner, let_go: LetGo) -> Terminal:
        return terminal

    def preface(self, terminal: Terminal) -> str:
        return ""

    async def end(self, terminal: Terminal, tag: str | None) -> None:
        if not (tag and terminal.listed) or await terminal.ended():
            return
        with suppress(Gone, Unanswered):
            if (turn := terminal.story.running) and turn.tag == tag:
                await terminal.press("escape")
                await asyncio.sleep(_SETTLE)  # Before any output, that puts the prompt back.
            if (await terminal.typed() or "").endswith(tag):
                await terminal.press("ctrl-c")


def _place(entry: Entry) -> tuple[TerminalHost, Ref]:
    """tmux first: where it runs inside cmux, it is nearer to the agent."""
    where = entry.where
    if where["TMUX"] and where["TMUX_PANE"]:
        return Tmux(os.environ), [where["TMUX"].rsplit(",", 2)[0], where["TMUX_PANE"]]
    ref = [where["CMUX_WORKSPACE_ID"], where["CMUX_SURFACE_ID"]]
    socket = {"CMUX_SOCKET_PATH": where["CMUX_SOCKET_PATH"]} if where["CMUX_SOCKET_PATH"] else {}
    return Cmux({**os.environ, **socket}), ref if all(ref) else ()


def _folder(terminal: Terminal) -> Path:
    return Path(terminal.story.folder or "/")


def _found(marker: str, terminal: Terminal) -> Found:
    where = terminal.host.name if terminal.ref else ""
    title = _folder(terminal).name or "/"
    return Found(marker, title, terminal.dialect.title, where, terminal.story.state)


def _expire(folder: Path) -> None:
    with suppress(OSError):
        if all(time.time() - each.stat().st_mtime > _KEPT_FOR for each in folder.iterdir()):
            Journal(folder).remove()
