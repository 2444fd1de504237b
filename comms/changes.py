"""A working tree against HEAD, read by a git that runs nothing that the repository configures.

An agent can write its repository's configuration, so anything named there would run unasked.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .git import Git, TooLong

# Unlike `diff`, this never writes the index, so it takes no lock and calls no hook.
_DIFF = (
    *("diff-index", "--relative", "--find-renames"),
    *("--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"),
)
_UNTRACKED = ("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
_FILTER_OFF = {"clean": "", "process": "", "required": "false"}


@dataclass(frozen=True)
class Change:
    path: str
    added: int | None  # Lines. A binary file has none.
    removed: int | None


@dataclass(frozen=True)
class Changes:
    files: list[Change]
    untracked: list[str]
    patch: str | None  # None if it is too long.


async def in_tree(folder: Path, longest_patch: int) -> Changes:
    git = Git(folder)
    keys = os.fsdecode(await git("config", "--list", "--name-only", "-z")).split("\0")
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    off = {f"{name}.{key}": value for name in filters for key, value in _FILTER_OFF.items()}
    git = replace(git, config=off)
    untracked = _names(await git(*_UNTRACKED, "-z"))
    head = await git("rev-parse", "--revs-only", "HEAD")
    # Before the first commit, all is compared with the empty tree.
    base = (head or await git("hash-object", "-t", "tree", "--stdin")).decode().strip()
    files = _counts(_names(await git(*_DIFF, "--numstat", "-z", base, "--")))
    with suppress(TooLong):
        patch = await git(*_DIFF, "--patch", base, "--", most=longest_patch)
        return Changes(files, untracked, patch.decode(errors="replace"))
    return Changes(files, untracked, None)


def _names(listing: bytes) -> list[str]:
    return listing.decode(errors="replace").split("\0")[:-1]


def _counts(records: list[str]) -> list[Change]:
    found, rest = [], iter(records)
    for record in rest:
        added, removed, path = record.split("\t", 2)
        path = path or f"{next(rest)} → {next(rest)}"
        lines = (None, None) if added == "-" else (int(added), int(removed))
        found.append(Change(path, *lines))
    return found
