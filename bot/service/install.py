"""`wakeline service`: what is the same for every service manager."""

import os
import re
from pathlib import Path
from typing import Any

from .. import client, secrets
from ..paths import UserError
from ..settings import load
from .managers import Manager

# A service starts with almost no environment. These say where things are, and are no secrets.
RECORDED = re.compile(
    r"PATH|LANG|XDG_(CONFIG|STATE|DATA|CACHE)_HOME|CLAUDE_CONFIG_DIR|CODEX_HOME|TMUX_TMPDIR"
    r"|WAKELINE_SOCKET|SLACK_API_URL"
)
# These may hold a password, so they stay out of the service's file.
MISSED = re.compile(r"\w+_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN|BASE_URL)|HTTPS?_PROXY", re.I)


def install(manager: Manager, file: Path, *, force: bool) -> list[str]:
    """Returns what the person should know."""
    settings, private = load(file), file.with_name(secrets.FILE)
    try:
        own = secrets.for_settings(file, settings, {})
        own.check_for(settings)
    except UserError as error:
        raise UserError(f"a service reads its secrets from {private} alone, and {error}") from None
    manager.check()
    recorded = {name: value for name, value in os.environ.items() if RECORDED.fullmatch(name)}
    definition = manager.definition(file, dict(sorted(recorded.items())))
    if manager.file.exists() and manager.file.read_bytes() != definition and not force:
        raise UserError(
            f"{manager.file} exists, and differs: replace it with --force, "
            "or give a second bot its own --name"
        )
    if manager.state() != "running" and (running := client.process(file)):
        raise UserError(f"this bot is running already, as process {running['pid']}: stop it first")
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    manager.file.write_bytes(definition)
    manager.start()
    provided = {*own.values, *(name for agent in settings.agents.values() for name in agent.env)}
    missed = sorted(
        name
        for name, value in os.environ.items()
        if value and name not in provided and (MISSED.fullmatch(name) or name in secrets.NAMES)
    )
    notes = [f"Installed and started {manager.file}", f"Its log: {manager.log}", manager.caveat()]
    if missed:
        notes.append(
            f"It does not get {', '.join(missed)} from this shell. Where they are needed, put an "
            f"agent's in its env setting, the bot's in {secrets.FILE}, and a proxy in "
            f"`{manager.setenv}`."
        )
    return list(filter(None, notes))


def uninstall(manager: Manager) -> str:
    if not manager.file.exists():
        return f"There is no service at {manager.file}"
    manager.remove()
    return f"Stopped and removed {manager.file}. The settings and the store stay."


def status(manager: Manager) -> dict[str, Any]:
    installed = manager.file.exists()
    return {
        "state": manager.state() if installed else "not installed",
        "file": str(manager.file),
        "log": manager.log,
        "caveat": manager.caveat() if installed else None,
    }
