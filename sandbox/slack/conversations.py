"""The methods that read channels, and what the bot may see of them."""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_left, bisect_right

from .cast import BOT
from .channel import Channel, Kind, time_of
from .rules import SCOPE_FAMILY
from .team import Team
from .wire import Json, SlackError, is_set, omit, pick, required

KINDS: dict[str, Kind] = {
    "public_channel": "channel",
    "private_channel": "group",
    "im": "im",
    "mpim": "mpim",
}


def visible(team: Team, id: str) -> Channel:
    channel = team.channel(id)
    if channel.kind != "channel" and BOT not in channel.members:
        raise SlackError("channel_not_found")
    return channel


def member_of(team: Team, id: str) -> Channel:
    channel = visible(team, id)
    if BOT not in channel.members:
        raise SlackError("not_in_channel")
    return channel


def info(team: Team, args: Json) -> Json:
    channel = visible(team, required(args, "channel"))
    team.require(f"{SCOPE_FAMILY[channel.kind]}:read")
    return {"channel": _describe(channel)}


def open_dm(team: Team, args: Json) -> Json:
    users = required(args, "users").split(",")
    team.require("mpim:write" if len(users) > 1 else "im:write")
    return {"channel": {"id": team.dm(*users)}}


def joined(team: Team, args: Json) -> Json:
    types = args.get("types", "public_channel").split(",")
    if not KINDS.keys() >= set(types):
        raise SlackError("invalid_types")
    kinds = [KINDS[name] for name in types]
    for kind in kinds:
        team.require(f"{SCOPE_FAMILY[kind]}:read")
    channels = [
        channel
        for channel in team.channels.values()
        if channel.kind in kinds
        and BOT in channel.members
        and not (channel.archived and is_set(args, "exclude_archived"))
    ]
    start = int(_position(args) or 0)
    end = start + _page_size(team, args)
    more = _cursor(str(end) if end < len(channels) else None)
    return {"channels": [_describe(channel) for channel in channels[start:end]]} | more


def history(team: Team, args: Json) -> Json:
    messages = _readable(team, args).history
    start, end = _span(team, args, messages)
    if position := _position(args):
        end = min(end, bisect_right(messages, position, key=time_of))
    return _page(team, args, messages, range(start, end)[::-1])


def replies(team: Team, args: Json) -> Json:
    channel = _readable(team, args)
    parent = channel.messages.get(required(args, "ts"))
    if parent is None:
        raise SlackError("thread_not_found")
    messages = channel.replies.get(parent["ts"], [])
    start, end = _span(team, args, messages)
    if position := _position(args):
        start = max(start, bisect_left(messages, position, key=time_of))
    page = _page(team, args, messages, range(start, end))
    page["messages"].insert(0, shown(parent, args))  # On every page, whatever the span.
    return page


def shown(message: Json, args: Json) -> Json:
    """A stored message as the Web API gives it."""
    message = omit(message, "channel")
    if "metadata" in message and not is_set(args, "include_all_metadata"):
        message["metadata"] = pick(message["metadata"], "event_type")
    return message


def _readable(team: Team, args: Json) -> Channel:
    channel = member_of(team, required(args, "channel"))
    team.require(f"{SCOPE_FAMILY[channel.kind]}:history")
    return channel


def _describe(channel: Channel) -> Json:
    common = {"id": channel.id, "is_im": channel.kind == "im", "is_archived": channel.archived}
    if channel.kind == "im":
        return common | {"user": min(channel.members - {BOT}, default=BOT)}
    return common | {
        "name": channel.name,
        "is_channel": channel.kind != "mpim",
        "is_mpim": channel.kind == "mpim",
        "is_private": channel.kind != "channel",
        "is_member": BOT in channel.members,
    }


def _span(team: Team, args: Json, messages: list[Json]) -> tuple[int, int]:
    """The slice of `messages` that lies between `oldest` and `latest`."""
    after, before = bisect_right, bisect_left
    if is_set(args, "inclusive"):
        after, before = before, after
    start = after(messages, _bound(args, "oldest", "0"), key=time_of)
    end = before(messages, _bound(args, "latest", "inf"), key=time_of)
    if lag := team.faults.history_lag:
        end = min(end, bisect_right(messages, time.time() - lag, key=time_of))
    return start, end


def _bound(args: Json, name: str, default: str) -> float:
    try:
        return float(args.get(name) or default)
    except ValueError:
        raise SlackError(f"invalid_ts_{name}") from None


def _page(team: Team, args: Json, messages: list[Json], indexes: range) -> Json:
    size = _page_size(team, args)
    rest = indexes[size:]
    page = {
        "messages": [shown(messages[at], args) for at in indexes[:size]],
        "has_more": bool(rest),
    }
    return page | _cursor(messages[rest[0]]["ts"]) if rest else page


def _page_size(team: Team, args: Json) -> int:
    limit = str(args.get("limit", 100))
    if not limit.isdecimal():
        raise SlackError("invalid_limit")
    return min(int(limit) or 100, team.page_size)


def _cursor(position: str | None) -> Json:
    cursor = urlsafe_b64encode(f"next:{position}".encode()).decode() if position else ""
    return {"response_metadata": {"next_cursor": cursor}}


def _position(args: Json) -> float | None:
    if not args.get("cursor"):
        return None
    try:
        return float(urlsafe_b64decode(args["cursor"]).removeprefix(b"next:"))
    except ValueError:
        raise SlackError("invalid_cursor") from None
