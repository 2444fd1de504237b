"""The hook program, as a shell runs it for an agent, and its place in the agent's settings."""

import json
import os
import subprocess
import sys

import pytest

from wakeline.agents.session import Profile
from wakeline.agents.terminal import hook
from wakeline.agents.terminal.claude import CLAUDE
from wakeline.agents.terminal.droid import DROID
from wakeline.agents.terminal.install import Unreadable, install, present
from wakeline.agents.terminal.journal import Journal, hook_command, listening

THEIRS = {"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "it's a $spool"


@pytest.fixture
def journal(spool):
    return Journal(spool / f"hand-{os.getpid()}")


@pytest.fixture
def profile(tmp_path):
    return Profile(tmp_path, env={"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": ""})


def fire(command, payload=b"{}", **env):
    env = {"CLAUDE_CODE_ENTRYPOINT": "cli", **env}
    ran = subprocess.run(
        command, shell=True, input=payload, capture_output=True, env=env, timeout=30
    )
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")


def test_with_the_bot_down_events_are_kept_privately_and_none_waits(spool, journal):
    for event in CLAUDE.events:
        fire(
            hook_command(spool, "claude", event), '{\n"prompt": "é\\n"\n}'.encode(), TMUX_PANE="%3"
        )
    entries = journal.news()
    assert [(each.event, each.payload) for each in entries] == [
        (event, {"prompt": "é\n"}) for event in CLAUDE.events
    ]
    assert (entries[0].where["TMUX_PANE"], journal.news()) == ("%3", [])
    assert spool.stat().st_mode & 0o077 == 0


def test_a_garbled_or_torn_event_costs_no_other(spool, journal):
    command = hook_command(spool, "claude", "Stop")
    for payload in (b"", b"\xff\0", b"[1]"):
        fire(command, payload)
    with (journal.folder / hook.EVENTS).open("ab") as file:
        file.write(b"Stop\0torn")
    fire(command, b'{"whole": true}')
    assert [each.payload for each in journal.news()] == [{"whole": True}]


def test_it_never_fails_the_agent(spool):
    command = hook_command(spool, "claude", "UserPromptSubmit")
    fire(command.replace("hook.py", "uninstalled.py"))
    spool.write_text("in the way")
    fire(command)


@pytest.mark.parametrize("env", [{"WAKELINE_SESSION": "m"}, {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}])
def test_a_session_that_a_program_drives_is_not_one_started_by_hand(spool, env):
    fire(hook_command(spool, "claude", "Stop"), **env)
    assert not spool.exists()


def test_it_does_not_wait_where_that_would_hold_a_dialog_back(spool, journal):
    command = hook_command(spool, "claude", "PermissionRequest")
    with listening(spool):
        fire(command, b'{"agent_id":"a"}')
        fire(command, CLAUDE_CODE_ENTRYPOINT="claude-vscode")
    assert [each.reply for each in journal.news()] == ["", ""]


def test_it_loads_no_library_and_terminals_do_not_load_the_sdk():
    def loaded(*arguments):
        command = [sys.executable, "-Ximporttime", *arguments]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    run = f"exec(open({hook.__file__!r}).read(), {{'__name__': 'hook'}})"
    assert loaded("-ISc", run) - loaded("-ISc", "import os") <= {"fcntl", "time"}
    assert "claude_agent_sdk" not in loaded("-Pc", "import wakeline.agents.terminal.byhand")


@pytest.mark.parametrize(
    ("dialect", "name", "before"),
    [
        (CLAUDE, ".claude/settings.json", {"model": "é", "hooks": {"Stop": [THEIRS]}}),
        (CLAUDE, ".claude/settings.json", {"model": "opus"}),
        (DROID, ".factory/settings.json", {"hooks": {"Stop": [THEIRS], "PreToolUse": [THEIRS]}}),
        (DROID, ".factory/hooks.json", {"Stop": [THEIRS]}),
        (DROID, ".factory/hooks.json", {"hooks": {"Stop": [THEIRS]}}),
    ],
)
def test_installing_keeps_what_is_there_and_uninstalling_leaves_just_that(
    profile, spool, dialect, name, before
):
    (real := profile.cwd / "dotfiles.json").write_text(json.dumps(before))
    real.chmod(0o640)
    (link := profile.cwd / name).parent.mkdir()
    link.symlink_to(real)
    assert install(dialect, profile, profile.cwd / "an earlier spool")
    assert not present(dialect, profile, spool)
    assert install(dialect, profile, spool) and not install(dialect, profile, spool)
    assert present(dialect, profile, spool)
    assert real.read_text().count("hook.py") == len(dialect.events)
    assert install(dialect, profile, None) and not install(dialect, profile, None)
    assert json.loads(real.read_text()) == before
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize("written", ["{ // mine", "[]", '{"hooks": {"Stop": [3]}}'])
def test_settings_that_cannot_be_read_are_left_alone(profile, spool, written):
    (path := CLAUDE.hooks_file(profile)).parent.mkdir()
    path.write_text(written)
    with pytest.raises(Unreadable, match="mend it first"):
        install(CLAUDE, profile, spool)
    assert path.read_text() == written
