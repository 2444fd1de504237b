"""The `wakeline` command. What is slow to import is imported by the verb that needs it."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from . import client, paths
from .paths import UserError
from .verbs import VERBS, Verb

app = typer.Typer(
    help="Talk to your coding agents from Slack. No message is lost, and none is answered twice.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They print local variables, and so tokens.
)

Config = Annotated[
    Path | None,
    typer.Option(
        envvar="WAKELINE_CONFIG",
        help="The settings. Default: ./wakeline.toml, else the one in your config folder.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]


@app.command()
def run(config: Config = None) -> None:
    """Run the bot until it is interrupted."""
    settings = paths.settings_file(config)
    from .run import run

    run(settings)


@app.command()
def demo(
    live: Annotated[
        bool, typer.Option("--live", help="Use your own Claude login, not a scripted model.")
    ] = False,
) -> None:
    """Play a short tour in a sandbox, with no account or key."""
    from ..sandbox.demo import run

    raise typer.Exit(run(live=live))


def _add_verb(name: str, verb: Verb) -> None:
    def command(
        words: Annotated[list[str] | None, typer.Argument(metavar=verb.usage, hidden=True)] = None,
        config: Config = None,
        as_json: AsJson = False,
    ) -> None:
        socket = paths.socket_file(paths.settings_file(config))
        reply = client.post(socket, "/commands", {"verb": name, "argument": " ".join(words or ())})
        text = json.dumps(reply, indent=2) if as_json else client.for_terminal(reply["text"])
        typer.echo(text, err=not (reply["ok"] or as_json))
        raise typer.Exit(0 if reply["ok"] else 1)

    app.command(name, help=f"{verb.summary}.")(command)


for _name, _verb in VERBS.items():
    _add_verb(_name, _verb)


def main() -> None:
    try:
        app(prog_name="wakeline")
    except UserError as error:
        sys.exit(f"wakeline: {error}")
