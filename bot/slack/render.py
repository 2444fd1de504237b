"""A post's body as the Slack messages, and perhaps the file, that carry it.

A message part is `{"text", "blocks", "form", "body"}`: two keys to send, and two from which
`plainer` makes the next form down: markdown, then plain_text blocks, then bare text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from markdown_it import MarkdownIt

from ...comms.body import Body, Button
from ...queue.database import well_formed
from ...queue.outbox import Content
from .characters import clip, defuse, escape, size
from .split import Chunk, head, split_markdown, split_plain

Block = dict[str, Any]

_MARKDOWN_SIZE = 12_000
_MESSAGE_SIZE = 13_000  # Of all blocks together.
_LEAST_ROOM = 11_000  # The largest piece of Markdown, with its reopening, needs this much.
_MAX_BLOCKS = 50
_TEXT_SIZE = 3_000  # Of a section, and of a message without blocks.
_FALLBACK_SIZE = 4_000 // 3  # An edit's `text` takes 4,000 bytes, and a unit has up to three.
_FOOTER_SIZE = 1_000
_LABEL_SIZE = 75
_BUTTONS_A_BLOCK = 25
_LOCAL_TIMES = 4  # With the text around them, they fill a context block's ten elements.
_MOST_LONG_PARTS = 3
_MOST_PARTS = 10  # A short text can need many, as each table takes a message.
_MOST_PARSED = 60_000  # Parsing is slow and holds up the store. The rest goes as plain text.

_BLANK = "(no text)"
_ATTACHED = "\n\n_This is the beginning. The whole text is attached as a file._"
_TIME = re.compile(r"\{time:([0-9]{1,10})\}")
_COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable("table")


def render(body: Body) -> list[Content]:
    """The parts of one post, in order."""
    text = well_formed(body.text) if body.text.strip() else _BLANK
    body = replace(body, footer=clip(defuse(well_formed(body.footer)), _FOOTER_SIZE))
    if len(text) <= _MOST_LONG_PARTS * _MARKDOWN_SIZE:
        most = _MOST_PARTS if len(text) <= _MARKDOWN_SIZE else _MOST_LONG_PARTS
        chunks = list(islice(_split_beside(body, text), most + 1))
        if len(chunks) <= most:
            return _markdown_parts(body, chunks)
    lead = next(_split_attached(text), Chunk("", ""))
    lead = Chunk(lead.written.rstrip() + _ATTACHED, lead.sent.rstrip() + _ATTACHED)
    return [*_markdown_parts(body, [lead]), {"file": text}]


def plainer(part: Content) -> list[Content]:
    """What to send instead of a part that Slack refused as bad content; [] if nothing is left."""
    if "file" in part:
        chunks = list(_split_attached(text := part["file"]))[1:]
        unparsed = Body(defuse(text[len(head(text, _MOST_PARSED)) :]))
        return _markdown_parts(Body(""), chunks) + _plain_parts(unparsed)
    text, footer, pings, buttons = part["body"]
    body = Body(text, footer, tuple(pings), tuple(Button(*button) for button in buttons))
    if part["form"] == "markdown":
        return _plain_parts(body)
    return _bare_parts(body) if part["form"] == "plain" else []


def _split_beside(body: Body, text: str) -> Iterator[Chunk]:
    """Leave room for the pings, footer and buttons."""
    extras = _ping_blocks(body) + closing_blocks(body)
    room = max(_LEAST_ROOM, min(_MARKDOWN_SIZE, _MESSAGE_SIZE - size(str(extras))))
    return split_markdown(text, room=room, first_room=room, blocks=_MAX_BLOCKS - len(extras))


def _split_attached(text: str) -> Iterator[Chunk]:
    """A short lead, then more. It depends on the text alone, so `plainer` finds the same."""
    text, lead = head(text, _MOST_PARSED), _TEXT_SIZE - len(_ATTACHED)
    return split_markdown(text, room=_MARKDOWN_SIZE, first_room=lead, blocks=_MAX_BLOCKS - 5)


def _shares(body: Body, texts: Sequence[str]) -> Iterator[Body]:
    """A body for each text: the first has the pings, the last the footer and buttons."""
    for n, text in enumerate(texts, start=1):
        footer, buttons = (body.footer, body.buttons) if n == len(texts) else ("", ())
        yield Body(text, footer, body.pings if n == 1 else (), buttons)


def _markdown_parts(body: Body, chunks: Sequence[Chunk]) -> list[Content]:
    parts = []
    for share, chunk in zip(_shares(body, [c.written for c in chunks]), chunks, strict=True):
        if _has_image(chunk.sent):
            parts += _plain_parts(share)
        else:
            parts.append(_part("markdown", share, [{"type": "markdown", "text": chunk.sent}]))
    return parts


def _has_image(markdown: str) -> bool:
    """Whether odd Markdown got an image past the rewriting, for Slack to fetch."""
    return "![" in markdown and any(
        child.type == "image"
        for token in _COMMONMARK.parse(markdown)
        for child in token.children or ()
    )


def _plain_parts(body: Body) -> list[Content]:
    sections = list(split_plain(body.text, room=_TEXT_SIZE))
    step = _MARKDOWN_SIZE // _TEXT_SIZE
    groups = [sections[n : n + step] for n in range(0, len(sections), step)]
    return [
        _part("plain", share, [{"type": "section", "text": _plain_text(text)} for text in group])
        for share, group in zip(_shares(body, list(map("".join, groups))), groups, strict=True)
    ]


def _bare_parts(body: Body) -> list[Content]:
    """No blocks at all, so buttons are spelled out as the commands that they stand for."""
    commands = [f"{button.label}: !{button.command}" for button in body.buttons]
    text = "\n".join(filter(None, [body.text, _TIME.sub(_utc, body.footer), *commands]))
    texts = list(split_plain(escape(defuse(text)), room=_TEXT_SIZE))
    return [
        {"text": _mentions(share) + share.text, "blocks": [], "form": "bare", "body": _store(share)}
        for share in _shares(Body("", pings=body.pings), texts)
    ]


def _part(form: str, body: Body, content: list[Block]) -> Content:
    fallback = _mentions(body) + escape(body.text.strip())
    return {
        "text": clip(fallback, _FALLBACK_SIZE),
        "blocks": _ping_blocks(body) + content + closing_blocks(body),
        "form": form,
        "body": _store(body),
    }


def _store(body: Body) -> list[Any]:
    buttons = [[button.label, button.command, button.style] for button in body.buttons]
    return [body.text, body.footer, list(body.pings), buttons]


def _mentions(body: Body) -> str:
    return "".join(
        f"<!subteam^{escape(who)}> " if who.startswith("S") else f"<@{escape(who)}> "
        for who in body.pings
    )


def _ping_blocks(body: Body) -> list[Block]:
    return [{"type": "section", "text": _mrkdwn(_mentions(body).strip())}] if body.pings else []


def closing_blocks(body: Body) -> list[Block]:
    blocks: list[Block] = []
    if body.footer.strip():
        blocks.append({"type": "context", "elements": _footer_elements(body.footer)})
    buttons = [
        {
            "type": "button",
            "text": _plain_text(_label(button.label)),
            "action_id": f"command:{n}",
            "value": button.command,
            **({"style": button.style} if button.style else {}),
        }
        for n, button in enumerate(body.buttons)
    ]
    for n in range(0, len(buttons), _BUTTONS_A_BLOCK):
        blocks.append({"type": "actions", "elements": buttons[n : n + _BUTTONS_A_BLOCK]})
    return blocks


def _label(text: str) -> str:
    return clip(defuse(well_formed(text)).strip() or _BLANK, _LABEL_SIZE)


def _footer_elements(footer: str) -> list[Block]:
    """Only the times are mrkdwn, so that a branch named `fix_*_now` keeps its characters."""
    elements, done = [], 0
    for time in islice(_TIME.finditer(footer), _LOCAL_TIMES):
        date = f"<!date^{time[1]}^{{date_short_pretty}} {{time}}|{_utc(time)}>"
        elements += [_plain_text(footer[done : time.start()].strip()), _mrkdwn(date)]
        done = time.end()
    elements.append(_plain_text(_TIME.sub(_utc, footer[done:]).strip()))
    return [element for element in elements if element["text"]]


def _utc(time: re.Match[str]) -> str:
    return f"{datetime.fromtimestamp(int(time[1]), UTC):%Y-%m-%d %H:%M} UTC"


def _plain_text(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def _mrkdwn(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}
