"""The bot, put together from its parts."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import aiohttp

from ..agents.terminal.journal import listening
from ..comms import forgetting, progress
from ..comms.board import Driver
from ..comms.courier import Kit
from ..comms.delivery import Delivery
from ..comms.desk import Attaching, DeskWatch
from ..comms.durations import HOUR, MINUTE
from ..comms.feed import Feed
from ..comms.isolation import Isolation
from ..comms.loops import Bell, Supervisor
from ..comms.membership import Membership, absences
from ..comms.outages import alerts, checks
from ..comms.outages.pager import Check, Pager
from ..comms.outages.probing import Prober
from ..comms.outages.tracking import SLACK, Outages
from ..comms.outages.unstored import Reach
from ..comms.outages.vigil import Vigil
from ..comms.owing import Idling
from ..comms.planning import Planner
from ..comms.pool import Pool
from ..comms.posting import Destination, Poster
from ..comms.relay import Relay
from ..comms.settling import Settler
from ..comms.spending import Cap
from ..comms.waiting import Watcher
from ..comms.watchdog import Watchdog
from ..queue import outbox
from ..queue.store import Store, Tx
from . import paging, paths
from .api import Api
from .commands.ask import Commands
from .commands.attaching import takeover
from .commands.board import Board
from .commands.brief import Brief
from .commands.diff import Diff
from .commands.nodes import Nodes
from .commands.oncall import OnCall
from .commands.replies import Replies
from .commands.rows import Rows
from .commands.schedule import Schedules
from .commands.status import Status
from .commands.tuning import Tuning
from .commands.why import Why
from .commands.work import Work
from .observing.health import Health
from .observing.journal import Journal
from .observing.metrics import Metrics
from .routing import Router
from .secrets import Secrets
from .service.awake import Awake
from .settings import Settings
from .shelf import Shelf
from .slack.app import SlackApp
from .slack.attachments import Attachments
from .slack.borrowing import BorrowedWeb, Lender
from .slack.catchup import CatchUp
from .slack.home_tab import HomeTab
from .slack.intake import Intake
from .slack.reactions import Reactions
from .slack.reading import SlackSource
from .slack.sender import SlackDestination
from .slack.socket import Socket
from .slack.team import Team
from .slack.thread_status import ThreadStatus
from .slack.web import Web
from .staff import Staff
from .tools.asking import Asking
from .tools.sending import Sending
from .tools.telling import Telling
from .tools.toolbox import Toolbox
from .tools.waiting import Waiting
from .tools.working import Working


class Bot:
    def __init__(
        self,
        file: Path,
        settings: Settings,
        own: Secrets,
        store: Store,
        http: aiohttp.ClientSession,
    ) -> None:
        self.store = store
        self.settings = settings
        self._file, self._own, self._http = file, own, http
        self.mask = own.mask(settings)
        self.toolbox = Toolbox(store, settings)
        self.shelf = Shelf(store, settings.store.path, settings.files)
        self.staff = Staff(file, settings, self.toolbox, self.shelf)
        self.roster = self.staff.roster(store.node)
        self.fleet = fleet = self.roster.fleet
        self.supervisor = Supervisor(lambda: fleet.leads(store.clock()))
        self.membership = Membership(store, fleet, settings.node.lease, lambda: self.socket.hearing)
        self.relay = Relay(store, fleet, self.supervisor)
        self.web = (
            Web(own.bot_token, http, settings.posting)
            if own.for_slack
            else BorrowedWeb(self.relay, self.shelf, http, settings.posting)
        )
        self.team = Team(self.web, store, settings)
        self.outages = Outages(fleet, settings.outage, settings.delivery)
        self.cap = Cap(settings.spend.daily_cap)
        self.awake = Awake(store)
        self._wire_delivery()
        self._wire_posting()
        self._wire_paging()
        self.router = Router(fleet, self.team.channel_id, self.team.readable, self.mask)
        self.status = Status(self.team.link, self.cap, fleet)
        self._wire_commands()
        self._wire_intake()
        self._wire_tools()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # Undone last to first. Turns are left open, and the next start goes on with them.
            await stack.enter_async_context(self.membership.joined())
            await stack.enter_async_context(self.journal.following(self.supervisor))
            stack.push_async_callback(self.awake.release)
            stack.push_async_callback(self.pool.close_all)
            stack.push_async_callback(self.socket.close)
            stack.push_async_callback(self.supervisor.close)
            await stack.enter_async_context(self.api.on_socket(paths.socket_file(self._file)))
            if address := self.settings.api.listen:
                await stack.enter_async_context(self.api.on_tcp(address, self._own.api_token))
            stack.enter_context(listening(self.settings.store.spool))
            if self.fleet.shared:
                self.membership.start(self.supervisor)
                self.relay.start()
                if self._own.for_slack:
                    self.team.keep_up(self.supervisor)
            await self.socket.start()
            await self.pool.start(self.supervisor)
            self._start_loops()
            yield

    def _start_loops(self) -> None:
        store, settings, supervisor = self.store, self.settings, self.supervisor
        self.vigil.start()
        self.delivery.start()
        self.poster.start()
        self.prober.start()
        self.watcher.start(supervisor)
        self.watchdog.start(supervisor)
        Attaching(store, self.pool).start(supervisor)
        self.desk_watch.start(supervisor)
        self.reactions.start(supervisor)
        self.home_tab.start(supervisor)
        ThreadStatus(self.web, store, self.mask).start(supervisor)
        progress.start(store, settings.progress, supervisor)
        self.catch_up.start(supervisor)
        store.listen("feed", (bell := Bell()).ring)
        supervisor.loop_for_all("feed", partial(store.run, self.review_news), bell, MINUTE)
        supervisor.loop("files", self.shelf.sweep, poll=HOUR)
        kept = settings.store
        forgetting.start(store, kept.keep_history, kept.keep_conversations, supervisor)
        if settings.service.stay_awake:
            supervisor.loop("awake", self.awake.step)

    def review_news(self, tx: Tx) -> float | None:
        self.brief.post_daily(tx)
        return self.feed.review(tx)

    def _wire_delivery(self) -> None:
        """From the inbox to an agent."""
        spares = {name: agent.spares for name, agent in self.settings.agents.items()}
        self.pool = Pool(self.store, self.outages, self.roster, spares, self.settings.sessions)
        idling = Idling(Driver(self.settings.board))
        isolation = Isolation(self.roster, self.settings.workers.worktrees)
        self.planner = Planner(self.outages, idling, isolation, self.settings.delivery)
        self.settler = Settler(self.outages, self.cap, self.settings.delivery)
        attachments = Attachments(self.web, self.store, self.shelf)
        self.source = SlackSource(self.web, self.team, attachments)
        kit = Kit(
            self.store,
            self.pool,
            self.planner,
            self.settler,
            self.source,
            self.mask.obscures,
            self.roster,
            self.settings.watchdog,
        )
        self.delivery = Delivery(kit, self.supervisor)
        self.watcher = Watcher(self.store, self.settings.watchdog, idling.driver, self.pool.resumed)
        self.watchdog = Watchdog(self.store, self.pool, self.outages, self.settings.watchdog)
        self.desk_watch = DeskWatch(
            self.store, self.pool, self.roster.desk, self._feed_channel, self.team.operator
        )

    def _wire_posting(self) -> None:
        """From the outbox to people."""
        posting, url = self.settings.posting, self.settings.pagerduty.url
        self._slack = SlackDestination(self.web, self.team, self.mask, self.shelf, posting)
        self._pagerduty = paging.PagerDuty(
            self._http, url, self._own.routing_key, self.store.node, self.mask
        )
        self.poster = Poster(
            self.store,
            self._destination,
            lambda tx: self.outages.holding(tx, SLACK),
            posting,
            self.supervisor,
        )
        self.reactions = Reactions(self.web, self.store)

    def _wire_paging(self) -> None:
        """From failures and news to the outbox."""
        settings, own = self.settings, self._own
        checked: dict[str, Check] = {
            "alert": alerts.check,
            "beat": checks.beats,
            "cap": self.cap.check,
            "queue": checks.Queue(self.outages, self.supervisor.failing.copy).check,
            "socket": lambda tx: self.socket.check(tx),
        }
        if self.fleet.shared:
            checked["node"] = partial(absences, tell_after=settings.delivery.tell_after)
        ack_within = settings.pagerduty.ack_within if own.routing_key else None
        oncall = settings.slack.oncall or self.team.first_person
        self.pager = Pager(self.outages, checked, oncall, ack_within)
        reach = Reach(self._destination, self.fleet, settings.posting, ack_within)
        ping = partial(paging.ping, self._http, own.deadman_url) if own.deadman_url else None
        self.vigil = Vigil(self.store, self.pager, reach, ping, self.supervisor)
        self.prober = Prober(
            self.store, self.pager, self.vigil, self.roster, self.web.probe, self.supervisor
        )
        self.web.on_failure = self.prober.doubt_slack
        self.feed = Feed(settings.feed, self.pager.oncall)
        self.journal, health = Journal(self.store), Health(self.store, self.pager)
        self.metrics = Metrics(self.store, self.journal, health, settings.agents, self.cap)

    def _wire_commands(self) -> None:
        """From each verb to its handler, which has the same name."""
        router, status, team, slack = self.router, self.status, self.team, self.settings.slack
        work = Work(self.outages, router, slack, lambda: self.web.now())
        oncall = OnCall(self.pager, team)
        self.brief = Brief(status, self.settings.feed.brief_at, self._feed_channel)
        tuning = Tuning(self.fleet, self.cap, self.roster.mode)
        board = Board(status, router, self.roster, self.settings)
        schedules = Schedules(router, lambda who: team.zones.get(who, "UTC"))
        rows, nodes = Rows(self.mask), Nodes(self.fleet, self.outages)
        diff = Diff(self.roster, router, self.shelf, self.mask, self.relay)
        self.relay.services = {"diff": diff.serve, "slack": Lender(self.web, self.shelf).serve}
        handlers = (
            *(status.status, work.wake, work.stop, work.new, takeover),
            *(tuning.mode, tuning.model, tuning.compact, tuning.rules, tuning.revoke, tuning.spend),
            *(board.tasks, board.delegate, board.workers, board.isolate, nodes.move, nodes.nodes),
            *(schedules.schedule, schedules.unschedule),
            *(self.brief.brief, Why(self._feed_channel).why, diff.diff),
            *(rows.queue, rows.retry, rows.cancel),
            *(oncall.ack, oncall.oncall, oncall.silence, work.help),
        )
        self.commands = Commands({handler.__name__: handler for handler in handlers}, self.fleet)

    def _wire_intake(self) -> None:
        """From people and other systems to the inbox."""
        store, web, team, slack = self.store, self.web, self.team, self.settings.slack
        replies = Replies(store, self.shelf, self.supervisor)
        bot_turns = self.settings.delivery.bot_turns
        intake = Intake(team, self.commands, replies, self.router, slack.slash_names, bot_turns)
        self.home_tab = HomeTab(web, store, team, self.status, self.mask)
        self.app = SlackApp(web, store, intake, self.mask, self.supervisor)
        self.socket: Socket = Socket(
            self.app, web, store, team, self._own.app_token, self.fleet, self.supervisor
        )
        self.catch_up = CatchUp(web, store, intake, self.settings)
        self.socket.on_connect = self.catch_up.bell.ring
        self.catch_up.on_found = self.socket.should_have_pushed
        self.api = Api(store, self.commands, team, self.mask, self.toolbox, self.metrics)

    def _wire_tools(self) -> None:
        """What agents can call."""
        store = self.store
        asking, telling = Asking(store, self.roster, self.settings), Telling(store, self.status)
        working = Working(store, self.roster, self.settings)
        self.toolbox.offer(
            asking.ask,
            asking.declare_intent,
            asking.record_decision,
            Sending(store, self.roster, self.shelf, self.mask, self.staff.private).send_file,
            telling.notify,
            telling.status,
            working.track_tasks,
            working.delegate,
            working.read_answer,
            Waiting(store, self.roster, self.settings).wait_for,
        )

    def _feed_channel(self) -> str:
        return self.team.address(outbox.FEED) if self.team.ready.is_set() else ""

    def _destination(self, channel: str) -> Destination:
        return self._pagerduty if channel == outbox.PAGERDUTY else self._slack
