"""What Slack accepts as the content of a message, and how it stores it."""

import json
import re
import secrets
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from .reading import nodes, texts
from .wire import Json, SlackError, present

TEXT_LIMIT = 4_000
TEXT_CUT_OFF = 40_000
MARKDOWN_LIMIT = 12_000
BLOCKS_TEXT_LIMIT = 13_200
BLOCK_LIMIT = 50

# Only the block structure counts towards a limit, so the costly inline pass is left out.
_MARKDOWN = MarkdownIt().enable("table").disable("inline")


def content_of(args: Json) -> Json:
    """The `text` and `blocks` that a call's arguments become."""
    text, blocks = str(args.get("text") or ""), args.get("blocks")
    if markdown := args.get("markdown_text"):
        if text or blocks:
            raise SlackError("markdown_text_conflict")
        text, blocks = markdown, [{"type": "markdown", "text": markdown}]
    if not text and not blocks:
        raise SlackError("no_text")
    return present({"text": text[:TEXT_CUT_OFF], "blocks": _stored(blocks) if blocks else None})


def split(content: Json) -> list[Json]:
    """Long text becomes several messages, unless it is only the fallback for blocks."""
    if "blocks" in content:
        return [content]
    text = content["text"]
    return [{"text": text[at : at + TEXT_LIMIT]} for at in range(0, len(text), TEXT_LIMIT)]


def metadata_of(args: Json) -> Json | None:
    """A call's metadata, or None if it has none or Slack would ignore it."""
    match args.get("metadata"):
        case None:
            return None
        case {"event_type": str(event_type), "event_payload": dict()} as metadata:
            return dict(metadata) if re.fullmatch(r"[A-Za-z0-9_-]+", event_type) else None
        case dict():
            raise SlackError("invalid_metadata_schema")
        case _:
            raise SlackError("invalid_metadata_format")


def _stored(blocks: Any) -> list[Json]:
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise SlackError("invalid_blocks_format")
    markdown = texts([block for block in blocks if block.get("type") == "markdown"])
    if _length(markdown) > MARKDOWN_LIMIT or _length(texts(blocks)) > BLOCKS_TEXT_LIMIT:
        raise SlackError("msg_blocks_too_long")
    _within("blocks, with markdown expanded", sum(map(_check, blocks)), BLOCK_LIMIT)
    _unique("block_id", blocks)
    return [{**block, "block_id": _block_id(block)} for block in blocks]


def _block_id(block: Json) -> str:
    kept = block.get("block_id") if block["type"] != "markdown" else None
    return kept or secrets.token_urlsafe(4)


def _check(block: Json) -> int:
    """Refuse a block that Slack would, and return how many blocks it counts as."""
    _within("characters in block_id", len(block.get("block_id", "-")), 255)
    _check_buttons([node for node in nodes(block) if node.get("type") == "button"])
    match block:
        case {"type": "markdown", "text": str(text)} if text.strip():
            return _check_markdown(text)
        case {"type": "section"} if "text" in block or "fields" in block:
            if "text" in block:
                _check_text("a section", block["text"], 3_000)
            if "fields" in block:
                _check_texts("fields", block["fields"], 2_000)
        case {"type": "header", "text": {"type": "plain_text"} as text}:
            _check_text("a header", text, 150)
        case {"type": "context", "elements": list(elements)}:
            _check_texts("context elements", elements, 3_000)
        case {"type": "actions", "elements": list(elements)}:
            _within("actions", len(elements), 25)
        case {"type": "table", "rows": list(rows)}:
            _check_table([["".join(texts(cell)) for cell in row] for row in rows])
        case {"type": "rich_text", "elements": [_, *_]} | {"type": "divider"}:
            pass
        case _:
            raise SlackError("invalid_blocks", f"unsupported block: {json.dumps(block)[:100]}")
    return 1


def _check_markdown(text: str) -> int:
    parts = SyntaxTreeNode(_MARKDOWN.parse(text)).children
    for table in (part for part in parts if part.type == "table"):
        rows = [row for row in table.walk() if row.type == "tr"]
        _check_table([[cell.children[0].content for cell in row.children] for row in rows])
    return len(parts)


def _check_table(rows: list[list[str]]) -> None:
    _within("table rows", len(rows), 100)
    _within("table columns", max(map(len, rows)), 20)
    _within("characters in a table", sum(map(_length, rows)), 10_000, least=0)


def _check_buttons(buttons: list[Json]) -> None:
    _unique("action_id", buttons)
    for button in buttons:
        _check_text("a button", button.get("text"), 75, kinds=("plain_text",))
        _within("characters in action_id", len(button.get("action_id", "-")), 255)
        _within("characters in a button's value", len(button.get("value", "-")), 2_000)


def _check_texts(what: str, objects: list[Any], limit: int) -> None:
    _within(what, len(objects), 10)
    for each in objects:
        _check_text(what, each, limit)


def _check_text(
    where: str, text_object: Any, limit: int, kinds: tuple[str, ...] = ("plain_text", "mrkdwn")
) -> None:
    match text_object:
        case {"type": kind, "text": str(text)} if kind in kinds:
            _within(f"characters in {where}", len(text), limit)
        case _:
            raise SlackError("invalid_blocks", f"{where} needs a {' or '.join(kinds)} object")


def _within(what: str, count: int, most: int, least: int = 1) -> None:
    if not least <= count <= most:
        raise SlackError("invalid_blocks", f"{count} {what}; {least} to {most} are allowed")


def _unique(key: str, objects: list[Json]) -> None:
    values = [each[key] for each in objects if key in each]
    if len(set(values)) < len(values):
        raise SlackError("invalid_blocks", f"{key} must be unique")


def _length(strings: list[str]) -> int:
    return sum(map(len, strings))
