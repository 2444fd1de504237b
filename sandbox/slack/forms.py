"""Filling in a modal, with the checks that Slack's client makes before it sends anything."""

from collections.abc import Mapping, Sequence

from .blocks import INPUT_LIMIT, initial_options
from .wire import Json

Entry = str | Sequence[str] | None  # Text, or the values of the chosen options.
Errors = dict[str, str]  # What shows under an input, by `block_id`.


def inputs_of(view: Json) -> dict[str, Json]:
    return {block["block_id"]: block for block in view["blocks"] if block["type"] == "input"}


def fill(view: Json, entries: Mapping[str, Entry]) -> tuple[Json, Errors]:
    """A view's `state.values`, and what is wrong with them. An input left out stays as it began."""
    inputs = inputs_of(view)
    if unknown := entries.keys() - inputs.keys():
        raise LookupError(f"The modal has no input {min(unknown)!r}. It has {list(inputs)}.")
    values, errors = {}, {}
    for id, block in inputs.items():
        element = block["element"]
        field, answer = _answer(element, entries.get(id, _initial(element)))
        values[id] = {element["action_id"]: {"type": element["type"], field: answer}}
        if error := _error(block, answer):
            errors[id] = error
    return values, errors


def _initial(element: Json) -> Entry:
    return element.get("initial_value") or [each["value"] for each in initial_options(element)]


def _answer(element: Json, entry: Entry) -> tuple[str, object]:
    given = [entry] if isinstance(entry, str) else list(entry or ())
    if element["type"] != "checkboxes" and len(given) > 1:
        raise ValueError(f"A {element['type']} element takes one value, not {given}.")
    if element["type"] == "plain_text_input":
        return "value", "".join(given) or None
    options = {option["value"]: option for option in element["options"]}
    if unknown := set(given) - options.keys():
        raise LookupError(f"The input has no option {min(unknown)!r}. It has {list(options)}.")
    chosen = [option for value, option in options.items() if value in given]
    if element["type"] == "checkboxes":
        return "selected_options", chosen
    return "selected_option", chosen[0] if chosen else None


def _error(block: Json, answer: object) -> str | None:
    if not (answer.strip() if isinstance(answer, str) else answer):
        return None if block.get("optional") else "Please complete this required field."
    least = block["element"].get("min_length", 0)
    most = block["element"].get("max_length", INPUT_LIMIT)
    if isinstance(answer, str) and not least <= len(answer) <= most:
        return f"Please enter {max(least, 1)} to {most} characters."
    return None
