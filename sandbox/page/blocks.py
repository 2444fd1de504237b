"""A message's or a view's content as a tree of elements."""

from .inputs import field
from .markup import Json, Names, Node, element, emoji, link, markdown, mrkdwn, token, with_emoji

_CONTAINERS = {
    "rich_text": "div",
    "rich_text_section": "span",
    "rich_text_quote": "blockquote",
    "rich_text_preformatted": "pre",
    "context": "div",
    "actions": "div",
}
_STYLES = {"code": "code", "bold": "strong", "italic": "em", "strike": "s"}


def render(message: Json, names: Names) -> list[Node]:
    """Blocks, or the text if there are none."""
    blocks = message.get("blocks") or [{"type": "mrkdwn", "text": message.get("text", "")}]
    return [_render(block, names) for block in blocks]


def _render(part: Json, names: Names) -> Node:
    def each(parts: list[Json]) -> list[Node]:
        return [_render(inner, names) for inner in parts]

    match part:
        case {"type": "markdown", "text": text}:
            return element("div", markdown(text, names), class_="markdown")
        case {"type": "mrkdwn", "text": text}:
            return element("div", mrkdwn(text, names))
        case {"type": "plain_text", "text": text} if part.get("emoji", True):
            return element("span", [with_emoji(text)])
        case {"type": "plain_text" | "raw_text", "text": text}:
            return element("span", [text])
        case {"type": "header", "text": text}:
            return element("h2", each([text]))
        case {"type": "divider"}:
            return element("hr")
        case {"type": "section"}:
            words = each([part["text"]] if "text" in part else [])
            if "fields" in part:
                words.append(element("div", each(part["fields"]), class_="fields"))
            accessory = each([part["accessory"]] if "accessory" in part else [])
            return element("div", [element("div", words), *accessory], class_="section")
        case {"type": "button", "text": {"text": label}}:
            style = f"tap {part.get('style', '')}"
            return element("button", [with_emoji(label)], type="button", class_=style, value=label)
        case {"type": "input"}:
            return field(part, lambda text: _render(text, names))
        case {"type": "table", "rows": rows}:
            cells = ([element("td", [cell]) for cell in each(row)] for row in rows)
            return element("table", [element("tr", row) for row in cells])
        case {"type": "rich_text_list", "elements": items}:
            tag = "ol" if part.get("style") == "ordered" else "ul"
            return element(tag, [element("li", [item]) for item in each(items)])
        case {"type": kind, "elements": elements} if kind in _CONTAINERS:
            return element(_CONTAINERS[kind], each(elements), class_=kind)
    node = _rich_leaf(part, names)
    for style, tag in _STYLES.items():
        if part.get("style", {}).get(style):
            node = element(tag, [node])
    return node


def _rich_leaf(part: Json, names: Names) -> Node:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "link", "url": str(url)}:
            return link(url, [part.get("text") or url])
        case {"type": "emoji", "name": name}:
            return emoji(name)
        case {"user_id": id} | {"usergroup_id": id} | {"range": id}:
            return token(f"@{id}", names)
        case {"channel_id": id}:
            return token(f"#{id}", names)
    return f"[{part.get('type')}]"
