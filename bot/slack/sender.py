"""Slack as the outbox's destination."""

import asyncio
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from ...comms.body import Body, code
from ...comms.pacing import Pace
from ...comms.policy import PostingPolicy
from ...comms.posting import CallFailed
from ...queue.outbox import Content, Part, Post
from ..masking import Mask
from ..shelf import discard
from . import render
from .team import Team
from .web import Web

MARKER_TYPE = "wakeline_post"
CLOCK_SKEW = 600.0  # How far this machine's clock may be from Slack's, when searching by time.


class SlackDestination:
    def __init__(self, web: Web, team: Team, mask: Mask, policy: PostingPolicy) -> None:
        self._web = web
        self._team = team
        self._mask = mask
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
        return render.render(masked)[
            : 1 if post.edits else None
        ]  # An edit has one message to fill.

    def plainer(self, content: Content) -> list[Content]:
        if "copy" in content:
            name = code(Path(content["copy"]).name)
            return render.render(Body(f"I could not share {name}. `!why` tells what went wrong."))
        return [] if "delete" in content else render.plainer(content)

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
        if "file" in part.content or "copy" in part.content:
            await self._upload(where, part)
            return None  # The share comes later, if it comes.
        said = {name: part.content[name] for name in ("text", "blocks") if name in part.content}
        if part.ref:
            channel, ts = part.ref.split(":")
            await self._web.call(
                "chat.update" if said else "chat.delete", channel=channel, ts=ts, **said
            )
            return part.ref
        sent = await self._web.call(
            "chat.postMessage",
            **where,
            **{name: value for name, value in said.items() if value},
            metadata={"event_type": MARKER_TYPE, "event_payload": {"marker": part.marker}},
            unfurl_links=False,  # A preview would fetch whatever address an agent wrote.
            unfurl_media=False,
        )
        return f"{sent['channel']}:{sent['ts']}"

    async def find(self, post: Post, part: Part) -> str | None:
        try:
            ref = await self._search(post.channel, post.thread, part)
        except CallFailed as failure:
            if str(failure) != "thread_not_found":
                raise
            # A reply to a message that is gone can land at the top level.
            ref = await self._search(post.channel, "", part)
        if ref and "copy" in part.content:
            await asyncio.to_thread(discard, Path(part.content["copy"]).parent)
        return ref

    async def _upload(self, where: dict[str, Any], part: Part) -> None:
        try:
            await self._web.call("files.upload_v2", **where, **await asyncio.to_thread(_file, part))
        except OSError as error:
            raise CallFailed("content", f"its copy cannot be read: {error.strerror}") from error
        except CallFailed as failure:
            if failure.transient:
                raise
            raise CallFailed("content", str(failure)) from failure  # Messages may still get there.

    async def _search(self, channel: str, thread: str, part: Part) -> str | None:
        channel = self._team.address(channel)
        oldest = f"{part.sent_at - CLOCK_SKEW:.6f}"
        async for each in self._web.messages(
            channel, thread, oldest=oldest, include_all_metadata=True
        ):
            marker = each.get("metadata", {}).get("event_payload", {}).get("marker")
            titles = " ".join(file.get("title") or "" for file in each.get("files", ()))
            if each.get("user") == self._team.bot and (
                marker == part.marker or _tag(part) in titles
            ):
                return f"{channel}:{each['ts']}"
        return None


def _file(part: Part) -> dict[str, Any]:
    if "copy" in part.content:
        copy = Path(part.content["copy"])
        name, content = copy.name, copy.read_bytes()
    else:
        name, content = "answer.md", part.content["file"].encode(errors="replace")
    return {"filename": name, "title": f"{name} · {_tag(part)}", "content": content}


def _tag(part: Part) -> str:
    """An upload takes no metadata, so its marker goes in its title."""
    return part.marker[:12]
