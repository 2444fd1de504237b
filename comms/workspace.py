"""Where an agent works."""

import asyncio
import subprocess
from contextlib import suppress
from pathlib import Path


async def describe(folder: Path) -> str:
    """The folder as its owner would write it, and its branch if it has one."""
    home = Path.home()
    name = str(Path("~", folder.relative_to(home)) if folder.is_relative_to(home) else folder)
    branch = await asyncio.to_thread(_branch, folder)
    return f"{name} · {branch}" if branch else name


def _branch(folder: Path) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):  # An answer never waits on git's health.
        command = ["git", "-C", str(folder), "branch", "--show-current"]
        ran = subprocess.run(command, capture_output=True, errors="replace", timeout=2)
        return ran.stdout.strip()
    return ""
