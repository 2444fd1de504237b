"""The tools that put something to a person. Each returns at once, and the host wakes the agent."""

import json
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from ...agents.session import Question, ToolError
from ...comms import autopilot, deciding, notes
from ...comms.body import code
from ...comms.policy import AutopilotPolicy
from ...comms.roster import Roster
from ...queue import decisions, inbox, ledger, tasks
from ...queue.conversations import Conversation
from ...queue.decisions import Request
from ...queue.store import Store, Tx
from ..settings import Settings
from .toolbox import Arguments

MOST_OPEN = 5
WOKEN = "It has been put to the person. End your turn now; their answer will come as a message."

Words = Annotated[str, Field(min_length=1)]
Label = Annotated[str, Field(min_length=1, max_length=300)]


class Query(Arguments):
    question: Words
    options: list[Label] = Field(default_factory=list, max_length=10)
    task: Annotated[str | None, Field(description="The task that waits. Others go on.")] = None


class Intent(Arguments):
    approach: Annotated[Words, Field(description="One paragraph: what you will do, and how.")]
    files: Annotated[list[Label], Field(max_length=200, description="All that you will change.")]


class Alternative(Arguments):
    option: Label
    trade_off: Label


class Dar(Arguments):
    decision: Words
    alternatives: Annotated[list[Alternative], Field(min_length=2, max_length=4)]
    recommendation: Annotated[Label, Field(description="The `option` that you would take.")]
    stakes: Annotated[
        Literal["low", "high"],
        Field(description="Low only if it is easily undone, local, and touches no contract."),
    ]


@dataclass(frozen=True)
class Asking:
    store: Store
    roster: Roster
    settings: Settings

    async def ask(self, conversation: Conversation, given: Query) -> str:
        """Ask the person a question, with options to tap if there are any. It returns at once."""
        question = vars(Question(given.question, given.options))
        request = Request(
            kind="question",
            title="ask",
            task=given.task,
            call=given.model_dump_json(),
            questions=[question],
        )
        return await self.store.run(_put, conversation, request)

    async def record_decision(self, conversation: Conversation, given: Dar) -> str:
        """Record a choice between real alternatives. With low stakes you go on with your
        recommendation. With high stakes a person chooses, and you wait."""
        options = [each.option for each in given.alternatives]
        if given.recommendation not in options:
            raise ToolError(f"`recommendation` must be one of the options: {json.dumps(options)}.")
        trade_offs = [
            f"{each.trade_off}{' (recommended)' if each.option == given.recommendation else ''}"
            for each in given.alternatives
        ]
        question = vars(Question(given.decision, options, trade_offs))
        request = Request(
            kind="dar", title="decide", call=given.model_dump_json(), questions=[question]
        )
        if given.stakes == "high":
            return await self.store.run(_put, conversation, request)
        story = f"took {code(given.recommendation)} on {notes.detail(given.decision)}"
        await self.store.run(_record, conversation, request, story)
        return "Recorded. Go on with your recommendation."

    async def declare_intent(self, conversation: Conversation, given: Intent) -> str:
        """Say what you mean to do before you change anything, when you are required to or the
        work is risky. Go on only once it is approved."""
        agent, folder = self.settings.agents[conversation.agent], self.roster.folder(conversation)
        files = sorted({autopilot.relative(file, folder) for file in given.files})
        shown = "\n".join([given.approach, "", *(f"- {code(file)}" for file in files)])
        request = Request(
            kind="intent", title="go ahead with this", shown=shown, call=shown, files=files
        )
        last = await self.store.run(decisions.last_intent, conversation.id)
        judged = last if last and last.call == request.call and last.allowed is not None else None
        if judged and judged.allowed:
            return "That is approved."
        if judged:  # Only the person can think again, and so autopilot has no say.
            if await self.store.run(inbox.last_written_at, conversation.id) <= judged.created_at:
                return "That was denied. Do not go on with it."
        elif policy := agent.autopilot:
            if not (objection := await self._objection(conversation, policy, given, files)):
                story = f"autopilot approved changes to {notes.detail(', '.join(files))}"
                await self.store.run(_record, conversation, request, story)
                return "Approved by autopilot. Go on, and keep to those files."
            request = replace(request, remark=f"Autopilot leaves this to you. Gate {objection}.")
        return await self.store.run(_put, conversation, request)

    async def _objection(
        self, conversation: Conversation, policy: AutopilotPolicy, given: Intent, files: list[str]
    ) -> str | None:
        agents, folder = self.settings.agents, self.roster.folder(conversation)
        near = [name for name, each in agents.items() if each.cwd == agents[conversation.agent].cwd]
        situation = await self.store.run(autopilot.situation, conversation, near)
        built_in = autopilot.objection(files, policy.scope, situation)
        return built_in or await autopilot.own_gates(policy, folder, given.approach, files)


def _put(tx: Tx, conversation: Conversation, request: Request) -> str:
    waiting = decisions.open_in(tx, conversation.id)
    if any((each.kind, each.call) == (request.kind, request.call) for each in waiting):
        return WOKEN
    if len(waiting) >= MOST_OPEN:
        raise ToolError(f"{MOST_OPEN} things already wait for the person. End your turn.")
    _replace_intents(tx, conversation, request)
    if request.task:
        board = {task.name: task for task in tasks.on_board(tx, conversation.board)}
        if request.task not in board:
            raise ToolError(f"There is no task {request.task}. An empty track_tasks lists them.")
        tasks.change(tx, board[request.task], status="waiting", asked=True)
    deciding.ask(tx, conversation, request)
    return WOKEN


def _replace_intents(tx: Tx, conversation: Conversation, by: Request) -> None:
    if by.kind == "intent":
        waiting = decisions.open_in(tx, conversation.id)
        earlier = [each.id for each in waiting if each.kind == "intent"]
        deciding.withdraw(tx, conversation.id, "the agent declared another", earlier)


def _record(tx: Tx, conversation: Conversation, request: Request, story: str) -> None:
    """A decision that nobody had to make. It shows in `why` and the brief."""
    _replace_intents(tx, conversation, request)
    thread = notes.last_thread(tx, conversation)
    settled = {"state": "closed", "allowed": True, "outcome": story}
    decision = decisions.add(tx, request, conversation.id, thread, **settled)
    ledger.record(tx, decision.ref, story, conversation.id)
