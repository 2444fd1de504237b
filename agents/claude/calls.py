"""Claude Code's tool calls, put in words for a person."""

import json
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from ..session import Asked, Profile, Question, Verdict, command_rule
from .diffs import diff
from .setup import config_dir
from .turn import Json, short_line

# Any other tool, known or not, is taken to change something.
HARMLESS = (
    *("Read", "ListMcpResourcesTool", "ReadMcpResourceTool", "ListAgents", "CronList"),
    *("Grep", "Glob", "LSP", "ToolSearch", "WebFetch", "WebSearch"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "Agent", "Task", "TaskOutput"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
)
SAID_NO = "The user said no."

_UNSANDBOXED = "dangerouslyDisableSandbox"
_BASH_NOTES = {
    "run_in_background": "Runs in the background.",
    _UNSANDBOXED: "Runs outside the sandbox.",
}


def changes(tool: str, arguments: Json, profile: Profile) -> bool:
    """Whether a pause stands in the way of this call."""
    if tool in ("Write", "Edit"):  # A plan is put to a person from a file.
        plans = config_dir(profile).resolve() / "plans"
        return Path(arguments["file_path"]).resolve().parent != plans
    return tool not in HARMLESS


def answered(arguments: Json, asked: Asked, verdict: Verdict) -> Json:
    """The arguments with which an allowed call goes on."""
    answers = zip((each.text for each in asked.questions), verdict.answers, strict=False)
    return {**arguments, "answers": dict(answers)} if asked.questions else arguments


def doing(tool: str, arguments: Json) -> str:
    """The arguments are as the model wrote them, unchecked."""
    match tool, arguments:
        case "Bash" | "Agent", {"description": str(words)} if words.strip():
            pass
        case "Bash", _:
            words = "Running a command"
        case "Read", {"file_path": str(path)}:
            words = f"Reading {Path(path).name}"
        case "Edit" | "Write", {"file_path": str(path)}:
            words = f"Editing {Path(path).name}"
        case "Grep" | "Glob", _:
            words = "Searching the files"
        case "WebSearch" | "WebFetch", _:
            words = "Looking on the web"
        case "EnterPlanMode" | "ExitPlanMode", _:
            words = "Planning"
        case "AskUserQuestion", _:
            words = "Asking a question"
        case _:
            words = f"Using {tool}"
    return short_line(words)


def describe(asked: str, tool: str, arguments: Json, folder: Path, profile: Profile) -> Asked:
    """`folder` is where the agent's shell now stands. This may read a file."""
    plain = _plain(asked, tool, arguments)
    match tool, arguments:
        case "AskUserQuestion", {"questions": questions}:
            each = tuple(map(_question, questions))
            return Asked(asked, "question", "ask a question", call=plain.call, questions=each)
        case "ExitPlanMode", _:
            plan = arguments.get("plan", "")
            return Asked(asked, "plan", "carry out a plan", plan, call=_call(tool, plan))
        case "Bash", _:
            return _command(asked, arguments, folder.resolve(), profile)
        case "Read" | "Edit" | "Write", {"file_path": name}:
            path = Path(os.path.realpath(folder / os.path.expanduser(name)))  # noqa: PTH111
            return _on_file(asked, tool, {**arguments, "file_path": str(path)}, profile)
        case "WebFetch", {"url": url}:
            host = _host(url)
            rule = host and f"WebFetch({host})"
            return replace(plain, title="fetch a web page", shown=url, language="text", rule=rule)
        case _:
            return plain


def _plain(asked: str, tool: str, arguments: Json) -> Asked:
    return Asked(
        asked,
        "permission",
        f"use {tool}",
        shown=json.dumps(arguments, indent=2, ensure_ascii=False),
        language="json",
        call=_call(tool, arguments),
        rule=tool if tool.startswith("mcp__") else None,
    )


def _command(asked: str, arguments: Json, folder: Path, profile: Profile) -> Asked:
    command = arguments["command"]
    manner = {
        key: value
        for key, value in arguments.items()
        if value and key not in ("command", "description", "timeout")
    }
    notes = [_BASH_NOTES.get(key) or f"{key}: {json.dumps(manner[key])}" for key in manner]
    if folder != profile.cwd.resolve():  # An earlier `cd` lasts.
        notes.append(f"Runs in {json.dumps(str(folder), ensure_ascii=False)}.")
    return Asked(
        asked,
        "permission",
        "run a command",
        shown="".join(f"# {note}\n" for note in notes) + command,
        language="bash",
        call=_call("Bash", command, manner, str(folder)),
        rule=None if _UNSANDBOXED in manner else command_rule(command, folder),
    )


def _on_file(asked: str, tool: str, arguments: Json, profile: Profile) -> Asked:
    path, home = Path(arguments["file_path"]), profile.cwd.resolve()
    name = path.relative_to(home) if path.is_relative_to(home) else path
    request = replace(_plain(asked, tool, arguments), title=f"{tool.lower()} {name}")
    if tool == "Read":
        return replace(request, shown=str(path), language="text", rule=f"Read({path})")
    if change := diff(path, name, arguments, profile.private):
        request = replace(request, shown=change, language="diff")
    return replace(request, rule=f"Edit({path})")


def _host(url: str) -> str | None:
    """None where parsers disagree about which part of the URL that is."""
    authority = urlsplit(url).netloc.lower()
    return None if {"@", "\\"} & set(authority) else authority or None


def _question(asked: Json) -> Question:
    options = asked.get("options", ())
    return Question(
        asked["question"],
        tuple(option["label"] for option in options),
        tuple(option.get("description", "") for option in options),
        asked.get("multiSelect", False),
    )


def _call(*parts: object) -> str:
    return json.dumps(parts, sort_keys=True)
