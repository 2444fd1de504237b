"""The methods that show a person a modal or the Home tab."""

import json
import secrets
import time

from .blocks import HOME, MODAL, check_labels, check_strings, listed, stored
from .cast import APP, BOT_ID, TEAM
from .team import Team
from .wire import Json, SlackError, new_id, pick, required

VIEW_LIMIT = 250_000  # Bytes.


def open_modal(team: Team, args: Json) -> Json:
    view = _view_of(args, "modal")
    trigger = team.triggers.get(required(args, "trigger_id"))
    if trigger is None:
        raise SlackError("invalid_trigger_id")
    if trigger.exchanged:
        raise SlackError("exchanged_trigger_id")
    if trigger.expires <= time.monotonic():
        raise SlackError("expired_trigger_id")
    trigger.exchanged = True
    team.modals[trigger.user] = view
    return {"view": view}


def publish_home(team: Team, args: Json) -> Json:
    view, user = _view_of(args, "home"), required(args, "user_id")
    if user not in team.users:
        raise SlackError("invalid_arguments", "user_id names nobody")
    current = team.homes.get(user, {})
    if "hash" in args and args["hash"] != current.get("hash"):
        raise SlackError("hash_conflict")
    team.homes[user] = view | pick(current, "id", "root_view_id")
    return {"view": team.homes[user]}


def _view_of(args: Json, type: str) -> Json:
    view = args.get("view")
    if not isinstance(view, dict) or view.get("type") != type:
        raise SlackError("invalid_arguments", f"view must be an object of type {type}")
    if len(json.dumps(view, ensure_ascii=False).encode()) > VIEW_LIMIT:
        raise SlackError("view_too_large")
    try:
        blocks = stored(listed(view.get("blocks")), MODAL if type == "modal" else HOME)
        check_labels(view, title=24, submit=24, close=24)
        check_strings(view, least=0, callback_id=255, private_metadata=3_000)
    except SlackError as error:  # Views have one code for whatever breaks their schema.
        raise SlackError("invalid_arguments", *error.reasons) from None
    _check_frame(view)
    id = new_id("V")
    defaults = {"callback_id": "", "private_metadata": "", "notify_on_close": False}
    owner = {"team_id": TEAM, "app_id": APP, "bot_id": BOT_ID}
    identity = {"id": id, "root_view_id": id, "hash": secrets.token_hex(8)}
    return defaults | view | owner | identity | {"blocks": blocks, "state": {"values": {}}}


def _check_frame(view: Json) -> None:
    if view["type"] == "home" and pick(view, "submit", "close"):
        raise SlackError("invalid_arguments", "a Home tab has no submit or close")
    if view["type"] == "modal" and "title" not in view:
        raise SlackError("invalid_arguments", "missing required field: title")
    if "submit" not in view and any(block["type"] == "input" for block in view["blocks"]):
        raise SlackError("invalid_arguments", "a modal with an input block must define submit")
