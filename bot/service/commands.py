"""`wakeline service` and `wakeline reload`. What is slow to import waits for the verb."""

import json
import time
from typing import Annotated

import typer

from .. import client, paths
from ..options import AsJson, Config
from ..paths import NotRunning, UserError

RELOAD_PATIENCE = 120.0

service = typer.Typer(help="Keep the bot running, with systemd or launchd.", no_args_is_help=True)
Name = Annotated[str, typer.Option(help="The service. A second bot needs one of its own.")]


@service.command()
def install(
    config: Config = None,
    name: Name = "wakeline",
    force: Annotated[bool, typer.Option("--force", help="Replace one that differs.")] = False,
) -> None:
    """Start the bot now and from now on, with this shell's PATH."""
    file = paths.settings_file(config)
    from ..terminal import working
    from . import install, managers

    with working("Starting the service"):
        notes = install.install(managers.here(name), file, force=force)
    typer.echo("\n".join(notes))


@service.command()
def uninstall(name: Name = "wakeline") -> None:
    """Stop the service and remove it. The settings and the store stay."""
    from ..terminal import working
    from . import install, managers

    with working("Stopping the service"):
        said = install.uninstall(managers.here(name))
    typer.echo(said)


@service.command()
def status(name: Name = "wakeline", as_json: AsJson = False) -> None:
    """Say whether the service runs. It exits with 3 if not."""
    from . import install, managers

    found = install.status(managers.here(name))
    lines = [f"The service {name} is {found['state']}."]
    if found["state"] == "not installed":
        lines.append("Install it with `wakeline service install`.")
    else:
        lines += [f"Its file: {found['file']}", f"Its log: {found['log']}", found["caveat"]]
    typer.echo(json.dumps(found, indent=2) if as_json else "\n".join(filter(None, lines)))
    raise typer.Exit(0 if found["state"] == "running" else NotRunning.code)


def reload(
    now: Annotated[
        bool, typer.Option("--now", help="Cut running turns short, and resume them.")
    ] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Apply changed settings and secrets. A bad edit keeps the old ones."""
    file = paths.settings_file(config)
    from ..terminal import working

    with working("Reloading"):
        reply = client.post(paths.socket_file(file), "/reload", {"now": now})
        deadline = time.monotonic() + RELOAD_PATIENCE
        while reply["ok"] and reply["changed"] and not reply["waits_for"]:
            try:
                state = client.process(file)
            except UserError:  # Its socket closed in the middle of the request.
                state = None
            if state and not state["reloading"]:
                if state["refusal"]:
                    reply |= {"ok": False, "text": f"The old settings stay: {state['refusal']}"}
                break
            if time.monotonic() > deadline:
                raise UserError("the new settings are not running yet: see the bot's log")
            time.sleep(0.1)
    client.conclude(reply, as_json)
