"""How a prompt is typed, so that an agent's terminal takes all of it as text, and as one prompt."""

import re

# It comes first because a leading `!` runs a shell command, and a leading `/` the agent's own.
LEAD = "Via wakeline: "

_TAG = re.compile(r"\[#[0-9a-f]{12}\]")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_MENTION = re.compile(r"(?<![A-Za-z0-9\\])@")  # `@path` attaches that file, unasked.
# A paste that is longer, or has more lines, is folded away and marked as not the user's words.
_PIECE = re.compile(r"[^\n]{1,350}\n?|\n")
# A paste that ends in the path of an image attaches it, so each such name is cut in two.
_IN_IMAGE_NAME = re.compile(r"(?<=\.)(?=png|jpe?g|gif|webp|bmp)", re.IGNORECASE)


def tag(delivery: str) -> str:
    """Ends a prompt: while it ends the prompt box too, the box holds all of it and no more."""
    return f"[#{delivery.replace('-', '')[:12]}]"


def tag_of(prompt: str) -> str | None:
    """The last, because a message may quote another's."""
    return next(reversed(_TAG.findall(prompt)), None)


def pieces(text: str, delivery: str) -> list[str]:
    """What to paste, one piece after another."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").expandtabs(4)
    inert = _MENTION.sub(r"\\@", _CONTROL.sub("\ufffd", lines))
    parts = _IN_IMAGE_NAME.split(f"{inert} {tag(delivery)}")
    # The lead goes alone, to stay first in a window so low that even one line break is folded.
    return [LEAD, *(piece for part in parts for piece in _PIECE.findall(part))]


def squeezed(text: str) -> str:
    """Without what wrapping and borders add on a screen."""
    return re.sub(r"[\s│]", "", text)
