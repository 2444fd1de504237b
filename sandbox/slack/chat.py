"""The methods that post, edit, delete, react and show a status."""

import re
import time

from .cast import BOT
from .channel import Channel
from .content import TEXT_LIMIT, content_of, metadata_of, split
from .conversations import member_of
from .team import Status, Team
from .wire import Json, SlackError, is_set, omit, pick, present, required


def writable(team: Team, id: str) -> Channel:
    channel = member_of(team, id)
    if channel.archived:
        raise SlackError("is_archived")
    return channel


def post_message(team: Team, args: Json) -> Json:
    channel = writable(team, _destination(team, required(args, "channel")))
    metadata = metadata_of(args)
    fields = pick(args, "thread_ts") | {"metadata": metadata}
    if "thread_ts" in args and is_set(args, "reply_broadcast"):
        fields["subtype"] = "thread_broadcast"
    link_names = is_set(args, "link_names") or args.get("parse") == "full"
    for part in split(content_of(args)):
        post = team.add_post(channel, part | fields, link_names=link_names)
    warning = "invalid_metadata_schema" if "metadata" in args and not metadata else None
    posted = {"channel": channel.id, "ts": post["ts"], "message": omit(post, "channel")}
    return present(posted | {"warning": warning})


def post_ephemeral(team: Team, args: Json) -> Json:
    channel = writable(team, required(args, "channel"))
    user = required(args, "user")
    if user not in channel.members:
        raise SlackError("user_not_in_channel")
    ephemeral = team.add_ephemeral(channel, user, content_of(args) | pick(args, "thread_ts"))
    return {"message_ts": ephemeral["ts"]}


def update(team: Team, args: Json) -> Json:
    """Blocks that are left out go. Metadata that is left out stays, and `{}` removes it."""
    channel, post = _own_post(team, args, refusal="cant_update_message")
    if len(str(args.get("text", "")).encode()) > TEXT_LIMIT:  # Here Slack counts bytes.
        raise SlackError("msg_too_long")
    changes = {"blocks": None} | content_of(args)
    if args.get("metadata") == {}:
        changes["metadata"] = None
    elif metadata := metadata_of(args):
        changes["metadata"] = metadata
    team.edit_message(channel, post, changes)
    return pick(post, "channel", "ts", "text") | {"message": omit(post, "channel")}


def delete(team: Team, args: Json) -> Json:
    channel, post = _own_post(team, args, refusal="cant_delete_message")
    team.delete_message(channel, post)
    return pick(post, "channel", "ts")


def _own_post(team: Team, args: Json, refusal: str) -> tuple[Channel, Json]:
    channel = writable(team, required(args, "channel"))
    post = channel.message(required(args, "ts"))
    if post.get("user") != BOT:
        raise SlackError(refusal)
    return channel, post


def set_status(team: Team, args: Json) -> Json:
    channel, thread = writable(team, required(args, "channel_id")), required(args, "thread_ts")
    if not isinstance(args.get("status"), str):
        raise SlackError("invalid_arguments", "missing required field: status")
    if len(args.get("loading_messages", ())) > 10:
        raise SlackError("invalid_arguments", "no more than 10 loading_messages are allowed")
    if thread not in channel.messages:
        raise SlackError("invalid_thread_ts")
    expires = time.monotonic() + team.status_lifetime
    team.statuses[channel.id, thread] = Status(args["status"], expires)
    return {}


def add_reaction(team: Team, args: Json) -> Json:
    message, reaction = _reaction(team, args)
    if reaction in message.get("reactions", ()):
        raise SlackError("already_reacted")
    message["reactions"] = [*message.get("reactions", ()), reaction]
    return {}


def remove_reaction(team: Team, args: Json) -> Json:
    message, reaction = _reaction(team, args)
    if reaction not in message.get("reactions", ()):
        raise SlackError("no_reaction")
    if others := [each for each in message.pop("reactions") if each != reaction]:
        message["reactions"] = others
    return {}


def _reaction(team: Team, args: Json) -> tuple[Json, Json]:
    message = writable(team, required(args, "channel")).message(required(args, "timestamp"))
    name = required(args, "name")
    if not re.fullmatch(r"[a-z0-9_+'-]+", name):
        raise SlackError("invalid_name")
    return message, {"name": name, "users": [BOT], "count": 1}


def _destination(team: Team, given: str) -> str:
    """Posting alone also takes a person's id or a channel's name."""
    if given in team.channels:
        return given
    if given in team.users:
        return team.dm(given)
    name = given.removeprefix("#")
    return next((each.id for each in team.channels.values() if each.name == name), given)
