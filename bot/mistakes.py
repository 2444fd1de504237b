"""What is wrong with a settings file, in one line that has the key and the cure."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from tomllib import TOMLDecodeError
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

_SECRET = re.compile(r"(.*_)?(token|routing_key|deadman_url)", re.I)
_SHAPES = {"string_type": "text, in quotes", "list_type": "a list, in [brackets]"}


def in_syntax(error: TOMLDecodeError, text: str) -> str:
    """The line's key is named and its value is not, because that may be a secret."""
    if "twice" in str(error) or "overwrite" in str(error):
        return f"{error}: it is set earlier in the file, so keep one"
    lines, place = text.rstrip().split("\n"), re.search(r"line (\d+), column (\d+)", str(error))
    line = lines[min(int(place[1]), len(lines)) - 1] if place else lines[-1]
    if place and not (there := line[int(place[2]) - 1 :][:1]).isascii():  # As from a pasted page.
        name = unicodedata.name(there, "special character").lower()
        return f"{error}: there is a {name}, so type that again with plain quotes and spaces"
    if key := re.match(r"\s*([\w.-]+)\s*=", line):
        cure = 'put text in plain quotes, as in "5m" or "#oncall", and true and false in lower case'
        return f"{key[1]}: {error}: {cure}"
    return f'{error}: a line looks like key = "value", or like [table]'


def in_values(errors: ValidationError, model: type[BaseModel]) -> str:
    # A misspelt key is also a missing one, and the misspelling is the more useful to hear of.
    error = min(errors.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [step for step in error["loc"] if isinstance(step, str) and step != "[key]"]
    key = ".".join(place)
    match error["type"]:
        case "missing" | "too_short":
            return f"{key} is missing: add it, or run `wakeline init`"
        case "extra_forbidden":
            return f"{key} is not a setting: {_instead(place, dict(_tables(model, ())))}"
        case "model_type" | "dict_type":
            return f"{key} should be a table, under a heading like [slack] or [agents.main]"
        case kind if kind in _SHAPES:
            return f"{key} should be {_SHAPES[kind]}"
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{key}: {problem}" if key else problem


def _instead(place: list[str], tables: dict[tuple[str, ...], list[str]]) -> str:
    *heading, key = place
    if _SECRET.fullmatch(key):
        return "secrets go in secrets.env, beside this file"
    if homes := [f"[{'.'.join(name)}]" for name, keys in tables.items() if name and key in keys]:
        return f"move it under {' or '.join(homes)}"
    known = next(
        keys
        for name, keys in tables.items()
        if len(name) == len(heading)
        and all(ours in ("NAME", theirs) for ours, theirs in zip(name, heading, strict=True))
    )
    nearest = difflib.get_close_matches(key.lower(), known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"use one of {', '.join(known)}"


def _tables(kind: Any, name: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each table's heading, with its keys."""
    if isinstance(kind, UnionType):  # A table that may be left out.
        yield from _tables(get_args(kind)[0], name)
    elif get_origin(kind) is dict:
        yield from _tables(get_args(kind)[1], (*name, "NAME"))
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        yield name, list(kind.model_fields)
        for key, field in kind.model_fields.items():
            yield from _tables(field.annotation, (*name, key))
