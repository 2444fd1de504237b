"""Several real processes as one bot, on a real PostgreSQL."""

import asyncio
import re
import signal
import subprocess
from contextlib import AsyncExitStack

import pytest

from wakeline.sandbox.model import Tool
from wakeline.sandbox.postgres import PASSWORD, Postgres
from wakeline.sandbox.rig import Rig
from wakeline.sandbox.slack import GENERAL, ONCALL, YOU


@pytest.fixture
async def node(rig, exam):
    """Sets up another machine. The rig itself only lends its Slack and its model."""
    async with AsyncExitStack() as stack:

        async def node(url, name, agent="main", **how):
            other = await stack.enter_async_context(Rig(rig.folder / name, beside=rig))
            shared = ("posting", "delivery", "progress")
            other.settings |= {key: rig.settings[key] for key in shared}
            other.settings["agents"] = {agent: {"cwd": "shop", "spares": 0}}
            other.join(url, name, **how)
            stack.callback(lambda: print(f"--- {name}\n{other.log}"))
            return other

        yield node


async def test_a_node_without_tokens_has_files_decisions_diffs_workers_and_stop(
    rig, exam, postgres, node
):
    def script(request):
        said, done = request.prompt, request.tool_result
        if "hand over" in said:
            return "Handed." if done else Tool("mcp__wakeline__delegate", errand)
        if "the errand" in said:
            return "Told." if "Your worker" in said else Tool("Bash", {"command": "sleep 600"})
        if not done:
            path = re.search(r"saved as (.*)\]", said)[1]
            return Tool("Bash", {"command": f"cp {path} copy.txt"})
        if "will be posted" in done:
            return "Copied, with only-known-on-build."
        return Tool("mcp__wakeline__send_file", {"path": "copy.txt"})

    async def said(words):
        return await exam.until(lambda: [r for r in rig.replies(thread) if words in r])

    rig.model.script, errand = script, {"task": "the errand", "agent": "main"}
    url = postgres.new_database()
    front, build = await node(url, "front"), await node(url, "build", "ci", tokens=False)
    build.settings["agents"]["ci"] |= {"may_delegate_to": ["main"]}
    build.env["DEPLOY_TOKEN"] = "only-known-on-build"
    for command in ("init -q", "-c user.name=a -c user.email=a@b commit -qm a --allow-empty"):
        await asyncio.to_thread(subprocess.run, ["git", *command.split()], cwd=build.workspace)
    await asyncio.gather(front.start(), build.start())
    exam.rig = front
    await exam.until(lambda: "leading, with build, front" in front.log)
    content = b"0123456789" * 60_000
    thread = rig.mention("ci: copy it", files=[rig.slack.upload("in.txt", content)])["ts"]
    await said("cp ")
    await rig.slack.tap(GENERAL, rig.slack.posts(thread=thread)[0]["ts"], "Allow")
    [answer] = await said("Copied")
    assert "with [masked]." in answer and "ci on build" in answer
    [share] = [post for post in rig.slack.posts(thread=thread) if post.get("files")]
    assert rig.slack.files[share["files"][0]["id"]].content == content
    assert "[you, " in rig.model.requests[0].prompt

    rig.slack.say("!diff", thread=thread)
    await said("copy.txt`")
    rig.slack.say("hand over", thread=thread)
    [worker] = (await exam.status_when(lambda s: s["workers"] and s["working"]))["workers"]
    assert worker["node"] == "front"
    await exam.until(lambda: len(exam.asked("the errand")) == 1)
    assert "Stopped" in (await build.cli("stop", worker["conversation"])).out
    await said("Told.")
    assert PASSWORD not in front.log + build.log

    twin = await node(url, "twin")
    twin.settings["node"]["name"] = "front"
    with pytest.raises(RuntimeError, match="another wakeline is up as the node front"):
        await twin.start()


@pytest.mark.long
async def test_three_nodes_lose_nothing_and_page_once_for_each_cause(rig, exam, node):
    def notices(words):
        return [p for p in rig.slack.posts(ONCALL) if words in rig.slack.text_of(p)]

    async def leader():
        status = await exam.status_when(
            lambda s: [each["state"] for each in s["nodes"]] == ["up"] * 3
        )
        return next(team[each["node"]] for each in status["nodes"] if each["leads"])

    async def paged_and_recovered(title, mend):
        await exam.until(lambda: notices(title), 90)
        await mend()
        await exam.until(lambda: notices(f"It was: {title}"), 90)

    async def traffic():
        threads = [exam.ask() for _ in range(3)]
        while True:
            for thread in threads:
                await asyncio.sleep(0.7)
                exam.ask(thread=thread)

    with Postgres(durable=False) as database:
        team = {name: await node(database.url(), name, lease="6s") for name in "abc"}
        for each in team.values():
            each.settings["outage"] = {"page_after": "4s", "healthy_after": "0s"}
            each.settings["slack"]["catch_up_every"] = "3s"
            each.settings["posting"]["timeout"] = "3s"
            await each.start()
        exam.rig = team["a"]
        asking = asyncio.create_task(traffic())
        await exam.until(lambda: len(exam.answers()) >= 3)

        killed = await leader()
        await killed.kill()
        await paged_and_recovered(f"The node `{killed.settings['node']['name']}`", killed.start)

        paused = await leader()
        paused.bot.send_signal(signal.SIGSTOP)

        async def resume():
            paused.bot.send_signal(signal.SIGCONT)

        assert paused is not killed
        await paged_and_recovered(f"The node `{paused.settings['node']['name']}`", resume)

        await asyncio.to_thread(database.stop)
        unheard = len(rig.slack.envelopes)

        async def restart():
            sent = rig.slack.envelopes[unheard:]
            asked = [each for each in sent if each.payload["event"].get("user") == YOU]
            assert asked and not any(each.acked for each in asked)
            await asyncio.to_thread(database.start)

        await paged_and_recovered("The store cannot be written", restart)
        asking.cancel()
        await exam.passed()
        counts = [len(notices(words)) for words in ("Resolved", "Recovered", "")]
        assert counts == [3, 3, 6], "\n".join(
            f"{p['ts']} {rig.slack.text_of(p)}" for p in notices("")
        )
