"""What a turn's updates add up to."""

import time
from collections import defaultdict

from ..presets import fits
from .calls import Call
from .child import Json
from .launch import Launch

_SIGNS_OF_LIFE = (
    "agent_message_chunk",
    "agent_thought_chunk",
    "tool_call",
    "tool_call_update",
    "plan",
)


def tag(delivery: str) -> str:
    """Opens every prompt: it finds the prompt in a replay, and keeps a `/` from coming first."""
    return f"[wakeline delivery {delivery}]"


class Turn:
    def __init__(self, launch: Launch, delivery: str) -> None:
        self.delivery = delivery
        self.begun = False  # By the agent's own word.
        self.stirred = time.monotonic()
        self.error: str | None = None  # From an agent that tells of errors as if they were answers.
        self.denied: dict[str, None] = {}  # An ordered set.
        self._preset = launch.preset
        self._calls: defaultdict[str, Call] = defaultdict(lambda: Call(launch))
        self._latest: list[str] = []  # What has been said since the last tool call.
        self._last_words = ""  # Said before that call: the answer, if nothing follows.
        self._message_id: str | None = None

    @property
    def doing(self) -> str:
        return next((call.doing for call in reversed(self._calls.values()) if call.open), "")

    @property
    def spoke_last(self) -> bool:
        return bool(self._latest)

    @property
    def answer(self) -> str:
        return "".join(self._latest).strip() or self._last_words

    def hear(self, update: Json) -> None:
        if update["sessionUpdate"] in _SIGNS_OF_LIFE or fits(update, self._preset.began):
            self.stir()
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._hear_text(text, update)
            case {"sessionUpdate": "tool_call"}:
                self.call(update)
                self.start_afresh()
            case {"sessionUpdate": "tool_call_update"} if update["toolCallId"] in self._calls:
                self.call(update)
            case _ if fits(update, self._preset.broke):
                self.error = self.error or ""

    def stir(self) -> None:
        self.begun, self.stirred = True, time.monotonic()

    def call(self, update: Json) -> Call:
        call = self._calls[update["toolCallId"]]
        call.hear(update)
        if not call.open:
            del self._calls[update["toolCallId"]]
        return call

    def start_afresh(self) -> None:
        """What has been said so far was said on the way, and is not the answer."""
        self._last_words, self._latest = self.answer, []

    def _hear_text(self, text: str, update: Json) -> None:
        if self.error is not None:
            self.error += text
            return
        if self._latest and update.get("messageId") != self._message_id:
            self._latest.append("\n\n")
        self._message_id = update.get("messageId")
        self._latest.append(text)
