"""Autopilot acknowledges an intent only when every gate passes. Any doubt goes to a person."""

import asyncio
import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ..queue import conversations, decisions, inbox
from ..queue.conversations import Conversation
from ..queue.store import Tx
from .body import clipped, code
from .policy import AutopilotPolicy

GATE_PATIENCE = 30.0

_FILE_NAME = re.compile(r"(?<![\w/:.@-])[\w./-]{0,200}\w\w\.[A-Za-z]{1,5}\b(?![\w/(])")


@dataclass(frozen=True)
class Situation:
    named: Sequence[str]  # The files that the request speaks of.
    claimed: Sequence[str]  # Those of other conversations' acknowledged intents, while they work.
    open_dars: int


def objection(files: Sequence[str], scope: Sequence[str], situation: Situation) -> str | None:
    """The first gate that fails, and why. `files` are relative to the workspace, and resolved."""
    if not files:
        return "scope: it names no file"
    for file in files:
        if not _inside(file, scope):
            return f"scope: {code(file)} is outside it"
    for file in files:
        if any(_inside(file, [each]) or _inside(each, [file]) for each in situation.claimed):
            return f"independence: another conversation is changing {code(file)}"
    paths = [PurePath(file) for file in files]
    covered = [name for name in situation.named if any(path.match(name) for path in paths)]
    if 2 * len(covered) < len(situation.named):
        return "overlap: it leaves out most of the files that the request names"
    return "open decision: a high-stakes one is still open" if situation.open_dars else None


def situation(tx: Tx, conversation: Conversation, neighbours: Sequence[str]) -> Situation:
    """`neighbours`: the agents that work in the same folder, this one included."""
    asked = " ".join(m.text for m in inbox.in_state(tx, conversation.id, "sent", "confirmed"))
    open_ones = decisions.all_open(tx)
    busy = {each.conversation_id for each in inbox.backlog(tx, *inbox.UNFINISHED)}
    busy |= {each.conversation_id for each in open_ones}
    here = conversations.ours(tx, busy)
    near = {each for each in here if conversations.get(tx, each).agent in neighbours}
    intents = [decisions.last_intent(tx, each) for each in near - {conversation.id}]
    return Situation(
        named=sorted({name.lstrip("./") for name in _FILE_NAME.findall(asked[:20_000])}),
        claimed=[file for intent in intents if intent and intent.allowed for file in intent.files],
        open_dars=sum(each.kind == "dar" and each.conversation_id in near for each in open_ones),
    )


def relative(file: str, workspace: Path) -> str:
    return os.path.relpath((workspace / file).resolve(), workspace)


async def own_gates(
    policy: AutopilotPolicy, workspace: Path, approach: str, files: Sequence[str]
) -> str | None:
    """Run the user's gates. Each reads the intent as JSON, and passes it by exiting with 0."""
    intent = json.dumps({"approach": approach, "files": files})
    for command in policy.gates:
        name = code(" ".join(command))
        try:
            ran = await asyncio.to_thread(
                subprocess.run,
                command,
                input=intent,
                cwd=workspace,
                capture_output=True,
                errors="replace",
                timeout=GATE_PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"{name}: {code(str(error))}"
        if ran.returncode:
            said = clipped((ran.stdout or ran.stderr).strip(), 300)
            return f"{name}: {code(said or f'exit code {ran.returncode}')}"
    return None


def _inside(file: str, places: Sequence[str]) -> bool:
    path = PurePath(file)
    return ".." not in path.parts and any(path.is_relative_to(place) for place in places)
