"""Everything that one person sees of one channel, and perhaps of one thread."""

from typing import TYPE_CHECKING

from .blocks import render
from .composer import BROADCASTS, Tokens, to_typed
from .markup import Json, emoji

if TYPE_CHECKING:
    from ..slack import Slack
    from ..slack.channel import Channel

NEWEST = 200  # How many messages a pane shows.
HOME = "home"  # In an address, in place of a channel.
PICTURES = {"image/gif", "image/jpeg", "image/png", "image/webp"}  # An SVG could hold a script.


def tokens_of(slack: "Slack") -> Tokens:
    people = {f"@{name}": f"@{id}" for id, name in slack.users.items()}
    channels = {f"#{each.name}": f"#{each.id}|{each.name}" for each in slack.channels.values()}
    return BROADCASTS | people | channels


class View:
    """An id that names nothing falls back to the first person, or to their first channel."""

    def __init__(self, slack: "Slack", user: str, channel: str, thread: str) -> None:
        self._slack = slack
        self._people = {id: name for id, name in slack.users.items() if id != slack.bot_user}
        self._user = user if user in self._people else next(iter(self._people))
        slack.dm(self._user)  # Anyone in a team can write to its apps.
        self._joined = {
            id: each for id, each in slack.channels.items() if self._user in each.members
        }
        self._channel = self._joined.get(channel) or next(iter(self._joined.values()))
        self._at_home = channel == HOME
        self._parent = self._channel.messages.get(thread)
        self._names = slack.users | {id: each.name for id, each in slack.channels.items()}
        self._tokens = tokens_of(slack)

    def describe(self) -> Json:
        slack = self._slack
        return {
            "people": self._people,
            "bot": slack.users[slack.bot_user],
            "connected": slack.connected,
            "channel": self._summary(self._channel),
            "channels": [self._summary(channel) for channel in self._joined.values()],
            "messages": self._pane(self._channel.history, None),
            "thread": self._parent and self._thread(self._parent),
            "home": self._home() if self._at_home else None,
            "modal": self._modal(),
            "switches": {label: switch.get() for label, switch in slack.switches.items()},
            "actions": list(slack.actions),
        }

    def _home(self) -> Json:
        view = self._slack.home(self._user)
        return {"body": render(view, self._names) if view else []}

    def _modal(self) -> Json | None:
        view = self._slack.modal(self._user)
        if view is None:
            return None
        labels = {name: view[name]["text"] for name in ("title", "submit", "close") if name in view}
        return labels | {"id": view["id"], "body": render(view, self._names)}

    def _summary(self, channel: "Channel") -> Json:
        others = sorted(self._name(member) for member in channel.members - {self._user})
        direct = channel.kind in ("im", "mpim")
        return {
            "id": channel.id,
            "kind": channel.kind,
            "direct": direct,
            "title": ", ".join(others) if direct else channel.name,
            "members": sorted(map(self._name, channel.members)),
            "count": len(channel.history),
        }

    def _thread(self, parent: Json) -> Json:
        replies = self._pane(self._channel.replies.get(parent["ts"], []), parent["ts"])
        return {"ts": parent["ts"], "messages": [self._message(parent), *replies]}

    def _pane(self, messages: list[Json], thread: str | None) -> list[Json]:
        here = (self._user, self._channel.id, thread)
        private = [
            self._message(each | {"user": self._slack.bot_user}) | {"ephemeral": True}
            for each in self._slack.ephemerals[-NEWEST:]
            if (each["user"], each["channel"], each.get("thread_ts")) == here
        ]
        public = [self._message(each) for each in messages[-NEWEST:]]
        return sorted(public + private, key=lambda message: float(message["ts"]))

    def _message(self, message: Json) -> Json:
        author = message.get("user", "")
        replies = self._channel.replies.get(message["ts"], [])
        status = self._slack.thread_status(self._channel.id, message["ts"])
        mine = author == self._user
        return {
            "ts": message["ts"],
            "author": self._name(author),
            "app": author == self._slack.bot_user,
            "deleted": message.get("subtype") == "tombstone",
            "edited": "edited" in message and "blocks" not in message,
            "draft": to_typed(message.get("text", ""), self._tokens) if mine else None,
            "body": render(message, self._names),
            "files": [self._file(each) for each in message.get("files", ())],
            "status": status and f"{self._name(self._slack.bot_user)} {status}",
            "reactions": {
                each["name"]: emoji(each["name"]) for each in message.get("reactions", ())
            },
            "replies": len(replies),
            "repliers": list(dict.fromkeys(self._name(reply.get("user", "")) for reply in replies)),
            "latestReply": message.get("latest_reply"),
        }

    def _file(self, shown: Json) -> Json:
        """People see the file itself, even where the app is given only a stub."""
        file = self._slack.files.get(shown.get("id", ""))
        if file is None:
            return {"id": "", "title": shown.get("name", "File"), "size": 0, "picture": False}
        return {
            "id": shown["id"],
            "title": file.title or file.name,
            "size": len(file.content or b""),
            "picture": file.mimetype in PICTURES,
        }

    def _name(self, user: str) -> str:
        return self._slack.users.get(user, user)
