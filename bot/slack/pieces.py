"""Markdown as a row of pieces, each small enough for a message and able to begin one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from . import prose, tables
from .characters import chop, joined, size

_WHOLE_BLOCK = 9_500  # Code up to this size is never cut. Slack's tables stop at 10,000.
_WHOLE_PARAGRAPH = 2_000
_WHOLE_WORD = 500
_MAX_REOPENING = 400
_MAX_URL = 2_000  # Each use of a reference repeats its URL.
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_MARKERS = re.compile(r"(?>(?:[ \t]*+(?:>|(?:[-+*]|\d{1,9}[.)])(?=\s)))*)[ \t]*+")
_SENTENCE_END = re.compile(r"(?:[.!?]\s+|\u3002)\Z")

# Only blocks are parsed, and tables are found apart: the parser makes three tokens of a cell.
_PARSER = MarkdownIt("commonmark", {"html": False, "inline_definitions": True, "maxNesting": 40})
_PARSER.disable(["inline", "text_join"])
# A quote ends with its last `>`. Looking further, for lazy lines, takes quadratic time.
_PARSER.block.ruler.push("end_quote", lambda state, start, end, ask: ask, {"alt": ["blockquote"]})


class Seam(IntEnum):
    """How good a place the start of a piece is to begin a new message."""

    STRANDING = 0  # It would leave a heading or a fence by itself.
    INSIDE = 1  # Of a word, a link or a line of code.
    JOINT = 2  # Between things that have no space between them.
    WORD = 3
    SENTENCE = 4
    LINE = 5
    NESTED = 6
    ITEM = 7
    BLOCK = 8
    SECTION = 9


@dataclass(slots=True)
class Piece:
    written: str
    sent: str
    seam: Seam
    opener: str = ""  # What a message that begins here needs first: list markers, a fence.
    closer: str = ""  # What the message before it must then end with.
    blocks: int = 0  # How many Slack blocks begin here.
    tables: int = 0


@dataclass(slots=True)
class _Leaf:
    """A block that holds no other, with its lines as they stand in the text."""

    token: Token
    lines: list[str]
    seam: Seam
    opener: str
    blocks: int


def pieces(text: str) -> Iterator[Piece]:
    found: dict[str, Any] = {}
    tokens = _PARSER.parse(text, found)
    links = {
        label: link["href"]
        for label, link in found.get("references", {}).items()
        if len(link["href"]) <= _MAX_URL and not label.startswith("^")  # Not a footnote.
    }
    for leaf in _leaves(tokens, _LINE.findall(text)):
        row = _code(leaf) if leaf.token.type in ("fence", "code_block") else _text(leaf, links)
        first = next(row)
        first.seam, first.opener, first.closer = leaf.seam, leaf.opener, ""
        first.blocks += leaf.blocks
        yield first
        yield from row


def _words(atoms: Iterable[tuple[str, str]], opener: str, margin: str) -> Iterator[Piece]:
    """Running text, to be cut after a line, a sentence or a word."""
    before = "\n"
    for written, sent in atoms:
        seam = Seam.STRANDING if joined(before[-1] + written[0], 1) else _seam_after(before)
        start = opener if seam is Seam.LINE else opener + margin
        if size(sent) <= _WHOLE_WORD:
            yield Piece(written, sent, seam, start)
        else:
            for n, run in enumerate(chop(sent, _WHOLE_WORD)):
                yield Piece(run, run, Seam.INSIDE if n else seam, opener + margin if n else start)
        before = written[-8:]


def _seam_after(text: str) -> Seam:
    if "\n" in text[len(text.rstrip()) :]:
        return Seam.LINE if text[-1] == "\n" else Seam.SENTENCE
    if _SENTENCE_END.search(text):
        return Seam.SENTENCE
    return Seam.WORD if text[-1].isspace() else Seam.JOINT


def _leaves(tokens: list[Token], lines: list[str]) -> Iterator[_Leaf]:
    """Every line once and in order, whether or not the parser made anything of it."""
    items: list[tuple[int, str]] = []  # Each open list item's first line, and how to reopen it.
    numbers: list[list[str]] = []  # Each open list's item numbers so far.
    done, blocks, seam = 0, 0, Seam.BLOCK
    for token in tokens:
        if token.type == "list_item_close":
            items.pop()
        elif token.type.endswith("list_close"):
            numbers.pop()
        if token.map is None or token.type == "inline":
            continue
        start, end = token.map
        opener = next((opener for line, opener in reversed(items) if line < start), "")
        yield from _gap(lines[done:start], opener)
        done = max(done, start)
        if token.level == 0:
            blocks += 1
            if seam is not Seam.STRANDING:
                seam = Seam.SECTION if token.type == "heading_open" else Seam.BLOCK
        if token.type.endswith("list_open"):
            numbers.append([])
        elif token.type == "list_item_open":
            _renumber(lines, start, end, token.info, numbers[-1])
            markers = _markers(lines[start])
            items.append((start, _bounded(f"{opener}{markers}…\n{_margin(markers).rstrip()}\n")))
            if token.level == 1 and seam is Seam.NESTED:
                seam = Seam.ITEM
        elif token.type != "blockquote_open":
            if token.level and token.type != "paragraph_open":
                blocks += 2  # It may stand alone, and part the list or quote around it.
            yield _Leaf(token, lines[start:end], seam, opener, blocks)
            done, blocks = end, 0
            seam = Seam.STRANDING if token.type == "heading_open" else Seam.NESTED
    yield from _gap(lines[done:], "")


def _gap(lines: list[str], opener: str) -> Iterator[_Leaf]:
    """Blank lines, empty items and quotes, and whatever is nested deeper than the parser goes."""
    for line in lines:
        blank = not line.strip()
        seam = Seam.STRANDING if blank else Seam.LINE
        yield _Leaf(Token("gap", "", 0), [line], seam, opener, blocks=int(not blank))


def _renumber(lines: list[str], start: int, end: int, number: str, earlier: list[str]) -> None:
    """Count out a list written as 1. 1. 1., which would begin again in each message."""
    if number and earlier and number == earlier[0]:
        at = lines[start].index(number)
        counted = str(int(number) + len(earlier))
        lines[start] = lines[start].replace(number, counted, 1)
        for n in range(start + 1, end):
            if lines[n][at : at + 1] == " " and not lines[n][:at].strip(" >"):
                lines[n] = lines[n][:at] + " " * (len(counted) - len(number)) + lines[n][at:]
    earlier.append(number)


def _code(leaf: _Leaf) -> Iterator[Piece]:
    text = "".join(leaf.lines)
    if size(text) <= _WHOLE_BLOCK:
        yield Piece(text, text, leaf.seam)
        return
    margin = _margin(_markers(leaf.lines[0]))
    fence = _bounded(leaf.lines[0]) if leaf.token.markup else ""
    opener, closer = leaf.opener + fence, fence and margin + leaf.token.markup
    for n, line in enumerate(leaf.lines):
        seam = Seam.STRANDING if n in (1, len(leaf.lines) - 1) else Seam.LINE
        first, *rest = chop(line, _WHOLE_WORD)
        yield Piece(first, first, seam, opener, closer)
        for run in rest:
            yield Piece(run, run, Seam.INSIDE, opener + margin, closer)


def _text(leaf: _Leaf, links: prose.Links) -> Iterator[Piece]:
    lines = leaf.lines
    if leaf.token.type == "definition":  # Markdown hides these, and one may be a footnote.
        for piece in _paragraph("".join(lines).replace("[", "\\[", 1), {}, leaf.opener, ""):
            piece.written = piece.written.replace("\\[", "[", 1)
            yield piece
        return
    # Markers are not cells. Only a first line can have list markers; later ones may have quotes.
    markers = _markers(lines[0])
    margin = _margin(markers)
    bare = [lines[0][len(markers) :], *(line.lstrip(" \t>") for line in lines[1:])]
    header = tables.find(bare)
    if header != 0:
        yield from _paragraph("".join(lines[:header]), links, leaf.opener, margin)
    if header is None:
        return
    rows, lines = bare[header:], lines[header:]
    sent = ["|".join(prose.safe(cell, links) for cell in tables.PIPE.split(row)) for row in rows]
    lead = margin if header else markers  # What the table's first line begins with.
    if tables.fits(sent):
        heads = [lead, *[margin] * len(rows[1:])]
        sent = [head + row for head, row in zip(heads, sent, strict=True)]
        for page in tables.pages(sent, _WHOLE_BLOCK):
            written, table = "".join(lines[:2] + lines[page]), "".join(sent[:2] + sent[page])
            yield Piece(written, table, Seam.NESTED, leaf.opener, blocks=2, tables=1)
    else:
        for n, record in enumerate(tables.as_list(rows, margin)):
            head = "" if n else lead
            for piece in _paragraph(head + record, links, leaf.opener, margin):
                piece.blocks = int(n == 1 and piece.seam is Seam.LINE)
                yield piece


def _paragraph(text: str, links: prose.Links, opener: str, margin: str) -> Iterator[Piece]:
    if len(text) <= _WHOLE_PARAGRAPH and size(sent := prose.safe(text, links)) <= _WHOLE_BLOCK:
        yield Piece(text, sent, Seam.LINE, opener)
    else:
        yield from _words(prose.atoms(text, links), opener, margin)


def _markers(line: str) -> str:
    """The indentation, bullets, numbers and quote marks that a line begins with."""
    match = _MARKERS.match(line)
    return _bounded(match[0]) if match else ""


def _margin(markers: str) -> str:
    """What the lines under those markers begin with."""
    return re.sub(r"[^>\t]", " ", markers)


def _bounded(reopening: str) -> str:
    """Structure too large to repeat in each message is given up, so that the text has room."""
    return reopening if size(reopening) <= _MAX_REOPENING else ""
