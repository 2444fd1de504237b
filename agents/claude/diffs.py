"""What an Edit or a Write would do to a file."""

import io
from pathlib import Path

from ..unified import unified
from .turn import Json

_LARGEST = 256 * 2**10


def diff(path: Path, name: Path, change: Json, private: tuple[Path, ...]) -> str | None:
    """A unified diff, or None if the file may not be read or the outcome is not certain."""
    try:
        exists = path.exists()
        if exists and not _readable(path, private):
            return None
        before = path.read_bytes().decode() if exists else ""
    except (OSError, ValueError):  # Out of reach, or not text.
        return None
    after = _changed(before, change)
    if after is None or len(after) > _LARGEST:
        return None
    old_name = str("a" / name) if exists else "/dev/null"
    lines = unified(_lines(before), _lines(after), old_name, str("b" / name))
    ended = (x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines)
    return "".join(ended).removesuffix("\n") or None


def _readable(path: Path, private: tuple[Path, ...]) -> bool:
    # By identity rather than by name, which a hard link or a change of case would get round.
    secrets = [each for each in private if each.exists()]
    hidden = any(each.samefile(secret) for each in (path, *path.parents) for secret in secrets)
    return not hidden and path.is_file() and path.stat().st_size <= _LARGEST


def _changed(before: str, change: Json) -> str | None:
    if "content" in change:
        return str(change["content"])
    old, new = change["old_string"], change["new_string"]
    if not old:
        return None if before else new
    if old not in before or "\r" in before:  # Claude Code will adapt quotes or line ends.
        return None
    if not new and not old.endswith("\n") and f"{old}\n" in before:
        old += "\n"  # A deletion takes the end of the line with it.
    return before.replace(old, new, -1 if change.get("replace_all") else 1)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()  # splitlines() also breaks at form feeds.
