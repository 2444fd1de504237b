"""The board, and the drive that wakes an idle owner of unfinished work until none is left."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from ..queue import conversations, inbox, ledger, tasks
from ..queue.conversations import Conversation
from ..queue.store import Tx
from ..queue.tasks import Drive, Priority, Task
from . import notes
from .body import Body, counted, literal
from .policy import BoardPolicy

CUE = (
    "Nobody has written; this is the board. Your next task is {task}. Work on it, and record how "
    "it stands with track_tasks. If it needs a person, call `ask` with its id. Do only what is on "
    "the board: invent no work."
)

Move = Literal["wake", "back off", "stalled"]


def rank(task: Task) -> tuple[int, bool, int]:
    """By priority, then what is under way, then the oldest, so that none starves."""
    return get_args(Priority).index(task.priority), task.status != "working", task.id


def runnable(board: Sequence[Task], owner_id: int) -> list[Task]:
    """What an owner can work on, in order. A parent waits for its subtasks."""
    parents = {task.parent for task in board if task.status in tasks.UNFINISHED}
    ready = [
        task
        for task in board
        if task.owner_id == owner_id
        and task.status in ("open", "working")
        and task.name not in parents
    ]
    return sorted(ready, key=rank)


def advance(drive: Drive, board_now: str, now: float, policy: BoardPolicy) -> tuple[Move, Drive]:
    """The next move for an idle owner with runnable work."""
    if board_now != drive.board_then:
        return "wake", replace(drive, board_then=board_now, stalls=0, next_at=None)
    if drive.stalls >= len(policy.backoff):
        return "stalled", replace(drive, paused=True)
    if drive.next_at is None or now < drive.next_at:
        next_at = drive.next_at or now + policy.backoff[drive.stalls]
        return "back off", replace(drive, next_at=next_at)
    return "wake", replace(drive, stalls=drive.stalls + 1, next_at=None)


def named(task: Task) -> str:
    return f'{task.name} "{task.title}" ({task.priority})'


def touched(tx: Tx, board: str) -> None:
    """A change to one task can make another's owner due."""
    for task in tasks.on_board(tx, board):
        if task.status in tasks.UNFINISHED:
            tx.notify("conversation", task.owner_id)


def current(tx: Tx, conversation: Conversation) -> Drive:
    """Its drive, which starts afresh whenever a person speaks."""
    drive, spoke = tasks.drive(tx, conversation.id), inbox.last_spoken(tx, conversation)
    return Drive(conversation_id=conversation.id, heard=spoke) if spoke > drive.heard else drive


def wakes(tx: Tx, conversation: Conversation) -> int:
    """How often any agent in its thread has been woken since a person last spoke."""
    return inbox.wakes_after(tx, conversation, current(tx, conversation).heard)


def ready(tx: Tx, conversation: Conversation) -> list[Task]:
    return runnable(tasks.on_board(tx, conversation.board), conversation.id)


def driven(tx: Tx, conversation: Conversation) -> bool:
    """Whether it has a task that it will be woken for."""
    return bool(ready(tx, conversation)) and not current(tx, conversation).paused


def held(tx: Tx, conversation: Conversation) -> bool:
    """A wake would fail as its parked message did, unless a person has moved on since."""
    parked = [message.id for message in inbox.in_state(tx, conversation.id, "parked")]
    return bool(parked) and max(parked) >= inbox.last_spoken(tx, conversation)


def restart(tx: Tx, conversation: Conversation, *, paused: bool) -> None:
    tasks.restart_drive(tx, conversation.id, paused=paused)
    tx.notify("conversation", conversation.id)


def ask_once(tx: Tx, conversation: Conversation) -> None:
    own = tasks.owned_by(tx, conversation.id)
    waiting = [task for task in own if task.status == "waiting" and not task.asked]
    for task in waiting:
        tasks.change(tx, task, asked=True)
    if waiting and not conversation.worker:  # A worker's last words go to its caller instead.
        titles = ", ".join(f"**{literal(task.title)}**" for task in waiting[:10])
        notes.ping(tx, conversation, Body(f"Waiting for you: {titles}. Reply here to go on."))


def answered(tx: Tx, conversation_id: int, name: str) -> None:
    """What a task waited for has come."""
    for task in tasks.on_board(tx, conversations.get(tx, conversation_id).board):
        if task.name == name and task.status == "waiting":
            tasks.change(tx, task, status="working", asked=False)
            tx.notify("conversation", task.owner_id)


def cancel_parts(tx: Tx, board: str, names: Collection[str]) -> list[Task]:
    """Cancel the unfinished parts of these tasks, and theirs in turn. Returns them all."""
    if not names:
        return []
    parts = [
        tasks.change(tx, task, status="cancelled")
        for task in tasks.on_board(tx, board)
        if task.parent in names and task.status in tasks.UNFINISHED
    ]
    return parts + cancel_parts(tx, board, {part.name for part in parts})


@dataclass(frozen=True)
class Driver:
    policy: BoardPolicy

    def drive(self, tx: Tx, conversation: Conversation, *, building: bool) -> float | None:
        """Wake an idle conversation if it owes work, or return how soon it will be due."""
        board, before = tasks.on_board(tx, conversation.board), tasks.drive(tx, conversation.id)
        drive, ready = current(tx, conversation), runnable(board, conversation.id)
        state = " ".join(f"{task.id}:{task.status}" for task in board)
        # After a wake that changed nothing, a build that still runs is reason enough.
        if drive.paused or not ready or (building and state == drive.board_then):
            return None
        task = literal(ready[0].title)
        if self.out_of_wakes(tx, conversation, f"**{task}** is still to do."):
            return None
        move, drive = advance(drive, state, tx.now, self.policy)
        if drive != before:
            tasks.put_drive(tx, drive)
        match move:
            case "wake":
                notes.cue(tx, conversation, CUE.format(task=named(ready[0])), kind="wake")
            case "stalled":
                tries = counted(drive.stalls + 1, "wake")
                self._give_up(tx, conversation, f"**{task}** has not moved in {tries}.")
        return drive.next_at - tx.now if move == "back off" and drive.next_at else None

    def out_of_wakes(self, tx: Tx, conversation: Conversation, left: str) -> bool:
        """Whether its thread has had all its wakes. If so, someone is told once what is `left`."""
        if wakes(tx, conversation) < self.policy.most_wakes:
            return False
        if not (drive := current(tx, conversation)).paused:
            tasks.put_drive(tx, replace(drive, paused=True))
            spent = f"After {self.policy.most_wakes} wakes with no word from you, {left}"
            self._give_up(tx, conversation, spent)
        return True

    def _give_up(self, tx: Tx, conversation: Conversation, what: str) -> None:
        ledger.record(tx, conversation.ref, f"the drive is paused: {what}", conversation.id)
        notes.give_up(tx, conversation, what)
