"""What an agent's hooks run: `python -IS hook.py SPOOL DIALECT EVENT PID`, the event on stdin.

It appends the event to the session's journal, where the bot reads it now or later. The agent waits
for every import, so this loads only what is built into the interpreter, and parses nothing.
"""

# ruff: noqa: PTH103, PTH110, PTH123
import fcntl
import os
import sys
import time

JOURNAL = "WAKELINE_JOURNAL"  # Names the journal of a terminal that the bot opened.
BY_HAND = "hand-"  # With the agent's pid, names the journal of any other.
EVENTS = "events"
LISTENING = "listening"  # A file that a running bot holds a lock on.
WHERE = ("TMUX", "TMUX_PANE", "CMUX_WORKSPACE_ID", "CMUX_SURFACE_ID", "CMUX_SOCKET_PATH")

_POLL = 0.02
_LONGEST_CHECK = 5.0


def main(spool: str, dialect: str, event: str, pid: str) -> None:
    payload = sys.stdin.buffer.read()
    own = os.environ.get(JOURNAL)
    scripted = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    if not own and (scripted or "WAKELINE_SESSION" in os.environ):
        return  # A program drives this agent, and hears from it directly.
    folder = f"{spool}/{own or BY_HAND + pid}"
    if not own:
        os.makedirs(spool, 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
    subagent = b'"agent_id":' in payload
    if event == "PermissionRequest":
        # The dialog is on screen meanwhile, unless it is a subagent's or there is no screen.
        shown = os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli" and not subagent
        waits = bool(own) or (shown and is_heard(spool))
    else:
        waits = event == "PreToolUse" and is_heard(spool)
    now = time.time()
    reply = f"{now:.6f}-{os.getpid()}" if waits else ""
    fields = [event, str(now), dialect, pid, reply, *(os.environ.get(name, "") for name in WHERE)]
    if event == "PostToolBatch":  # It holds all of the tools' output.
        payload = b'{"agent_id": ""}' if subagent else b"{}"
    line = b"\0".join([*map(os.fsencode, fields), payload]).replace(b"\n", b" ")
    with open(f"{folder}/{EVENTS}", "ab", buffering=0) as journal:
        journal.write(b"\n" + line + b"\n")  # The first ends any line that a full disk tore.
    if waits:
        patience = _LONGEST_CHECK if event == "PreToolUse" else float("inf")
        _relay(f"{folder}/{reply}", int(pid), time.monotonic() + patience)


def is_heard(spool: str) -> bool:
    try:
        with open(f"{spool}/{LISTENING}", "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _relay(reply: str, agent: int, deadline: float) -> None:
    while not os.path.exists(reply):
        os.kill(agent, 0)  # Raises once there is nobody to answer.
        if time.monotonic() > deadline:
            return
        time.sleep(_POLL)
    with open(reply, "rb") as file:
        sys.stdout.buffer.write(file.read())


if __name__ == "__main__":
    try:  # noqa: SIM105
        main(*sys.argv[1:])
    except OSError:
        pass  # Whatever is wrong here is not the agent's problem.
