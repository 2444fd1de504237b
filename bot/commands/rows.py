"""The verbs for single messages and posts that wait: queue, retry and cancel."""

import re
from dataclasses import dataclass
from typing import Any

from ...comms import control
from ...comms.body import clipped, code, literal, one_line
from ...comms.durations import spoken
from ...queue import conversations, decisions, inbox, ledger, outages, outbox
from ...queue.inbox import Message
from ...queue.outbox import Post
from ...queue.store import Tx
from ..masking import Mask
from .ask import Ask, Reply, Unclear, sections

MOST_ROWS = 30
GLIMPSE = 60
READ = 1000  # More is masked than is shown: a secret that is cut short would not be known.


@dataclass(frozen=True)
class Rows:
    mask: Mask

    def queue(self, tx: Tx, ask: Ask) -> Reply:
        def row(each: Message | Post, ref: str, since: float, text: str) -> dict[str, Any]:
            glimpse = clipped(one_line(self.mask(text[:READ])), GLIMPSE)
            return {
                "ref": ref,
                "kind": each.kind,
                "state": each.state,
                "conversation": f"c{each.conversation_id}" if each.conversation_id else None,
                "seconds": round(tx.now - since),
                "error": each.error if isinstance(each, Post) else None,
                "text": glimpse if ask.may_show(each.channel) else "",
            }

        messages = [
            row(each, f"m{each.id}", each.queued_at, each.text)
            for group in inbox.backlog(tx, "parked") + inbox.backlog(tx, "queued")
            for each in inbox.in_state(tx, group.conversation_id, group.state)
        ]
        posts = [
            row(each, each.ref, each.created_at, each.body["text"])
            for each in outbox.in_state(tx, "parked") + outbox.in_state(tx, "pending")
        ]
        lists = {"Messages": [*map(_line, messages)], "Posts": [*map(_line, posts)]}
        text = sections(lists, MOST_ROWS)
        hint = "`retry`, `cancel` and `why` each take one of these refs."
        return Reply(
            f"{text}\n\n{hint}" if text else "Nothing is queued or parked.",
            {"messages": messages, "posts": posts},
        )

    def retry(self, tx: Tx, ask: Ask) -> Reply:
        ref, row = _waiting(tx, ask)
        if isinstance(row, Post):
            outbox.retry(tx, row)
            ledger.record(tx, ref, "retried by a person", row.conversation_id)
        else:
            inbox.retry(tx, row)
        return Reply(f"Retrying {ref}. `why {ref}` tells how it goes.", {"ref": ref})

    def cancel(self, tx: Tx, ask: Ask) -> Reply:
        ref, row = _waiting(tx, ask)
        if isinstance(row, Message):
            inbox.move(tx, [row], "cancelled", "by a person")
            assert row.conversation_id is not None
            if row.kind == "errand":  # Without its brief, a worker has nothing to do.
                control.stop(tx, [conversations.get(tx, row.conversation_id)], as_of=tx.now)
            tx.notify("conversation", row.conversation_id)  # What waited behind it may be due.
            return Reply(f"Cancelled {ref}.", {"ref": ref})
        for outage in outages.failing(tx):
            if row.id in (outage.page_id, outage.escalation_id):
                raise Unclear(
                    f"{ref} is the page of {outage.ref}, and is withdrawn when that ends."
                )
        for decision in decisions.all_open(tx):
            if row.id == decision.post_id:
                stop = code(f"stop c{decision.conversation_id}")
                raise Unclear(f"{ref} is a card that an agent waits on. {stop} withdraws it.")
        outbox.want(tx, row.id, False)
        ledger.record(tx, ref, "cancelled by a person", row.conversation_id)
        in_doubt = outbox.get(tx, row.id).state == "pending"
        caveat = " It may have gone out already." if in_doubt else ""
        return Reply(f"Cancelled {ref}.{caveat}", {"ref": ref})


def _waiting(tx: Tx, ask: Ask) -> tuple[str, Message | Post]:
    if not (named := re.fullmatch(r"([mp])(\d{1,9})", ask.said.text.lower())):
        raise Unclear(
            f"Name one message or post from `queue`, as in `{ask.verb} m12`. "
            "For a conversation, use `wake` or `stop`; a task, `tasks`; a schedule, `unschedule`."
        )
    ref = f"{named[1]}{int(named[2])}"
    row = (inbox.by_id if named[1] == "m" else outbox.find)(tx, int(named[2]))
    if row is None:
        raise Unclear(f"There is no {ref}. `queue` lists what waits.")
    if row.state in inbox.SOURCES["answered"]:
        raise Unclear(f"The agent has {ref} already. `stop c{row.conversation_id}` ends its turn.")
    if row.state not in ("queued", "pending", "parked"):
        raise Unclear(f"{ref} is {row.state} already.")
    return ref, row


def _line(row: dict[str, Any]) -> str:
    about = ", ".join(filter(None, [row["kind"], row["conversation"]]))
    error = f" ({code(row['error'])})" if row["error"] else ""
    glimpse = f": {literal(row['text'])}" if row["text"] else ""
    return f"`{row['ref']}` ({about}) {row['state']}, {spoken(row['seconds'])} old{error}{glimpse}"
