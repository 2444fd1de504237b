"""Two conversations in one checkout tread on each other. A worktree gives one its own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import uuid4

from ..queue import conversations, inbox, turns
from ..queue.conversations import Conversation
from ..queue.store import Store, Tx
from . import notes, workspace
from .body import Body, Button, code
from .git import GitFailed
from .roster import Roster


@dataclass(frozen=True)
class Isolation:
    roster: Roster
    rule: Literal["offer", "auto", "never"]

    def consider(self, tx: Tx, conversation: Conversation, thread: str) -> Conversation:
        """For one that is about to begin: say so if another is at work in the same folder."""
        placed = conversation.memory or conversation.worker or conversation.isolated
        if placed or self.rule == "never":
            return conversation
        folder = self.roster.folder(conversation)
        if not (other := self._at_work_in(tx, folder)) or not workspace.in_repository(folder):
            return conversation
        if self.rule == "auto":
            conversations.change(tx, conversation.id, isolated=True)
        else:
            offer = Button("Give it its own worktree", f"isolate {conversation.ref}")
            body = Body(f"{other.ref} is working in the same folder.", buttons=(offer,))
            notes.tell(tx, conversation, thread, body, key=f"shared:{conversation.id}")
        return conversations.get(tx, conversation.id)

    async def move(self, store: Store, conversation: Conversation) -> None:
        """Make the worktree that a conversation is to have. It is never removed."""
        name = f"{conversation.agent}-{conversation.ref}-{uuid4().hex[:4]}"
        at, branch = self.roster.worktrees / name, f"wakeline/{name}"
        try:
            folder = await workspace.add_worktree(self.roster.folder(conversation), at, branch)
        except (GitFailed, OSError) as error:
            await store.insist(_failed, conversation, str(error))
        else:
            await store.insist(_moved, conversation, str(folder), branch)

    def _at_work_in(self, tx: Tx, folder: Path) -> Conversation | None:
        for turn in turns.ours(tx):
            other = conversations.get(tx, turn.conversation_id)
            if other.agent in self.roster.agents and self.roster.folder(other) == folder:
                return other
        return None


def _moved(tx: Tx, conversation: Conversation, folder: str, branch: str) -> None:
    conversations.change(tx, conversation.id, workspace=folder, branch=branch)
    if not (first := inbox.next_queued(tx, conversation.id)):
        return
    if not conversation.worker:
        note = Body(f"Working on {code(branch)}, in {code(folder)}.")
        notes.tell(tx, conversation, first.thread, note)
    if conversation.memory:
        text = f"You now work in the git worktree {folder}. Uncommitted changes stayed behind."
        notes.preface(tx, conversation, text, first)


def _failed(tx: Tx, conversation: Conversation, error: str) -> None:
    """It does not go on in the shared checkout unless a person says so."""
    conversations.change(tx, conversation.id, isolated=False)
    why = f"git could not make its worktree ({notes.detail(error)}). A retry shares the checkout."
    notes.park(tx, conversation, inbox.in_state(tx, conversation.id, "queued"), why)
