"""A live Claude Code, behind the Session interface."""

import asyncio
import base64
import logging
from collections.abc import Callable
from contextlib import suppress

from claude_agent_sdk import ProcessError

from ..processes import Piped
from ..session import Event, Exited, Image, Profile, Prompt, Taken, Verdict
from ..wording import ending
from .child import Child
from .gate import Gate
from .setup import environment
from .stream import Interrupted, Stream
from .transcript import Past, read_record
from .turn import Json

log = logging.getLogger(__name__)

_UNKNOWN = object()
_LOOKS, _BETWEEN_LOOKS = 40, 0.05


class ClaudeSession(Piped):
    steerable = True

    def __init__(self, profile: Profile, child: Child, gate: Gate, memory: str, past: Past) -> None:
        self.memory = memory
        self.process = child.process
        self.listener: Callable[[Event], None] = lambda _: None
        self._child = child
        self._profile = profile
        self._gate = gate
        gate.listener = self._tell
        self._stream = Stream(profile, gate, past.spent)
        self._mode = profile.permission_mode  # As last configured.
        # A resumed memory brings back the model that was chosen in it, unless one is named.
        self._model = _UNKNOWN if past.changed_model and not profile.model else profile.model
        self._configuring = asyncio.Lock()
        self._steering: set[str] = set()  # Deliveries that may yet join a turn.
        self._complaint = ""
        self._reading = asyncio.create_task(self._read())
        self._living = asyncio.create_task(self._live())

    @property
    def busy(self) -> bool:
        return self._stream.busy and not self._reading.done()

    async def warm(self) -> None:
        """Have it build its system prompt and tool list, by asking how large they are."""
        with suppress(ChildProcessError):
            # In any more detail, it would also ask the API to count tokens, 27 times.
            await self._child.control("get_context_usage", detail="summary")

    async def configure(self, *, mode: str, model: str | None) -> None:
        try:
            async with self._configuring:
                await self._set_mode(mode)
                await self._set_model(model or self._profile.model)
        except ChildProcessError as error:
            self._complaint = f"Claude Code could not be set to that mode and model: {error}"
            await self.close()

    async def send(self, delivery: str, prompt: Prompt) -> None:
        if prompt.steers:
            self._steering.add(delivery)
        text = [{"type": "text", "text": prompt.text}] if prompt.text.strip() else []
        await self._write(
            delivery,
            [*map(_image, prompt.images), *text] if prompt.images else prompt.text,
            priority="next" if prompt.steers else "later",
            client_composed=True,  # Verbatim: else `@path` in a message reads any file, unasked.
        )

    async def compact(self, delivery: str) -> None:
        await self._write(delivery, "/compact", priority="later")

    def decide(self, asked: str, verdict: Verdict) -> None:
        decided = self._gate.decide(asked, verdict)
        if decided and decided.kind == "plan" and verdict.allowed:
            self._stream.mode = None  # It is leaving plan mode, and has yet to say for which.

    def disown(self) -> None:
        self._child.disowned = True

    async def close(self) -> None:
        self._reading.cancel()
        self._gate.withdraw()
        await asyncio.shield(self._living)

    async def _set_mode(self, mode: str) -> None:
        actual = self._stream.mode
        planning_by_choice = actual == "plan" and mode == self._mode
        if mode != actual and not planning_by_choice:
            self._stream.mode = None  # Should this be cancelled, the next call tries again.
            reply = await self._child.control("set_permission_mode", mode=mode)
            if reply["mode"] != mode:
                raise ChildProcessError(f"it took the mode {reply['mode']} instead")
            self._stream.mode = self._stream.mode or mode
        self._mode = mode

    async def _set_model(self, model: str | None) -> None:
        if model != self._model:
            self._model = _UNKNOWN
            self._stream.own_model = model != self._profile.model
            # set_model() would first try it on the API, and so mistake an outage for a bad name.
            settings = {"model": model or await self._usual_model()}
            await self._child.control("apply_flag_settings", settings=settings)
            self._model = model

    async def _usual_model(self) -> str | None:
        """The user's own choice, which Claude Code passes over when told to go back to none."""
        sources = (await self._child.control("get_settings"))["sources"]
        theirs = [each for each in reversed(sources) if each["source"] != "flagSettings"]
        chosen = (each["settings"].get("model") for each in theirs)
        return environment(self._profile).get("ANTHROPIC_MODEL") or next(filter(None, chosen), None)

    async def _write(self, delivery: str, content: str | list[Json], **manner: object) -> None:
        message = {"role": "user", "content": content}
        if not (self._reading.done() or self._reading.cancelling()):
            await self._child.write({"type": "user", "uuid": delivery, "message": message} | manner)

    def _tell(self, event: Event) -> None:
        if not self._living.done():
            self.listener(event)

    async def _read(self) -> None:
        try:
            async for frame in self._child.frames():
                for event in self._stream.hear(frame):
                    if isinstance(event, Taken) and event.delivery in self._steering:
                        await self._see_on_record(event.delivery)
                    self.listener(event)
        except (ProcessError, Interrupted):
            pass  # `Exited` tells.
        except Exception:
            log.exception("Ending the session of process %d", self.process.pid)

    async def _see_on_record(self, delivery: str) -> None:
        """A prompt that joins a turn is written late, and a kill before that would lose it."""
        self._steering.remove(delivery)
        for _ in range(_LOOKS):
            record = await asyncio.to_thread(read_record, self._profile, self.memory, delivery)
            if record.receipt != "absent":
                return
            await asyncio.sleep(_BETWEEN_LOOKS)

    async def _live(self) -> None:
        """However the session ends, it ends here."""
        try:
            await self._child.outlast(self._reading)
        finally:
            self._reading.cancel()
            self._gate.withdraw()
            await self._child.stop()
        how = self._child.explain(f"Claude Code {ending(self._child.exit_code)}")
        self.listener(Exited(self._complaint or how))


def _image(image: Image) -> Json:
    data = base64.b64encode(image.data).decode()
    source = {"type": "base64", "media_type": image.media_type, "data": data}
    return {"type": "image", "source": source}
