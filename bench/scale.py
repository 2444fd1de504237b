"""Each feature through each interface, at a usual size and at ten times that."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any
from uuid import uuid4

import aiohttp

from wakeline.sandbox.model import Tool
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import GENERAL

from . import bots
from .bots import LARGE, LAST_WORDS, SHORT, Exchange, running
from .report import MS, Row, ratio

SAMPLES = 5
MB = 10**6
CONDITIONS = (
    "Usual is 20 tasks, 20 schedules, 100 alerts, 50 feed entries, 20 changed files, a file of "
    "1 MB and texts of 1 to 3 kB. Pacing is lifted, or it would be what is timed."
)

Sample = Callable[[], Awaitable[float]]


async def scale() -> AsyncIterator[Row]:
    async with _scene(1) as usual, _scene(10) as tenfold:
        small, large, note = usual.features(), tenfold.features(), CONDITIONS
        for what in small:
            # In turn, so that a change in the machine's speed falls on both.
            pairs = [(await small[what](), await large[what]()) for _ in range(SAMPLES)]
            less, more = (median(each) * MS for each in zip(*pairs, strict=True))
            yield replace(ratio(what, more, less, "ms", at_most=10, of="usual"), note=note)
            note = ""


@asynccontextmanager
async def _scene(times: int) -> AsyncIterator["Scene"]:
    async with running(posting={"speed": 100}) as rig:
        rig.slack.rate_limits = False
        connector = aiohttp.UnixConnector(rig.env["WAKELINE_SOCKET"])
        async with aiohttp.ClientSession("http://bot", connector=connector) as http:
            scene = Scene(rig, http, await bots.new_thread(rig, GENERAL), times)
            await scene.fill()
            yield scene


@dataclass(frozen=True)
class Scene:
    rig: Rig
    http: aiohttp.ClientSession
    thread: str
    times: int

    def features(self) -> dict[str, Sample]:
        words, message = self._text(1000), Exchange("", self._text(3000), SHORT.answer)
        answer = Exchange("", SHORT.message, f"{self._text(3000)}\n\n{LAST_WORDS}")
        tasks = [
            {"id": f"{number}", "title": f"Task {number}", "status": "waiting"}
            for number in range(20 * self.times)
        ]
        return {
            "Slack: long message": partial(bots.timed, self.rig, message, GENERAL, self.thread),
            "Slack: long answer": partial(bots.timed, self.rig, answer, GENERAL, self.thread),
            "Slack: attachment": self._attachment,
            "Tool: track_tasks": partial(self._tool, "track_tasks", tasks=tasks),
            "Tool: send_file": partial(self._tool, "send_file", path="report.bin"),
            "Tool: notify": partial(self._tool, "notify", text=words),
            "Tool: wait_for": partial(self._tool, "wait_for", path="never", note=words[:2000]),
            "Tool: status": partial(self._tool, "status"),
            "API: /alerts": self._alerts,
            "API: /mod/answer": partial(self._api, "/mod/answer", session_id="a", text=words),
            "API: /metrics": partial(self._api, "/metrics"),
            "API: /healthz": partial(self._api, "/healthz"),
            **{
                f"Slack: {verb}": partial(_timed, self.rig.slack.command, "/wakeline", verb)
                for verb in ("status", "tasks", "schedule", "brief", "why c1", "queue", "spend")
            },
            "Slack: Home": self._home,
            **{f"CLI: {verb}": partial(self._cli, verb) for verb in ("status", "diff", "backup")},
            "CLI: notify": partial(self._cli, "notify", words),
            "Tool: ask": lambda: self._tool(
                "ask", question=f"{uuid4()} {words[: 150 * self.times]}"
            ),
        }

    async def fill(self) -> None:
        folder = self.rig.workspace
        files = [folder / f"module_{number}.py" for number in range(20 * self.times)]
        for file in files:
            file.write_text(self._lines("old"))
        git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
        await (await asyncio.create_subprocess_shell(git, cwd=folder, env=self.rig.env)).wait()
        for file in files:
            file.write_text(self._lines("new"))
        (folder / "report.bin").write_bytes(os.urandom(MB * self.times))
        for number in range(20 * self.times):
            await self._api("/commands", verb="schedule", argument=f"in {number + 1}d look again")
        for number in range(50 * self.times):
            await self._api("/notify", title=f"job {number % 5}", text=f"Step {number} is done.")

    def _text(self, usual: int) -> str:
        sections = LARGE.answer.removesuffix(LAST_WORDS).split("## ")[1:]
        return f"## {sections[0]}" * (usual * self.times // len(sections[0]) or 1)

    def _lines(self, word: str) -> str:
        return "".join(f"value_{number} = {word!r}\n" for number in range(20))

    async def _tool(self, name: str, **arguments: Any) -> float:
        """From the model making the call to its being given the result."""
        rig, call = self.rig, Tool(f"mcp__wakeline__{name}", arguments)
        rig.model.script = lambda request: call if request.tool_result is None else LAST_WORDS
        await self._exchange()
        called, answered = rig.model.requests[-2:]
        if '"is_error": true' in json.dumps(answered.raw["messages"][-2:]):
            raise RuntimeError(f"{name} failed: {answered.tool_result}")
        return answered.arrived - called.arrived

    async def _attachment(self) -> float:
        self.rig.model.script = lambda request: LAST_WORDS
        file = self.rig.slack.upload("data.bin", os.urandom(MB * self.times))
        return await self._exchange(files=[file])

    async def _exchange(self, **more: Any) -> float:
        rig, earlier, start = self.rig, len(self.rig.replies(self.thread)), perf_counter()
        rig.slack.say("main: Go on.", thread=self.thread, **more)
        await rig.slack.until(lambda: LAST_WORDS in rig.replies(self.thread)[earlier:], 60)
        seconds = perf_counter() - start
        await bots.rest(rig)
        return seconds

    async def _alerts(self) -> float:
        alerts = [
            {
                "status": "firing",
                "labels": {"alertname": "DiskFull", "instance": f"host-{number}"},
                "startsAt": "2027-01-01T00:00:00Z",
            }
            for number in range(100 * self.times)
        ]
        return await self._api("/alerts", status="firing", alerts=alerts)

    async def _api(self, route: str, **body: Any) -> float:
        start = perf_counter()
        async with self.http.request("POST" if body else "GET", route, json=body or None) as reply:
            said = await reply.text()
        if not reply.ok:
            raise RuntimeError(f"{route} answered {reply.status}: {said}")
        return perf_counter() - start

    async def _home(self) -> float:
        slack = self.rig.slack
        await asyncio.sleep(1)  # Views are paced.
        earlier, start = len(slack.calls), perf_counter()
        slack.open_home()
        await slack.until(lambda: any(c.method == "views.publish" for c in slack.calls[earlier:]))
        return perf_counter() - start

    async def _cli(self, *arguments: str) -> float:
        start = perf_counter()
        if (ran := await self.rig.cli(*arguments)).code:
            raise RuntimeError(ran.err)
        return perf_counter() - start


async def _timed(act: Callable[..., Awaitable[object]], *arguments: object) -> float:
    start = perf_counter()
    await act(*arguments)
    return perf_counter() - start
