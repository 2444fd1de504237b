"""`wakeline init` and `wakeline doctor`. What is slow to import waits for the verb."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import paths
from ..options import AsJson, Config


def init(
    member: Annotated[str | None, typer.Option(help="Your Slack member id.")] = None,
    oncall_channel: Annotated[
        str | None, typer.Option(help="Where pages go. Default: your DM.")
    ] = None,
    repo: Annotated[
        list[str] | None, typer.Option(help="A folder for an agent to work in. Repeat for more.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(help="claude (the default), codex, gemini, opencode or droid. Repeatable."),
    ] = None,
    mode: Annotated[
        str | None, typer.Option(help="ask (the default), accept-edits or plan.")
    ] = None,
    no_input: Annotated[
        bool, typer.Option("--no-input", help="Ask nothing. Tokens come from the environment.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace settings and tokens.")] = False,
    link: Annotated[
        bool, typer.Option("--link", help="Only print the link that creates the Slack app.")
    ] = False,
    config: Config = None,
) -> None:
    """Set the bot up, from creating the Slack app to a first answer in your DM."""
    from . import manifest

    if link:
        typer.echo(manifest.link())
        return
    file, guided = paths.settings_place(config), sys.stdin.isatty() and not no_input
    set_up(file, member, oncall_channel, repo or (), agent or (), mode, force, guided=guided)
    typer.echo(f"To run it in this terminal:  {paths.command('run', file)}")
    typer.echo(f"To keep it running:          {paths.command('service install', file)}")


def set_up(file: Path, *flags: Any, guided: bool) -> None:
    from ..terminal import working

    with working("Loading"):
        from .dialog import Dialog
        from .guide import Flags, Guide

    # The guide takes the secrets out of the environment, and `run` may yet need them.
    environment = dict(os.environ)
    try:
        Guide(file, Flags(*flags), Dialog(guided)).run()
    except typer.Abort:  # Ctrl-C at a question, which is to end as it does anywhere else.
        raise KeyboardInterrupt from None
    os.environ.update(environment)


def doctor(config: Config = None, as_json: AsJson = False) -> None:
    """Check Slack, the agents and the store, and name the cure for what fails."""
    import asyncio

    from ..terminal import working

    with working("Loading"):
        from ..secrets import from_environment
        from .doctor import healthy, report

    file = paths.settings_place(config)
    findings = asyncio.run(report(file, from_environment(), show=not as_json))
    if as_json:
        found = {"ok": healthy(findings), "checks": [*map(vars, findings)]}
        typer.echo(json.dumps(found, indent=2))
    raise typer.Exit(0 if healthy(findings) else 1)
