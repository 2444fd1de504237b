"""Text as Slack counts and reads it: its size, where it may be cut, and what would ping."""

import re
import unicodedata
from collections.abc import Iterator

_ZERO_WIDTH = "\u200b"
_JOINER = "\u200d"
_MENTION = re.compile(r"<(?=@\w|!(?:channel|here|everyone|group|subteam))", re.IGNORECASE)
_BARE_MENTION = re.compile(r"(?<![a-z0-9])@(?=(?:channel|here|everyone)(?![a-z0-9]))", re.I)
_HANDLE = re.compile(r"(?<![^\W_])@(?=\w)")
_URL = re.compile(r"(https?://[^\s<>()\[\]`]+)")
_OPEN_ESCAPE = re.compile(r"(?:&#?\w{0,31}|\\)\Z", re.ASCII)
# Skin tones, flag tags, Hangul vowels and finals, and the joiners: none is a Unicode mark.
_CONTINUATION = re.compile(
    "[\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f\u1160-\u11ff\u0e33\u0eb3\u200c\u200d]"
)
_FLAG_HALVES = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_VIRAMA = 9  # The combining class of the marks that fuse two consonants.
_LONGEST_CLUSTER = 40


def size(text: str) -> int:
    """The length in UTF-16 units, the larger of the two ways in which Slack may count."""
    return len(text.encode("utf-16-le")) // 2


def escape(text: str) -> str:
    """For a message's `text` and for mrkdwn, where these three characters are markup."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def defuse(text: str) -> str:
    """Break every mention invisibly, and nothing else, so that it is safe in code too."""
    text = _MENTION.sub("<" + _ZERO_WIDTH, text)
    if "@" not in text:
        return text
    return "".join(
        _BARE_MENTION.sub("%40" if n % 2 else "@" + _ZERO_WIDTH, run)  # Odd runs are URLs.
        for n, run in enumerate(_URL.split(text))
    )


def defuse_handles(word: str) -> str:
    """Break a bare `@oncall` too. Not for code, where it is a decorator or a package."""
    return word if "://" in word else _HANDLE.sub("@" + _ZERO_WIDTH, word)


def joined(text: str, at: int) -> bool:
    """Whether the characters on either side of `at` are read as one."""
    before, after = text[at - 1], text[at]
    return (
        before + after == "\r\n"
        or before == _JOINER
        or unicodedata.combining(before) == _VIRAMA
        or unicodedata.category(after).startswith("M")
        or bool(_CONTINUATION.match(after))
    )


def chop(text: str, limit: int) -> Iterator[str]:
    """Runs of at most `limit` units that leave characters, entities and escapes whole."""
    start = 0
    while start < len(text):
        fitting = text[start : start + limit].encode("utf-16-le")[: 2 * limit]
        length = len(fitting.decode("utf-16-le", "ignore"))
        if start + length < len(text):
            length = _safe_length(text[start : start + length + 1])
        yield text[start : start + length]
        start += length


def clip(text: str, limit: int) -> str:
    return text if size(text) <= limit else next(chop(text, limit - 1)) + "…"


def _safe_length(text: str) -> int:
    """The last place in `text` where it can be cut."""
    last = len(text) - 1
    for at in range(last, max(last - _LONGEST_CLUSTER, 0), -1):
        in_flag = text[at] in _FLAG_HALVES and (at - len(text[:at].rstrip(_FLAG_HALVES))) % 2
        in_escape = _OPEN_ESCAPE.search(text, max(at - _LONGEST_CLUSTER, 0), at)
        if not (in_flag or in_escape or joined(text, at)):
            return at
    return last
