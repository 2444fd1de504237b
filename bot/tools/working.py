"""The tools by which an agent shares out its work: the board and workers."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ...agents.session import ToolError
from ...comms import board, modes, notes, workers
from ...comms.roster import Roster
from ...queue import conversations, errands, tasks
from ...queue.conversations import Conversation
from ...queue.store import Store, Tx
from ...queue.tasks import Priority, Status, Task
from ..settings import Settings
from .toolbox import END_YOUR_TURN, Arguments, paused, refuse_ended, refuse_runaway

MOST_TASKS = 200

Name = Annotated[str, Field(min_length=1, max_length=60, coerce_numbers_to_str=True)]


class Edit(Arguments):
    id: Name
    title: Annotated[str, Field(min_length=1, max_length=300)] | None = None
    status: Status | None = None
    priority: Priority | None = None
    owner: Name | None = Field(None, description="Another agent, or a worker such as c12.")
    parent: Name | None = Field(None, description="The id of the task that it is part of.")


class Edits(Arguments):
    tasks: Annotated[list[Edit], Field(max_length=MOST_TASKS)]


class Delegation(Arguments):
    task: Annotated[str, Field(min_length=1, description="All it needs: it sees nothing of yours.")]
    isolated: Annotated[bool, Field(description="Give it a git worktree and a branch.")] = False
    agent: str | None = None


class Rest(Arguments):
    worker: Annotated[str, Field(pattern=r"^c\d{1,9}$")]
    offset: Annotated[int, Field(ge=0)] = 0


@dataclass(frozen=True)
class Working:
    store: Store
    roster: Roster
    settings: Settings

    async def track_tasks(self, conversation: Conversation, given: Edits) -> str:
        """Put work of several steps on the board, and keep it up to date: you are woken for
        each open task until none is left. Give only what changes. `waiting` is for a task that
        needs a person. An empty list shows the board."""
        return await self.store.run(self._track, conversation, given.tasks)

    async def delegate(self, conversation: Conversation, given: Delegation) -> str:
        """Hand a task to a worker, which runs beside you. It returns at once, and the worker's
        answer comes as a message."""
        agent = self._agent(conversation, given.agent or conversation.agent)
        return await self.store.run(self._delegate, conversation, given, agent)

    async def read_answer(self, conversation: Conversation, given: Rest) -> str:
        """Read on in a worker's answer that was truncated."""
        errand = await self.store.run(errands.of, int(given.worker[1:]))
        if errand is None or errand.caller_id != conversation.id or errand.state != "answered":
            raise ToolError(f"{given.worker} is no worker of yours that has answered.")
        end = given.offset + workers.LONGEST_ANSWER
        more = f"\n[truncated: go on from offset {end}]" if errand.text[end:] else ""
        return errand.text[given.offset : end] + more

    def _track(self, tx: Tx, conversation: Conversation, edits: list[Edit]) -> str:
        refuse_ended(tx, conversation)
        known = {task.name: task for task in tasks.on_board(tx, conversation.board)}
        for edit in edits:
            known[edit.id] = self._edit(tx, conversation, edit, known.get(edit.id))
        for edit in edits:
            _check_parents(edit.id, known)
        cancelled = {edit.id for edit in edits if known[edit.id].status == "cancelled"}
        for part in board.cancel_parts(tx, conversation.board, cancelled):
            self._may_change(tx, conversation, part)
            known[part.name] = part
        unfinished = [task for task in known.values() if task.status in tasks.UNFINISHED]
        if len(unfinished) > MOST_TASKS:
            raise ToolError(f"A board holds {MOST_TASKS} unfinished tasks at most.")
        board.touched(tx, conversation.board)
        left = [f"- {board.named(task)}: {task.status}" for task in unfinished]
        ready = board.runnable(list(known.values()), conversation.id)
        return "\n".join([*left, f"Next: {board.named(ready[0]) if ready else 'nothing.'}"])

    def _edit(self, tx: Tx, conversation: Conversation, edit: Edit, task: Task | None) -> Task:
        values = edit.model_dump(exclude_none=True, exclude={"id", "owner"})
        if edit.owner:
            values["owner_id"] = self._owner(tx, conversation, edit.owner)
        if task and not _is_reused(tx, task, edit):
            self._may_change(tx, conversation, task)
            asked = task.asked and values.get("status", task.status) == "waiting"
            return tasks.change(tx, task, **values, asked=asked)
        if not edit.title:
            raise ToolError(f"There is no task {edit.id}. A new one needs a title.")
        if task:
            tasks.remove(tx, task)
        usual = {"status": "open", "priority": "normal", "owner_id": conversation.id}
        return tasks.add(tx, **usual | values, board=conversation.board, name=edit.id)

    def _may_change(self, tx: Tx, conversation: Conversation, task: Task) -> None:
        if task.owner_id != conversation.id:
            self._may_direct(tx, conversation, conversations.get(tx, task.owner_id))

    def _owner(self, tx: Tx, conversation: Conversation, owner: str) -> int:
        for errand in errands.open_for(tx, conversation.id):
            if owner == f"c{errand.worker_id}":
                return errand.worker_id
        if owner in ("me", conversation.agent, conversation.ref):
            return conversation.id
        if conversation.worker:
            raise ToolError("A worker's tasks are its own, or its workers'.")
        agent = self._agent(conversation, owner)
        place = {"channel": conversation.channel, "thread": conversation.thread, "agent": agent}
        other = conversations.live_at(tx, **place) or conversations.begin(
            tx, place, conversation.title, self._node(tx, conversation, agent)
        )
        if not (other.memory or other.ceiling):  # It begins with the rights of who called it in.
            conversations.change(tx, other.id, ceiling=self.roster.mode(conversation))
        self._may_direct(tx, conversation, conversations.get(tx, other.id))
        return other.id

    def _may_direct(self, tx: Tx, conversation: Conversation, other: Conversation) -> None:
        """A task is a prompt for its owner, so to write one is to use that owner's rights."""
        self._agent(conversation, other.agent)
        self.roster.fleet.admit(other, self._people(conversation))
        if reason := paused(tx, conversation, self.settings):
            raise ToolError(reason)
        if not modes.within(self.roster.mode(other), self.roster.mode(conversation)):
            raise ToolError(f"{other.agent} may do more here than you. Use `delegate` instead.")

    def _delegate(self, tx: Tx, caller: Conversation, given: Delegation, agent: str) -> str:
        refuse_runaway(tx, caller, self.settings)
        if reason := paused(tx, caller, self.settings):
            raise ToolError(reason)
        node = self._node(tx, caller, agent)
        if given.isolated and self.roster.lacks_git(agent, node):
            raise ToolError("`isolated` needs a git repository, and that folder is in none.")
        order = workers.Commission(
            task=given.task,
            agent=agent,
            node=node,
            isolated=given.isolated,
            channel=caller.channel,
            thread=notes.last_thread(tx, caller),
            caller=caller,
            beside=caller,
            ceiling=self.roster.mode(caller),
        )
        worker = workers.open_worker(tx, order, self.settings.workers)
        return f"Worker {worker.ref} has it. {END_YOUR_TURN}"

    def _agent(self, conversation: Conversation, name: str) -> str:
        named = self.settings.agents[conversation.agent].may_delegate_to
        offered = self.roster.fleet.agents()
        allowed = [conversation.agent, *(each for each in named if each in offered)]
        if name not in allowed:
            raise ToolError(f"You cannot give work to {name}. You can to: {', '.join(allowed)}.")
        return name

    def _node(self, tx: Tx, caller: Conversation, agent: str) -> str:
        return self.roster.fleet.choose(tx, agent, self._people(caller), near=caller.node)

    def _people(self, caller: Conversation) -> list[str] | None:
        """Whoever may steer the caller would steer those that it gives work to."""
        return self.roster.fleet.me.offers[caller.agent].allow


def _is_reused(tx: Tx, task: Task, edit: Edit) -> bool:
    """Whether a finished task's id now means another. A fresh agent counts from 1 again."""
    if task.status in tasks.UNFINISHED:
        return False
    retitled = edit.title not in (None, task.title)
    return retitled or conversations.get(tx, task.owner_id).ended_at is not None


def _check_parents(name: str, known: dict[str, Task]) -> None:
    above = {name}
    while parent := known[name].parent:
        if parent not in known or parent in above:
            problem = "is part of itself" if parent in above else "is not on the board"
            raise ToolError(f"The parent task {parent} {problem}.")
        above.add(name := parent)
