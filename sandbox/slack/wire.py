"""What every part of Slack's protocol shares."""

import secrets
from typing import Any

Json = dict[str, Any]


class SlackError(Exception):
    """A refusal, which the Web API reports as `{"ok": false, "error": code}`."""

    def __init__(self, code: str, *reasons: str, **details: Any) -> None:
        super().__init__(": ".join((code, *reasons)))
        self.code = code
        self.reasons = reasons
        self.response: Json = {"ok": False, "error": code, **details}
        if reasons:
            self.response["response_metadata"] = {"messages": [f"[ERROR] {r}" for r in reasons]}


def new_id(prefix: str) -> str:
    return f"{prefix}0{secrets.token_hex(5).upper()}"


def present(fields: Json) -> Json:
    """Slack leaves a field out rather than send null."""
    return {name: value for name, value in fields.items() if value is not None}


def pick(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if name in fields}


def omit(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def is_set(args: Json, flag: str) -> bool:
    """A flag is a boolean in a JSON body and a string in a form."""
    return args.get(flag) in (True, "1", "true")


def required(args: Json, name: str) -> str:
    if args.get(name) in (None, ""):
        raise SlackError("invalid_arguments", f"missing required field: {name}")
    return str(args[name])
