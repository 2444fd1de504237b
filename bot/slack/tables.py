"""Markdown tables: finding one, cutting it to Slack's size, or turning it into a list."""

import re
from collections.abc import Iterator, Sequence

from .characters import clip, size

_MAX_ROWS = 99  # Under the header.
_MAX_COLUMNS = 20
_MAX_ROW_SIZE = 3_000
_MAX_LABEL_SIZE = 60
_RULE = re.compile(r"[ \t>]*+\|?(?>(?:[ \t]*+:?-++:?[ \t]*+(?:\||$))+)\s*+")
PIPE = re.compile(r"(?<!\\)\|")


def find(lines: Sequence[str]) -> int | None:
    """Which line of a paragraph is a table's header. The rest of the paragraph is its rows."""
    for n in range(len(lines) - 1):
        header, rule = lines[n], lines[n + 1].rstrip()
        if "|" in header and _RULE.fullmatch(rule) and len(_cells(header)) == len(_cells(rule)):
            return n
    return None


def fits(lines: Sequence[str]) -> bool:
    """Whether Slack can show every cell: Markdown drops those that have no header."""
    columns = len(_cells(lines[0]))
    return columns <= _MAX_COLUMNS and all(
        size(line) <= _MAX_ROW_SIZE and len(_cells(line)) <= columns for line in lines
    )


def pages(lines: Sequence[str], limit: int) -> Iterator[slice]:
    """The rows of each table that it takes to show this one, given that each repeats the header."""
    header = size(lines[0] + lines[1])
    start, used = 2, header
    for n in range(2, len(lines)):
        if n > start and (n - start == _MAX_ROWS or used + size(lines[n]) > limit):
            yield slice(start, n)
            start, used = n, header
        used += size(lines[n])
    yield slice(start, len(lines))


def as_list(lines: Sequence[str], margin: str) -> Iterator[str]:
    """The header, then a bullet for each row with its cells under it, each after its label."""
    header = _cells(lines[0])
    labels = [clip(cell.strip("*"), _MAX_LABEL_SIZE) for cell in header]
    yield f"Columns: {', '.join(header)}\n"
    for row in lines[2:]:
        cells = [
            f"**{labels[n] if n < len(labels) and labels[n] else n + 1}**: {cell}\n"
            for n, cell in enumerate(_cells(row))
            if cell
        ]
        yield f"{margin}- " + (f"{margin}  - ".join(cells) or "\n")


def _cells(row: str) -> list[str]:
    cells = PIPE.split(row.strip().removeprefix("|"))
    return [cell.strip() for cell in (cells if cells[-1] else cells[:-1])]
