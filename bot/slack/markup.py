"""From Slack's wire text to what its author saw."""

import re
from collections.abc import Mapping
from typing import Any

from ...comms.body import one_line
from .characters import escape

_TOKEN = re.compile(r"<(?P<target>[^<>|]++)(?:\|(?P<label>[^<>]*+))?>")
_TOKEN_OR_ENTITY = re.compile(rf"{_TOKEN.pattern}|&(?:amp|lt|gt);")
_CODE = re.compile(r"```.+?```|`[^`\n]++`", re.DOTALL)
_UNNAMED = re.compile(r"<[@#]([A-Z0-9]++)\|?>")
_MENTION = re.compile(r"<(?:@|!subteam\^)([A-Z0-9]++)(?:\|[^<>]*+)?>")
_MAX_DEPTH = 12  # Slack's own blocks nest half as deep.

# The wire form of each rich-text element that is a token, and the field that goes in it.
_ELEMENTS = {
    "user": ("<@{}>", "user_id"),
    "usergroup": ("<!subteam^{}>", "usergroup_id"),
    "channel": ("<#{}>", "channel_id"),
    "broadcast": ("<!{}>", "range"),
    "emoji": (":{}:", "name"),
    "date": ("{}", "fallback"),
    "image": ("{}", "alt_text"),
}


def ids(text: str) -> set[str]:
    """The users and channels whose names `readable` needs."""
    return set(_UNNAMED.findall(text))


def mentions(text: str) -> list[str]:
    """The users and groups that are addressed, each once. One shown in code is not."""
    return list(dict.fromkeys(_MENTION.findall(_CODE.sub(" ", text))))


def readable(text: str, names: Mapping[str, str]) -> str:
    def show(match: re.Match[str]) -> str:
        if match["target"] is None:
            return _decode(match[0])
        return _token(_decode(match["target"]), _decode(match["label"] or ""), names)

    return _TOKEN_OR_ENTITY.sub(show, text)


def content(message: Mapping[str, Any]) -> str:
    """A message's own wire text, wherever its sender put it."""
    text, blocks = _string(message, "text"), _objects(message.get("blocks"))
    attachments = [each for each in _objects(message.get("attachments")) if not _previews(each)]
    # What a person types is whole in `text`, which its rich_text block only repeats.
    typed = "bot_id" not in message and all(block.get("type") == "rich_text" for block in blocks)
    if text.strip() and typed:
        return _lines(text, *map(_attachment, filter(_by_hand, attachments)))
    shown = _lines(*(_block(block, 0) for block in blocks))
    own = text if len(text) >= len(shown) else shown
    return _lines(own, *map(_attachment, attachments))


def _decode(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _token(target: str, label: str, names: Mapping[str, str]) -> str:
    sigil, rest = target[0], target[1:]
    if sigil in "@#":
        return sigil + (label.removeprefix(sigil) or names.get(rest) or rest)
    if sigil == "!":
        kind, _, argument = rest.partition("^")
        if kind == "date":
            return label or argument.partition("^")[0]
        return "@" + (label.removeprefix("@") or names.get(argument) or argument or kind)
    scheme, colon, address = target.partition(":")
    if not colon:  # No token: an app left its angle brackets unescaped.
        return f"<{target}|{label}>" if label else f"<{target}>"
    if label in (target, address.removeprefix("//")):  # Slack linked what was typed.
        return label
    shown = address if scheme in ("mailto", "tel") else target
    if scheme == "tel" and label and _digits(label) == _digits(address):
        return label
    return f"{label} ({shown})" if label else shown


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _previews(attachment: Mapping[str, Any]) -> bool:
    """Whether it is Slack's or an app's preview of a link, which the sender did not write."""
    linked = "from_url" in attachment or "app_unfurl_url" in attachment
    return linked and not attachment.get("is_share")


def _by_hand(attachment: Mapping[str, Any]) -> bool:
    """Whether it is what a person can attach: a message that they share, or a pasted table."""
    blocks = _objects(attachment.get("blocks"))
    return bool(attachment.get("is_share")) or any("rows" in block for block in blocks)


def _attachment(attachment: Mapping[str, Any]) -> str:
    fields = [
        ": ".join(filter(None, [_string(field, "title"), _string(field, "value")]))
        for field in _objects(attachment.get("fields"))
    ]
    title, link = _string(attachment, "title"), _string(attachment, "title_link")
    shown = _lines(
        _string(attachment, "pretext"),
        f"<{link}|{title}>" if title and link else title,
        _string(attachment, "text"),
        *fields,
        *(_block(block, 0) for block in _objects(attachment.get("blocks"))),
        _string(attachment, "footer"),
    )
    return shown or _string(attachment, "fallback")


def _block(node: Mapping[str, Any], depth: int) -> str:
    """A block or anything in one, as wire text."""
    kind, text = _string(node, "type"), _string(node, "text")
    if depth > _MAX_DEPTH or kind in ("actions", "button"):
        return ""
    if kind in _ELEMENTS:
        form, field = _ELEMENTS[kind]
        return form.format(escape(_string(node, field)))
    if kind == "link":
        url = escape(_string(node, "url"))
        return f"<{url}|{escape(text)}>" if text else f"<{url}>"
    if kind == "mrkdwn":
        return text
    if kind == "markdown":  # The one entity that a markdown block needs is not escaped twice.
        return escape(text.replace("&lt;", "<"))
    if text:
        style = node.get("style")
        is_code = isinstance(style, dict) and style.get("code")
        return f"`{escape(text)}`" if is_code else escape(text)
    return _container(node, depth)


def _container(node: Mapping[str, Any], depth: int) -> str:
    def each(value: object) -> list[str]:
        return [_block(child, depth + 1) for child in _objects(value)]

    if isinstance(rows := node.get("rows"), list):
        return _lines(*(_row(row, depth + 1) for row in rows if isinstance(row, list)))
    inner = each([node.get("text")]) + each(node.get("fields")) + each(node.get("elements"))
    match _string(node, "type"):
        case "rich_text_section":
            return "".join(inner)
        case "rich_text_preformatted":
            return f"```\n{''.join(inner)}\n```"
        case "rich_text_quote":
            return "&gt; " + "".join(inner).replace("\n", "\n&gt; ")
        case "rich_text_list" if node.get("style") == "ordered":
            return _lines(*(f"{n}. {item}" for n, item in enumerate(inner, start=1)))
        case "rich_text_list":
            return _lines(*(f"• {item}" for item in inner))
    return _lines(*inner)


def _row(cells: list[object], depth: int) -> str:
    """An empty cell comes as null, and a number may have only its value."""
    nodes = (cell if isinstance(cell, dict) else {} for cell in cells)
    texts = (_block(node, depth) or escape(str(node.get("value", ""))) for node in nodes)
    return " | ".join(map(one_line, texts))


def _lines(*lines: str) -> str:
    return "\n".join(line for line in lines if line.strip())


def _string(node: Mapping[str, Any], key: str) -> str:
    value = node.get(key)
    return value if isinstance(value, str) else ""


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
