"""One channel's messages, kept in order so that no write has to scan them."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from typing import Literal

from .wire import Json, SlackError

Kind = Literal["channel", "group", "im", "mpim"]  # An event's `channel_type`; a group is private.


def time_of(message: Json) -> float:
    return float(message["ts"])


@dataclass
class Channel:
    id: str
    name: str
    kind: Kind
    members: set[str]
    archived: bool = False
    messages: dict[str, Json] = field(default_factory=dict)
    history: list[Json] = field(default_factory=list)
    replies: dict[str, list[Json]] = field(default_factory=dict)

    def message(self, ts: str) -> Json:
        if ts not in self.messages:
            raise SlackError("message_not_found")
        return self.messages[ts]

    def add(self, message: Json) -> Json | None:
        """Store a message, and return its parent if it is a reply."""
        # A reply to a message that is gone lands at top level; one to a reply joins its thread.
        if target := self.messages.get(message.pop("thread_ts", "")):
            message["thread_ts"] = target.get("thread_ts", target["ts"])
        self.messages[message["ts"]] = message
        for listing in self._listings(message):
            insort(listing, message, key=time_of)
        return self._recount(message)

    def remove(self, message: Json) -> None:
        del self.messages[message["ts"]]
        for listing in self._listings(message):
            del listing[bisect_left(listing, time_of(message), key=time_of)]
        self._recount(message)

    def _listings(self, message: Json) -> list[list[Json]]:
        if "thread_ts" not in message:
            return [self.history]
        thread = self.replies.setdefault(message["thread_ts"], [])
        return [thread, self.history] if message.get("subtype") == "thread_broadcast" else [thread]

    def _recount(self, reply: Json) -> Json | None:
        if "thread_ts" not in reply:
            return None
        parent = self.messages[reply["thread_ts"]]
        if replies := self.replies[parent["ts"]]:
            latest = replies[-1]["ts"]
            parent.update(thread_ts=parent["ts"], reply_count=len(replies), latest_reply=latest)
        else:
            del parent["thread_ts"], parent["reply_count"], parent["latest_reply"]
        return parent
