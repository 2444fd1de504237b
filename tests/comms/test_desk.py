"""A conversation that a person takes to their terminal, and gives back."""

import subprocess

import pytest

from wakeline.agents.processes import Process
from wakeline.bot.commands.attaching import Attach, attach


@pytest.mark.parametrize("end", ["leaves", "takes over"])
async def test_messages_wait_while_it_is_attached_and_go_on_after(rig, exam, in_process, end):
    async def ready(first=False):
        asked = Attach(agents=["main"], marker="theirs", handle=handle, first=first)
        return (await rig.desk.run(attach, asked)).data["ready"]

    await rig.start()
    thread = exam.ask("the word is plum")
    await exam.passed()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as terminal:
        handle = Process.of(terminal.pid).handle
        await ready(first=True)
        exam.ask("", thread)
        await exam.until(lambda: rig.replies(thread)[1:])
        assert await ready() and len(rig.model.requests) == 1
        if end == "leaves":
            terminal.kill()
        else:
            rig.slack.say("!takeover", thread=thread)
        await exam.passed()
    assert "terminal" in rig.replies(thread)[1] and "plum" in rig.model.requests[-1].history
