"""Fills a store with finished work, as months of heavy use would."""

import json
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from wakeline.comms.body import Body
from wakeline.queue import tables
from wakeline.queue.store import open_store
from wakeline.sandbox.slack import GENERAL, YOU

EXCHANGES = 5  # In each conversation.
ENTRIES = 20  # In the ledger, for each exchange.
SPAN = 80 * 86400.0  # So that it is all within the default retention.
WORDS = "Please look at why the cart's total is wrong when an order is exactly fifty dollars."
_BLANK = {str: "", int: 0, float: 0.0, bool: False}


def fill(path: Path, conversations: int, entries: int = ENTRIES) -> None:
    """Every tenth conversation also has a worker, a task, a decision and an outage."""
    with open_store(path, "bench"):
        pass
    start, gap = time.time() - SPAN - 2 * 86400, SPAN / conversations
    body = json.dumps(Body(WORDS * 4).stored())
    began = {c: start + c * gap for c in range(1, conversations + 1)}
    place = {c: {"channel": GENERAL, "thread": f"{at:.6f}"} for c, at in began.items()}
    tenth = list(began)[::10]
    said = [(c, began[c] + n) for c in began for n in range(EXCHANGES)]

    def exchange(number: int, c: int, at: float) -> dict[str, Any]:
        ts = f"{at:.6f}"
        times = ("written_at", "queued_at", "started_at", "ended_at", "created_at")
        about = {"id": number, "conversation_id": c, "key": f"{GENERAL}:{ts}", "ref": ts}
        return about | place[c] | dict.fromkeys(times, at) | {"text": WORDS, "author": YOU}

    rows = [exchange(number, c, at) for number, (c, at) in enumerate(said, 1)]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA cache_size = -200000")

        def put(name: str, given: Iterable[dict[str, Any]], **same: Any) -> None:
            """Each row gives the columns that it has, and any other that needs a value is blank."""
            columns = tables.metadata.tables[name].columns
            blank = {
                each.name: None if each.nullable else _BLANK.get(each.type.python_type, "[]")
                for each in columns
            }
            values = ", ".join(f":{each}" for each in blank)
            names = ", ".join(f'"{each}"' for each in blank)
            statement = f"INSERT INTO {name} ({names}) VALUES ({values})"
            database.executemany(statement, (blank | row | same for row in given))

        talks = ({"id": c, "started_at": at, **place[c]} for c, at in began.items())
        put("conversations", talks, agent="main", title=WORDS[:60], introduced=True)
        workers = ({"id": conversations + c, "ended_at": began[c], **place[c]} for c in tenth)
        put("conversations", workers, agent="main", worker=True)
        put("turns", rows)
        taken = (row | {"turn_id": row["id"]} for row in rows)
        put("messages", taken, kind="person", state="answered", shown="answered")
        put("posts", rows, key=None, kind="answer", state="posted", body=body, wanted=True)
        parts = ({"marker": r["id"], "post_id": r["id"], "ref": f"{r['key']}1"} for r in rows)
        put("parts", parts, content=body, state="posted")
        ends = {c: dict.fromkeys(("latest", "read_through"), began[c] + EXCHANGES) for c in began}
        put("cursors", (place[c] | ends[c] for c in began), ours=True)
        days = {c: time.strftime("%Y-%m-%d", time.localtime(at)) for c, at in began.items()}
        put("spend", ({"conversation_id": c, "day": day} for c, day in days.items()), dollars=0.1)
        firsts = [rows[(c - 1) * EXCHANGES] for c in tenth]
        put("decisions", firsts, kind="permission", state="closed")
        put("outages", firsts, cause="model")
        put("alerts", (row | {"resolved_at": row["ended_at"]} for row in firsts))
        put("tasks", ({"id": c, "name": c, "owner_id": c} for c in tenth), status="done")
        errands = ({"worker_id": conversations + c, "caller_id": c} for c in tenth)
        put("errands", errands, state="answered", text=json.dumps(WORDS))
        database.execute(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
            INSERT INTO ledger (at, kind, text, subject, conversation_id, workspace, fate)
            SELECT queued_at, iif(i = 1, 'update', 'history'), 'confirmed', iif(i = 1, NULL, key),
                conversation_id, iif(i = 1, 'shop', NULL), iif(i = 1, 'folded', NULL)
            FROM messages CROSS JOIN n""",
            [entries],
        )
