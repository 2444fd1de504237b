"""Where the settings and the socket are. The CLI's quick verbs import this, so it stays light."""

import hashlib
import os
import shlex
from pathlib import Path

from platformdirs import user_config_path


class UserError(Exception):
    """Something for a person to mend. The text is one line, with the cause and the cure."""

    code = 1  # What the CLI exits with.


class NotRunning(UserError):
    code = 3


def found(path: Path) -> bool:
    """Raises OSError if it cannot look, where from Python 3.14 on `Path.exists` says no."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def settings_place(given: Path | None) -> Path:
    """Where the settings are, or else where they should go."""
    if given:
        return Path(os.path.expanduser(given)).resolve()  # noqa: PTH111 (pathlib's can raise)
    return near.resolve() if (near := Path("wakeline.toml")).is_file() else usual_settings()


def usual_settings() -> Path:
    return (user_config_path("wakeline") / "wakeline.toml").resolve()


def command(verb: str, settings: Path) -> str:
    """What to type here, to give a verb to the bot that runs on these settings."""
    config = [] if settings == settings_place(None) else ["--config", str(settings)]
    return f"wakeline {verb} {shlex.join(config)}".rstrip()


def settings_file(given: Path | None) -> Path:
    if not found(path := settings_place(given)) or path.is_dir():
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
