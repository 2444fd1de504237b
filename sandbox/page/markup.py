"""Slack's two text formats as trees of elements.

The page builds its DOM from these trees and parses no HTML, so text can only ever be text.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

Json = dict[str, Any]
# Text, or an element: its tag, its attributes and what is inside it.
Node: TypeAlias = "str | tuple[str, dict[str, str], list[Node]]"
Names = Mapping[str, str]  # The names of users and channels, by id.

EMOJI = {
    "bell": "🔔",
    "eyes": "👀",
    "gear": "⚙️",
    "hourglass_flowing_sand": "⏳",
    "large_green_circle": "🟢",
    "large_yellow_circle": "🟡",
    "lock": "🔒",
    "memo": "📝",
    "moneybag": "💰",
    "no_bell": "🔕",
    "no_entry_sign": "🚫",
    "question": "❓",
    "raised_hand": "✋",
    "red_circle": "🔴",
    "rotating_light": "🚨",
    "warning": "⚠️",
    "white_check_mark": "✅",
    "x": "❌",
}
URL = r"""https?://[^\s<>]*[^\s<>.,;:!?)'"*_~`]"""

_STYLES = {"*": "strong", "_": "em", "~": "s"}
_DIFF_LINE = re.compile(
    r"(?P<heading>diff |index |(?:---|\+\+\+) (?:[ab]/|/dev/null))"
    r"|(?P<hunk>@@)|(?P<added>\+)|(?P<removed>-)"
)
_MENTION = re.compile(r"<([@#!][^<>\n]+)>")
_MRKDWN = re.compile(
    r"```\n?(?P<fence>(?s:.+?))\n?```\n?"
    r"|`(?P<code>[^`\n]+)`"
    r"|<(?P<token>[^<>\n]+)>"
    r"|(?P<quote>(?:^(?:&gt;|>).*\n?)+)"
    r"|(?<!\w)(?P<mark>[*_~])(?=\S)(?P<styled>[^\n]{1,500}?)(?<=\S)(?P=mark)(?!\w)",
    re.MULTILINE,
)


def element(tag: str, children: Iterable[Node] = (), **attributes: str) -> Node:
    return (tag, {name.rstrip("_"): value for name, value in attributes.items()}, list(children))


def link(url: str, children: list[Node]) -> Node:
    if not re.match(r"https?://|mailto:", url, re.IGNORECASE):
        return element("span", children)
    return element("a", children, href=url, target="_blank", rel="noreferrer")


def emoji(name: str) -> str:
    return EMOJI.get(name, f":{name}:")


def with_emoji(text: str) -> str:
    return re.sub(r":(\w+):", lambda code: emoji(code[1]), text)


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def token(inside: str, names: Names) -> Node:
    """What stands between `<` and `>`: a mention, a date or a link."""
    target, _, label = unescape(inside).partition("|")
    if date := re.match(r"!date\^(\d+)\^([^^]*)", target):
        return element("time", [label], **{"data-epoch": date[1], "data-format": date[2]})
    if target.startswith(("@", "#", "!")):
        id = target[1:].removeprefix("subteam^")
        name = names.get(id) or label.lstrip("@") or id
        return element("span", [("#" if target[0] == "#" else "@") + name], class_="mention")
    return link(target, [label or target])


def mrkdwn(text: str, names: Names) -> list[Node]:
    nodes: list[Node] = []
    at = 0
    for found in _MRKDWN.finditer(text):
        nodes += [*_prose(unescape(text[at : found.start()])), _formatted(found, names)]
        at = found.end()
    return nodes + _prose(unescape(text[at:]))


def _formatted(found: re.Match[str], names: Names) -> Node:
    if found["fence"]:
        return element("pre", [unescape(found["fence"])])
    if found["code"]:
        return element("code", [unescape(found["code"])])
    if found["token"]:
        return token(found["token"], names)
    if found["quote"]:
        quoted = re.sub(r"(?m)^(?:(?:&gt;|>) ?)+", "", found["quote"])
        return element("blockquote", mrkdwn(quoted.rstrip("\n"), names))
    return element(_STYLES[found["mark"]], mrkdwn(found["styled"], names))


def _prose(text: str) -> list[Node]:
    """Text in which bare URLs become links and known short codes become emoji."""
    return [
        link(part, [part]) if index % 2 else with_emoji(part)
        for index, part in enumerate(re.split(f"({URL})", text))
        if part
    ]


def markdown(text: str, names: Names) -> list[Node]:
    return _children(_parse(text), names)


def _mention_rule(state: StateInline, silent: bool) -> bool:
    """A rule of its own, since by the time text is decoded an escaped mention looks like one."""
    found = _MENTION.match(state.src, state.pos, state.posMax)
    if found:
        if not silent:
            state.push("mention", "", 0).content = found[1]
        state.pos = found.end()
    return found is not None


_MARKDOWN = MarkdownIt(options_update={"html": False}).enable(["table", "strikethrough"])
_MARKDOWN.inline.ruler.before("autolink", "mention", _mention_rule)


@lru_cache(maxsize=1024)  # Every change redraws the view, and parsing is most of its cost.
def _parse(text: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(_MARKDOWN.parse(text))


def _children(parent: SyntaxTreeNode, names: Names) -> list[Node]:
    return [node for child in parent.children for node in _convert(child, names)]


def _diff_line(line: str) -> Node:
    kind = _DIFF_LINE.match(line)
    return element("span", [f"{line}\n"], class_=str(kind.lastgroup) if kind else "")


def _convert(node: SyntaxTreeNode, names: Names) -> list[Node]:
    children = _children(node, names)
    match node.type:
        case "text":
            in_link = node.parent is not None and node.parent.type == "link"
            return [node.content] if in_link else _prose(node.content)
        case "mention":
            return [token(node.content, names)]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "code_inline":
            return [element("code", [node.content])]
        case "fence" if node.info.strip() == "diff":
            return [element("pre", map(_diff_line, node.content.splitlines()), class_="diff")]
        case "fence" | "code_block":
            return [element("pre", [node.content.removesuffix("\n")])]
        case "link":
            return [link(str(node.attrs["href"]), children)]
        case "image":  # Shown as a link, so that the page loads nothing from outside.
            return [link(str(node.attrs["src"]), [node.content or "image"])]
        case "ordered_list":
            return [element("ol", children, start=str(node.attrs.get("start", 1)))]
        case "th" | "td":
            align = str(node.attrs.get("style", "")).removeprefix("text-align:")
            return [element(node.tag, children, class_=align)]
    return [element(node.tag, children)] if node.tag and not node.hidden else children
