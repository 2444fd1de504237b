"""The tool by which an agent has the host wait for it."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

import psutil
from pydantic import Field, model_validator

from ...agents.processes import Process
from ...agents.session import ToolError
from ...comms.durations import DAY, HOUR, spoken
from ...comms.roster import Roster
from ...queue import waits
from ...queue.conversations import Conversation
from ...queue.store import Store, Tx
from ...queue.waits import Terms
from ..paths import found
from ..settings import Settings
from .toolbox import END_YOUR_TURN, Arguments, refuse_runaway

MOST_WAITS = 10

Seconds = Annotated[float, Field(gt=0, le=7 * DAY)]


class Until(Arguments):
    path: Annotated[str | None, Field(description="Wake me when this exists.")] = None
    pid: Annotated[int | None, Field(gt=0, lt=2**31, description="Wake me when it ends.")] = None
    seconds: Seconds | None = None
    note: Annotated[str, Field(max_length=2000, description="What to do then.")] = ""
    deadline: Seconds = Field(2 * HOUR, description="Seconds after which to wake me anyway.")

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if sum(map(bool, (self.path, self.pid, self.seconds))) != 1:
            raise ValueError("give exactly one of path, pid and seconds")
        return self


@dataclass(frozen=True)
class Waiting:
    store: Store
    roster: Roster
    settings: Settings

    async def wait_for(self, conversation: Conversation, given: Until) -> str:
        """Have the host wake you when a file appears, a process ends or some time has passed.
        Use it in place of sleeping, or of a watcher of your own that outlasts the turn."""
        due_at = self.store.clock() + (given.seconds or given.deadline)
        terms = Terms(kind="time", note=given.note, due_at=due_at)
        if given.path:
            try:
                if found(path := self._watchable(conversation, given.path)):
                    return f"{path} exists already."
            except (OSError, ValueError, RuntimeError) as error:
                raise ToolError(f"That path cannot be watched: {error}") from error
            terms = replace(terms, kind="path", path=str(path))
        elif given.pid:
            try:
                started = Process.of(given.pid).started
            except psutil.NoSuchProcess:
                return f"Process {given.pid} has ended already."
            terms = replace(terms, kind="pid", pid=given.pid, pid_started=started)
        await self.store.run(self._wait, conversation, terms)
        return f"Watching, for {spoken(given.seconds or given.deadline)} at most. {END_YOUR_TURN}"

    def _wait(self, tx: Tx, conversation: Conversation, terms: Terms) -> None:
        refuse_runaway(tx, conversation, self.settings)
        own = waits.of(tx, conversation.id, *waits.AGENTS_OWN)
        thing = terms.path, terms.pid
        same = [wait for wait in own if any(thing) and (wait.path, wait.pid) == thing]
        if sum(wait.kind in waits.ASKED_FOR and wait not in same for wait in own) >= MOST_WAITS:
            raise ToolError(f"You have {MOST_WAITS} waits, which is the most. End your turn.")
        waits.remove(tx, *same)
        waits.add(tx, conversation.id, terms)

    def _watchable(self, conversation: Conversation, written: str) -> Path:
        """To look anywhere else, the agent would have had to ask."""
        folder = self.roster.folder(conversation)
        path = (folder / written).resolve()
        allowed = (folder, Path(tempfile.gettempdir()), Path("/tmp"))
        if not any(path.is_relative_to(each.resolve()) for each in allowed):
            raise ToolError("The path must be in your working folder, or in the temporary folder.")
        return path
