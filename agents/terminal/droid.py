"""Factory Droid's terminal, from its documentation. What does not match is never typed into."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ..claude.setup import environment
from ..claude.turn import Json, blocks
from ..session import Profile, Record, Result
from . import text
from .dialect import Dialect


def _home(profile: Profile) -> Path:
    return Path(environment(profile).get("HOME") or Path.home(), ".factory")


def _hooks_file(profile: Profile) -> Path:
    """A new hooks.json would hide the hooks that are in the settings."""
    own = _home(profile) / "hooks.json"
    return own if own.exists() else own.with_name("settings.json")


def _transcript(profile: Profile, memory: str) -> Path | None:
    for root in ("sessions", "projects"):
        with suppress(FileNotFoundError):
            for folder in (_home(profile) / root).iterdir():
                if (path := folder / f"{memory}.jsonl").exists():
                    return path
    return None


def _messages(path: Path) -> Iterator[Json]:
    with path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # Torn by a kill.
                if (row := json.loads(line))["type"] == "message":
                    yield row


def _answer(path: Path, wanted: Callable[[str], bool]) -> tuple[bool, str | None]:
    """Whether there is such a prompt, and the answer to the last of them, if its turn has one."""
    found, within, answer = False, False, None
    for row in _messages(path):
        said = "\n\n".join(block["text"] for block in blocks(row, "text"))
        if row["message"]["role"] == "user" and not blocks(row, "tool_result"):
            if within := wanted(said):
                found, answer = True, None
        elif within:
            final = row["message"]["role"] == "assistant" and not blocks(row, "tool_use")
            answer = said if final else None
    return found, answer


def _record(profile: Profile, path: Path, delivery: str) -> Record:
    try:
        found, answer = _answer(path, lambda prompt: text.tag_of(prompt) == text.tag(delivery))
    except (OSError, LookupError, TypeError):  # Out of reach, or of another shape.
        return Record("unknown")
    result = Result(frozenset({delivery}), "answered", answer) if answer else None
    return Record("taken" if found else "absent", result)


def _last_words(stop: Json) -> str:
    with suppress(OSError, LookupError, TypeError):
        return _answer(Path(stop["transcript_path"]), lambda _: True)[1] or ""
    return ""


DROID = Dialect(
    name="droid",
    title="Droid",
    boxes=[re.compile(r"^ *╭─.*\n *│ >(.*(?:\n *│.*)*)\n *╰─", re.MULTILINE)],
    hint=re.compile(r'Try ".*"'),
    dialog=re.compile(r"esc to cancel|enter to (confirm|select)", re.IGNORECASE),
    working=re.compile("esc to (stop|interrupt)", re.IGNORECASE),
    obstacles={"trust": "whether to trust the folder", "login": "how to log in"},
    compact="/compress Keep what the work still needs.",
    events=("SessionStart", "UserPromptSubmit", "Notification", "Stop"),
    configurable=False,
    program="droid",
    arguments=lambda launch: ["--resume", launch.memory] if launch.resume else [],
    env={},
    hooks_file=_hooks_file,
    account=lambda profile: "droid",
    transcript=_transcript,
    record=_record,
    last_words=_last_words,
)
