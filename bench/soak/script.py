"""The soak's model. It answers exactly what a turn puts to it, so it hides no loss and no double.

A number follows one message all the way: question Q7 gets answer A7, and may first have the agent
run command R7, put choice K7 (whose verdict it reports as V7), add task T7 or delegate errand E7.
"""

import asyncio
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from random import Random

from wakeline.comms.prompts import CONTINUE
from wakeline.sandbox.model import Model, Reply, Request, Tool
from wakeline.sandbox.script import Json

RUNS = "runs"  # The file in the workspace that each command adds its name to.
THINKS_FOR = 0.4  # On average. A turn must last for a fault to fall in it.
TRIES = 3  # Of one call in one turn.
DENIED = "The person denied that"

_CONTINUED = re.compile(rf"{re.escape(CONTINUE)}.*?(There is also this:|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Call:
    input: Json
    result: str
    failed: bool


class Script:
    def __init__(self, model: Model, chance: Random) -> None:
        self.memories: dict[str, Request] = {}  # A session's last request holds all before it.
        self._model = model
        self._chance = chance

    async def __call__(self, request: Request) -> Reply:
        self._model.requests.clear()  # Or they would fill the machine's memory.
        self.memories[request.session] = request
        await asyncio.sleep(self._chance.expovariate(1 / THINKS_FOR))
        # One that joined a turn which then failed is shown after the prompt that recalls it.
        recalled = "".join(match[0] for match in _CONTINUED.finditer(request.prompt))
        messages = (each for prompt in request.joined for each in prompt.split("\n\n"))
        joined = [each for each in messages if each not in recalled]
        turn = re.sub(r"(?m)^>.*", "", "\n".join([request.prompt, *joined]))
        settled = [c.input for c in calls(request.blocks()) if not c.failed or DENIED in c.result]
        tried = [call.input for call in calls(takewhile(_in_turn, request.blocks()))]
        for step in _steps(turn):
            if step.input not in settled and tried.count(step.input) < TRIES:
                return step
        if errand := re.search(r"^Errand E(\d+)", f"{request.history}\n{turn}", re.MULTILINE):
            return f"W{errand[1]}"
        answers = [f"A{number}" for number in re.findall(r"\bQ(\d+)", turn)]
        verdicts = [f"V{number}" for number in re.findall(r"You asked: K(\d+)", turn)]
        return " ".join([*answers, *verdicts]) or "Noted."


def _steps(turn: str) -> Iterator[Tool]:
    for number, wish in re.findall(r"\bQ(\d+) (\w+)", turn):
        match wish:
            case "allow" | "deny":
                yield Tool("Bash", {"command": f"echo R{number} >> {RUNS}"})
            case "ask":
                yield _own("ask", question=f"K{number}", options=["Left", "Right"])
            case "task":
                yield _own("track_tasks", tasks=[{"id": f"T{number}", "title": "Tidy up"}])
            case "delegate":
                yield _own("delegate", task=f"Errand E{number}")
    for task in re.findall(r"next task is (T\d+)", turn):
        yield _own("track_tasks", tasks=[{"id": task, "status": "done"}])


def _own(tool: str, **arguments: object) -> Tool:
    return Tool(f"mcp__wakeline__{tool}", arguments)


def _in_turn(said: tuple[str, Json]) -> bool:
    role, block = said
    return not (role == "user" and block.get("text", "").startswith(("[", CONTINUE)))


def calls(said: Iterable[tuple[str, Json]]) -> list[Call]:
    """The tool calls among these blocks that have had a result."""
    blocks = [block for _, block in said]
    inputs = {each["id"]: each["input"] for each in blocks if each["type"] == "tool_use"}
    return [
        Call(inputs[each["tool_use_id"]], json.dumps(each["content"]), bool(each.get("is_error")))
        for each in blocks
        if each["type"] == "tool_result" and each["tool_use_id"] in inputs
    ]


def given(request: Request) -> str:
    """All that a memory was given as new, which leaves out what it was told to continue."""
    return "\n".join(_CONTINUED.sub("", text) for text in request.told)
