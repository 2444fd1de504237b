"""Where an agent works: a checkout, or a git worktree of its own."""

import asyncio
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .git import Git, GitFailed

MOST_FILES = 200_000


def in_repository(folder: Path) -> bool:
    return any((each / ".git").exists() for each in (folder, *folder.parents))


async def describe(folder: Path) -> str:
    """The folder as its owner would write it, and its branch if it has one."""
    home, branch = Path.home(), ""
    name = str(Path("~", folder.relative_to(home)) if folder.is_relative_to(home) else folder)
    with suppress(GitFailed):  # An answer never waits on git's health.
        branch = await Git(folder, patience=2).line("branch", "--show-current")
    return f"{name} · {branch}" if branch else name


async def add_worktree(folder: Path, at: Path, branch: str) -> Path:
    """Returns where `folder` is in the new worktree."""
    inner = await Git(folder).line("rev-parse", "--show-prefix")
    at.parent.mkdir(mode=0o700, exist_ok=True)
    await Git(folder, patience=600)("worktree", "add", "-b", branch, str(at), "HEAD")
    (at / inner).mkdir(parents=True, exist_ok=True)
    return at / inner


async def state(folder: Path) -> str:
    """Changes whenever there is a commit, or a file is written."""
    commit = ""
    with suppress(GitFailed):
        commit = await Git(folder).line("rev-parse", "HEAD")
    return commit + await asyncio.to_thread(_folders_and_files, folder)


def _folders_and_files(folder: Path) -> str:
    def stamps() -> Iterator[str]:
        for parent, folders, files in os.walk(folder):
            folders[:] = sorted(set(folders) - {".git"})
            for name in sorted(files):
                with suppress(OSError):
                    yield f"{name} {os.lstat(os.path.join(parent, name)).st_mtime_ns}"  # noqa: PTH118

    digest = hashlib.sha256()
    for stamp in islice(stamps(), MOST_FILES):
        digest.update(os.fsencode(stamp))
    return digest.hexdigest()
