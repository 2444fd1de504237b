"""A working tree against HEAD, read by a git that runs nothing that the repository configures.

An agent can write its repository's configuration, so anything named there would run unasked.
"""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

PATIENCE = 20.0
LONGEST_LISTING = 2**24

_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_ALLOW_PROTOCOL": "",  # A partial clone would fetch what it lacks, by a command of its own.
}
# Unlike `diff`, this never writes the index, so it takes no lock and calls no hook.
_DIFF = (
    *("diff-index", "--relative", "--find-renames"),
    *("--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"),
)
_UNTRACKED = ("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
_FILTER_OFF = {"clean": "", "process": "", "required": "false"}


class GitFailed(Exception):
    """The text says why."""


class TooLong(GitFailed):
    pass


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
    try:
        async with asyncio.timeout(PATIENCE):
            return await _read(_Git(folder, {"core.fsmonitor": "false"}), longest_patch)
    except TimeoutError:
        raise GitFailed(f"git took more than {PATIENCE:.0f} s") from None
    except OSError as error:
        raise GitFailed(f"git cannot be run ({error.strerror}): is it installed?") from error


@dataclass(frozen=True)
class _Git:
    folder: Path
    config: Mapping[str, str]  # Laid over the repository's.

    async def __call__(self, *arguments: str, most: int = LONGEST_LISTING) -> bytes:
        env = {**os.environ, **_ENVIRONMENT, "GIT_CONFIG_COUNT": str(len(self.config))}
        for n, (key, value) in enumerate(self.config.items()):
            env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
        with TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *("git", "-C", str(self.folder), *arguments),
                env=env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
            )
            assert process.stdout is not None
            try:
                await process.stdout.readexactly(most + 1)
                raise TooLong("there are too many changes to list")
            except asyncio.IncompleteReadError as ended:
                if await process.wait() == 0:
                    return ended.partial
                errors.seek(0)
                raise GitFailed(errors.read(1000).decode(errors="replace").strip()) from None
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.communicate()


async def _read(git: _Git, longest_patch: int) -> Changes:
    keys = os.fsdecode(await git("config", "--list", "--name-only", "-z")).split("\0")
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    off = {f"{name}.{key}": value for name in filters for key, value in _FILTER_OFF.items()}
    git = replace(git, config={**git.config, **off})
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
