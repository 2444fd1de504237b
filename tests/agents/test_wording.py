from pathlib import Path

from wakeline.agents.acp.calls import Call
from wakeline.agents.acp.launch import Launch
from wakeline.agents.claude.turn import Turn
from wakeline.agents.presets import Preset
from wakeline.agents.session import Profile

SECRET = "hunter2" * 40
COMMAND = f"deploy --password {SECRET}"


def test_a_long_step_shows_no_half_of_a_secret(tmp_path):
    call = Call(Launch(Profile(tmp_path), Preset(), Path()))
    call.hear({"kind": "execute", "rawInput": {"command": COMMAND}})
    assert call.doing == "Running deploy --password…"


def test_a_long_denial_shows_no_half_of_a_secret(tmp_path):
    turn = Turn(Profile(tmp_path))
    turn.deny("Bash", {"command": COMMAND})
    assert turn.result(frozenset(), own_model=False).denied == ("Bash: deploy --password…",)
