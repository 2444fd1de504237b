"""The schema. Times are seconds since the epoch, and a thread of "" is a channel's top level.

PostgreSQL cannot index more than 2,704 bytes a row, so text in an index is bounded where it comes
in. After a change here, run `make revision`.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()


def _required(name: str, kind: Any, default: Any = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where))


def speak_postgresql() -> None:
    """Only when needed, because to name that dialect is to load it, which takes 3 MB."""
    for index in (index for table in metadata.tables.values() for index in table.indexes):
        if (where := index.dialect_options["sqlite"]["where"]) is not None:
            # SQLite uses an index only for a query in its words, and there a flag is `= 1`.
            index.dialect_options["postgresql"]["where"] = text(where.text.replace(" = 1", ""))


def _pointing(table: str, column: str) -> Index:
    """So that removing a row need not read all those that might refer to it."""
    return _partial(f"{table}_by_{column}", column, where=f"{column} IS NOT NULL")


facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    _required("value", JSON),
)

nodes = Table(
    "nodes",
    metadata,
    Column("name", Text, primary_key=True),
    _required("offers", JSON),
    _required("run", Text),
    Column("owner", Text),
    _required("sleeps", Boolean),
    _required("slack", Text),
    _required("leads", Boolean),
    _required("joined_at", Double),
    _required("since", Double),
    _required("lease_until", Double),
)

requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),
    _required("node", Text),
    _required("service", Text),
    _required("given", JSON),
    Column("answer", JSON),
    _required("until", Double),
)

parcels = Table(
    "parcels",
    metadata,
    Column("key", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("created_at", Double),
    _required("content", LargeBinary),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("node", Text),
    _required("agent", Text),
    _required("channel", Text),
    _required("thread", Text),
    _required("title", Text),
    Column("memory", Text),
    Column("mode", Text),
    Column("model", Text),
    _required("worker", Boolean, False),
    Column("ceiling", Text),
    _required("isolated", Boolean, False),
    Column("workspace", Text),
    Column("branch", Text),
    _required("introduced", Boolean, False),
    _required("behind", Boolean, False),
    _required("moved", Boolean, False),
    _required("stopping", Boolean, False),
    _required("started_at", Double),
    Column("ended_at", Double),
    _required("desk", Text, ""),
    _partial(
        "one_conversation",
        "channel",
        "thread",
        "agent",
        "desk",
        where="ended_at IS NULL AND NOT worker",
        unique=True,
    ),
    Index("conversations_by_place", "channel", "thread"),
    _partial("stopping_conversations", "id", where="stopping = 1"),
    _partial("live_workers", "id", where="worker = 1 AND ended_at IS NULL"),
    sqlite_autoincrement=True,
)

messages = Table(
    "messages",
    metadata,
    Column("id", Integer, primary_key=True),
    # However often and by whatever road a message arrives, it is stored once.
    Column("key", Text, nullable=False, unique=True),
    Column("second_key", Text, unique=True),
    _required("kind", Text),
    Column("conversation_id", ForeignKey("conversations.id")),
    _required("channel", Text),
    _required("thread", Text),
    Column("ref", Text),
    _required("author", Text),
    _required("text", Text),
    _required("enclosed", JSON),
    _required("files", JSON),
    _required("with_thread", Boolean),
    _required("written_at", Double),
    _required("edited_at", Double),
    _required("queued_at", Double),
    _required("state", Text),
    Column("shown", Text),
    Column("turn_id", ForeignKey("turns.id")),
    Column("delivery", Text),
    _required("taken", Boolean, False),
    _required("attempts", Integer, 0),
    _required("resumes", Integer, 0),
    Column("failing_since", Double),
    _required("next_try_at", Double, 0.0),
    Index("messages_by_state", "state", "conversation_id", "written_at"),
    Index("messages_by_age", "state", "queued_at"),
    Index("messages_by_conversation", "conversation_id", "kind"),
    Index("messages_by_place", "channel", "thread", "written_at"),
    _partial("messages_by_turn", "turn_id", where="turn_id IS NOT NULL"),
    _partial("messages_to_show", "id", where="shown != state"),
)

turns = Table(
    "turns",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id"), nullable=False),
    _required("thread", Text),
    _required("marker", Text),
    _required("memory", Text),
    _required("handle", Text),
    _required("node", Text),
    _required("started_at", Double),
    _required("quiet", Boolean),
    _required("step", Text),
    Column("progress_id", ForeignKey("posts.id")),
    Column("ended_at", Double),
    _partial("one_open_turn", "conversation_id", where="ended_at IS NULL", unique=True),
    Index("turns_by_conversation", "conversation_id", "started_at"),
    _pointing("turns", "progress_id"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("marker", Text, primary_key=True),
    _required("node", Text),
    _required("agent", Text),
    Column("conversation_id", ForeignKey("conversations.id")),
    _required("background", Boolean, False),
)

desks = Table(
    "desks",
    metadata,
    Column("marker", Text, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id"), nullable=False, unique=True),
    _required("person", Text),
    _required("program", Text),
    _required("host", Text),
    _required("state", Text),
    _required("since", Double),
)

attached = Table(
    "attached",
    metadata,
    # One memory never has two writers.
    Column("conversation_id", ForeignKey("conversations.id"), primary_key=True),
    _required("marker", Text),
    _required("handle", Text),
    _required("since", Double),
    _required("ready", Boolean),
    _required("recalled", Boolean),
)

posts = Table(
    "posts",
    metadata,
    Column("id", Integer, primary_key=True),
    # A post that must be made only once, whoever asks for it, has a key.
    Column("key", Text, unique=True),
    _required("kind", Text),
    _required("priority", Integer),
    _required("channel", Text),
    _required("thread", Text),
    _required("body", JSON),
    Column("conversation_id", ForeignKey("conversations.id")),
    Column("agent", Text),
    _required("state", Text, "pending"),
    _required("attempts", Integer, 0),
    _required("not_before", Double, 0.0),
    Column("error", Text),
    _required("lane", Text),
    Column("edits", ForeignKey("posts.id")),
    _required("wanted", Boolean, True),
    _required("created_at", Double),
    Index("posts_by_state", "state", "lane", "id"),
    Index("posts_by_conversation", "conversation_id", "kind"),
    _partial("edits_by_post", "edits", "id", where="edits IS NOT NULL"),
)

parts = Table(
    "parts",
    metadata,
    Column("marker", Text, primary_key=True),
    Column("post_id", ForeignKey("posts.id"), nullable=False),
    _required("position", Integer),
    _required("content", JSON),
    _required("state", Text, "pending"),
    _required("sends", Integer, 0),
    _required("sent_at", Double, 0.0),
    _required("lease_until", Double, 0.0),
    Column("ref", Text, index=True),
    Index("parts_in_order", "post_id", "position", unique=True),
)

outages = Table(
    "outages",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("cause", Text),
    _required("scope", Text),
    _required("node", Text),
    _required("title", Text),
    _required("detail", Text),
    _required("cure", Text),
    Column("action", JSON),
    _required("since", Double),
    _required("failed_at", Double),
    _required("failures", Integer, 0),
    Column("until", Double),
    _required("next_try_at", Double, 0.0),
    Column("recovered_at", Double),
    _required("resumed", Integer, 0),
    Column("page_id", ForeignKey("posts.id")),
    Column("acknowledged_by", Text),
    Column("escalation_id", ForeignKey("posts.id")),
    Column("ended_at", Double, index=True),
    # However many sessions notice a failure, one of them opens the outage.
    _partial("one_open_outage", "cause", "scope", "node", where="ended_at IS NULL", unique=True),
    _pointing("outages", "page_id"),
    _pointing("outages", "escalation_id"),
    sqlite_autoincrement=True,
)

cursors = Table(
    "cursors",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("thread", Text, primary_key=True),
    _required("read_through", Double),
    _required("latest", Double),
    _required("ours", Boolean),
    _required("scanned_at", Double, 0.0),
    Index("cursors_by_thread", "thread"),
    Index("cursors_by_activity", "latest"),
    Index("cursors_in_turn", "scanned_at"),
    _partial("unread_cursors", "scanned_at", where="latest > read_through"),
)

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),
    _required("batch", Text),
    _required("scope", Text),
    _required("line", Text),
    _required("started_at", Double),
    _required("heard_at", Double),
    Column("resolved_at", Double),
    _partial("firing_alerts", "scope", "started_at", where="resolved_at IS NULL"),
)

beats = Table(
    "beats",
    metadata,
    Column("name", Text, primary_key=True),
    _required("every", Double),
    _required("last_at", Double),
    _required("forgiven", Boolean),
)

silences = Table(
    "silences",
    metadata,
    Column("pattern", Text, primary_key=True),
    _required("until", Double),
    _required("author", Text),
)

ledger = Table(
    "ledger",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("at", Double),
    _required("kind", Text),
    _required("text", Text),
    Column("subject", Text, index=True),
    Column("link", Text),
    Column("conversation_id", ForeignKey("conversations.id"), index=True),
    Column("workspace", Text),
    Column("fate", Text),
    Column("rule", Text),
    Index("ledger_by_kind", "kind", "at"),
    _partial("ledger_by_link", "link", where="link IS NOT NULL"),
    _partial("ledger_by_fate", "fate", where="fate IS NOT NULL"),
)

pings = Table(
    "pings",
    metadata,
    Column("workspace", Text, primary_key=True),
    _required("at", Double),
    _required("text", Text),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id"), nullable=False, index=True),
    _required("thread", Text),
    _required("kind", Text),
    _required("title", Text),
    _required("shown", JSON),  # Which, unlike text, can hold any character that a command can.
    _required("language", Text),
    _required("call", JSON),
    Column("rule", Text),
    _required("questions", JSON),
    _required("files", JSON),
    _required("blocking", Boolean),
    _required("remark", Text),
    Column("task", Text),
    _required("state", Text, "open"),
    Column("post_id", ForeignKey("posts.id")),
    _required("created_at", Double),
    Column("allowed", Boolean),
    _required("reason", Text, ""),
    _required("answers", JSON, list),
    _required("outcome", Text, ""),
    Index("decisions_by_state", "state", "conversation_id"),
    _pointing("decisions", "post_id"),
    sqlite_autoincrement=True,
)

grants = Table(
    "grants",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("node", Text),
    _required("agent", Text),
    Column("conversation_id", ForeignKey("conversations.id")),
    _required("rule", Text),
    _required("author", Text),
    Index("grants_by_agent", "agent"),
    _pointing("grants", "conversation_id"),
    sqlite_autoincrement=True,  # The ref of one that was revoked never comes to mean another.
)

spend = Table(
    "spend",
    metadata,
    Column("day", Text, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id"), primary_key=True, index=True),
    _required("dollars", Double),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("board", Text),
    _required("name", Text),
    _required("title", Text),
    _required("status", Text),
    _required("priority", Text),
    Column("owner_id", ForeignKey("conversations.id"), nullable=False),
    Column("parent", Text),
    _required("asked", Boolean, False),
    _required("changed_at", Double),
    Index("one_task_a_name", "board", "name", unique=True),
    Index("tasks_by_status", "status", "owner_id"),
    _pointing("tasks", "owner_id"),
    _partial("subtasks", "board", "parent", where="parent IS NOT NULL"),
    sqlite_autoincrement=True,
)

drives = Table(
    "drives",
    metadata,
    Column("conversation_id", ForeignKey("conversations.id"), primary_key=True),
    _required("heard", Integer),
    _required("paused", Boolean),
    _required("board_then", Text),
    _required("stalls", Integer),
    Column("next_at", Double),
)

errands = Table(
    "errands",
    metadata,
    Column("worker_id", ForeignKey("conversations.id"), primary_key=True),
    Column("caller_id", ForeignKey("conversations.id")),
    _required("depth", Integer),
    _required("state", Text, "open"),
    _required("text", JSON, ""),
    _required("created_at", Double),
    Index("errands_by_state", "state", "caller_id"),
    _pointing("errands", "caller_id"),
)

waits = Table(
    "waits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id"), nullable=False, index=True),
    _required("kind", Text),
    _required("note", Text),
    _required("due_at", Double),
    Column("path", Text),
    Column("pid", Integer),
    Column("pid_started", Double),
    Column("cron", Text),
    Column("zone", Text),
    Column("ended_at", Double),
    sqlite_autoincrement=True,
)
