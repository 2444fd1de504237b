import sys
from itertools import count

import pytest

from wakeline.comms.autopilot import Situation, objection
from wakeline.queue import decisions

GATE = "import sys; sys.exit('too risky' if 'rewrite' in sys.stdin.read() else 0)"


@pytest.fixture
def settings():
    autopilot = {"scope": ["src", "README.md"], "gates": [[sys.executable, "-c", GATE]]}
    return {"agents": {"main": {"cwd": "shop", "require_intent": True, "autopilot": autopilot}}}


@pytest.mark.parametrize(
    ("files", "situation", "gate"),
    [
        pytest.param(["src/a.py", "README.md"], {}, None, id="every gate passes"),
        pytest.param([], {}, "scope", id="no files"),
        pytest.param(["src/a.py", "setup.py"], {}, "scope", id="one is outside"),
        pytest.param(["src-old/a.py"], {}, "scope", id="a folder of a like name"),
        pytest.param(["../src/a.py"], {}, "scope", id="outside the workspace"),
        pytest.param(["src/a.py"], {"claimed": ["src/a.py"]}, "independence", id="another has it"),
        pytest.param(["src"], {"claimed": ["src/a.py"]}, "independence", id="or a part of it"),
        pytest.param(["src/a.py"], {"named": ["a.py", "b.py"]}, None, id="half of the request"),
        pytest.param(["src/a.py"], {"named": ["a.py", "b.py", "c.py"]}, "overlap", id="less"),
        pytest.param(["src/a.py"], {"open_dars": 1}, "open decision", id="a DAR is open"),
    ],
)
def test_objection(files, situation, gate):
    found = objection(
        files,
        ["src", "README.md"],
        Situation(**{"named": [], "claimed": [], "open_dars": 0} | situation),
    )
    assert (found and found.partition(":")[0]) == gate


@pytest.mark.parametrize(
    ("approach", "file", "gate"),
    [
        ("a small fix", "./src/cart.py", None),
        ("a small fix", "src/link/cart.py", "Gate scope"),
        ("a small fix", "src/other.py", "Gate overlap"),
        ("a rewrite", "src/cart.py", "too risky"),
    ],
)
async def test_an_intent_is_approved_or_goes_to_a_person_with_the_gate(
    rig, desk, approach, file, gate
):
    (rig.workspace / "src").mkdir()
    (rig.workspace / "src" / "link").symlink_to(rig.folder)
    thread = desk.mention("Fix cart.py, e.g. as on <https://example.com/a.html>.")["ts"]
    await desk.push()
    await desk.begin()
    toolbox, intent = desk.bot.toolbox, {"approach": approach, "files": [file]}
    assert "declare_intent" in await toolbox.pause("marker-1")
    await toolbox.call("marker-1", "declare_intent", intent)
    await desk.post()
    if gate:
        assert gate in desk.replies(thread)[0] and await toolbox.pause("marker-1")
        desk.slack.say("yes", thread=thread)
        await desk.push()
    assert await toolbox.pause("marker-1") is None
    assert "approved" in await toolbox.call("marker-1", "declare_intent", intent)
    assert await desk.run(decisions.find, 2) is None and len(desk.replies(thread)) == bool(gate)


async def declares(desk, *files):
    intent = {"approach": "Tidy up", "files": list(files)}
    return await desk.bot.toolbox.call("marker-1", "declare_intent", intent)


async def test_an_intent_that_autopilot_approves_replaces_the_open_one(desk):
    desk.mention("tidy up")
    await desk.push()
    await desk.begin()
    assert "put to the person" in await declares(desk, "src/a.py", "setup.cfg")
    assert "Approved by autopilot" in await declares(desk, "src/a.py")
    assert await desk.bot.toolbox.pause("marker-1") is None


async def test_a_denied_intent_can_be_put_again_once_the_person_has_written(desk, monkeypatch):
    thread = desk.mention("tidy up")["ts"]
    await desk.push()
    await desk.begin()
    desk.clock.ahead += 3600
    monkeypatch.setattr(
        desk.slack, "next_ts", (f"{desk.clock() + n:.6f}" for n in count()).__next__
    )
    await declares(desk, "setup.cfg")
    await desk.post()
    for text, expected in [("why that file?", "denied"), ("fine, do that", "put to the person")]:
        desk.slack.say(text, thread=thread)
        await desk.push()
        assert expected in await declares(desk, "setup.cfg")
