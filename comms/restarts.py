"""Which clean restarts count against a message's resumes: those that its own turn may be causing.

Nothing tells who asked for a restart, since the signal comes from the service manager either way.
So the first is always excused, and a later one counts only if it looks like a loop.
"""

from typing import NamedTuple

from ..queue import facts, inbox, turns
from ..queue.store import Tx
from ..queue.turns import Turn
from .durations import MINUTE

IN_A_ROW = 10 * MINUTE


class Cut(NamedTuple):
    """The last time that a clean stop cut a message's turn."""

    turn_id: str
    step: str
    at: float
    excused: bool


def looks_like_a_loop(before: Cut | None, step: str, now: float) -> bool:
    """`step` is the turn's last tool call. One that has made none has restarted nothing."""
    return bool(before and step and (step == before.step or now - before.at < IN_A_ROW))


def note_stop(tx: Tx, running_since: float) -> None:
    """Judge the turns that this run began, and keep what is known of those that it inherited."""
    known, cuts = _cuts(tx), {}
    for turn in turns.ours(tx):
        for message in inbox.in_flight(tx, turn.id)[:1]:
            before = known.get(message.key)
            if turn.started_at >= running_since:
                excused = not looks_like_a_loop(before, turn.step, tx.now)
                cuts[message.key] = Cut(turn.id, turn.step, tx.now, excused)
            elif before:
                cuts[message.key] = before
    facts.put(tx, f"cuts:{tx.node}", cuts)


def excuses(tx: Tx, turn: Turn) -> bool:
    return any(cut.excused for cut in _cuts(tx).values() if cut.turn_id == turn.id)


def _cuts(tx: Tx) -> dict[str, Cut]:
    stored = facts.get(tx, f"cuts:{tx.node}") or {}
    return {key: Cut(*values) for key, values in stored.items()}
