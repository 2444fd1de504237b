"""Slack's messages and message events, checked and brought to one shape."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from ...queue.database import well_formed
from . import markup

# Slack cuts a message at 40,000 characters, and escaping makes one character up to five.
LONGEST_TEXT = 200_000
PEOPLES_SUBTYPES = (None, "thread_broadcast", "file_share", "me_message")

Timestamp = Annotated[str, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,6}$")]
Id = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,64}$")]  # With \w, this takes 6 MB.
Text = Annotated[str, AfterValidator(well_formed), Field(max_length=LONGEST_TEXT)]


class Edit(BaseModel):
    ts: Timestamp


class File(BaseModel):
    id: Id
    name: str | None = None


class WithFiles(BaseModel):
    files: list[File] | None = None


class Shape(WithFiles):
    ts: Timestamp
    thread_ts: Timestamp | None = None
    user: Id | None = None
    subtype: str | None = None
    text: Text | None = None
    client_msg_id: Id | None = None
    edited: Edit | None = None
    attachments: list[dict[str, Any]] | None = None


class Envelope(BaseModel):
    channel: Id
    ts: Timestamp
    subtype: str | None = None
    deleted_ts: Timestamp | None = None
    message: dict[str, Any] | None = None
    previous_message: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Heard:
    channel: str
    ts: str
    thread: str = ""  # Of a reply; "" at the top level.
    user: str | None = None
    text: str = ""
    client_id: str | None = None
    enclosed: tuple[str, ...] = ()
    files: tuple[File, ...] = ()
    edited_at: float = 0.0
    deleted: bool = False

    @property
    def key(self) -> str:
        return f"{self.channel}:{self.ts}"

    @property
    def direct(self) -> bool:
        return is_direct(self.channel)


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def from_message(channel: str, message: dict[str, Any], edited_at: float = 0.0) -> Heard | None:
    """None for what nobody wrote, such as a join. Raises ValidationError if it is malformed."""
    shape = Shape.model_validate(message)
    if shape.subtype == "tombstone":  # What a deleted message with replies becomes.
        return Heard(channel=channel, ts=shape.ts, deleted=True)
    if shape.subtype not in (*PEOPLES_SUBTYPES, "bot_message"):
        return None
    shared = [each for each in shape.attachments or () if each.get("is_share")]
    attached = [each for each in shape.attachments or () if not each.get("is_share")]
    holders = (shape, *map(WithFiles.model_validate, shared))
    return Heard(
        channel=channel,
        ts=shape.ts,
        thread="" if shape.thread_ts in (None, shape.ts) else str(shape.thread_ts),
        user=shape.user,
        text=markup.content(message | {"attachments": attached}).strip(),
        files=tuple(file for each in holders for file in each.files or ()),
        client_id=shape.client_msg_id,
        enclosed=tuple(markup.content({"attachments": [each]}) for each in shared),
        edited_at=float(shape.edited.ts) if shape.edited else edited_at,
    )


def from_event(event: dict[str, Any]) -> Heard | None:
    """None for an event that is no news of a message. Raises ValidationError if it is malformed."""
    if event.get("type") not in ("message", "app_mention"):
        return None
    outer = Envelope.model_validate(event)
    previous = outer.previous_message or {}
    if outer.subtype == "message_deleted" and outer.deleted_ts:
        user = str(previous.get("user"))
        return Heard(channel=outer.channel, ts=outer.deleted_ts, user=user, deleted=True)
    if outer.subtype == "message_changed" and outer.message:
        # It also fires for link previews, and for a parent that gains a reply.
        changed = outer.message.get("text") != previous.get("text")
        return from_message(outer.channel, outer.message, float(outer.ts)) if changed else None
    return from_message(outer.channel, event)


def problem(error: ValidationError) -> str:
    """What is wrong with an event, without any of its text."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
