"""A modal's input block as form controls, which are named by its `block_id`."""

from collections.abc import Callable

from .markup import Json, Node, element

_CHOICES = {"checkboxes": "checkbox", "radio_buttons": "radio"}


def field(block: Json, render: Callable[[Json], Node]) -> Node:
    control, name = block["element"], block["block_id"]
    title = [render(block["label"])]
    if block.get("optional"):
        title.append(element("small", [" (optional)"]))
    if control["type"] in _CHOICES:
        choices = [_choice(control, name, option, render) for option in control["options"]]
        tag, inside = "fieldset", [element("legend", title), *choices]
    else:
        label = element("label", [element("strong", title), _text_box(control, name)])
        tag, inside = "div", [label]
    if "hint" in block:
        inside.append(element("small", [render(block["hint"])]))
    return element(tag, inside, class_="field", **{"data-block": name})


def _text_box(control: Json, name: str) -> Node:
    text = control.get("initial_value", "")
    placeholder = control.get("placeholder", {}).get("text", "")
    if control.get("multiline"):
        return element("textarea", [text], name=name, placeholder=placeholder)
    return element("input", type="text", value=text, name=name, placeholder=placeholder)


def _choice(control: Json, name: str, option: Json, render: Callable[[Json], Node]) -> Node:
    initial = control.get("initial_options", [control.get("initial_option")])
    state = {"checked": ""} if option in initial else {}
    box = element(
        "input", type=_CHOICES[control["type"]], name=name, value=option["value"], **state
    )
    words = [render(option["text"])]
    if "description" in option:
        words.append(element("small", [render(option["description"])]))
    return element("label", [box, element("div", words)], class_="choice")
