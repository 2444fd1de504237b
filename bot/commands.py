"""What the verbs do. Each is one transaction, so it happens once or not at all, with no model."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ..comms import control
from ..comms.body import code, counted
from ..comms.control import Scope
from ..comms.outages import Outages
from ..queue import conversations
from ..queue.conversations import Conversation
from ..queue.inbox import Arrival
from ..queue.store import Tx
from .routing import Router
from .settings import SlackSettings
from .status import Status, words
from .verbs import VERBS, first_word


@dataclass(frozen=True)
class Ask:
    verb: str
    said: Arrival  # Who gave the command, where and when. Its text is the argument.
    here: Conversation | None = None
    anywhere: bool = False  # It came from no place in Slack, so it is not about one.
    shared: bool = False  # The reply will be seen by a whole channel.


@dataclass(frozen=True)
class Reply:
    text: str  # Markdown.
    data: dict[str, Any] = field(default_factory=dict)
    ok: bool = True


class Unclear(Exception):
    """The command cannot be carried out as given. Raised before anything has changed."""


@dataclass(frozen=True)
class Commands:
    reports: Status
    outages: Outages
    router: Router
    slack: SlackSettings

    def run(self, tx: Tx, ask: Ask) -> Reply:
        if ask.verb not in VERBS:
            return Reply(f"{code(ask.verb)} is not a command. Try {_listed(VERBS)}.", ok=False)
        verb: Callable[[Tx, Ask], Reply] = getattr(self, ask.verb)
        try:
            return verb(tx, ask)
        except Unclear as error:
            return Reply(str(error), ok=False)

    def status(self, tx: Tx, ask: Ask) -> Reply:
        report = self.reports.report(tx, ask.said.channel if ask.shared else None)
        return Reply(words(report), report)

    def wake(self, tx: Tx, ask: Ask) -> Reply:
        named, text = self._target(tx, ask.said.text)
        lines = [self._pass_on(tx, ask, named, text)] if text else []
        # A DM's top level is where people steer everything from, so only a thread narrows it.
        woken = control.wake(tx, named or (ask.here if ask.said.thread else None), self.outages)
        if woken.probes:
            lines.append(f"Checking now whether {counted(woken.probes, 'outage')} has ended.")
        if woken.retried:
            lines.append(f"Retrying {counted(woken.retried, 'message')} now.")
        if woken.revived:
            lines.append(f"Revived {counted(woken.revived, 'parked message')}.")
        if woken.posts:
            lines.append(f"Sending {counted(woken.posts, 'post')} again.")
        return Reply(" ".join(lines) or "Nothing is waiting to be retried.", vars(woken))

    def stop(self, tx: Tx, ask: Ask) -> Reply:
        named, rest = self._target(tx, ask.said.text)
        everything = rest.lower() == "all"
        if rest and not everything:
            raise Unclear(f"I don't know what {code(rest)} is. Use `stop {VERBS['stop'].usage}`.")
        scope = named or (None if everything or ask.anywhere else ask.here)
        targets = control.busy(tx, scope)
        if not (everything or scope):
            targets = [each for each in targets if ask.anywhere or each.channel == ask.said.channel]
            if len(targets) > 1:
                choices = _listed(f"stop {each.ref}" for each in targets[:10])
                raise Unclear(f"Which one? Say {choices} or `stop all`; `status` tells them apart.")
        done = control.stop(tx, targets, as_of=ask.said.written_at)
        lines = []
        if done.stopped:
            lines.append(
                f"Stopped {done.stopped} conversations." if done.stopped > 1 else "Stopped."
            )
        if done.dropped:
            lines.append(f"Dropped {counted(done.dropped, 'waiting message')}.")
        return Reply(" ".join(lines) or "Nothing is running here.", vars(done))

    def new(self, tx: Tx, ask: Ask) -> Reply:
        named, text = self._conversation(tx, ask.said.text)
        if not (old := named or ask.here) and not text:
            raise Unclear("There is no conversation here. Say `!new` in its thread, or `new c12`.")
        if old:
            conversations.change(tx, old.id, ended_at=tx.now)
            old = replace(old, ended_at=tx.now)
        then = self._pass_on(tx, ask, old, text) if text else "The next message has no history."
        return Reply(f"Starting afresh. {then}", {"ended": old.ref if old else None})

    def help(self, tx: Tx, ask: Ask) -> Reply:
        agents, slack = self.router.agents, self.slack
        talking = (
            "Mention me in a channel or write to me directly, and I pass it to the agent. "
            "Replies in that thread need no mention."
        )
        if len(agents) > 1:
            talking += f" Begin with `{agents[1]}:` to pick an agent: {_listed(agents)}."
        verbs = [
            f"- {code(f'{name} {verb.usage}')}: {verb.summary}" for name, verb in VERBS.items()
        ]
        typing = (
            f"Type them as `{slack.command} stop`, or in a thread as `!stop`. "
            f"`{slack.status_command}` and `{slack.wake_command}` are short cuts."
        )
        text = "\n\n".join([talking, "\n".join(verbs), typing])
        return Reply(text, {"agents": agents, "verbs": list(VERBS)})

    def _target(self, tx: Tx, argument: str) -> tuple[Scope, str]:
        """The agent or conversation that an argument begins with, and the rest of it."""
        word, rest = first_word(argument)
        if (name := word.removesuffix(":")) in self.router.agents:
            return name, rest
        return self._conversation(tx, argument)

    def _conversation(self, tx: Tx, argument: str) -> tuple[Conversation | None, str]:
        word, rest = first_word(argument)
        if not re.fullmatch(r"c\d{1,9}", word):
            return None, argument
        if conversation := conversations.find(tx, int(word[1:])):
            return conversation, rest
        raise Unclear(f"There is no conversation {code(word)}. `status` lists the busy ones.")

    def _pass_on(self, tx: Tx, ask: Ask, to: Scope, text: str) -> str:
        agent, text = (to, text) if isinstance(to, str) else self.router.named(text)
        arrival = replace(ask.said, key=f"{ask.said.key}:text", second_key=None, text=text)
        current = to if isinstance(to, Conversation) else ask.here
        if current and current.id != (ask.here.id if ask.here else None):
            arrival = replace(arrival, channel=current.channel, thread=current.thread, ref=None)
        if not arrival.channel:
            raise Unclear("I have nowhere to answer: Slack is out of reach, or nobody is allowed.")
        conversation = self.router.send(tx, arrival, current, agent)
        return f"Passed to {code(conversation.agent)} ({conversation.ref}), to answer in Slack."


def _listed(words: Iterable[str]) -> str:
    return ", ".join(map(code, words))
