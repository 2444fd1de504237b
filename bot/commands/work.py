"""The verbs that steer work: wake, stop and new; and help."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ...comms import control
from ...comms.body import code, counted, paragraphs
from ...comms.control import Scope, Stopped
from ...comms.outages.tracking import Outages
from ...queue import inbox
from ...queue.conversations import Conversation
from ...queue.store import Tx
from ..routing import Router
from ..settings import SlackSettings
from ..usage import GROUPS
from ..verbs import VERBS, first_word, nearest
from .ask import (
    LINES_ALONE,
    STOPPED_SINCE,
    Ask,
    Reply,
    Unclear,
    listed,
    named_conversation,
    refuse_by_hand,
    sections,
)


@dataclass(frozen=True)
class Work:
    outages: Outages
    router: Router
    slack: SlackSettings
    slacks_time: Callable[[], float]  # Messages are dated by it, and this machine's may differ.

    def wake(self, tx: Tx, ask: Ask) -> Reply:
        everything = ask.said.text.lower() == "all"
        named, text = (None, "") if everything else self._target(tx, ask.said.text)
        lines = [self._pass_on(tx, ask, named, text)] if text else []
        # A DM's top level is where people steer everything from, so only a thread narrows it.
        here = ask.here if ask.said.thread and not everything else None
        woken = control.wake(tx, named or here, self.outages)
        if woken.probes:
            lines.append(f"Checking on {counted(woken.probes, 'outage')} now.")
        if woken.retried:
            lines.append(f"Retrying {counted(woken.retried, 'message')} now.")
        if woken.revived:
            lines.append(f"Revived {counted(woken.revived, 'parked message')}.")
        if woken.boards:
            lines.append(f"Going on with the tasks of {counted(woken.boards, 'conversation')}.")
        if woken.posts:
            lines.append(f"Sending {counted(woken.posts, 'post')} again.")
        return Reply(" ".join(lines) or "Nothing is waiting to be retried.", vars(woken))

    def stop(self, tx: Tx, ask: Ask) -> Reply:
        named, rest = self._target(tx, ask.said.text)
        everything = rest.lower() == "all"
        if rest and not everything:
            raise Unclear(f"I don't know what {code(rest)} is. Use `stop {VERBS['stop'].usage}`.")
        if everything and not named:  # It covers what catch-up has yet to find.
            inbox.stop_all_before(tx, ask.said.written_at if ask.said.ref else self.slacks_time())
        busy = control.busy(tx, named)
        targets = busy if everything or named else _meant(busy, ask)
        done = control.stop(tx, targets, as_of=ask.said.written_at)
        lines = _losses(done)
        if done.paused:
            lines.append("Its tasks wait until you write, or say `wake`.")
        hint = " `status` shows what is busy elsewhere." if len(busy) > len(targets) else ""
        return Reply(" ".join(lines) or f"Nothing is running here.{hint}", vars(done))

    def new(self, tx: Tx, ask: Ask) -> Reply:
        named, text = named_conversation(tx, ask.said.text)
        if not (old := named or ask.here) and not text:
            raise ask.needs_conversation()
        refuse_by_hand(old)
        lines = ["Starting afresh."]
        if old:
            lines = [*_losses(control.end(tx, old, as_of=ask.said.written_at)), *lines]
            old = replace(old, ended_at=tx.now)
        then = self._pass_on(tx, ask, old, text) if text else "The next message has no history."
        if old and old.branch:
            then += f" It is back in the agent's folder; the work on {code(old.branch)} is kept."
        return Reply(" ".join([*lines, then]), {"ended": old.ref if old else None})

    def help(self, tx: Tx, ask: Ask) -> Reply:
        if verb := nearest(first_word(ask.said.text)[0].lstrip("!/")):
            return Reply(_explained(verb), {"verbs": [verb]})
        agents, slack = self.router.agents, self.slack
        talking = (
            "Mention me in a channel or write to me directly, and I pass it to the agent. "
            "Replies in that thread need no mention."
        )
        if len(agents) > 1:
            talking += f" Begin with `{agents[1]}:` to pick an agent: {listed(agents)}."
        groups = {
            title: [_explained(name) for name in names if name in VERBS]
            for title, names in GROUPS.items()
        }
        typing = (
            f"Type a verb as `{slack.command} stop`, or in a thread as `!stop`. "
            f"`{slack.status_command}` and `{slack.wake_command}` are short cuts. "
            "`c12` stands for a conversation that `status` lists; `m12` and `p5` are in `queue`."
        )
        text = paragraphs(talking, typing, sections(groups, LINES_ALONE))
        return Reply(text, {"agents": agents, "verbs": list(VERBS)})

    def _target(self, tx: Tx, argument: str) -> tuple[Scope, str]:
        """The agent or conversation that an argument begins with, and the rest of it."""
        word, rest = first_word(argument)
        return (word, rest) if word in self.router.agents else named_conversation(tx, argument)

    def _pass_on(self, tx: Tx, ask: Ask, to: Scope, text: str) -> str:
        agent, text = (to, text) if isinstance(to, str) else self.router.named(text)
        current = to if isinstance(to, Conversation) else ask.here
        arrival = replace(ask.at(current) if current else ask.said, text=text)
        if ask.stopped_since(tx, arrival):
            return STOPPED_SINCE
        conversation = self.router.send(tx, arrival, current, agent)
        return f"Passed to {code(conversation.agent)} ({conversation.ref}), to answer in Slack."


def _losses(done: Stopped) -> list[str]:
    lines = []
    if done.stopped:
        how_many = f" {done.stopped} conversations" if done.stopped > 1 else ""
        lines.append(f"Stopped{how_many}.")
    if done.dropped:
        lines.append(f"Dropped {counted(done.dropped, 'waiting message')}.")
    return lines


def _explained(verb: str) -> str:
    return f"{code(f'{verb} {VERBS[verb].usage}')}: {VERBS[verb].summary}"


def _meant(busy: list[Conversation], ask: Ask) -> list[Conversation]:
    """What a plain `stop` is for: all that is busy in that very place, else the one thing near."""
    said = ask.said
    if not ask.anywhere:
        here = ask.here.id if ask.here else None
        busy = [each for each in busy if each.channel == said.channel]
        in_place = [each for each in busy if each.thread == said.thread or each.id == here]
        if in_place or (here and said.thread):
            return in_place
    busy = [each for each in busy if not each.worker] or busy  # Workers stop with their caller.
    if len(busy) > 1:
        choices = listed(f"stop {each.ref}" for each in busy[:10])
        raise Unclear(f"Which one? Say {choices} or `stop all`; `status` tells them apart.")
    return busy
