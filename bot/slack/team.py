"""The Slack team: who the bot is there, its channels, and the names behind ids."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from ...comms.loops import Bell, Supervisor
from ...comms.posting import CallFailed
from ...queue import facts, outbox
from ...queue.store import Store
from ..paths import UserError
from ..settings import Settings
from . import markup
from .web import Web

LOOKUP_PATIENCE = 2.0  # An id in a prompt is better than a prompt that waits for a name.
_NO_DM = ("user_not_found", "user_not_visible", "user_disabled", "cannot_dm_bot")


class Team:
    def __init__(self, web: Web, store: Store, settings: Settings) -> None:
        self.ready = asyncio.Event()  # Slack has been reached, and all of the below is known.
        self.bot = ""
        self.first_start = 0.0
        self.allowed = settings.slack.allow
        self.first_person = next(iter(settings.slack.allow), "")
        self.home = ""  # The first person's DM.
        self.operator = settings.node.owner or self.first_person  # Who sits at this machine.
        self.operators_dm = ""
        self.channels: set[str] = set()  # Those that the bot is in.
        self.listed_at = 0.0  # By Slack's clock.
        self.bots: set[str] = set()
        self.zones: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self._url = ""
        self._addresses: dict[str, str] = {}
        self._found: dict[str, str] = {}  # So a channel that is renamed keeps its agent.
        self._web = web
        self._store = store
        self._settings = settings

    def allows(self, user: str | None) -> bool:
        """The one access check: for messages, commands, taps and catch-up alike."""
        return user != self.bot and user in self.allowed

    def name(self, key: str) -> str:
        return self.names.get(key, key)

    def readable(self, text: str) -> str:
        """Wire text as people see it, with the names that are known."""
        return markup.readable(text, self.names)

    def channel_id(self, wanted: str) -> str | None:
        """Of a channel that the bot is in, as the settings name it."""
        name = wanted.removeprefix("#")
        if wanted not in self._found:
            for channel in self.channels:
                if name == channel or name.lower() == self.names.get(channel):
                    self._found[wanted] = channel
        return self._found.get(wanted)

    def address(self, channel: str) -> str:
        return self._addresses.get(channel, channel)

    def link(self, channel: str, thread: str, reply: str = "") -> str:
        """To a place, or to one message in it."""
        message = f"/p{ts.replace('.', '')}" if (ts := reply or thread) else ""
        if thread and reply:
            message += f"?thread_ts={thread}&cid={channel}"
        return f"{self._url}archives/{channel}{message}" if self._url else ""

    async def meet(self) -> None:
        """Raises UserError if the settings do not fit the team, CallFailed if it is away."""
        slack = self._settings.slack
        me = await self._web.call("auth.test")
        self.bot, self._url = me["user_id"], me["url"] or ""
        await self.list_channels()
        self.home = await self.direct_channel(self.first_person) if slack.allow else ""
        same = self.operator == self.first_person
        self.operators_dm = self.home if same else await self.direct_channel(self.operator)
        oncall, feed = slack.oncall_channel, slack.feed_channel
        oncall = self._channel(oncall, "slack.oncall_channel") if oncall else self.home
        feed = self._channel(feed, "slack.feed_channel") if feed else oncall
        self._addresses = {outbox.HOME: self.home, outbox.ONCALL: oncall, outbox.FEED: feed}
        for name, agent in self._settings.agents.items():
            for channel in agent.channels:
                self._channel(channel, f"agents.{name}.channels")
        self.first_start = await self._store.run(facts.put_once, "first_start", self.listed_at)
        await self.learn([self.bot, *slack.allow])
        self.ready.set()

    def keep_up(self, supervisor: Supervisor) -> None:
        """A node that joins may name a new channel. On the leader, catch-up lists them."""

        async def step() -> None:
            if self.ready.is_set() and not supervisor.leads():
                with suppress(CallFailed):
                    await self.list_channels()

        self._store.listen("nodes", (bell := Bell()).ring)
        supervisor.loop("channels", step, bell, self._settings.slack.catch_up_every)

    async def list_channels(self) -> None:
        listed_at = self._web.now()
        kinds = "public_channel,private_channel,mpim,im"
        listing = self._web.each(
            "users.conversations", "channels", types=kinds, exclude_archived=True
        )
        found = {each["id"]: each.get("name") async for each in listing}
        self.channels, self.listed_at = set(found), listed_at
        self.names |= {channel: name for channel, name in found.items() if name}

    async def learn(self, ids: Iterable[str]) -> None:
        """Look up the names that are not known yet, as far as that is quick."""
        if unknown := set(ids) - self.names.keys():
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOKUP_PATIENCE):
                    await asyncio.gather(*map(self._look_up, unknown))

    async def _look_up(self, key: str) -> None:
        with suppress(CallFailed):
            if key.startswith(("U", "W")):
                user = (await self._web.call("users.info", user=key))["user"]
                if user.get("is_bot"):
                    self.bots.add(key)
                self.zones[key] = user.get("tz") or "UTC"
                shown = user.get("profile", {}).get("display_name")
                self.names[key] = shown or user.get("real_name") or user.get("name") or key
            else:
                channel = (await self._web.call("conversations.info", channel=key))["channel"]
                self.names[key] = channel.get("name") or key

    async def direct_channel(self, user: str) -> str:
        try:
            return str((await self._web.call("conversations.open", users=user))["channel"]["id"])
        except CallFailed as failure:
            if str(failure) in _NO_DM:
                raise UserError(
                    f"slack.allow: I cannot write to {user} ({failure}): list yourself first"
                ) from failure
            raise

    def _channel(self, wanted: str, setting: str) -> str:
        if channel := self.channel_id(wanted):
            return channel
        raise UserError(
            f"{setting}: the bot is in no channel {wanted}: check the name, and /invite it there"
        )
