"""git, off the event loop, with no hook or monitor that a repository's settings name."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

LONGEST_OUTPUT = 2**24

_CONFIG = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_ALLOW_PROTOCOL": "",  # A partial clone would fetch what it lacks, by a command of its own.
}


class GitFailed(Exception):
    """The text says why."""


class TooLong(GitFailed):
    pass


@dataclass(frozen=True)
class Git:
    folder: Path
    config: Mapping[str, str] = field(default_factory=dict)  # Laid over the repository's.
    patience: float = 20.0

    async def __call__(self, *arguments: str, most: int = LONGEST_OUTPUT) -> bytes:
        try:
            async with asyncio.timeout(self.patience):
                return await self._run(arguments, most)
        except TimeoutError:
            raise GitFailed(f"git took more than {self.patience:.0f} s") from None
        except OSError as error:
            raise GitFailed(f"git cannot be run ({error.strerror}): is it installed?") from error

    async def line(self, *arguments: str) -> str:
        return (await self(*arguments)).decode(errors="replace").strip()

    async def _run(self, arguments: tuple[str, ...], most: int) -> bytes:
        config = {**_CONFIG, **self.config}
        env = {**os.environ, **_ENVIRONMENT, "GIT_CONFIG_COUNT": str(len(config))}
        for n, (key, value) in enumerate(config.items()):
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
