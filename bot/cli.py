"""The `wakeline` command. What is slow to import is imported by the verb that needs it."""

import gc
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from . import client, paths, usage
from .backups import backup, restore, store_commands
from .options import AsJson, Config
from .paths import UserError
from .service.commands import reload, service
from .setup.commands import doctor, init, set_up
from .verbs import VERBS, Verb
from .watching import watch

app = typer.Typer(
    cls=usage.Grouped,
    help="Talk to your coding agents from Slack. No message is lost, and none is answered twice.",
    epilog=usage.EPILOG,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,  # They print local variables, and so tokens.
)

app.add_typer(service, name="service")
app.add_typer(store_commands, name="store")
for _command in (init, doctor, reload, backup, restore):
    app.command()(_command)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"wakeline {version('wakeline')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(config: Config = None) -> None:
    """Run the bot until it is interrupted. With no settings, it starts with `init`."""
    if not (place := paths.settings_place(config)).exists() and not config and sys.stdin.isatty():
        set_up(place, guided=True)
    settings = paths.settings_file(config)
    gc.disable()  # Loading makes no garbage, and collecting would take a quarter of its time.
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


@app.command()
def notify(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="Markdown, or - for stdin.")],
    title: Annotated[str, typer.Option(help="The workspace. Default: this folder's name.")] = "",
    question: Annotated[bool, typer.Option("--question", help="Post now, and ping.")] = False,
    resumed: Annotated[bool, typer.Option("--resumed", help="Drop what is held back.")] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Tell the feed something from a script. A workspace pings once in 15 minutes at most."""
    text = sys.stdin.buffer.read().decode(errors="replace") if words == ["-"] else " ".join(words)
    kind = "question" if question else "resumed" if resumed else "update"
    _call(config, as_json, "/notify", title=title or Path.cwd().name or "/", text=text, kind=kind)


@app.command()
def beat(
    name: Annotated[str, typer.Argument(help="The job.")],
    every: Annotated[str | None, typer.Option(help="How often it beats, as in 5m.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop watching it.")] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say that a job is alive. If it stops saying so, someone is paged."""
    _call(config, as_json, "/beat", name=name, every=every, off=off)


@app.command(help=f"{VERBS['status'].summary}.")
def status(
    follow: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    if not follow:
        _call(config, as_json, "/commands", verb="status")
    socket = paths.socket_file(paths.settings_file(config))
    watch(socket, as_json=as_json)


@app.command()
def attach(
    conversation: Annotated[str, typer.Argument(help="As in c12. Default: the latest.")] = "",
    config: Config = None,
) -> None:
    """Open a Slack conversation in this terminal, and hand it back when you leave."""
    from . import desk

    typer.echo(desk.attach(paths.settings_file(config), conversation))


hooks = typer.Typer(help="Have sessions that you start by hand ping you.", no_args_is_help=True)
app.add_typer(hooks, name="hooks")
Whose = Annotated[str, typer.Argument(help="claude or droid.")]


@hooks.command()
def install(agent: Whose = "claude", config: Config = None) -> None:
    """Add wakeline's hooks to the agent's settings, and keep what is there."""
    from . import desk

    typer.echo(desk.hooks(paths.settings_file(config), agent))


@hooks.command()
def uninstall(agent: Whose = "claude") -> None:
    """Take them out again."""
    from . import desk

    typer.echo(desk.hooks(None, agent))


@app.command("help")
def _help(verb: Annotated[str, typer.Argument(metavar="VERB", hidden=True)] = "") -> None:
    """Show this list, or a verb's options and examples."""
    app([*verb.split(), "--help"], prog_name="wakeline")


def _call(config: Path | None, as_json: bool, route: str, **body: object) -> None:
    reply = client.post(paths.socket_file(paths.settings_file(config)), route, body)
    client.conclude(reply, as_json)


def _add_verb(name: str, verb: Verb) -> None:
    def command(
        words: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
        config: Config = None,
        as_json: AsJson = False,
    ) -> None:
        first, *rest = words or [""]
        if rest and re.fullmatch(r"[\d*][\d*/,-]* [\d*]\S*( \S+){3}", first):
            first = f'"{first}"'  # The shell took a cron expression's quotes.
        _call(config, as_json, "/commands", verb=name, argument=" ".join([first, *rest]))

    pattern = f"[OPTIONS] {verb.usage}".strip()
    app.command(name, cls=usage.Spelled, options_metavar=pattern, help=f"{verb.summary}.")(command)


for _name, _verb in VERBS.items():
    if _name not in ("status", "help"):
        _add_verb(_name, _verb)


def main() -> None:
    try:
        app(prog_name="wakeline")
    except (UserError, OSError) as error:
        typer.echo(f"wakeline: {client.harmless(str(error))}", err=True)
        sys.exit(error.code if isinstance(error, UserError) else 1)
