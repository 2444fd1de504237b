"""What a message shows a reader, and whom it notifies."""

import re
from collections.abc import Iterator
from typing import Any

from .cast import NAMES
from .wire import Json

_TOKEN = re.compile(r"<(?:@(\w+)|!subteam\^(\w+)|!(here|channel|everyone))(?:\|[^<>]*)?>")
_BARE = re.compile(rf"(?<![\w<])@(here|channel|everyone|{'|'.join(NAMES.values())})\b")
_IDS = {name: user for user, name in NAMES.items()}
_RICH_MENTIONS = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}


def nodes(tree: Any) -> Iterator[Json]:
    """Every object inside some blocks, in reading order."""
    if isinstance(tree, dict):
        yield tree
        yield from nodes(list(tree.values()))
    elif isinstance(tree, list):
        for branch in tree:
            yield from nodes(branch)


def texts(tree: Any) -> list[str]:
    return [node["text"] for node in nodes(tree) if isinstance(node.get("text"), str)]


def text_of(message: Json) -> str:
    """The text of a message's or view's blocks, a line each, or else its `text`. In wire form."""
    if not message.get("blocks"):
        return str(message.get("text", ""))
    return "\n".join(_block_text(block) for block in message["blocks"])


def _block_text(block: Json) -> str:
    if block["type"] == "rich_text":
        return "\n".join("".join(texts(part)) for part in block["elements"])
    return "\n".join(texts(block))


def notified(content: Json, *, link_names: bool = False) -> list[str]:
    """The user and group ids, and `here`, `channel` or `everyone`, that some content pings.

    Where Slack's behaviour is unknown, as in a markdown block's code, a mention counts.
    """
    found = _mentions(content.get("text", ""), bare=link_names)
    for node in nodes(content.get("blocks")):
        if node.get("type") in ("mrkdwn", "markdown"):
            found += _mentions(node["text"], bare=not node.get("verbatim"))
        elif key := _RICH_MENTIONS.get(node.get("type", "")):
            found.append(node[key])
    return list(dict.fromkeys(found))


def _mentions(text: str, *, bare: bool) -> list[str]:
    tokens = ["".join(groups) for groups in _TOKEN.findall(text)]
    return tokens + [_IDS.get(name, name) for name in _BARE.findall(text) if bare]
