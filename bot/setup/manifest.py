"""The Slack app's manifest: the link that creates the app from it, and the scopes that it asks."""

import re
from pathlib import Path
from urllib.parse import quote

_FILE = Path(__file__).parents[2] / "manifest.yml"


def link() -> str:
    uncommented = re.sub(r"(?m)^ *#.*\n", "", _FILE.read_text(encoding="utf-8"))
    return f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(uncommented, safe=':/,')}"


def scopes() -> set[str]:
    listing = re.findall(r"(?m)^ +bot:\n((?: +- .*\n)+)", _FILE.read_text(encoding="utf-8"))
    return set(re.findall(r"- (\S+)", listing[0]))
