"""Reading from a workspace, with no way out of it."""

import os
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path


class OffLimits(Exception):
    """The text says why, as words that follow the file's name and a colon."""


def read(workspace: Path, path: str, private: Iterable[Path], most: int) -> bytes:
    """Up to `most` bytes of a regular file that is in plain view in the workspace. It blocks."""
    try:
        real = Path(os.path.realpath(workspace / path))
        if not real.is_relative_to(workspace):
            raise OffLimits(f"it is outside the workspace, {workspace}")
        steps = real.relative_to(workspace).parts
        if any(step.startswith(".") for step in steps):
            raise OffLimits("it is hidden, or in a hidden folder")
        with ExitStack() as stack:
            opened = os.open(workspace, os.O_RDONLY)
            stack.callback(os.close, opened)
            # A step at a time, so that a link put in since the check above is not followed.
            for step in steps:
                opened = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=opened)
                stack.callback(os.close, opened)
                _refuse_private(os.fstat(opened), private)
            if not stat.S_ISREG(os.fstat(opened).st_mode):
                raise OffLimits("it is not a regular file")
            with os.fdopen(opened, "rb", closefd=False) as file:
                return file.read(most)
    except OSError as error:
        raise OffLimits(f"it cannot be read ({error.strerror})") from error
    except ValueError as error:
        raise OffLimits("that is not a path") from error


def _refuse_private(found: os.stat_result, private: Iterable[Path]) -> None:
    """By identity, as a hard link or another spelling names the same file."""
    for path in private:
        with suppress(FileNotFoundError):
            if os.path.samestat(found, path.stat()):
                raise OffLimits("it is the bot's own")
