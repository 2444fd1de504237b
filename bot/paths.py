"""Where the settings and the socket are. The CLI's quick verbs import this, so it stays light."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_config_path


class UserError(Exception):
    """Something for a person to mend. The text is one line, with the cause and the cure."""

    code = 1  # What the CLI exits with.


class NotRunning(UserError):
    code = 3


def settings_place(given: Path | None) -> Path:
    """Where the settings are, or else where they should go."""
    if given:
        return Path(os.path.expanduser(given)).resolve()  # noqa: PTH111 (pathlib's can raise)
    near = Path("wakeline.toml")
    return (near if near.is_file() else user_config_path("wakeline") / near).resolve()


def settings_file(given: Path | None) -> Path:
    if not (path := settings_place(given)).is_file():
        raise UserError(f"no settings at {path}: run `wakeline init`, or name them with --config")
    return path


def socket_file(settings: Path) -> Path:
    """The socket of the bot that runs on these settings."""
    if given := os.environ.get("WAKELINE_SOCKET"):
        return Path(given)
    # In /tmp, like tmux's: the path must be short, and the same for a shell and a service.
    folder = Path(f"/tmp/wakeline-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UserError(f"{folder} is not private to you: remove it, or set WAKELINE_SOCKET")
    return folder / f"{hashlib.sha256(bytes(settings)).hexdigest()[:16]}.sock"
