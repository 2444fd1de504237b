"""Keeps secrets out of posts and logs."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MASKED = "[masked]"
_SHORTEST_SECRET = 8

_TOKENS = (
    r"(?:xox[abeprs](?:\.xox[bp])?|xapp|xwfp)-\d[\w-]{9,}",  # Slack
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}",  # Anthropic, OpenAI
    r"gh[opsur]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",  # GitHub, GitLab
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w-]{20,}",  # Google
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"(?:npm|hf)_[A-Za-z0-9]{34,}|pypi-AgE[\w-]{40,}",
    r"eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",  # JSON web tokens
)
# In each, group 1 is the secret. A scan that can fail stops before the next place where the
# same shape could begin, which keeps them linear.
_SHAPES = [
    re.compile(shape, re.ASCII)
    for shape in (
        rf"(?:(?<![\w-])|(?<=\\n)|(?<=:-))({'|'.join(_TOKENS)})",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})",
        r"://[^\s:/@]*+:(?![$<{%*\[])([^\s/?#\"'`<>]+)@",  # Not a placeholder, like ${PASSWORD}.
        r"(?i:authorization)[\"']?: ?[\"']?(?i:basic|token) ([\w+/=.-]{16,})",
        r"\b[Bb]earer (?=[A-Za-z_.~+/-]{0,64}+\d)([\w.~+/-]{16,}=*)",  # Words have no digits.
        r"(?i:aws_?secret_?access_?key|SecretAccessKey)[\"' ]{0,3}[=:][\"' ]{0,3}([\w/+]{40})",
        # The end line is optional, as output is often cut short.
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?>(?:(?>(?:[\s>]|\\[nr])+)(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{3,20}: [^\n\\]{1,80}+))+)"
        r"(?:(?>(?:[\sA-Za-z0-9+/=>]|\\[nr]){0,100})-----END [A-Z ]{0,40}-----)?)",
    )
]

_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY)(?:_|$)"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|DSN)(?:_\d+)?$|_PWD$|WEBHOOK_URL$"
)
_ABOUT_A_SECRET = re.compile(
    r"PUBLIC|PUBLISHABLE|_(?:FILE|PATH|DIR|SOCK|ID|NAME|TYPE|STORE|HELPER|COMMAND|ENDPOINT)$"
    r"|(?<!WEBHOOK)_UR[LI]$"
)
# A base64 secret may begin with a slash too, but not with a lower-case folder after it.
_NOT_A_SECRET = re.compile(
    r"[\d.]+|(?i:true|false|enabled|disabled|required|optional)"
    r"|(?:~|\.\.?|/Users|/Library|/Volumes|/[a-z][a-z.-]+)/.*"
)
_ONLY_A_TOKEN = re.compile(r"[\w+/=.%~-]*|\$\w+|\$\{\w+\}")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")


class Mask:
    """Replaces the given secrets, and anything shaped like a well-known one, with `[masked]`."""

    def __init__(self, known: Iterable[str], *, by_shape: bool = True) -> None:
        self._shapes = _SHAPES if by_shape else []
        values = {value.strip() for value in known}
        self._known = [value for value in values if len(value) >= _SHORTEST_SECRET]

    def __call__(self, text: str) -> str:
        # All are found before any is replaced, so that secrets which overlap leave no remnant.
        kept, done = [], 0
        for start, end in sorted([*self._spans(text), *self._escaped_spans(text)]):
            if start >= done:
                kept += [text[done:start], MASKED]
            done = max(done, end)
        return "".join(kept) + text[done:]

    def obscures(self, text: str) -> bool:
        """Whether masking would hide more than a token: something that could be code."""
        hidden = (match[1] for shape in _SHAPES for match in shape.finditer(text))
        return any(not _ONLY_A_TOKEN.fullmatch(each) for each in hidden)

    def within(self, data: Any) -> Any:
        """Nested data, with every text in it masked."""
        if isinstance(data, dict):
            return {key: self.within(each) for key, each in data.items()}
        if isinstance(data, list | tuple):
            return [self.within(each) for each in data]
        return self(data) if isinstance(data, str) else data

    def _escaped_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Those that show only once Markdown has dropped its backslashes."""
        escapes = [match.start() - n for n, match in enumerate(_ESCAPE.finditer(text))]
        if not escapes:
            return
        for start, end in self._spans(_ESCAPE.sub(r"\1", text)):
            yield start + bisect_left(escapes, start), end + bisect_left(escapes, end)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for value in self._known:
            start = text.find(value)
            while start >= 0:
                yield start, start + len(value)
                start = text.find(value, start + len(value))
        for shape in self._shapes:
            for match in shape.finditer(text):
                yield match.span(1)


def secrets_in(env: Mapping[str, str]) -> list[str]:
    """The values of the variables whose names say that they are secrets."""
    return [
        value
        for name, value in env.items()
        if value
        and _SECRET_NAME.search(name.upper())
        and not _ABOUT_A_SECRET.search(name.upper())
        and not _NOT_A_SECRET.fullmatch(value)
    ]
