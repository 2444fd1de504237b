"""Catch-up: fetch what Slack never pushed, through the same intake as what it did."""

import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ...comms.durations import DAY
from ...comms.loops import Bell, Supervisor
from ...comms.outages import absence
from ...comms.posting import CallFailed
from ...queue import cursors, facts, ledger, outbox
from ...queue.cursors import Cursor
from ...queue.store import Store, StoreError, Tx
from ..settings import Settings, SlackSettings
from . import events
from .events import Heard, is_direct
from .intake import Intake
from .web import Web

log = logging.getLogger(__name__)

# Of the 50 calls a minute that history and replies each allow.
CALLS_A_PASS = 30
CALLS_FOR_OLDER = 10
RESERVE = 0.3  # The share left for lost-post searches, and for reading a thread to an agent.
OVERLAP = 60.0  # A message can show in history later than one that was written after it.
DM_REACH = 30 * DAY
AFTER_FAILURE = 5.0
MOST_DISCARDS = 3  # Or one place that always fails would hold up all the others.
INVITING = ("page", "question", "update")  # People reply under these, perhaps days later.


def choose(
    unread: Sequence[Cursor], recent: Sequence[Cursor], older: Sequence[Cursor]
) -> list[Cursor]:
    """The places that one pass reads. However busy the recent ones are, older ones get turns."""
    first = [*unread, *recent][: CALLS_A_PASS - len(older[:CALLS_FOR_OLDER])]
    return [*first, *older][:CALLS_A_PASS]


def reach(cursor: Cursor, now: float, settings: SlackSettings) -> float:
    """How far a scan goes back, from where the last one ended.

    History leaves replies out, but a parent tells of its latest. Any reply in a DM is for the bot,
    so it is worth a long look there once passes have been missed.
    """
    if cursor.thread:
        return OVERLAP
    missed = now - cursor.read_through > 2 * settings.catch_up_every
    return max(OVERLAP, settings.recent, DM_REACH if missed and is_direct(cursor.channel) else 0)


@dataclass(frozen=True)
class Scan:
    cursor: Cursor
    heard: list[Heard]  # What may be new, and for the bot.
    through: float  # How far the place has now been read.
    newest: float


class CatchUp:
    def __init__(self, web: Web, store: Store, intake: Intake, settings: Settings) -> None:
        self.bell = Bell()
        self.on_found: Callable[[Heard], None] = lambda heard: None
        self._discards = 0
        self._web = web
        self._store = store
        self._intake = intake
        self._team = intake.team
        self._settings = settings.slack
        self._worth_telling = settings.outage.absence_after

    def start(self, supervisor: Supervisor) -> None:
        supervisor.loop_for_all("catch-up", self.step, self.bell, self._settings.catch_up_every)

    async def step(self) -> float:
        await self._team.ready.wait()
        began, after_absence = await self._store.run(_begin)
        # Then much has been written, and what is in a place that is not read may undo the rest.
        all_or_nothing = after_absence and self._discards < MOST_DISCARDS
        scans: list[Scan] = []
        try:
            async for scan in self._pass(all_or_nothing):
                scans.append(scan)
        except CallFailed as failure:
            log.warning("catch-up broke off: %s", failure)
            if all_or_nothing:
                self._discards += bool(scans)
            else:
                await self._keep(scans)
            return max(AFTER_FAILURE, failure.retry_after)
        await self._keep(scans)
        self._discards = 0
        await self._store.run(absence.caught_up, began, self._worth_telling)
        return began + self._settings.catch_up_every - self._store.clock()

    async def _pass(self, all_or_nothing: bool) -> AsyncIterator[Scan]:
        await self._team.list_channels()
        channels, now = set(self._team.channels), self._team.listed_at
        await self._store.run(self._note_channels, channels)
        for threads in (False, True):  # Channels come first: they show which threads have grown.
            for cursor in await self._store.run(self._plan, channels, threads):
                try:
                    yield await self._scan(cursor, now)
                except CallFailed as error:
                    if error.fault in ("later", "blocked") or (all_or_nothing and error.transient):
                        raise
                    log.warning("cannot read %s %s: %s", cursor.channel, cursor.thread, error)
                    await self._store.run(cursors.skipped, cursor, for_good=not error.transient)

    def _note_channels(self, tx: Tx, channels: set[str]) -> None:
        """A channel that is new to us is read from the last listing that did not have it."""
        start = facts.get(tx, "channels_listed_at") or self._team.first_start
        known = cursors.channels(tx)
        cursors.forget(tx, known - channels)  # If invited back, it is not for what came between.
        for channel in channels - known:
            cursors.watch(tx, channel, "", latest=start, ours=True)
        facts.put(tx, "channels_listed_at", self._team.listed_at)

    def _plan(self, tx: Tx, channels: Collection[str], threads: bool) -> list[Cursor]:
        since = tx.now - self._settings.recent
        unread, recent, older = cursors.least_recently_scanned(
            tx, channels, threads=threads, active_since=since, limit=CALLS_A_PASS
        )
        return choose(unread, recent, older)

    async def _scan(self, cursor: Cursor, now: float) -> Scan:
        oldest = cursor.read_through - reach(cursor, now, self._settings)
        listing = self._web.messages(
            cursor.channel, cursor.thread, oldest=f"{oldest:.6f}", reserve=RESERVE
        )
        found = [each async for each in listing]
        if not cursor.thread:
            await self._store.run(self._note_threads, cursor, found)
        since = cursor.read_through - OVERLAP
        unread = (_checked(cursor.channel, each) for each in found if float(each["ts"]) > since)
        ours = [heard for heard in unread if heard and self._intake.concerns_us(heard)]
        newest = max((float(each["ts"]) for each in found), default=0.0)
        yet_to_show = newest < cursor.latest and now < cursor.latest + OVERLAP
        through = cursor.read_through if yet_to_show else max(now, cursor.latest)
        return Scan(cursor, ours, through, newest)

    async def _keep(self, scans: list[Scan]) -> None:
        """In the order of writing: what is said in one place may undo what was said in another."""
        found = (heard for scan in scans for heard in scan.heard)
        await self._take(sorted(found, key=lambda heard: float(heard.ts)))
        await self._store.run(_move_on, scans)

    async def _take(self, found: list[Heard]) -> None:
        """As one, so that none is stored without those before it, or without its `stop`."""
        try:
            new = await self._store.run(self._hear, found)
        except StoreError:
            raise
        except Exception:  # Or one message would end every pass from now on.
            if len(found) == 1:
                log.exception("cannot handle %s", found[0].key)
                await self._store.run(self._intake.give_up, found[0])
            else:
                for heard in found:
                    await self._take([heard])
            return
        for heard in new:
            log.info("catch-up found %s", heard.key)
            self.on_found(heard)

    def _hear(self, tx: Tx, found: list[Heard]) -> list[Heard]:
        new = [heard for heard in found if self._intake.hear(tx, heard) == "stored"]
        for _ in new:
            ledger.housekeeping(tx, "Catch-up found a message that Slack had not pushed")
        return new

    def _note_threads(self, tx: Tx, cursor: Cursor, parents: list[dict[str, Any]]) -> None:
        channel, since = cursor.channel, cursor.read_through - OVERLAP
        for parent in parents:
            thread = parent["ts"]
            if (latest := float(parent.get("latest_reply", 0))) > since:
                cursors.watch(tx, channel, thread, latest=latest, ours=False)
            new_post = parent.get("user") == self._team.bot and float(thread) > since
            post = outbox.by_ref(tx, f"{channel}:{thread}") if new_post else None
            if post and post.kind in INVITING:
                # Among the older ones at once: while it is recent, its channel shows any reply.
                older = float(thread) - self._settings.recent
                cursors.watch(tx, channel, thread, latest=older, ours=True)


def _begin(tx: Tx) -> tuple[float, bool]:
    absence.notice(tx)
    return tx.now, absence.catching_up(tx)


def _move_on(tx: Tx, scans: list[Scan]) -> None:
    """Only once all that they found is stored."""
    for scan in scans:
        cursors.scanned(tx, scan.cursor, through=scan.through, newest=scan.newest)


def _checked(channel: str, message: dict[str, Any]) -> Heard | None:
    try:
        return events.from_message(channel, message)
    except ValidationError as error:
        log.warning("refused a message in %s: %s", channel, events.problem(error))
        return None
