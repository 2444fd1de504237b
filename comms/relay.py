"""Asking another node for what only it can get: its own files, or Slack's with its tokens."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ..queue import requests
from ..queue.requests import Relayed
from ..queue.store import Store, StoreError
from .fleet import Fleet
from .loops import Bell, Supervisor

Json = dict[str, Any]
Service = Callable[..., Awaitable[Json]]

PATIENCE = 150.0  # Longer than a download may take.
LOOK_EVERY = 1.0


class Unanswered(Exception):
    """The text says why."""


class Relay:
    def __init__(self, store: Store, fleet: Fleet, supervisor: Supervisor) -> None:
        self.services: dict[str, Service] = {}
        self._store = store
        self._fleet = fleet
        self._supervisor = supervisor
        self._bell = Bell()
        self._waiting: set[Bell] = set()
        self._serving: set[str] = set()

    def start(self) -> None:
        self._store.listen("requests", self._ring)
        self._supervisor.loop("relay", self._step, self._bell)

    def leader(self) -> str:
        """Raises Unanswered."""
        if not (name := self._fleet.leader(self._store.clock())):
            raise Unanswered("no node with Slack's tokens is running")
        return name

    async def ask(self, node: str, service: str, /, **given: Any) -> Json:
        """Raises Unanswered."""
        if node == self._store.node:
            return await self.services[service](**given)

        self._waiting.add(bell := Bell())
        try:
            answer = await self._await_answer(node, service, given, bell)
        except StoreError as error:
            raise Unanswered(str(error)) from error
        finally:
            self._waiting.remove(bell)
        if not answer:
            raise Unanswered(f"{node} does not answer")
        return answer

    async def _await_answer(self, node: str, service: str, given: Json, bell: Bell) -> Json | None:
        until = self._store.clock() + PATIENCE
        if not self._within_reach(node, until):
            return None
        key = await self._store.run(requests.add, node, service, given, until)
        while self._within_reach(node, until):
            await bell.wait(LOOK_EVERY)
            if (answer := await self._store.run(requests.collect, key)) is not None:
                return answer
        return None

    def _within_reach(self, node: str, until: float) -> bool:
        return (now := self._store.clock()) < until and self._fleet.alive(node, now)

    def _ring(self, _: int) -> None:
        for bell in (self._bell, *self._waiting):
            bell.ring()

    async def _step(self) -> None:
        found = await self._store.run(requests.to_answer)
        for request in found:
            if request.id not in self._serving:
                self._supervisor.spawn(self._serve(request))
        self._serving = {request.id for request in found}

    async def _serve(self, request: Relayed) -> None:
        answer: Json = {}  # Which says that it failed. The supervisor logs why.
        try:
            answer = await self.services[request.service](**request.given)
        finally:
            with suppress(StoreError):
                await self._store.run(requests.answer, request.id, answer)
