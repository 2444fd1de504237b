"""What a turn's messages add up to, whether they are heard live or read from the transcript.

The two have the same shape, but for keys in snake_case live and in camelCase on disk.
"""

import json
from typing import Any

from ..session import Profile, Result
from ..wording import clipped, one_line
from .errors import ApiError

Json = dict[str, Any]

_GO_ON = "Output token limit hit."  # How Claude Code asks for the rest of an answer.
_SUBJECTS = ("command", "file_path", "notebook_path", "url", "query", "pattern", "skill")
_LONGEST_LINE = 200


class Turn:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._earlier = ""  # The parts of the answer that ran into the output limit.
        self._latest: list[str] = []  # The text blocks of the model's newest message.
        self._last_words = ""  # Said before a tool call: the answer, if nothing follows.
        self._message_id: str | None = None
        self._denied: dict[str, None] = {}  # An ordered set.
        self.error: ApiError | None = None

    def hear_assistant(self, row: Json) -> None:
        message = row["message"]
        self.error = _api_error(row)
        if self.error:
            return
        if message["id"] != self._message_id:
            self._message_id, self._latest = message["id"], []
        self._latest += _texts(row)

    def hear_user(self, row: Json) -> None:
        goes_on = any(text.startswith(_GO_ON) for text in _texts(row))
        self._earlier = self._answer() if goes_on else ""
        self._last_words = "\n\n".join(self._latest) or self._last_words
        self._latest = []

    def deny(self, tool: str, arguments: Json) -> None:
        subject = next((arguments[key] for key in _SUBJECTS if key in arguments), None)
        line = short_line(str(subject or json.dumps(arguments, ensure_ascii=False)))
        self._denied[f"{tool}: {line}"] = None

    def result(self, deliveries: frozenset[str], *, own_model: bool) -> Result:
        """`own_model` is whether the conversation chose the model, rather than the profile."""
        denied = tuple(self._denied)
        if self.error is None:
            return Result(deliveries, "answered", self._answer() or self._last_words, denied)
        if self.error.code == "prompt_too_long":
            return Result(deliveries, "overflowed", self.error.text, denied)
        if own_model and self.error.kind == "model_not_found":
            return Result(deliveries, "refused", self.error.text, denied)
        trouble = self.error.trouble(self._profile)
        if self.error.final and not trouble:
            return Result(deliveries, "refused", self.error.text, denied)
        return Result(deliveries, "failed", self.error.text, denied, trouble)

    def _answer(self) -> str:
        return self._earlier + "\n\n".join(self._latest)


def compaction(deliveries: frozenset[str], error: str | None) -> Result:
    """Claude Code tells of a compaction that failed in words alone."""
    if error is None:
        return Result(deliveries, "answered", "The conversation is compacted.")
    if "No messages to compact" in error or "Not enough messages" in error:
        return Result(deliveries, "answered", "There is too little to compact.")
    return Result(deliveries, "overflowed" if "context limit" in error else "failed", error)


def short_line(text: str) -> str:
    return clipped(one_line(text), _LONGEST_LINE)


def blocks(row: Json, kind: str) -> list[Json]:
    content = row["message"]["content"]
    everything = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [block for block in everything if block["type"] == kind]


def _texts(row: Json) -> list[str]:
    return [block["text"] for block in blocks(row, "text")]


def _api_error(row: Json) -> ApiError | None:
    if not (row.get("is_api_error_message") or row.get("isApiErrorMessage")):
        return None
    details = row.get("api_error_params") or row.get("apiErrorParams") or {}
    return ApiError(
        kind=row.get("error", "unknown"),
        code=row.get("api_error") or row.get("apiError", ""),
        status=row.get("api_error_status") or row.get("apiErrorStatus"),
        text="\n\n".join(_texts(row)),
        resets_at=details.get("rate_limit_info", {}).get("resetsAt"),
    )
