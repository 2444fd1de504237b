"""`why`: what happened to a message or a post, and which rule held it back."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from ...comms.body import code
from ...comms.durations import DAY
from ...comms.feed import headline
from ...queue import inbox, ledger, outbox
from ...queue.ledger import Entry
from ...queue.store import Tx
from .ask import Ask, Reply, Unclear, visible

LINES = 40

_LINK = re.compile(r"/archives/(\w+)/p(\d+)(\d{6})\b")
_KEY = re.compile(r"\w+:\d+\.\d+")
_REF = re.compile(r"([cdegmpo])(\d{1,9})")

NEVER_STORED = (
    "I have no record of that. If it is a message, it was not addressed to me, it is from before "
    "my first start, or Slack has not delivered it yet."
)


@dataclass(frozen=True)
class Why:
    feed_channel: Callable[[], str]

    def why(self, tx: Tx, ask: Ask) -> Reply:
        found = _entries(tx, ask)
        entries = [each for each in found if visible(tx, each, ask.seen_in, self.feed_channel())]
        if found and not entries:
            return Reply("That happened in another place. Ask there, or in a direct message.")
        if not entries:
            return Reply(NEVER_STORED if ask.said.text else "Nothing has been held back today.")
        data = {"entries": [vars(each) for each in entries]}
        return Reply("\n".join(f"- {_line(tx, each)}" for each in entries), data)


def _entries(tx: Tx, ask: Ask) -> list[Entry]:
    text = ask.said.text
    if link := _LINK.search(text):
        return _story(tx, f"{link[1]}:{link[2]}.{link[3]}")
    if _KEY.fullmatch(text):
        return _story(tx, text)
    if ref := _REF.fullmatch(text.lower()):
        if ref[1] == "m" and (message := inbox.by_id(tx, int(ref[2]))):
            return _story(tx, message.key)
        if ref[1] == "c":
            return ledger.of_conversation(tx, int(ref[2]), LINES)
        return _followed(tx, ledger.by_id(tx, int(ref[2]))) if ref[1] == "e" else _story(tx, ref[0])
    if text:
        raise Unclear(
            f"I don't know what {code(text)} is. Give a message's link, or a ref such as "
            "`c12`, `m12`, `p5`, `o3` or `e7`."
        )
    if ask.here and not ask.anywhere:
        return ledger.of_conversation(tx, ask.here.id, LINES)
    return [each for each in ledger.news_since(tx, tx.now - DAY, LINES) if each.fate != "posted"]


def _story(tx: Tx, subject: str) -> list[Entry]:
    post = outbox.by_ref(tx, subject)
    return _followed(tx, ledger.about(tx, [post.ref if post else subject], LINES))


def _followed(tx: Tx, entries: list[Entry]) -> list[Entry]:
    """With the story of the posts that they led to."""
    links = {each.link for each in entries if each.link}
    further = [each for each in ledger.about(tx, links, LINES) if each.subject in links]
    return sorted({*entries, *further}, key=lambda each: each.id)


def _line(tx: Tx, entry: Entry) -> str:
    time = f"{datetime.fromtimestamp(entry.at).astimezone():%b %d %H:%M:%S %Z}"
    then = f" → {entry.link}" if entry.link else ""
    if entry.subject is None:
        fate = f"{entry.fate}, because {entry.rule}" if entry.rule else "waiting for the next pass"
        return f"{time} e{entry.id} {headline(entry)} ({fate}){then}"
    if ":" not in entry.subject:
        return f"{time} {entry.subject} {entry.text}{then}"
    message = inbox.find(tx, entry.subject)
    return f"{time} {f'm{message.id}' if message else 'message'} {entry.text}{then}"
