"""The Bolt app: events are committed and then acknowledged; commands and taps are answered."""

import json
import logging
import re
from collections import deque
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from ...comms.body import Body
from ...comms.fleet import Barred
from ...comms.loops import Supervisor
from ...comms.posting import CallFailed
from ...queue.store import Store, StoreError, Tx
from .. import routing, verbs
from ..commands.ask import Ask, Reply, said_now
from ..masking import Mask
from . import cards, events, home_tab, render
from .events import Heard
from .intake import FAULT, Intake
from .web import Web

log = logging.getLogger(__name__)

DOUBLE_TAP = 1.5
LARGEST_PRIVATE = 20_000  # Slack closes a socket that sends it a frame of over 20 KiB.

REFUSAL = (
    "Sorry, you are not on this bot's list. Whoever runs it can add your member id, "
    "`{user}`, to `allow` in its settings."
)


class SlackApp:
    def __init__(
        self, web: Web, store: Store, intake: Intake, mask: Mask, supervisor: Supervisor
    ) -> None:
        self.pushed: deque[str] = deque(maxlen=5000)  # The keys of the latest pushed messages.
        self._web = web
        self._store = store
        self._intake = intake
        self._team = intake.team
        self._fleet = intake.router.fleet
        self._mask = mask
        self._supervisor = supervisor
        self._tapped_at: dict[str, float] = {}
        self._refused: set[str] = set()

        async def authorize() -> AuthorizeResult:
            """Bolt's own calls auth.test first, and drops the request if that fails."""
            return AuthorizeResult(enterprise_id=None, team_id=None, bot_token=web.client.token)

        # Bolt warns that we authorise requests ourselves, and its other warnings quote payloads.
        quiet = logging.getLogger("slack_bolt")
        quiet.setLevel(logging.ERROR)
        # Unnamed, it would search the call stack, slowly. It also quiets the logger of its name.
        self.bolt = AsyncApp(name=quiet.name, client=web.client, authorize=authorize, logger=quiet)
        self.bolt.command(re.compile(".*"))(self._on_command)
        self.bolt.action(re.compile("^command:"))(self._on_tap)
        self.bolt.view(cards.CALLBACK)(self._on_form)

    async def commit(self, payload: dict[str, Any]) -> None:
        """Put an event on disk. If this raises, the event must not be acknowledged."""
        match event := payload.get("event"):
            case {"type": "app_home_opened", "tab": "home", "user": str(user)}:
                await self._store.run(home_tab.opened, user)
                return
        try:
            heard = events.from_event(event) if isinstance(event, dict) else None
        except ValidationError as error:
            log.warning("refused an event: %s", events.problem(error))
            return
        if heard and self._intake.concerns_us(heard):
            self.pushed.append(heard.key)
            if await self._store.run(self._intake.hear, heard) == "refused":
                self._refuse_once(heard)

    def _refuse_once(self, heard: Heard) -> None:
        if (user := heard.user) and user not in self._refused:
            self._refused.add(user)
            log.info("refused %s, who is not in slack.allow", user)
            text = REFUSAL.format(user=user)
            self._supervisor.spawn(self._whisper(user, heard.channel, heard.thread, text))

    async def _on_command(self, ack: AsyncAck, command: dict[str, Any]) -> None:
        names = self._intake.slash_names
        verb, argument = verbs.from_slash(command["command"], command.get("text", ""), names)
        reply = await self._obey(verb, argument, command["user_id"], command["channel_id"], "")
        await ack(**self._private(reply))

    async def _on_tap(self, ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        user = body["user"]["id"]
        channel = body.get("channel", {}).get("id", "")  # A view is in none.
        thread = body.get("message", {}).get("thread_ts", "")
        verb, argument = verbs.first_word(action["value"])
        reply: str | None
        if verb == "decide" and not channel and self._bounced(user):
            reply = "Home had just moved under your finger, so that tap did nothing. Tap again."
        elif verb == "decide":
            reply = await self._decide(argument, user, body["trigger_id"])
        else:
            reply = await self._obey(verb, argument, user, channel, thread)
        await ack()
        if reply:
            await self._whisper(user, channel, thread, reply)

    def _bounced(self, user: str) -> bool:
        """On Home the next decision takes the place of the last, where a double tap would land."""
        last, self._tapped_at[user] = self._tapped_at.get(user), self._store.clock()
        return last is not None and self._tapped_at[user] - last < DOUBLE_TAP

    async def _decide(self, argument: str, user: str, trigger: str) -> str | None:
        """No verb does this, so that neither a typed command nor the socket can."""
        if not self._team.allows(user):
            return REFUSAL.format(user=user)
        ref, choice = verbs.first_word(argument)

        def tap(tx: Tx) -> cards.Json | None:
            cards.admit(tx, ref, user, self._fleet)
            return cards.tap(tx, ref, choice, self._team.name(user), self._mask)

        try:
            if form := await self._store.run(tap):
                await self._web.call("views.open", trigger_id=trigger, view=form)
        except (cards.Stale, Barred) as why:
            return str(why)
        except (StoreError, CallFailed) as error:
            return f"Nothing was done ({error}). Tap again, or reply in the thread."
        return None

    async def _on_form(self, ack: AsyncAck, body: dict[str, Any], view: dict[str, Any]) -> None:
        user, first = body["user"]["id"], view["blocks"][0]["block_id"]
        errors = {first: "You are not on this bot's list."}

        def submit(tx: Tx) -> dict[str, str]:
            ref = view["private_metadata"]
            cards.admit(tx, ref, user, self._fleet)
            return cards.submit(tx, ref, view["state"]["values"], self._team.name(user))

        try:
            if self._team.allows(user):
                errors = await self._store.run(submit)
        except (cards.Stale, Barred, StoreError) as error:
            errors = {first: str(error)}
        if errors:
            await ack(response_action="errors", errors=errors)
        else:
            await ack()

    async def _obey(self, verb: str, argument: str, user: str, channel: str, thread: str) -> str:
        if not self._team.allows(user):
            return REFUSAL.format(user=user)
        if channel and channel not in self._team.channels and argument:
            # Commands come from channels that the bot is not in, and cannot answer in.
            with suppress(CallFailed):
                channel = await self._team.direct_channel(user)
        said = said_now(user, argument, channel, thread)

        def obey(tx: Tx) -> Reply:
            here = routing.place(tx, channel, thread, said.written_at).conversation
            return self._intake.commands.run(tx, Ask(verb, said, here))

        try:
            reply = await self._store.run(obey)
            if not reply.sequel and self._fits_private(reply.text):
                return reply.text
            # Slack waits three seconds for a private reply, which is one message and no file.
            self._intake.replies.follow(reply, await self._team.direct_channel(user), "")
            return "The reply will come as a direct message."
        except (StoreError, CallFailed) as error:
            return f"Nothing was done, because {error}."
        except Exception:
            log.exception("cannot obey %s", verb)
            return FAULT

    async def _whisper(self, user: str, channel: str, thread: str, text: str) -> None:
        with suppress(CallFailed):
            channel = channel or await self._team.direct_channel(user)
            where: dict[str, Any] = {"channel": channel, "user": user, "thread_ts": thread or None}
            await self._web.call("chat.postEphemeral", **where, **self._private(text))

    def _fits_private(self, text: str) -> bool:
        first, *more = render.render(Body(self._mask(text)))
        return not more and len(json.dumps([first["text"], first["blocks"]])) <= LARGEST_PRIVATE

    def _private(self, text: str) -> dict[str, Any]:
        part = render.render(Body(self._mask(text)))[0]
        return {"text": part["text"], "blocks": part["blocks"]}
