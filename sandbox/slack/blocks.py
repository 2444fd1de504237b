"""Block Kit: which blocks each surface takes, within what limits, and how Slack stores them."""

import json
import secrets
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from .reading import nodes, texts
from .wire import Json, SlackError


@dataclass(frozen=True)
class Surface:
    name: str
    types: frozenset[str]
    most_blocks: int


_ANYWHERE = frozenset({"actions", "context", "divider", "header", "rich_text", "section"})
MESSAGE = Surface("a message", _ANYWHERE | {"markdown", "table"}, 50)
MODAL = Surface("a modal", _ANYWHERE | {"input"}, 100)
HOME = Surface("the Home tab", _ANYWHERE | {"table"}, 100)

INPUT_LIMIT = 3_000
_CONTROLS = ("button", "checkboxes", "plain_text_input", "radio_buttons")

# Only the block structure counts towards a limit, so the costly inline pass is left out.
_MARKDOWN = MarkdownIt().enable("table").disable("inline")


def listed(blocks: Any) -> list[Json]:
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise SlackError("invalid_blocks_format", "blocks must be a list of objects")
    return blocks


def stored(blocks: list[Json], surface: Surface) -> list[Json]:
    """A checked copy, in which every block and every control has an id."""
    for block in blocks:
        if str(block.get("type")) not in surface.types:
            raise _invalid(f"unsupported type in {surface.name}: {block.get('type')}")
    _within("blocks, with markdown expanded", sum(map(_check, blocks)), surface.most_blocks)
    _unique("block_id", blocks)
    blocks = deepcopy(blocks)
    for control in _controls(blocks):
        control.setdefault("action_id", secrets.token_urlsafe(4))
    return [block | {"block_id": _block_id(block)} for block in blocks]


def _block_id(block: Json) -> str:
    kept = block.get("block_id") if block["type"] != "markdown" else None
    return kept or secrets.token_urlsafe(4)


def _controls(tree: Any) -> list[Json]:
    return [node for node in nodes(tree) if node.get("type") in _CONTROLS]


def _check(block: Json) -> int:
    """Refuse a block that Slack would, and return how many blocks it counts as."""
    check_strings(block, block_id=255)
    for control in _controls(block):
        check_strings(control, action_id=255)
    _unique("action_id", _controls(block))
    match block:
        case {"type": "markdown", "text": str(text)} if text.strip():
            return _check_markdown(text)
        case {"type": "section"} if "text" in block or "fields" in block:
            _check_section(block)
        case {"type": "header", "text": _}:
            check_labels(block, text=150)
        case {"type": "context", "elements": list(elements)}:
            _check_texts("context elements", elements, 3_000)
        case {"type": "actions", "elements": list(elements)}:
            _within("actions", len(elements), 25)
            for element in elements:
                _check_button(element)
        case {"type": "input", "label": _, "element": element}:
            check_labels(block, label=2_000, hint=2_000)
            _check_input(element)
        case {"type": "table", "rows": list(rows)}:
            _check_table([["".join(texts(cell)) for cell in row] for row in rows])
        case {"type": "rich_text", "elements": [_, *_]} | {"type": "divider"}:
            pass
        case _:
            raise _unsupported("block", block)
    return 1


def _check_section(section: Json) -> None:
    if "text" in section:
        _check_text("a section", section["text"], 3_000)
    if "fields" in section:
        _check_texts("fields", section["fields"], 2_000)
    if "accessory" in section:
        _check_button(section["accessory"])


def _check_markdown(text: str) -> int:
    parts = SyntaxTreeNode(_MARKDOWN.parse(text)).children
    for table in (part for part in parts if part.type == "table"):
        rows = [row for row in table.walk() if row.type == "tr"]
        _check_table([[cell.children[0].content for cell in row.children] for row in rows])
    return len(parts)


def _check_table(rows: list[list[str]]) -> None:
    _within("table rows", len(rows), 100)
    _within("table columns", max(map(len, rows)), 20)
    characters = sum(len(cell) for row in rows for cell in row)
    _within("characters in a table", characters, 10_000, least=0)


def _check_button(button: Any) -> None:
    match button:
        case {"style": style} if style not in ("primary", "danger"):
            raise _invalid(f"a button's style is primary, danger or left out, not {style!r}")
        case {"type": "button", "text": _}:
            check_labels(button, text=75)
            check_strings(button, value=2_000, url=3_000, accessibility_label=75)
        case _:
            raise _unsupported("element (the sandbox has buttons only)", button)


def _check_input(element: Any) -> None:
    match element:
        case {"type": "plain_text_input"}:
            check_labels(element, placeholder=150)
            most = element.get("max_length", INPUT_LIMIT)
            _within("as max_length", most, INPUT_LIMIT)
            _within("as min_length", element.get("min_length", 0), most, least=0)
            check_strings(element, least=0, initial_value=most)
        case {"type": "checkboxes" | "radio_buttons", "options": list(options)}:
            _within("options", len(options), 10)
            for option in options:
                _check_option(option)
            _unique("value", options)
            if any(option not in options for option in initial_options(element)):
                raise _invalid("an initial option must exactly match one of the options")
            if element.get("initial_options") == []:
                raise _invalid("initial_options must be left out when there are none")
        case _:
            raise _unsupported("input element", element)


def initial_options(element: Json) -> list[Json]:
    if element["type"] == "checkboxes":
        return list(element.get("initial_options", ()))
    return [element["initial_option"]] if "initial_option" in element else []


def _check_option(option: Any) -> None:
    match option:
        case {"text": text, "value": _}:
            _check_text("an option", text, 75)
            _check_text("an option's description", option.get("description", text), 75)
            check_strings(option, value=150)
        case _:
            raise _unsupported("option", option)


def check_labels(owner: Json, **limits: int) -> None:
    """Each of these fields that is there must be a `plain_text` object within its limit."""
    for name in limits.keys() & owner.keys():
        _check_text(f"{owner['type']}.{name}", owner[name], limits[name], kinds=("plain_text",))


def check_strings(owner: Json, least: int = 1, **limits: int) -> None:
    """Each of these fields that is there must be a string within its limit."""
    for name in limits.keys() & owner.keys():
        if not isinstance(owner[name], str):
            raise _invalid(f"{name} must be a string")
        _within(f"characters in {name}", len(owner[name]), limits[name], least)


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
            raise _invalid(f"{where} needs a {' or '.join(kinds)} object")


def _within(what: str, count: int, most: int, least: int = 1) -> None:
    if count not in range(least, most + 1):
        raise _invalid(f"{count!r} {what}; {least} to {most} are allowed")


def _unique(key: str, objects: list[Json]) -> None:
    values = [each[key] for each in objects if key in each]
    if len(set(values)) < len(values):
        raise _invalid(f"{key} must be unique")


def _unsupported(what: str, given: Any) -> SlackError:
    return _invalid(f"unsupported {what}: {json.dumps(given)[:100]}")


def _invalid(reason: str) -> SlackError:
    return SlackError("invalid_blocks", reason)
