"""A live agent, behind the Session interface."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from acp import RequestError

from ..processes import Piped, Process
from ..session import Event, Exited, Host, Idle, Image, Prompt, Result, Step, Taken, Verdict
from .child import MALFORMED, Child, Json
from .launch import Launch, words
from .options import NotOffered, Options
from .permissions import CANCELLED, Permissions
from .turn import Turn, tag

PING_AFTER = 30.0  # Of silence in a turn.
DEAF_AFTER = 60.0  # Without an answer to a ping, or to a cancel.
MODEL_PATIENCE = 600.0  # Some agents retry a failing model for ever, and say nothing.
MOST_SEQUELS = 8  # An agent that is denied by a rule could otherwise try again without end.
_TO_CANCEL = 1.0


class AcpSession(Piped):
    steerable = False  # Agents lose, or never answer, one of two prompts that overlap.

    def __init__(
        self,
        launch: Launch,
        host: Host,
        child: Child,
        options: Options,
        *,
        images: bool,
        resumed: bool,
    ) -> None:
        self.memory = options.memory
        self.process = Process.of(child.pid)
        self.listener: Callable[[Event], None] = lambda _: None
        self._options = options
        self._launch = launch
        self._child = child
        self._images = images
        self._instructions = host.instructions  # The protocol has no system prompt to put them in.
        self._instructed = False
        self._mode, self._model = launch.profile.permission_mode, launch.profile.model
        self._permissions = Permissions(self._tell, lambda: host.pause(child.marker))
        self._floor = asyncio.Lock()
        self._turns: set[asyncio.Task[None]] = set()
        self._turn: Turn | None = None
        self._heard = False  # It has read the turn's prompt, which is less than having taken it.
        self._told = Taken(""), Step()
        self._spent: float | None = None if resumed else 0.0
        self._cost = 0.0
        self._closing = False
        child.on_update, child.on_permission = self._hear, self._permit
        self._living = asyncio.create_task(self._live())

    @property
    def busy(self) -> bool:
        return bool(self._turn and (self._heard or self._turn.begun))

    async def warm(self) -> None:
        """Opening the session has done all that the protocol can."""

    async def configure(self, *, mode: str, model: str | None) -> None:
        self._mode, self._model = mode, model

    async def send(self, delivery: str, prompt: Prompt) -> None:
        blocks = [_text(prompt.text)]
        if self._images:
            blocks += map(_image, prompt.images)
        elif prompt.images:
            blocks.append(_text("\n\n(The images that came with this cannot be shown to you.)"))
        preamble = "" if self._instructed else f"{self._instructions}\n\n"
        self._begin(delivery, [_text(f"{tag(delivery)}\n\n{preamble}"), *blocks])

    async def compact(self, delivery: str) -> None:
        if command := self._launch.preset.compact:
            self._begin(delivery, [_text(command)])
        else:
            text = f"{self._launch.preset.name} has no command that shortens its memory."
            self._tell(Taken(delivery))
            self._tell(Result(frozenset({delivery}), "refused", text))
            self._tell(Idle())

    def decide(self, asked: str, verdict: Verdict) -> None:
        self._permissions.decide(asked, verdict)

    def disown(self) -> None:
        self._child.disowned = True

    async def close(self) -> None:
        self._closing = True
        try:
            if self._turns and not self._launch.preset.forgets:
                await self._cancel()  # Lets it note the cut in its memory.
                await asyncio.wait(self._turns or [self._living], timeout=_TO_CANCEL)
        finally:
            self._child.abandon()
        await asyncio.shield(self._living)

    def _begin(self, delivery: str, blocks: list[Json]) -> None:
        task = asyncio.create_task(self._take_turn(Turn(self._launch, delivery), blocks))
        self._turns.add(task)
        task.add_done_callback(self._turns.discard)

    async def _take_turn(self, turn: Turn, blocks: list[Json]) -> None:
        async with self._floor:
            if self._closing:
                return
            self._turn, self._heard, self._cost = turn, False, 0.0
            try:
                result = await self._converse(turn, blocks)
            except ConnectionError:
                return  # `Exited` tells.
            except MALFORMED as error:
                self._child.garbled(error)
                return
            finally:
                self._turn = None
                self._permissions.withdraw()
                self._permissions.sequel(turn)  # No denial is left for the next turn.
            if not self._closing:
                turn.stir()
                self._report(turn, "")
                self._tell(replace(result, denied=tuple(turn.denied), cost=self._cost))
                if self._turns == {asyncio.current_task()}:
                    self._tell(Idle())

    async def _converse(self, turn: Turn, blocks: list[Json]) -> Result:
        ours = frozenset({turn.delivery})
        try:
            await self._options.apply(self._mode, self._model)
            stop = await self._prompt(turn, blocks)
            for _ in range(MOST_SEQUELS):
                if self._closing or not (sequel := self._permissions.sequel(turn)):
                    break
                turn.start_afresh()
                stop = await self._prompt(turn, [_text(f"{tag(turn.delivery)}\n\n{sequel}")])
            else:
                stop = "end_turn"
        except NotOffered as error:
            return Result(ours, "refused", str(error))
        except RequestError as error:
            return self._launch.failure(ours, words(error), error.code)
        except TimeoutError:
            text = f"The model has said nothing for {MODEL_PATIENCE:g} s."
            return Result(ours, "failed", text, trouble=self._launch.cannot_reach(text))
        if turn.error is not None:
            return self._launch.failure(ours, turn.error.strip() or "The turn ended in an error.")
        match stop:
            case "refusal":
                return Result(ours, "refused", turn.answer or "The model declined to answer.")
            case "end_turn":
                self._instructed = blocks != [_text(self._launch.preset.compact or "")]
                return Result(ours, "answered", turn.answer)
            case _:
                return Result(ours, "failed", f"The turn was cut short ({stop}).")

    async def _prompt(self, turn: Turn, blocks: list[Json]) -> str:
        """Why the agent stopped. Raises TimeoutError if the model is given up on."""
        turn.stirred = time.monotonic()
        reply = asyncio.create_task(
            self._child.request("session/prompt", sessionId=self.memory, prompt=blocks)
        )
        watch = asyncio.create_task(self._watch(turn))
        await asyncio.wait([reply, watch], return_when=asyncio.FIRST_COMPLETED)
        watch.cancel()
        if reply.done():
            return str(reply.result()["stopReason"])
        await self._cancel()
        with suppress(RequestError):
            await self._expect(reply)
        raise TimeoutError

    async def _watch(self, turn: Turn) -> None:
        """Ends a session that has hung. Returns when it is the model that is given up on."""
        with suppress(ConnectionError):
            while turn.doing or time.monotonic() - turn.stirred < MODEL_PATIENCE:
                if not self._heard or time.monotonic() - turn.stirred >= PING_AFTER:
                    await self._expect(self._child.ping())
                    self._heard = True
                await asyncio.sleep(PING_AFTER)

    async def _expect(self, reply: Awaitable[object]) -> None:
        try:
            await asyncio.wait_for(reply, DEAF_AFTER)
        except TimeoutError:
            self._child.abandon(f"hung: it has not answered for {DEAF_AFTER:g} s.")
            raise ConnectionError from None

    async def _cancel(self) -> None:
        await self._child.notify("session/cancel", sessionId=self.memory)
        self._permissions.withdraw()

    def _hear(self, params: Json) -> None:
        if params["sessionId"] != self.memory:
            return  # A subagent speaks to the agent, not to us.
        update = self._options.hear(params["update"])
        match update:
            case {"sessionUpdate": "usage_update", "cost": {"amount": spent, "currency": "USD"}}:
                # The sum is the whole memory's, so a resumed session's first is only a baseline.
                self._cost += 0 if self._spent is None else max(0, spent - self._spent)
                self._spent = spent
        if turn := self._turn:
            turn.hear(update)
            self._report(turn, turn.doing)

    async def _permit(self, request: Json) -> Json:
        if not (turn := self._turn) or self._closing:
            return CANCELLED
        turn.stir()
        self._report(turn, turn.doing)
        return await self._permissions.answer(request, turn, self._mode)

    def _report(self, turn: Turn, doing: str) -> None:
        if turn.begun and not self._closing:
            before, self._told = self._told, (Taken(turn.delivery), Step(doing))
            for event in self._told:
                if event not in before:
                    self._tell(event)

    def _tell(self, event: Event) -> None:
        if not self._living.done():
            self.listener(event)

    async def _live(self) -> None:
        """However the session ends, it ends here."""
        try:
            await self._child.broken.wait()
        finally:
            await self._child.stop()
        self.listener(Exited(self._child.explain()))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _image(image: Image) -> Json:
    return {"type": "image", "mimeType": image.media_type, "data": b64encode(image.data).decode()}
