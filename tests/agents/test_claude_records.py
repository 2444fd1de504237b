"""Transcripts and frames that the real Claude Code cannot be made to write to order."""

import json

import pytest

from wakeline.agents.claude import ClaudeAgent
from wakeline.agents.claude.gate import Gate
from wakeline.agents.claude.stream import Stream
from wakeline.agents.claude.transcript import read_past
from wakeline.agents.session import Idle, Profile, Record, Result, Taken

OURS = frozenset({"ours"})
ANSWERED = Record("taken", Result(OURS, "answered", "Yes."))


def prompt(uuid, text="Well?"):
    return {"type": "user", "uuid": uuid, "promptSource": "sdk", "message": {"content": text}}


def answer(text, model="claude", **fields):
    message = {"id": str(text), "model": model, "stop_reason": "end_turn", "content": text}
    return {"type": "assistant", "message": message, **fields}


def lifecycle(state):
    return {"type": "command_lifecycle", "state": state, "command_uuid": "ours"}


THOUGHT = answer([{"type": "thinking", "thinking": "Hm."}])
JOINED = {"type": "attachment", "attachment": {"type": "queued_command", "source_uuid": "ours"}}
IDLE = {"type": "system", "subtype": "session_state_changed", "state": "idle"}
ENDED = {"type": "result", "is_error": False, "num_turns": 1, "user_message_uuids": ["ours"]}


@pytest.fixture
def agent(tmp_path, host):
    return ClaudeAgent(Profile(tmp_path, env={"CLAUDE_CONFIG_DIR": str(tmp_path)}), host)


@pytest.fixture
def transcript(tmp_path):
    folder = tmp_path / "projects" / "-some-folder"
    folder.mkdir(parents=True)
    return folder / "memory.jsonl"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param(
            [prompt("other"), JOINED, answer("Yes.")],
            Record("taken", Result(OURS | {"other"}, "answered", "Yes.")),
            id="joined a turn",
        ),
        pytest.param([prompt("other", "ours")], Record("absent"), id="only mentioned"),
        pytest.param([prompt("ours"), answer("No.", "<synthetic>")], Record("taken"), id="patched"),
        pytest.param(
            [prompt("ours"), answer("No.", isSidechain=True)], Record("taken"), id="a subagent's"
        ),
        pytest.param([prompt("ours"), THOUGHT], Record("taken"), id="cut before the text"),
        pytest.param([prompt("ours"), {"type": "user"}], Record("unknown"), id="a new shape"),
    ],
)
async def test_what_the_transcript_says(agent, transcript, rows, expected):
    transcript.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert await agent.record("memory", "ours") == expected


async def test_a_transcript_torn_at_any_byte_never_says_more_than_it_holds(agent, transcript):
    first, second = (json.dumps(row).encode() for row in (prompt("ours"), answer("Yes.")))
    whole = first + b"\n" + second
    records = []
    for length in range(len(whole) + 1):
        transcript.write_bytes(whole[:length])
        records.append(await agent.record("memory", "ours"))
    absent, taken = [Record("absent")] * len(first), [Record("taken")] * (len(second) + 1)
    assert records == [*absent, *taken, ANSWERED]


def test_a_line_that_is_no_row_does_not_keep_a_memory_from_being_resumed(agent, transcript):
    cost = json.dumps({"type": "cost-state", "totalCostUSD": 2})
    transcript.write_text("\n".join(['"cost-state"', "[" * 5000 + cost, cost]))
    assert read_past(agent.profile, "memory").spent == 2


async def test_no_transcript_is_absent(agent):
    assert await agent.record("memory", "ours") == Record("absent")


async def test_a_transcript_that_cannot_be_read_is_unknown(agent, transcript):
    transcript.mkdir()
    assert await agent.record("memory", "ours") == Record("unknown")


@pytest.mark.parametrize(
    ("frames", "outcome"),
    [
        pytest.param([lifecycle("cancelled"), IDLE], "failed", id="cancelled with no result"),
        pytest.param([lifecycle("completed"), IDLE], "failed", id="completed with no result"),
        pytest.param([lifecycle("completed"), ENDED, IDLE], "answered", id="completed early"),
        pytest.param([ENDED | {"is_error": True, "errors": ["Oops."]}], "failed", id="own error"),
    ],
)
def test_a_delivery_that_was_taken_gets_exactly_one_result(agent, host, frames, outcome):
    stream = Stream(agent.profile, Gate(agent.profile, host, "marker"), spent=0)
    taken, result, *rest = (
        each for frame in [lifecycle("started"), *frames] for each in stream.hear(frame)
    )
    assert (taken, result.deliveries, result.outcome) == (Taken("ours"), OURS, outcome)
    assert not stream.busy
    assert rest in ([], [Idle()])
