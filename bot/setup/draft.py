"""The two files that `init` writes."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

from ..settings import AGENT_NAME


def settings(
    member: str, oncall: str, folders: Sequence[Path], kinds: Sequence[str], mode: str, store: str
) -> str:
    pages = f"oncall_channel = {_text(oncall)}" if oncall else '# oncall_channel = "#oncall"'
    lines = [
        "# After an edit, run `wakeline reload`. The manual's settings.md has every key.",
        "",
        "[slack]",
        f"allow = [{_text(member)}]  # These people steer agents that run as you.",
        f"{pages}  # Where pages go. Without it, to your DM.",
        "",
        '# The first agent is the default. In Slack, "NAME: text" picks another.',
    ]
    names: list[str] = []
    for folder in folders:
        for kind in kinds:
            names.append(_name(folder.name + (f"-{kind}" if kinds[1:] else ""), names))
            lines += [
                f"[agents.{names[-1]}]",
                *(['kind = "acp"', f"preset = {_text(kind)}"] if kind != "claude" else []),
                f"cwd = {_text(short(folder))}",
                f"permission_mode = {_text(mode)}",
                "",
            ]
    if store:
        lines += ["[store]", f"url = {_text(f'sqlite:///{store}')}  # Beside this file.", ""]
    return "\n".join(lines)


def secrets(values: Mapping[str, str], before: str) -> str:
    """What else the file held stays as it was."""
    replaced = re.compile(rf"\s*(export\s+)?({'|'.join(values)})\s*=")
    kept = [line for line in before.splitlines() if not replaced.match(line)]
    return "\n".join([*(f"{name}={value}" for name, value in values.items()), *kept, ""])


def save(file: Path, text: str) -> None:
    """Whole or not at all, and private from its first byte."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as new:
        new.write(text)
    Path(new.name).replace(file)


def short(path: Path) -> str:
    home = Path.home().resolve()
    return os.fspath("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def _name(wanted: str, taken: Sequence[str]) -> str:
    name = re.sub(r"[^a-z0-9_]+", "-", wanted.lower()).strip("-")
    if not re.fullmatch(AGENT_NAME, name):
        name = f"agent-{name}".rstrip("-")
    choices = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in choices if each not in taken)


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)  # Which is a TOML string too.
