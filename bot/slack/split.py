"""Packs text into as few messages as Slack's limits allow, parted at the best seams."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from .characters import chop, defuse, size
from .pieces import Piece, Seam, pieces

_UP_TO_SEAMS = [re.compile(f"(?s).*(?:{seam})") for seam in (r"\n", r"[.!?]\s|\u3002", r"\s")]
_SPARE_BLOCKS = 3  # For a list, quote or fence that is carried over from the message before.
_SPARE_SIZE = 4  # For the line end before a closing fence, and for mentions that a cut exposes.


class Chunk(NamedTuple):
    written: str  # For showing as plain text.
    sent: str  # For a markdown block.


def split_markdown(text: str, *, room: int, blocks: int, first_room: int) -> Iterator[Chunk]:
    """Chunks of at most `room` units that Slack expands to at most `blocks` blocks."""
    supply, blocks = pieces(defuse(text)), blocks - _SPARE_BLOCKS
    waiting: deque[Piece] = deque()  # Looked at, and left for the next message.
    limit = first_room
    while first := (waiting.popleft() if waiting else next(supply, None)):
        taken, cut, best = [first], 1, (False, False, Seam.STRANDING)
        used, used_blocks = size(first.opener + first.sent) + _SPARE_SIZE, first.blocks
        tables = first.tables
        while piece := (waiting.popleft() if waiting else next(supply, None)):
            # A message may be left short to spare a word, but not for a merely better seam.
            well_filled = 2 * used > limit or 2 * used_blocks > blocks or bool(piece.tables)
            merit = (piece.seam > Seam.INSIDE, well_filled, piece.seam)
            if merit >= best and used + len(piece.closer) <= limit:
                cut, best = len(taken), merit
            taken.append(piece)
            used += size(piece.sent)
            used_blocks += piece.blocks
            tables += piece.tables
            if used > limit or used_blocks > blocks or tables > 1:
                break
        else:
            cut = len(taken)
        waiting.extendleft(reversed(taken[cut:]))
        chunk = _join(taken[:cut], waiting[0].closer if waiting else "")
        if chunk.sent.strip():  # Slack refuses a blank block.
            yield chunk
            limit = room


def split_plain(text: str, *, room: int) -> Iterator[str]:
    start = 0
    while run := head(text[start : start + room], room - _SPARE_SIZE):
        start += len(run)
        if run.strip():
            yield defuse(run)


def head(text: str, room: int) -> str:
    """As much as fits, ending with a line, a sentence or a word if one ends in its second half."""
    run = next(chop(text, room), "")
    if run == text:
        return run
    seams = (seam.match(run, len(run) // 2) for seam in _UP_TO_SEAMS)
    return next((run[: seam.end()] for seam in seams if seam), run)


def _join(taken: list[Piece], closer: str) -> Chunk:
    if closer and not taken[-1].sent.endswith("\n"):
        closer = "\n" + closer
    written = "".join(piece.written for piece in taken)
    sent = "".join(piece.sent for piece in taken)
    return Chunk(*(defuse(taken[0].opener + text + closer) for text in (written, sent)))
