import asyncio
import os
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from wakeline.agents.processes import MARKER, Process, clear, liveness, wind_up

A_RESTARTED_BOT = """
import asyncio, os, subprocess
from wakeline.agents.processes import MARKER, clear

session = subprocess.Popen(["sleep", "600"], env={**os.environ, MARKER: "its own"})
asyncio.run(clear(os.environ[MARKER]))
print("session", session.poll())
session.kill()
"""


@pytest.fixture
def spawn():
    started = []

    def spawn(marker, *command):
        env = {**os.environ, MARKER: marker}
        started.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield spawn
    for each in started:
        with each:
            each.kill()


async def test_a_process_is_alive_until_it_ends_reaped_or_not(spawn, marker, until):
    sleeper = spawn(marker, "sleep", "600")
    process = Process.of(sleeper.pid)
    sleeper.send_signal(signal.SIGSTOP)
    assert await liveness(process) == "alive"
    sleeper.kill()
    await until(lambda: psutil.Process(sleeper.pid).status() == psutil.STATUS_ZOMBIE)
    assert await liveness(process) == "gone"
    sleeper.wait()
    assert await liveness(process) == "gone"


async def test_a_process_whose_pid_has_passed_to_another_is_gone():
    me = Process.of(os.getpid())
    assert await liveness(replace(me, started=me.started - 1)) == "gone"


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux reckons start times from the boot time")
async def test_setting_the_clock_does_not_make_a_process_gone(monkeypatch):
    me, by_the_clock = Process.of(os.getpid()), psutil.Process().create_time()
    booted = psutil.boot_time()
    monkeypatch.setattr("psutil._pslinux.boot_time", lambda: booted + 3600)
    assert psutil.Process().create_time() != by_the_clock
    assert await liveness(me) == "alive"


@pytest.mark.parametrize(("failures", "expected"), [(2, "alive"), (3, "unknown")])
async def test_a_look_that_fails_is_repeated_and_never_means_gone(monkeypatch, failures, expected):
    errors = [psutil.AccessDenied()] * failures

    def status(_):
        if errors:
            raise errors.pop()
        return psutil.STATUS_RUNNING

    monkeypatch.setattr(psutil.Process, "status", status)
    assert await liveness(Process.of(os.getpid())) == expected


async def test_clearing_ends_the_detached_the_stopped_and_the_unmarked_child(spawn, marker):
    script = "(sleep 600 & echo $!); env -i sleep 600 & echo $!; wait"
    shell = spawn(marker, "sh", "-c", script)
    pids = [shell.pid, int(shell.stdout.readline()), int(shell.stdout.readline())]
    family = [Process.of(pid) for pid in pids]
    bystander = spawn(f"{marker}-other", "sleep", "600")
    shell.send_signal(signal.SIGSTOP)
    await clear(marker)
    assert await asyncio.gather(*map(liveness, family)) == ["gone"] * 3
    assert bystander.poll() is None


async def test_winding_up_waits_for_the_agents_last_words_and_spares_nothing(spawn, marker):
    script = "trap 'sleep 0.1; echo saved; exit' TERM; env -i sleep 600 & echo $!; wait"
    agent = spawn(marker, "sh", "-c", script)
    unmarked = Process.of(int(agent.stdout.readline()))
    await wind_up(marker)
    assert await liveness(unmarked) == "gone"
    assert agent.stdout.read() == "saved\n"


async def test_clearing_outruns_a_process_that_keeps_forking(spawn, marker, carriers):
    script = "echo begun; for _ in $(seq 200); do sleep 600 & sleep 0.001; done; wait"
    spawn(marker, "sh", "-c", script).stdout.readline()
    await clear(marker)
    assert not carriers(marker)


def test_a_bot_started_by_an_agents_command_spares_itself_and_its_sessions(spawn, marker):
    old_session = spawn(marker, "sleep", "600")
    bot = spawn(marker, sys.executable, "-c", A_RESTARTED_BOT)
    assert bot.stdout.read() == "session None\n"
    assert old_session.poll() == -signal.SIGKILL
