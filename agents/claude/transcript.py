"""Claude Code's own record of a memory: a file with a JSON row on each line."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from ..session import Profile, Record, Result
from .options import config_dir
from .turn import Json, Turn, blocks


def read_record(profile: Profile, memory: str, delivery: str) -> Record:
    try:
        path = _find(profile, memory)
        if path is None:
            return Record("absent")
        with path.open("rb", buffering=2**20) as lines:
            needle = delivery.encode()  # Far cheaper to look for than each row is to parse.
            mentions = _rows(line for line in lines if needle in line)
            if not any(_takes(row, delivery) for row in mentions):
                return Record("absent")
            rest_of_turn = takewhile(lambda row: not _interrupts(row), _rows(lines))
            return Record("taken", _result(profile, delivery, rest_of_turn))
    except (OSError, LookupError, TypeError, AttributeError):  # Out of reach, or of a new shape.
        return Record("unknown")


def _find(profile: Profile, memory: str) -> Path | None:
    # The folder's name comes from the cwd, by rules that even the SDK gets wrong. And glob()
    # would pass over a folder that it may not read, which must not count as having no record.
    with suppress(FileNotFoundError):
        for folder in (config_dir(profile) / "projects").iterdir():
            if (path := folder / f"{memory}.jsonl").exists():
                return path
    return None


def _rows(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        try:
            row = json.loads(line)
        except ValueError:  # Torn by a kill.
            continue
        if not row.get("isSidechain"):
            yield row


def _takes(row: Json, delivery: str) -> bool:
    """Whether this row is the prompt: alone, merged with others, or joining a running turn."""
    if row["type"] == "attachment":
        return bool(row["attachment"].get("source_uuid") == delivery)
    return row["type"] == "user" and delivery in (row["uuid"], *row.get("mergedSendUuids", ()))


def _interrupts(row: Json) -> bool:
    """Whether this is the next prompt or an interruption, rather than a step of the same turn."""
    if row["type"] != "user":
        return False
    step = row.get("isMeta") or row.get("isCompactSummary") or blocks(row, "tool_result")
    return "promptSource" in row or not step


def _answers(row: Json) -> bool:
    message = row["message"]
    if message["model"] == "<synthetic>":  # A resumed session patching up a turn that was cut.
        return False
    return message["stop_reason"] == "end_turn" and bool(blocks(row, "text"))


def _result(profile: Profile, delivery: str, rows: Iterable[Json]) -> Result | None:
    deliveries = frozenset({delivery})
    turn = Turn(profile)
    calls: dict[str, Json] = {}
    ended = False
    for row in rows:
        match row:
            case {"type": "assistant"}:
                turn.hear_assistant(row)
                calls |= {call["id"]: call for call in blocks(row, "tool_use")}
                ended = turn.error is not None or _answers(row)
            case {"type": "user"}:
                turn.hear_user(row)
                ended = False
                rejected = row.get("permissionDecision", {}).get("decision") == "reject"
                for outcome in blocks(row, "tool_result"):
                    if (call := calls.pop(outcome["tool_use_id"], None)) and rejected:
                        turn.deny(call["name"], call["input"])
            case {"promptSubmitEnding": {"promptKept": True}, "content": reason}:
                return Result(deliveries, "refused", reason)
    return turn.result(deliveries) if ended else None
