"""The verbs for the board and for workers."""

import re
from dataclasses import dataclass
from itertools import count, permutations
from typing import get_args

from ...comms import board, modes, workers
from ...comms.body import code, one_line
from ...comms.roster import Roster
from ...queue import conversations, errands, tasks
from ...queue.conversations import Conversation
from ...queue.store import Tx
from ...queue.tasks import Priority, Task
from ..routing import Router, follow
from ..settings import Settings
from ..verbs import first_word
from .ask import (
    LINES_ALONE,
    STOPPED_SINCE,
    Ask,
    Reply,
    Unclear,
    going_on,
    listed,
    named_conversation,
    refuse_by_hand,
    sections,
)
from .status import Status
from .status_text import line, task_line

PRIORITIES = get_args(Priority)
CHANGES = {"cancel": "cancelled", "done": "done", "open": "open"}


@dataclass(frozen=True)
class Board:
    status: Status
    router: Router
    roster: Roster
    settings: Settings

    def tasks(self, tx: Tx, ask: Ask) -> Reply:
        word, rest = first_word(ask.said.text)
        if word == "add":
            return self._add(tx, ask, rest)
        for ref, to in permutations([word, rest.lower()]):  # `t3 cancel`, or `cancel t3`.
            if re.fullmatch(r"t\d{1,9}", ref):
                return self._change(tx, ref, to, ask.said.author)
        named, rest = named_conversation(tx, ask.said.text)
        if rest:
            raise Unclear(
                "Try `!tasks`, `!tasks add high TEXT`, `!tasks t3 urgent` or `!tasks t3 cancel`."
            )
        only = named or (ask.here if ask.said.thread else None)
        found = self.status.tasks(tx, ask.seen_in, only.board if only else None)
        text = sections({"Tasks": [*map(task_line, found)]}, LINES_ALONE)
        return Reply(text or "No task is open.", {"tasks": found})

    def delegate(self, tx: Tx, ask: Ask) -> Reply:
        word, rest = first_word(ask.said.text)
        isolated = word == "isolated"
        agent, text = self.router.named(rest if isolated else ask.said.text)
        if not agent:  # The default agent may work in another folder altogether.
            refuse_by_hand(ask.here, f"name an agent, as in `!delegate {self.router.agents[0]}: …`")
        agent = self.router.pick(ask.said, ask.here, agent)
        if not text or not ask.said.channel:
            raise Unclear("Say what the worker is to do, as in `!delegate isolated fix the tests`.")
        if ask.stopped_since(tx, ask.said):
            return Reply(STOPPED_SINCE)
        near = ask.here.node if ask.here else ""
        node = self.router.fleet.choose(tx, agent, [ask.said.author], near)
        here = None if ask.anywhere else ask.here  # What people chose for it binds the worker.
        beside = here if here and here.agent == agent and not here.ended_at else None
        isolated |= bool(beside and beside.isolated and not beside.branch)
        if isolated:
            self._needs_git(agent, node)
        order = workers.Commission(
            task=self.router.readable(text),
            agent=agent,
            node=node,
            isolated=isolated,
            channel=ask.said.channel,
            thread=ask.said.thread,
            said=ask.said,
            beside=beside,
            ceiling=_chosen_mode(tx, here) if here else None,
        )
        worker = workers.open_worker(tx, order, self.settings.workers)
        follow(tx, ask.said)
        text = f"Worker {worker.ref} has it, and will answer in Slack."
        return Reply(text, {"worker": worker.ref})

    def workers(self, tx: Tx, ask: Ask) -> Reply:
        named, rest = named_conversation(tx, ask.said.text)
        if not (named or rest):
            found = self.status.workers(tx, ask.seen_in)
            text = sections({"Workers": [*map(line, found)]}, LINES_ALONE)
            return Reply(text or "There is no worker.", {"workers": found})
        errand = errands.of(tx, named.id) if named else None
        if not (named and errand and ask.may_show(named.channel)):
            raise Unclear(
                "Name a worker from this channel, as in `!workers c12`, to read its answer."
            )
        if errand.state == "open":
            return Reply(f"{named.ref} has not answered yet.")
        return Reply(errand.text)

    def isolate(self, tx: Tx, ask: Ask) -> Reply:
        named, rest = named_conversation(tx, ask.said.text)
        refuse_by_hand(conversation := named or ask.here)
        if rest or not (conversation and self.router.fleet.offer(conversation)):
            raise ask.needs_conversation()
        self._needs_git(conversation.agent, conversation.node)
        conversation = going_on(tx, conversation, self.router.fleet, ask.said.author)
        if conversation.branch:
            return Reply(f"{conversation.ref} already works on {code(conversation.branch)}.")
        conversations.change(tx, conversation.id, isolated=True)
        return Reply(
            f"From its next turn, {conversation.ref} has its own worktree, from the last commit."
        )

    def _needs_git(self, agent: str, node: str) -> None:
        if self.roster.lacks_git(agent, node):
            raise Unclear(f"A worktree needs a git repository: {code(agent)} is in none.")

    def _add(self, tx: Tx, ask: Ask, text: str) -> Reply:
        ask.words_only("A task")
        named, text = named_conversation(tx, text)
        word, rest = first_word(text)
        ranks = word in PRIORITIES and not text.startswith(f"{word.title()} ")  # "Low disk space"
        priority, text = (word, rest) if ranks else ("normal", text)
        if not (title := one_line(self.router.readable(text))) or len(title) > 300:
            raise Unclear(
                "Say what to do, in 300 characters at most, as in `!tasks add high fix the build`."
            )
        owner = named or self.router.conversation(tx, ask, title)
        refuse_by_hand(owner, "it has no board, so write to it instead")
        owner = going_on(tx, owner, self.router.fleet, ask.said.author)
        taken = {task.name for task in tasks.on_board(tx, owner.board)}
        name = next(name for number in count(1) if (name := f"asked-{number}") not in taken)
        task = tasks.add(
            tx,
            board=owner.board,
            name=name,
            title=title,
            status="open",
            priority=priority,
            owner_id=owner.id,
        )
        return self._changed(tx, task, owner)

    def _change(self, tx: Tx, ref: str, to: str, who: str) -> Reply:
        if not (task := tasks.find(tx, int(ref[1:]))):
            raise Unclear(f"There is no task {code(ref)}. `!tasks` lists them.")
        if to not in (*PRIORITIES, *CHANGES):
            raise Unclear(f"Say what is to become of it: {listed([*PRIORITIES, *CHANGES])}.")
        owner = conversations.get(tx, task.owner_id)
        self.router.fleet.admit(owner, [who])
        if to == "open":
            owner = going_on(tx, owner, self.router.fleet, who)
        values = {"priority": to} if to in PRIORITIES else {"status": CHANGES[to]}
        task = tasks.change(tx, task, **values, owner_id=owner.id)
        if to == "cancel":
            board.cancel_parts(tx, task.board, [task.name])
        return self._changed(tx, task, owner)

    def _changed(self, tx: Tx, task: Task, owner: Conversation) -> Reply:
        if task.status == "open":
            board.restart(tx, owner, paused=False)
        board.touched(tx, task.board)
        text = f"{task.ref} is {task.status} ({task.priority} priority, for {owner.ref})."
        if task.status == "open" and board.held(tx, owner):
            text += " It waits behind a parked message: say `wake`, or write to the agent."
        return Reply(text, {"task": task.ref})


def _chosen_mode(tx: Tx, here: Conversation) -> str | None:
    """That which binds a thread now. An approved plan lifts it, until `new`."""
    if here.ended_at:
        return (conversations.last_at(tx, **here.place) or here).chosen_mode
    return here.mode if here.mode in modes.CHOICES.values() else None
