"""Claude Code's own record of a memory: a file with a JSON row on each line."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ..session import Profile, Record, Result
from .setup import config_dir
from .turn import Json, Turn, blocks, compaction

Takes = Callable[[Json], set[str]]  # The deliveries in a row.

_BUFFER = 2**16  # Each reading thread's heap keeps as much, and more is no quicker.
_CHANGED_MODEL = "<command-name>/model</command-name>"


@dataclass
class Past:
    """What Claude Code carries into a session that resumes a memory."""

    spent: float = 0.0  # As of the last orderly exit: a kill loses that process's share.
    changed_model: bool = False


def read_past(profile: Profile, memory: str) -> Past:
    past = Past()
    with suppress(OSError):  # The resume will fail too, and say why.
        if path := find(profile, memory):
            with path.open("rb", buffering=_BUFFER) as lines:
                for row in _mentions(lines, '"cost-state"', _CHANGED_MODEL):
                    past.spent = row.get("totalCostUSD", past.spent)
                    past.changed_model |= row.get("type") != "cost-state"
    return past


def read_record(profile: Profile, memory: str, delivery: str) -> Record:
    try:
        path = find(profile, memory)
    except OSError:
        return Record("unknown")
    return read_turn(profile, path, delivery, delivery, _taken) if path else Record("absent")


def read_turn(profile: Profile, path: Path, delivery: str, needle: str, taken: Takes) -> Record:
    """`needle` is in every row of which `taken` names the delivery."""
    try:
        with path.open("rb", buffering=_BUFFER) as lines:
            opening: Json = {}
            begins = 0
            for row in _mentions(lines, needle, '"promptSource"'):
                if "promptSource" in row or (row["type"] == "user" and row["uuid"] == delivery):
                    opening, begins = row, lines.tell()
                if delivery in taken(row):
                    lines.seek(begins)  # One that joined a turn shares the result of all of it.
                    return Record("taken", _result(profile, opening, _rows(lines), taken))
            return Record("absent")
    except (OSError, LookupError, TypeError, AttributeError):  # Out of reach, or of a new shape.
        return Record("unknown")


def find(profile: Profile, memory: str) -> Path | None:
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
        except (ValueError, RecursionError):  # Torn by a kill.
            continue
        if isinstance(row, dict) and not row.get("isSidechain"):
            yield row


def _mentions(lines: Iterable[bytes], *words: str) -> Iterator[Json]:
    needles = [word.encode() for word in words]  # Far cheaper to look for than a row is to parse.
    return _rows(line for line in lines if any(needle in line for needle in needles))


def _taken(row: Json) -> set[str]:
    """The deliveries in this row: one alone, several merged, or one that joins a running turn."""
    match row:
        case {"origin": {"kind": _}} | {"attachment": {"commandMode": "task-notification"}}:
            return set()  # From Claude Code to itself.
        case {"type": "attachment", "attachment": {"source_uuid": delivery}}:
            return {delivery}
        case {"type": "user", "uuid": delivery}:
            return {delivery, *row.get("mergedSendUuids", ())}
        case _:
            return set()


def _interrupts(row: Json) -> bool:
    """Whether this is the next prompt or an interruption, rather than a step of the same turn."""
    if row["type"] != "user":
        return False
    if str(row["message"]["content"]).startswith("<local-command-caveat>"):
        return True  # Opens a compaction or a change of model, though it is marked as a step.
    step = row.get("isMeta") or row.get("isCompactSummary") or blocks(row, "tool_result")
    return "promptSource" in row or not step


def _answers(row: Json) -> bool:
    message = row["message"]
    if message["model"] == "<synthetic>":  # A resumed session patching up a turn that was cut.
        return False
    return message["stop_reason"] == "end_turn" and bool(blocks(row, "text"))


def _unheard(row: Json) -> bool:
    """Whether a call was turned down only because the bot had gone."""
    return "toolDenialUnanswered" in row or row.get("toolDenialKind") == "cancelled"


def _result(profile: Profile, opening: Json, rows: Iterator[Json], taken: Takes) -> Result | None:
    deliveries = frozenset(taken(opening))
    if "promptSource" not in opening:
        return _compaction(deliveries, rows)
    turn = Turn(profile)
    calls: dict[str, Json] = {}
    ended = False
    for row in takewhile(lambda row: not _interrupts(row), rows):
        match row:
            case {"type": "assistant"}:
                turn.hear_assistant(row)
                calls |= {call["id"]: call for call in blocks(row, "tool_use")}
                ended = turn.error is not None or _answers(row)
            case {"type": "user"}:
                if _unheard(row):
                    return None  # What follows rests on a refusal that nobody gave.
                turn.hear_user(row)
                ended = False
                for outcome in blocks(row, "tool_result"):
                    if (call := calls.pop(outcome["tool_use_id"], None)) and _refused_unasked(row):
                        turn.deny(call["name"], call["input"])
            case {"type": "attachment"} if joined := taken(row):
                deliveries |= joined
                ended = False
            case {"promptSubmitEnding": {"promptKept": True}, "content": reason}:
                return Result(deliveries, "refused", reason)
    # Whose choice a model was is not on record. If the profile's, the next turn will tell.
    return turn.result(deliveries, own_model=True) if ended else None


def _refused_unasked(row: Json) -> bool:
    decision: Json = row.get("permissionDecision", {})
    return decision.get("decision") == "reject" and decision.get("source") == "config"


def _compaction(deliveries: frozenset[str], rows: Iterator[Json]) -> Result | None:
    """Its rows are written together, once it is over."""
    match next(rows, None):
        case {"commandOutcome": {"kind": "failed"}, "content": output}:
            return compaction(deliveries, re.sub("</?local-command-stderr>", "", output))
        case {"type": "user"}:
            return compaction(deliveries, None)
        case _:
            return None
