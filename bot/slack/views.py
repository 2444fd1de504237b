"""Titled lists of rows as a Home view, which takes no `markdown` block and is limited in size."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ...comms.body import Body
from ...queue.database import well_formed
from .render import Block, closing_blocks

View = dict[str, Any]

MOST_ROWS = 20
MOST_BLOCKS = 100
MOST_BYTES = 200_000

# Any other markup is shown as it was written, so nothing can hide in it.
_MARKDOWN = MarkdownIt("zero").enable(["fence", "backticks", "emphasis", "escape"])
_PROSE, _CODE = "rich_text_section", "rich_text_preformatted"
_STYLES = {"strong": "bold", "em": "italic"}


@dataclass(frozen=True)
class Row:
    title: str = ""  # One line of Markdown.
    link: str = ""
    body: Body = Body("")  # noqa: RUF009 - It is frozen.
    note: str = ""  # Small print, above the footer.


def home_view(sections: Mapping[str, Sequence[Row]]) -> View:
    """The longest lists are cut first, so that a flood in one hides no other."""
    drawn = {
        title: [_row(row) for row in rows[:MOST_ROWS]] for title, rows in sections.items() if rows
    }
    for most in range(MOST_ROWS, 0, -1):
        blocks = [
            block
            for title, rows in drawn.items()
            for block in _section(title, rows[:most], len(sections[title][most:]))
        ]
        if len(blocks) <= MOST_BLOCKS and len(json.dumps(blocks)) <= MOST_BYTES:
            break
    return {"type": "home", "blocks": blocks}


def _section(title: str, rows: list[list[Block]], more: int) -> Iterator[Block]:
    if title:
        yield {"type": "header", "text": {"type": "plain_text", "text": title}}
    for number, row in enumerate(rows):
        yield from [{"type": "divider"}, *row] if number else row
    if more:
        yield from closing_blocks(Body("", f"and {more} more"))


def _row(row: Row) -> list[Block]:
    link = {"type": "link", "url": row.link} if row.link else {}
    title = [
        span | link | {"style": span.get("style", {}) | {"bold": True}}
        for token in _MARKDOWN.parseInline(well_formed(row.title))
        for span in _spans(token)
    ]
    parts = [(_PROSE, title)]
    for token in _MARKDOWN.parse(well_formed(row.body.text)):
        if token.type == "fence":
            parts += [(_CODE, [*_text(token.content.removesuffix("\n"))]), (_PROSE, [])]
        elif token.type == "inline":
            _, prose = parts[-1]
            prose += [*_text("\n" if prose else ""), *_spans(token)]
    elements = [{"type": kind, "elements": spans} for kind, spans in parts if spans]
    closing = [*closing_blocks(Body("", row.note)), *closing_blocks(row.body)]
    return [{"type": "rich_text", "elements": elements}, *closing]


def _spans(inline: Token) -> Iterator[Block]:
    styles: list[str] = []
    for token in inline.children or ():
        if token.nesting > 0:
            styles.append(_STYLES[token.tag])
        elif token.nesting < 0:
            styles.pop()
        elif token.type == "code_inline":
            yield from _text(token.content, *styles, "code")
        else:
            yield from _text(token.content, *styles)


def _text(text: str, *styles: str) -> Iterator[Block]:
    if text:
        style = {"style": dict.fromkeys(styles, True)} if styles else {}
        yield {"type": "text", "text": text, **style}
