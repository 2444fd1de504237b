"""Slack as the outbox's destination."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...comms.body import Body, code
from ...comms.pacing import Pace
from ...comms.policy import PostingPolicy
from ...comms.posting import CallFailed
from ...queue.outbox import Content, Part, Post
from ..masking import Mask
from ..shelf import Shelf
from . import render
from .team import Team
from .web import Web

MARKER_TYPE = "wakeline_post"
CLOCK_SKEW = 600.0  # How far this machine's clock may be from Slack's, when searching by time.


class SlackDestination:
    def __init__(
        self, web: Web, team: Team, mask: Mask, shelf: Shelf, policy: PostingPolicy
    ) -> None:
        self._web = web
        self._team = team
        self._mask = mask
        self._shelf = shelf
        # Slack allows a channel about one post a second, and a short burst.
        self._channels: defaultdict[str, Pace] = defaultdict(
            lambda: Pace(policy.burst, policy.burst / policy.speed)
        )

    def render(self, post: Post) -> list[Content]:
        if post.edits and not post.body["text"]:
            return [{"delete": True}]
        masked = Body.restored(self._mask.within(post.body))
        if masked.file:
            return [*(render.render(masked) if masked.text else ()), {"copy": post.body["file"]}]
        contents = render.render(masked)
        return contents[:1] if post.edits else contents  # An edit has one message to fill.

    def plainer(self, content: Content) -> list[Content]:
        if "copy" in content:
            name = code(Path(content["copy"]).name)
            return render.render(Body(f"I could not share {name}. `!why` tells what went wrong."))
        return [] if "delete" in content or "copies_of" in content else render.plainer(content)

    def reserve(self, post: Post) -> float:
        if not self._team.ready.is_set():
            return 1.0
        if post.edits:
            return self._web.paces["chat.update"].wait(time.monotonic())
        now, channel = time.monotonic(), self._channels[self._team.address(post.channel)]
        if not (wait := max(channel.wait(now), self._web.paces["chat.postMessage"].wait(now))):
            channel.spend(now)
        return wait

    async def send(self, post: Post, part: Part) -> str | None:
        channel = self._team.address(post.channel)
        where: dict[str, Any] = {"channel": channel, "thread_ts": post.thread or None}
        if "copies_of" in part.content:
            return await self._retract(post, part)
        if "file" in part.content or "copy" in part.content:
            await self._upload(where, part)
            return None  # The share comes later, if it comes.
        said = {name: part.content[name] for name in ("text", "blocks") if name in part.content}
        if part.ref:
            channel, ts = part.ref.split(":")
            method = "chat.update" if said else "chat.delete"
            await self._web.call(method, channel=channel, ts=ts, **said)
            return part.ref
        marks = {"marker": part.marker}
        if post.kind == "page" and post.key:
            marks["key"] = post.key
        sent = await self._web.call(
            "chat.postMessage",
            **where,
            **{name: value for name, value in said.items() if value},
            metadata={"event_type": MARKER_TYPE, "event_payload": marks},
            unfurl_links=False,  # A preview would fetch whatever address an agent wrote.
            unfurl_media=False,
        )
        return f"{sent['channel']}:{sent['ts']}"

    async def find(self, post: Post, part: Part) -> str | None:
        ref = await anext(self._copies(post, part.marker, part.sent_at), None)
        if ref and "copy" in part.content:
            await self._shelf.drop(part.content["copy"])
        return ref

    async def _retract(self, post: Post, part: Part) -> str:
        copies = self._copies(post, part.content["copies_of"], part.content["since"])
        for ref in [each async for each in copies if each != part.content["but"]]:
            channel, ts = ref.split(":")
            await self._web.call("chat.delete", channel=channel, ts=ts)
        return f"retracted:{part.marker}"

    async def _upload(self, where: dict[str, Any], part: Part) -> None:
        if key := part.content.get("copy"):
            name, content = Path(key).name, b"".join([x async for x in self._shelf.pieces(key)])
        else:
            name, content = "answer.md", part.content["file"].encode(errors="replace")
        if not content:
            raise CallFailed("content", "its copy is gone")
        title = f"{name} · {_tag(part.marker)}"
        try:
            await self._web.call(
                "files.upload_v2", **where, filename=name, title=title, content=content
            )
        except CallFailed as failure:
            if failure.transient:
                raise
            raise CallFailed("content", str(failure)) from failure  # Messages may still get there.

    async def _copies(self, post: Post, marker: str, since: float) -> AsyncIterator[str]:
        """The ref of each message of the bot's that has this marker."""
        channel, oldest = self._team.address(post.channel), f"{since - CLOCK_SKEW:.6f}"
        found = self._web.messages(channel, post.thread, oldest=oldest, include_all_metadata=True)
        try:
            async for each in found:
                if each.get("user") == self._team.bot and _carries(each, marker):
                    yield f"{channel}:{each['ts']}"
        except CallFailed as failure:
            if str(failure) != "thread_not_found":
                raise
            # A reply to a message that is gone can land at the top level.
            async for ref in self._copies(replace(post, thread=""), marker, since):
                yield ref


def _carries(message: dict[str, Any], marker: str) -> bool:
    """A page is also found by the start of its key."""
    marks = message.get("metadata", {}).get("event_payload", {}).values()
    titles = " ".join(file.get("title") or "" for file in message.get("files", ()))
    return any(str(each).startswith(marker) for each in marks) or _tag(marker) in titles


def _tag(marker: str) -> str:
    """An upload takes no metadata, so its marker goes in its title."""
    return marker[:12]
