"""Markdown outside code blocks, rewritten so that Slack shows it and acts on none of it."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from markdown_it.common.utils import normalizeReference

from .characters import defuse_handles

Links = Mapping[str, str]  # The URL of each reference-style link, by normalised label.

# Each scan is possessive and stops at the next opener of its kind, which keeps them linear.
_LABEL = r"(?>(?:[^\[\]\\]|\\.|\[[^\[\]]*+\])*)"
_TARGET = r"(?>(?:[^()\\]|\\.|\([^()]*+\))*)"
_CODE = r"(?<!`)(?P<ticks>`{1,8}+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_MARKUP = rf"""
      {_CODE}
    | \[!\[(?P<alt>[^\[\]]*+)\]\((?P<image>[^()\s<]*+)\)\]\((?P<page>[^()\s<]*+)\)
    | (?P<bang>!)?\[(?P<label>{_LABEL})\](?:\((?P<target>{_TARGET})\)|\[(?P<key>[^\[\]]*+)\])?
    | <(?P<url>(?:[a-z][a-z0-9+.-]{{1,31}}://|mailto:|tel:)[^\s<>|]++)(?:\|(?P<name>[^<>\n]++))?>
    | <(?P<email>[\w.+-]++@[\w-]++\.[\w.-]++)>
    | (?P<angle>\\?<)
    | (?P<bangs>!++(?=\[))
"""
_WORD = r"(?>(?:[^\s`\[<!\\\u3002]|\\[^<\s]|!++(?!\[))+)\u3002?\s*+"
_ATOM = re.compile(rf"{_MARKUP} | {_WORD} | `++ | \s++ | .", re.VERBOSE | re.DOTALL)
_PLAIN = r"(?>(?:[^`\[<!\\]++|\\[^<\s]|!++(?!\[))+)"
_RUN = re.compile(rf"{_MARKUP} | {_PLAIN} | `++ | .", re.VERBOSE | re.DOTALL)
_CODE_OR_ANGLE = re.compile(rf"{_CODE}|(?P<angle>\\?<)|(?P<image>!\[)|\\.", re.DOTALL)
_ACTIVE = re.compile(r"[<\[@]")
_PUNCTUATION = re.compile(r"[\\`*_~\[\]]")
_BRACKETED_URL = re.compile(r"\A\s*<([^<>\n]*)>")


def atoms(text: str, links: Links) -> Iterator[tuple[str, str]]:
    """Each word, link and code span, as written and as sent."""
    for match in _ATOM.finditer(text):
        yield match[0], _rewrite(match, links) if match.lastgroup else defuse_handles(match[0])


def safe(text: str, links: Links) -> str:
    if not _ACTIVE.search(text):
        return text
    if "@" in text:  # Only a handle has to be looked at word by word, which is far slower.
        return "".join(sent for _, sent in atoms(text, links))
    return _RUN.sub(lambda run: _rewrite(run, links) if run.lastgroup else run[0], text)


def _rewrite(atom: re.Match[str], links: Links) -> str:
    if atom["angle"]:
        return "&lt;"  # `>` means nothing without it, and must stay as it is to mark a quote.
    if atom["bangs"]:
        return atom[0] + " "  # Or the last of them would make an image of the link that follows.
    if atom["url"] or atom["email"]:
        name = _PUNCTUATION.sub(r"\\\g<0>", atom["name"] or atom["url"] or atom["email"])
        return f"[{name}]({_destination(atom['url'] or 'mailto:' + atom['email'])})"
    if atom["page"] is not None:  # Links cannot nest, so a linked image becomes two.
        return f"[{_label(atom['alt']) or 'link'}]({atom['page']}) ([image]({atom['image']}))"
    if atom["label"] is not None:
        return _link(atom, links)
    return atom[0]


def _link(atom: re.Match[str], links: Links) -> str:
    """An inline link, whatever its style: the definition may go out in another message."""
    if atom["target"] is not None:
        target = _label(_BRACKETED_URL.sub(lambda url: _destination(url[1]), atom["target"]))
    elif url := links.get(normalizeReference(atom["key"] or atom["label"])):
        target = _destination(url)
    else:  # Only brackets, as in `vec![1]`; they may still hold a link.
        key = "" if atom["key"] is None else f"[{_label(atom['key'])}]"
        return f"{atom['bang'] or ''}[{safe(atom['label'], links)}]{key}"
    return f"[{_label(atom['label']) or ('image' if atom['bang'] else '')}]({target})"


def _label(text: str) -> str:
    def inert(match: re.Match[str]) -> str:
        if match["angle"]:
            return "&lt;"
        return "[" if match["image"] else match[0]

    return _CODE_OR_ANGLE.sub(inert, text)


def _destination(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'*+,;=[]")
