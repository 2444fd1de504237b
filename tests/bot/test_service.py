"""The service managers here are scripts that write down how they were called."""

import os
import plistlib
import shutil
import socket
import subprocess
import sys
from collections import Counter
from tempfile import TemporaryDirectory

import psutil
import pytest
from typer.testing import CliRunner

from wakeline.bot import cli
from wakeline.bot.paths import UserError
from wakeline.bot.service import install, managers
from wakeline.bot.service.awake import Awake
from wakeline.bot.service.systemd import Systemd

ANALYZE = shutil.which("systemd-analyze")
MANAGER = """#!/bin/sh
echo "${0##*/} $*" >> "$HOME/calls"
case "$*" in
    *"${FAILS:-nothing}"*) echo "it broke" >&2; exit 1 ;;
    *is-active*) echo "${STATE:-inactive}" ;;
    *Linger*) echo "${LINGER:-no}" ;;
    "print gui/"*/*) exit 113 ;;
esac
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    for folder in ("bin", "shop", "config"):
        (tmp_path / folder).mkdir()
    for name in ("systemctl", "loginctl", "launchctl"):
        (tmp_path / "bin" / name).write_text(MANAGER)
        (tmp_path / "bin" / name).chmod(0o700)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("WAKELINE_SOCKET", "no.sock")
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "config/wakeline.toml"
    file.write_text('[slack]\nallow = []\n[agents.main]\ncwd = "../shop"')
    (private := file.with_name("secrets.env")).touch(0o600)
    private.write_text("SLACK_BOT_TOKEN=xoxb-1\nSLACK_APP_TOKEN=xapp-1")
    return file


def calls(file):
    return (file.parents[1] / "calls").read_text().splitlines()


def test_a_systemd_service_from_install_to_uninstall(file, monkeypatch):
    def service(*words):
        ran = CliRunner().invoke(cli.app, ["service", *words], catch_exceptions=False)
        return ran.exit_code, ran.stdout

    unit = managers.Systemd("wakeline")
    monkeypatch.setattr(managers, "here", lambda name: unit)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-hidden")
    assert service("status")[0] == 3
    _, said = service("install", "--config", str(file))
    assert "enable-linger" in said and "does not get ANTHROPIC_API_KEY" in said
    assert f'"PATH={os.environ["PATH"]}"' in (written := unit.file.read_text())
    assert "sk-hidden" not in written and "xoxb" not in written
    assert "systemctl --user restart wakeline" in calls(file)

    monkeypatch.setenv("STATE", "active")
    monkeypatch.setenv("LINGER", "yes")
    code, said = service("status")
    assert code == 0 and "is running" in said and "linger" not in said
    service("uninstall")
    assert "systemctl --user disable --now wakeline" in calls(file) and not unit.file.exists()
    assert "There is no service" in service("uninstall")[1]


def test_a_launchd_agent_from_install_to_uninstall(file):
    agent = managers.Launchd("wakeline")
    install.install(agent, file, force=False)
    job = plistlib.loads(agent.file.read_bytes())
    assert job["ProgramArguments"][-3:] == ["run", "--config", str(file)]
    assert job["EnvironmentVariables"]["PATH"] == os.environ["PATH"] and job["AbandonProcessGroup"]
    assert calls(file)[-1] == f"launchctl bootstrap gui/{os.getuid()} {agent.file}"
    install.uninstall(agent)
    assert not agent.file.exists()


def test_a_service_that_differs_is_replaced_only_by_force(file):
    unit = managers.Systemd("wakeline")
    unit.file.parent.mkdir(parents=True)
    unit.file.write_text("mine")
    with pytest.raises(UserError, match="--force"):
        install.install(unit, file, force=False)
    assert unit.file.read_text() == "mine"
    install.install(unit, file, force=True)
    assert "Type=notify" in unit.file.read_text()


@pytest.mark.parametrize(
    ("fails", "cure"), [("show-environment", "log in as this user"), ("restart", "journalctl")]
)
def test_a_manager_that_fails_is_reported_with_a_cure(file, monkeypatch, fails, cure):
    monkeypatch.setenv("FAILS", fails)
    with pytest.raises(UserError, match=cure):
        install.install(managers.Systemd("wakeline"), file, force=False)


def test_tokens_that_only_the_shell_has_are_no_use_to_a_service(file, monkeypatch):
    file.with_name("secrets.env").write_text("SLACK_APP_TOKEN=xapp-1")
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1")
    with pytest.raises(UserError, match="alone, and SLACK_BOT_TOKEN is not set"):
        install.install(managers.Systemd("wakeline"), file, force=False)


@pytest.mark.skipif(not ANALYZE, reason="install systemd, for systemd-analyze")
def test_systemd_accepts_the_unit_and_reads_awkward_paths_back(tmp_path):
    awkward = '/a b/100%h/"é"\\x/$HOME\nUser=root'
    unit = tmp_path / "wakeline.service"
    unit.write_bytes(managers.Systemd("wakeline").definition(awkward, {"PATH": awkward}))

    def verify(**env):
        env |= {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
        command = [ANALYZE, "--user", "--generators=no", "--man=no", "verify", unit]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    ran = verify()
    assert ran.returncode == 0 and unit.name not in ran.stderr
    dump = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert f"Environment: PATH={awkward}\n" in dump and f"{sys.executable} -P -m" in dump


def test_the_watchdog_is_fed_only_while_both_loops_turn(monkeypatch):
    with (
        TemporaryDirectory(dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind(f"{folder}/notify")
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        systemd = Systemd()

        def fed(**steps):
            systemd.feed(Counter(steps))
            systemd.tell("end")
            return list(iter(lambda: manager.recv(99), b"end")) == [b"WATCHDOG=1"]

        assert fed(delivery=1, posting=1)
        assert not fed(delivery=9, posting=1, feed=9)
        assert fed(delivery=9, posting=2)
        assert not fed(delivery=9, posting=2)


async def test_sleep_is_held_off_for_as_long_as_work_is_owed(desk):
    def holders():
        ours = {"ppid": os.getpid(), "cmdline": ["cat", "-u"]}
        return [each for each in psutil.process_iter(list(ours)) if each.info == ours]

    awake = Awake(desk.bot.store, ["cat", "-u"])
    await awake.step()
    assert not holders()
    desk.mention("hello")
    await desk.push()
    for _ in range(2):
        await awake.step()
    assert len(await desk.slack.until(holders)) == 1  # Its command line shows a moment late.
    await desk.answer()
    await desk.post()
    await awake.step()
    assert not holders()


async def test_a_machine_that_cannot_hold_off_sleep_is_mentioned_once(desk, caplog):
    caplog.set_level("INFO")
    desk.mention("hello")
    await desk.push()
    awake = Awake(desk.bot.store, ["/no/such/program"])
    for _ in range(3):
        await awake.step()
    assert caplog.text.count("idle sleep is not held off") == 1
