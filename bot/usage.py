"""How help groups the verbs, and the examples that the CLI gives."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

EPILOG = """\
Start with `wakeline init`, or try `wakeline demo`. `wakeline VERB -h` has examples.

Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 the bot is not running, 130 interrupted.
"""
GROUPS: dict[str, dict[str, tuple[str, ...]]] = {
    "Set up and run": {
        "init": ("", "--no-input --member U012ABCDEF --repo ~/code/shop"),
        "doctor": ("", "--json"),
        "run": ("", "--config ~/bots/second/wakeline.toml"),
        "service": ("install", "status"),
        "reload": ("", "--now"),
        "backup": ("", "~/wakeline-today.db"),
        "restore": ("~/wakeline-today.db",),
        "store": ("copy",),
        "demo": ("", "--live"),
    },
    "See what is going on": {
        "status": ("--watch", "--json"),
        "queue": (),
        "nodes": ("", "forget old-laptop"),
        "brief": ("8h",),
        "why": ("c12",),
        "diff": ("c12",),
        "spend": ("", "25"),
        "help": ("wake",),
    },
    "Steer a conversation": {
        "wake": ('"run the tests"', "all"),
        "stop": ("c12", "all"),
        "retry": ("m12",),
        "cancel": ("p5",),
        "new": ("c12",),
        "mode": ("c12 accept-edits",),
        "model": ("c12 opus",),
        "compact": ("c12",),
        "isolate": ("c12",),
        "move": ("c12", "c12 build-1"),
        "rules": (),
        "revoke": ("g3",),
    },
    "At the desk": {
        "attach": ("", "c12"),
        "takeover": ("c12",),
        "hooks": ("install", "uninstall"),
    },
    "Plan work": {
        "tasks": ('add high "mend the checkout test"', "t3 cancel"),
        "delegate": ('isolated "update the dependencies"',),
        "workers": ("c12",),
        "schedule": ('in 2h "check the deploy"',),
        "unschedule": ("w3",),
    },
    "On call": {
        "ack": ("o3",),
        "oncall": ("me",),
        "silence": ("2h", "off"),
        "notify": ('"the migration is done"', "--question - < question.md"),
        "beat": ("backup --every 1d",),
    },
}


class Spelled(TyperCommand):
    """Its arguments are free text that the bot reads, so its usage line is given whole."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [self.options_metavar or ""]


class Grouped(TyperGroup):
    """A verb that is in no group is listed under "Commands"."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        listed: dict[str, Any] = {}
        for group, verbs in GROUPS.items():
            for name, examples in verbs.items():
                listed[name] = self.commands[name]
                listed[name].rich_help_panel = group
                lines = (f"  wakeline {name} {each}".rstrip() for each in examples)
                listed[name].epilog = "\n".join(["Examples:", *lines]) if examples else None
        self.commands = listed | dict(self.commands)
