"""The options that many of the CLI's verbs take."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option(
        envvar="WAKELINE_CONFIG",
        help="The settings. Default: ./wakeline.toml, else the one in your config folder.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]
