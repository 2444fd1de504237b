"""The ACP adapter on the real Codex, beyond the contract."""

import asyncio
import os
import signal
import sys
import time
from base64 import b64decode
from uuid import uuid4

from wakeline.agents.acp import session
from wakeline.agents.processes import clear
from wakeline.agents.session import Exited, Image, Taken
from wakeline.sandbox.model import Tool

DOT = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def patch(change):
    whole = f"*** Begin Patch\n{change}\n*** End Patch"
    return Tool("exec_command", {"cmd": f"apply_patch <<'END'\n{whole}\nEND"}, "Let me edit it.")


def add(name):
    return patch(f"*** Add File: {name}\n+hi")


async def test_faults_find_their_cause_and_are_never_taken_for_answers(codex):
    causes = {
        "login": "login",
        "credit": "credit",
        "limit": "limit",
        "overloaded": "model",
        "error": "model",
        "unreachable": "model",
    }
    talk = await codex.start()
    for codex.model.fault, cause in causes.items():
        result = await talk.ask("hello")
        assert (result.outcome, result.trouble and result.trouble.cause) == ("failed", cause), (
            result
        )
    for ahead in (300, 3 * 86400):  # It leaves out today's date, and the seconds.
        codex.model.fault, codex.model.resets_at = "limit", int(time.time()) + ahead
        assert 0 < (await talk.ask("hello")).trouble.until - codex.model.resets_at <= 60
    codex.model.fault = "overflow"
    assert (await talk.ask("hello")).outcome == "overflowed"
    codex.model.fault = None
    assert (await talk.ask("again")).text == "You said: again"


async def test_modes_differ_in_who_answers_whatever_mode_the_agent_starts_in(codex):
    codex.configure({"INITIAL_AGENT_MODE": "agent-full-access"})
    talk = await codex.start()
    codex.reply(add("asked"), "Done.")
    await talk.begin("go")
    asked = await talk.decide(False)
    assert (asked.title, asked.language, asked.shown[-4:]) == ("edit asked", "diff", "\n+hi")
    assert (await talk.next()).text == "Done."
    for mode, call, denied in [
        ("acceptEdits", add("accepted"), ()),
        ("dontAsk", add("refused"), ("edit: refused",)),
        ("bypassPermissions", codex.shell("touch bypassed"), ()),
    ]:
        await talk.session.configure(mode=mode, model=None)
        codex.reply(call, "Done.")
        result = await talk.ask("go")
        assert (result.text, result.denied) == ("Done.", denied)
    assert sorted(path.name for path in codex.cwd.iterdir()) == ["accepted", "bypassed"]


async def test_a_move_too_large_for_a_diff_is_put_to_a_person_though_edits_are_accepted(codex):
    (large := codex.cwd / "large").write_text(f"old\n{'x' * 2_000_000}\n")
    talk = await codex.start()
    await talk.session.configure(mode="acceptEdits", model=None)
    codex.reply(patch("*** Update File: large\n*** Move to: .hidden\n@@\n-old\n+new"), "Done.")
    await talk.begin("go")
    assert (await talk.decide(False)).title == "use large"
    assert (await talk.next()).text == "Done."
    assert list(codex.cwd.iterdir()) == [large]


async def test_an_agent_that_is_denied_for_ever_comes_to_an_end(codex, monkeypatch):
    monkeypatch.setattr(session, "MOST_SEQUELS", 2)
    codex.host.paused = "Wait."
    codex.model.script = lambda _: add("x")
    result = await (await codex.start()).ask("go")
    assert (result.outcome, len(codex.model.requests)) == ("answered", 3)


async def test_models_images_and_compaction(codex):
    talk = await codex.start()
    await talk.session.configure(mode="default", model="no-such-model")
    refusal = await talk.ask("hello")
    assert refusal.outcome == "refused" and "gpt-5.5" in refusal.text
    await talk.session.configure(mode="default", model="gpt-5.5")
    await talk.ask("see", images=[Image("image/png", DOT)])
    [request] = codex.model.requests
    assert (request.model, request.images) == ("gpt-5.5", [("image/png", DOT)])
    await talk.session.compact(delivery := str(uuid4()))
    assert await talk.next() == Taken(delivery)
    assert (await talk.next()).outcome == "answered"
    await talk.ask("and now?")
    assert "You said: see" not in codex.model.requests[-1].history


async def test_a_disowned_session_spares_what_it_has_detached(codex, carriers, until):
    detach = "import subprocess as s; s.Popen(['sleep', '60'], start_new_session=True)"
    codex.configure(permission_mode="bypassPermissions")
    codex.reply(codex.shell(f'{sys.executable} -c "{detach}" >/dev/null 2>&1'), "Started.")
    talk = await codex.start()
    try:
        await talk.ask("go")
        await until(lambda: "sleep" in carriers(talk.marker))
        talk.session.disown()
        await talk.session.close()
        await until(lambda: carriers(talk.marker) == ["sleep"])
    finally:
        await clear(talk.marker)


async def test_a_silent_model_is_given_up_and_a_hung_agent_is_ended(codex, monkeypatch, carriers):
    monkeypatch.setattr(session, "PING_AFTER", 0.05)
    monkeypatch.setattr(session, "MODEL_PATIENCE", 0.5)
    codex.model.script = lambda _: asyncio.Event().wait()
    talk = await codex.start()
    assert (await talk.ask("hello")).trouble.cause == "model"
    monkeypatch.setattr(session, "MODEL_PATIENCE", 600)
    with monkeypatch.context() as unasked:  # A ping under way would have a minute for its answer.
        unasked.setattr(session.Child, "ping", lambda _: asyncio.sleep(0))
        await talk.begin("hello")
    os.kill(talk.session.process.pid, signal.SIGSTOP)
    monkeypatch.setattr(session, "DEAF_AFTER", 0.2)
    exited = await talk.next()
    assert isinstance(exited, Exited) and exited.detail.startswith("Codex hung")
    assert not carriers(talk.marker)
