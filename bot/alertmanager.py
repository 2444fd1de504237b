"""Alertmanager's webhook, version 4."""

import hashlib
import json
import re
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from ..comms.body import clipped, code
from ..comms.outages import alerts
from ..queue.store import Tx
from ..queue.watched import Alert

MOST_ALERTS = 10_000
LONGEST_LINE = 300

_SAFE_URL = re.compile(r"https?://[\w.:/?&=%+#~-]{1,600}", re.ASCII)


class Entry(BaseModel):
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    annotations: dict[str, str] | None = None
    starts_at: AwareDatetime = Field(alias="startsAt")
    generator_url: str = Field("", alias="generatorURL")
    fingerprint: str = ""


class Webhook(BaseModel):
    status: Literal["firing", "resolved"]
    group_key: str | None = Field(None, alias="groupKey")
    group_labels: dict[str, str] | None = Field(None, alias="groupLabels")
    alerts: list[Entry] = Field(max_length=MOST_ALERTS)


def receive(tx: Tx, hook: Webhook) -> None:
    batch = _digest(hook.group_key)
    found = [_alert(each, hook.group_labels or {}, batch, tx.now) for each in hook.alerts]
    alerts.receive(tx, found, batch if hook.status == "resolved" and hook.group_key else None)


def _alert(entry: Entry, group: dict[str, str], batch: str, now: float) -> Alert:
    """Whatever the sender wrote is set as code, where it is neither markup nor a mention."""
    name = code(clipped(entry.labels.get("alertname") or "unnamed", 100))
    within = _labels(group, but={})
    notes = entry.annotations or {}
    words = [notes.get("summary") or notes.get("description"), _labels(entry.labels, but=group)]
    line = [name, *(code(clipped(each, LONGEST_LINE)) for each in words if each)]
    if _SAFE_URL.fullmatch(entry.generator_url):
        line.append(f"[source]({entry.generator_url})")
    started_at = entry.starts_at.timestamp()
    return Alert(
        key=_digest([entry.fingerprint or entry.labels, started_at]),
        batch=batch,
        scope=f"Alert {name} for {code(clipped(within, 150))}" if within else f"Alert {name}",
        line=" ".join(line),
        started_at=started_at,
        heard_at=now,
        resolved_at=now if entry.status == "resolved" else None,
    )


def _labels(labels: dict[str, str], but: dict[str, str]) -> str:
    shown = sorted(labels.keys() - but.keys() - {"alertname"})
    return " ".join(f"{name}={labels[name]}" for name in shown)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
