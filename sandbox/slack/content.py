"""What Slack accepts as the content of a message, and how it stores it."""

import re
from typing import Any

from .blocks import MESSAGE, listed, stored
from .reading import texts
from .wire import Json, SlackError, present

TEXT_LIMIT = 4_000
TEXT_CUT_OFF = 40_000
MARKDOWN_LIMIT = 12_000
BLOCKS_TEXT_LIMIT = 13_200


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


def _stored(given: Any) -> list[Json]:
    blocks = listed(given)
    markdown = [block for block in blocks if block.get("type") == "markdown"]
    if _length(markdown) > MARKDOWN_LIMIT or _length(blocks) > BLOCKS_TEXT_LIMIT:
        raise SlackError("msg_blocks_too_long")
    return stored(blocks, MESSAGE)


def _length(blocks: list[Json]) -> int:
    return sum(map(len, texts(blocks)))
