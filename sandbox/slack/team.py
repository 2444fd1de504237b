"""The team's state, and the events that each change of it sends to the app."""

import mimetypes
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass

from .activity import Activity
from .cast import APP, BOT, BOT_ID, NAMES, TEAM, first_channels
from .channel import Channel, Kind
from .faults import Faults
from .reading import notified
from .rules import SCOPE_FAMILY, Rules
from .sockets import Sockets
from .wire import Json, SlackError, new_id, omit, present


@dataclass
class File:
    name: str
    mimetype: str
    user: str
    title: str = ""
    content: bytes | None = None  # None until it is uploaded.
    completed: bool = False


@dataclass
class Trigger:
    """The right to open one modal for the person who has just acted."""

    user: str
    expires: float  # By `monotonic`.
    exchanged: bool = False


@dataclass(frozen=True)
class Status:
    text: str
    expires: float  # By `monotonic`.


Place = tuple[str | None, str | None]  # A channel and a thread, of which None means any.

# A deleted message that has replies keeps these fields, and gains those.
_KEPT = ("type", "ts", "channel", "thread_ts", "reply_count", "latest_reply")
_TOMBSTONE = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}


class Team(Rules):
    bot_user = BOT

    def __init__(self) -> None:
        super().__init__()
        self.url = ""
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(12)}"
        self.app_token = f"xapp-sandbox-{secrets.token_hex(12)}"
        self.users = dict(NAMES)
        self.channels = {channel.id: channel for channel in first_channels()}
        self.ephemerals: list[Json] = []  # The `user` of each is its only reader.
        self.files: dict[str, File] = {}
        self.triggers: dict[str, Trigger] = {}
        self.modals: dict[str, Json] = {}  # By user, as are the Home tabs.
        self.homes: dict[str, Json] = {}
        self.statuses: dict[Place, Status] = {}
        self.pings: list[str] = []
        self.activity = Activity()
        self.sockets = Sockets(self, self.activity)
        self.faults = Faults(self.sockets)
        self._posts: defaultdict[Place, dict[str, Json]] = defaultdict(dict)
        self._last_microsecond = 0

    def channel(self, id: str) -> Channel:
        if id not in self.channels:
            raise SlackError("channel_not_found")
        return self.channels[id]

    def add_channel(
        self, name: str, kind: Kind = "channel", members: set[str] | None = None
    ) -> str:
        """Make a channel, of everyone unless told whom, and return its id."""
        id = new_id("D" if kind == "im" else "C")
        self.channels[id] = Channel(id, name, kind, members or set(self.users))
        self.activity.changed()
        return id

    def dm(self, *users: str) -> str:
        """The id of the bot's direct conversation with these people, opened if need be."""
        if not self.users.keys() >= set(users):
            raise SlackError("user_not_found")
        members = {BOT, *users}
        kind: Kind = "mpim" if len(members) > 2 else "im"
        for channel in self.channels.values():
            if (channel.kind, channel.members) == (kind, members):
                return channel.id
        return self.add_channel("", kind, members)

    def posts(self, channel: str | None = None, thread: str | None = None) -> list[Json]:
        """The bot's messages in order, as they read now. None means any."""
        return list(self._posts.get((channel, thread), {}).values())

    def thread_status(self, channel: str, thread: str) -> str | None:
        status = self.statuses.get((channel, thread))
        return status.text if status and status.text and status.expires > time.monotonic() else None

    def add_file(self, name: str, user: str, mimetype: str | None = None) -> str:
        """Begin a file, of the type that its name suggests unless told, and return its id."""
        id = new_id("F")
        mimetype = mimetype or mimetypes.guess_type(name)[0] or "application/octet-stream"
        self.files[id] = File(name, mimetype, user)
        return id

    def next_ts(self) -> str:
        self._last_microsecond = max(time.time_ns() // 1000, self._last_microsecond + 1)
        return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))

    def add_message(self, channel: Channel, fields: Json) -> Json:
        base = {"type": "message", "ts": self.next_ts(), "team": TEAM, "channel": channel.id}
        message = present(base | fields)
        parent = channel.add(message)
        self._announce(channel, message)
        self._announce_mention(channel, message)
        if parent:
            self.change_message(channel, parent, parent.copy())
        return message

    def add_post(self, channel: Channel, fields: Json, *, link_names: bool = False) -> Json:
        post = self.add_message(channel, {"user": BOT, "bot_id": BOT_ID, "app_id": APP} | fields)
        self.pings += notified(post, link_names=link_names)
        self.statuses.pop((channel.id, post.get("thread_ts")), None)
        for place in _places(post):
            self._posts[place][post["ts"]] = post
        return post

    def add_ephemeral(self, channel: Channel, user: str, fields: Json) -> Json:
        ephemeral = present({"ts": self.next_ts(), "channel": channel.id, "user": user} | fields)
        self.ephemerals.append(ephemeral)
        self.activity.changed()
        return ephemeral

    def change_message(self, channel: Channel, message: Json, changes: Json) -> None:
        """Apply `changes`, of which None removes a field."""
        previous = omit(message, "channel")
        changed = present(message | changes)
        message.clear()
        message.update(changed)
        self._announce_hidden(
            channel, "message_changed", message=omit(message, "channel"), previous_message=previous
        )

    def edit_message(self, channel: Channel, message: Json, changes: Json) -> None:
        edited = {"user": message["user"], "ts": self.next_ts()}
        self.change_message(channel, message, changes | {"edited": edited})
        self._announce_mention(channel, message)

    def delete_message(self, channel: Channel, message: Json) -> None:
        for place in _places(message):
            self._posts.get(place, {}).pop(message["ts"], None)
        if "reply_count" in message:
            self.change_message(channel, message, omit(dict.fromkeys(message), *_KEPT) | _TOMBSTONE)
            return
        channel.remove(message)
        previous = omit(message, "channel")
        self._announce_hidden(
            channel, "message_deleted", deleted_ts=message["ts"], previous_message=previous
        )

    def _announce_hidden(self, channel: Channel, subtype: str, **fields: object) -> None:
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": self.next_ts()}
        self._announce(channel, event | fields)

    def _announce(self, channel: Channel, event: Json) -> None:
        family, typed = SCOPE_FAMILY[channel.kind], event | {"channel_type": channel.kind}
        self._publish(channel, f"message.{family}", f"{family}:history", typed)
        self.activity.changed()

    def _announce_mention(self, channel: Channel, message: Json) -> None:
        if channel.kind != "im" and f"<@{BOT}>" in message.get("text", ""):
            mention = message | {"type": "app_mention"}
            self._publish(channel, "app_mention", "app_mentions:read", mention)

    def _publish(self, channel: Channel, name: str, scope: str, event: Json) -> None:
        if BOT in channel.members and name in self.events and scope in self.scopes:
            self.sockets.publish(callback(event | {"channel": channel.id, "event_ts": event["ts"]}))


def _places(post: Json) -> set[Place]:
    threads = (None, post.get("thread_ts"))
    return {(channel, thread) for channel in (None, post["channel"]) for thread in threads}


def callback(event: Json) -> Json:
    """The payload that carries an event."""
    return {
        "type": "event_callback",
        "team_id": TEAM,
        "api_app_id": APP,
        "event_id": new_id("Ev"),
        "event_time": int(time.time()),
        "authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True}],
        "is_ext_shared_channel": False,
        "event": event,
    }
