"""`wakeline demo`: play the tour in a temporary folder and, in a terminal, stay up afterwards."""

import asyncio
import signal
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from .model import Fault, Model
from .rig import Rig
from .shop import Shop
from .slack import Switch
from .stage import PATIENCE, Failed, Stage, harmless
from .tour import SETTINGS, STEPS

WIDTH = 100
READING_PAUSE = 2.5
INTERRUPTED = 130

SCRIPTED = (
    "The bot and Claude Code are real. Slack is a stand-in on this machine, and the model is "
    "scripted: no account or key is used. With --live, your own Claude login answers."
)
LIVE = (
    "The bot, Claude Code and the model are real, on your own Claude login, whose history will "
    "keep these conversations. Slack is a stand-in on this machine. The tour leaves out the "
    "steps that need a scripted model."
)
MODEL_FAULTS: dict[str, Fault] = {
    "Model is overloaded": "overloaded",
    "Model is unreachable": "unreachable",
    "Model refuses the key": "login",
    "Credit has run out": "credit",
}


def run(*, live: bool) -> int:
    """Returns the exit code."""
    with TemporaryDirectory(prefix="wakeline-demo-") as folder:
        try:
            return asyncio.run(_demo(Path(folder).resolve(), live))
        except asyncio.CancelledError:
            return INTERRUPTED


async def _demo(folder: Path, live: bool) -> int:
    _cancel_on_signals()
    watched = sys.stdout.isatty()
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, WIDTH)
    async with Rig(folder, live=live) as rig:
        console.print("wakeline demo", style="bold")
        if watched:
            console.print(f"Watch it in your browser: {rig.slack.page_url}", style="bold cyan")
        console.print(LIVE if live else SCRIPTED)
        stage = Stage(rig, Shop(rig.workspace), console)
        try:
            await _set_up(stage)
            await _play(stage, live, pause=READING_PAUSE if watched else 0)
        except Exception as error:
            why = error if isinstance(error, Failed) else traceback.format_exc()
            report = f"\nThe bot's log:\n{rig.log}\nThe tour failed. {why}"
            print(harmless(report), file=sys.stderr)
            return 1
        if watched:
            await _stay_up(stage, live)
    return 0


def _cancel_on_signals() -> None:
    """Once only, so that a second Ctrl-C cannot cut the clearing up short."""
    main = asyncio.current_task()
    assert main is not None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: main.cancelling() or main.cancel()
        )


async def _set_up(stage: Stage) -> None:
    rig = stage.rig
    stage.shop.lay_out()
    rig.model.script = stage.shop
    rig.settings |= SETTINGS
    rig.slack.ack_timeout = PATIENCE  # A busy machine can take more than Slack's 3 s over a tap.
    # Claude Code's scratch files go with the folder.
    rig.env["TMPDIR"] = str(rig.folder)
    await rig.start()
    await stage.until(lambda: rig.slack.connected, "the bot to connect")


async def _play(stage: Stage, live: bool, pause: float) -> None:
    steps = [step for step in STEPS if not (live and step.needs_script)]
    for number, step in enumerate(steps, start=1):
        await asyncio.sleep(pause)
        stage.console.print(f"\n{number}. {step.title}", style="bold")
        await step.play(stage)
    stage.console.print(f"\nAll {len(steps)} steps passed.", style="bold green")


async def _stay_up(stage: Stage, live: bool) -> None:
    rig, slack = stage.rig, stage.rig.slack
    one_at_a_time = asyncio.Lock()

    async def kill_and_restart() -> None:
        async with one_at_a_time:
            await rig.kill()
            await rig.start()

    slack.actions["kill -9 the bot"] = kill_and_restart
    if not live:
        slack.switches |= {name: _switch(rig.model, each) for name, each in MODEL_FAULTS.items()}
    stage.console.print(f"Your turn: {slack.page_url}", style="bold cyan")
    stage.console.print("Mention @wakeline, and break things with the switches. Ctrl-C ends it.")
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        async with one_at_a_time:  # Or a restart under way could outlive the demo.
            slack.actions.clear()


def _switch(model: Model, fault: Fault) -> Switch:
    def flip(on: bool) -> None:
        model.fault = fault if on else None

    return Switch(get=lambda: model.fault == fault, set=flip)
