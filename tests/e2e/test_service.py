import asyncio
import socket
from pathlib import Path

from wakeline.bot import client
from wakeline.sandbox.slack import ONCALL, STRANGER


async def test_a_stop_finishes_the_post_and_the_next_start_resumes_the_turn_for_free(rig, exam):
    rig.settings["delivery"]["resumes"] = 0
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"{rig.env['WAKELINE_SOCKET']}.notify")
        systemd.setblocking(False)

        async def told(state):
            async with asyncio.timeout(60):
                while await asyncio.get_running_loop().sock_recv(systemd, 99) != state:
                    pass

        rig.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "2000000"}
        await rig.start()
        await told(b"READY=1")
        await told(b"WATCHDOG=1")
        exam.ask("slow")
        await exam.until(lambda: rig.model.requests)
        inherited = {name for each in rig.processes() for name in each.info["environ"]}
        assert "PATH" in inherited and not inherited & {"NOTIFY_SOCKET", "WATCHDOG_USEC"}

        hold = rig.slack.faults.hold("chat.postMessage", "after")
        asked = rig.mention("help")["ts"]
        await hold.reached()
        rig.bot.terminate()
        await told(b"STOPPING=1")
        await exam.until(lambda: not Path(rig.env["WAKELINE_SOCKET"]).exists())
        assert rig.running
        hold.release()
        assert await rig.bot.wait() == 0 and rig.processes() == []

    exam.gate.set()
    await rig.start()
    await exam.passed()
    assert len(rig.replies(asked)) == 1


async def test_a_reload_waits_for_the_turn_and_a_bad_one_keeps_the_old_settings(rig, exam):
    async def reload():
        rig.write_settings()
        address = Path(rig.env["WAKELINE_SOCKET"])
        return await asyncio.to_thread(client.post, address, "/reload", {})

    await rig.start()
    thread = exam.ask("slow")
    await exam.until(lambda: rig.model.requests)
    assert (await reload())["text"] == "Nothing has changed."
    for section, key, bad, cure in [
        ("slack", "alow", [], "did you mean allow?"),
        ("slack", "feed_channel", "#random", "/invite"),
        ("store", "url", "sqlite:///other.db", "takes a restart"),
    ]:
        good, rig.settings[section] = rig.settings[section], rig.settings[section] | {key: bad}
        refused = await reload()
        assert not refused["ok"] and cure in refused["text"]
        rig.settings[section] = good

    rig.settings["slack"]["allow"].append(STRANGER)
    rig.settings["agents"]["main"]["model"] = "another-model"
    accepted = await reload()
    assert (accepted["changed"], accepted["waits_for"]) == (["slack.allow", "agents.main.model"], 1)
    assert "Working" in (await rig.slack.command("/agentstatus", "", user=STRANGER))["text"]
    exam.gate.set()
    await exam.until(lambda: rig.log.count("wakeline is running") == 2)
    exam.ask(thread=thread)
    await exam.passed()
    assert [each.model == "another-model" for each in rig.model.requests] == [False, True]

    rig.settings["api"] = {"listen": rig.model.url.removeprefix("http://")}
    (rig.folder / "secrets.env").touch(0o600)
    (rig.folder / "secrets.env").write_text("WAKELINE_API_TOKEN=a-token-for-tests")
    rig.write_settings()
    ran = await rig.cli("reload")
    assert ran.code == 1 and "The old settings stay: cannot listen" in ran.err
    [note] = await exam.until(lambda: rig.slack.posts(ONCALL))
    assert "change api.listen" in rig.slack.text_of(note)
    assert await rig.stop() == 0
