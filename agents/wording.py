"""What the adapters put into words in the same way."""

import string

_WORD = string.ascii_letters + string.digits + string.punctuation

# By the cause of a Trouble.
ACCOUNT_CURES = {
    "limit": "Wait for the limit to reset, or raise it in the account's settings.",
    "credit": "Add credit, or settle the bill, in the account's billing settings.",
}


def one_line(text: str) -> str:
    return " ".join(text.split())


def clipped(text: str, length: int) -> str:
    """Cut between words where that can be done, for half a secret can no longer be masked."""
    if len(text) <= length:
        return text
    kept = text[:length]
    whole = kept.rstrip(_WORD)
    return (whole[: length - 1] if whole.strip() else kept[:-1]).rstrip() + "…"


def ending(exit_code: int | None) -> str:
    """How a process ended, to follow its name."""
    code = exit_code or 0
    return f"was killed by signal {-code}." if code < 0 else f"exited with code {code}."
