"""Between what a person types and Slack's wire form, as Slack's own client converts them."""

import html
import re
from collections.abc import Mapping

from .markup import URL, unescape

Tokens = Mapping[str, str]  # From what is typed, such as `@you`, to what goes between `<` and `>`.

BROADCASTS = {f"@{name}": f"!{name}" for name in ("here", "channel", "everyone")}

_TYPED = re.compile(rf"(?s:```.*?```)|`[^`\n]+`|(?P<url>{URL})|(?<!\w)(?P<name>[@#]\w[\w-]*)|[&<>]")


def to_wire(typed: str, tokens: Tokens) -> str:
    def convert(found: re.Match[str]) -> str:
        escaped = html.escape(found[0], quote=False)
        if found["url"]:
            return f"<{escaped}>"
        return f"<{tokens[found['name']]}>" if found["name"] in tokens else escaped

    return _TYPED.sub(convert, typed)


def to_typed(wire: str, tokens: Tokens) -> str:
    typed = {inside: name for name, inside in tokens.items()}
    return unescape(re.sub(r"<([^<>]+)>", lambda found: typed.get(found[1], found[1]), wire))
