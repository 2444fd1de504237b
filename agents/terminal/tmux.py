"""tmux. A ref is the server's socket, a pane's id and, if the bot opened it, its process's id."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from subprocess import PIPE

from .hosts import PATIENCE, Gone, Key, Ref, Screen, Unanswered

SESSION = "wakeline"

_KEYS = {"enter": "Enter", "escape": "Escape", "ctrl-c": "C-c"}
_NO_SERVER = re.compile("no server running|server exited|error connecting.*No such file")
_STYLE = re.compile(r"\x1b\[([\d;:]*)m|\x1b\].*?\x1b\\")
_COLOUR = re.compile(r"\b[345]8;(?:5;\d+|2;\d+;\d+;\d+)")
_CURSOR_ON_HINT = re.compile(r"\x1b\[7m[^\x1b](?=(?:\x1b\[[\d;]*m)*\x1b\[(?:0;)?2m)")


class Tmux:
    name = "tmux"

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    async def check(self) -> None:
        await self._sessions()

    async def open(self, title: str, command: Sequence[str]) -> Ref:
        ref = "#{socket_path}\n#{pane_id}\n#{pane_pid}"
        window = ["-dP", "-F", ref, "-n", title.replace("#", "##"), "--", *command]
        if SESSION not in await self._sessions():
            try:
                new = await self._run("new-session", "-s", SESSION, "-x120", "-y40", *window)
                return new.splitlines()
            except Unanswered as error:
                if "duplicate session" not in str(error):  # Or another start has just made it.
                    raise
        return (await self._run("new-window", "-t", f"={SESSION}:", *window)).splitlines()

    async def tty(self, ref: Ref) -> str:
        panes = await self._run("-S", ref[0], "list-panes", "-aF", "#{pane_id} #{pane_tty}")
        for pane, _, tty in (line.partition(" ") for line in panes.splitlines()):
            if pane == ref[1]:
                return tty
        raise Gone

    async def screen(self, ref: Ref) -> Screen:
        styled = await self._run("-S", ref[0], "capture-pane", "-pe", "-t", ref[1])
        return Screen(without_hints(styled))

    async def paste(self, ref: Ref, pieces: Sequence[str]) -> None:
        # As a script, which has no limit on its length, and in octal, in which nothing is special.
        buffer, pane = f"-b wakeline{ref[1]}", f"-t '{ref[1]}'"
        script = [f"copy-mode -q {pane}"]  # Which would swallow keys, and unbracket a paste.
        for piece in pieces:
            octal = "".join(f"\\{byte:03o}" for byte in piece.encode())
            script += [f'set-buffer {buffer} -- "{octal}"', f"paste-buffer -dpr {buffer} {pane}"]
        await self._run("-S", ref[0], "source-file", "-", stdin="\n".join(script))

    async def press(self, ref: Ref, key: Key) -> None:
        pane = ("-t", ref[1])
        await self._run("-S", ref[0], "copy-mode", "-q", *pane, ";", "send-keys", *pane, _KEYS[key])

    async def close(self, ref: Ref) -> None:
        # A new server counts its panes from 0 again, so by now that id may be a person's.
        same, kill = f"#{{==:#{{pane_pid}},{ref[2]}}}", f"kill-pane -t '{ref[1]}'"
        await self._run("-S", ref[0], "if-shell", "-F", "-t", ref[1], same, kill)

    async def _sessions(self) -> list[str]:
        try:
            return (await self._run("list-sessions", "-F", "#S")).splitlines()
        except Unanswered as error:
            if _NO_SERVER.search(str(error)):
                return []
            raise

    async def _run(self, *arguments: str, stdin: str = "") -> str:
        try:
            client = await asyncio.create_subprocess_exec(
                "tmux", "-u", *arguments, env=self._env, stdin=PIPE, stdout=PIPE, stderr=PIPE
            )
        except OSError as error:
            cure = "Install tmux 3.2 or newer, on the PATH of the machine that runs wakeline."
            raise Unanswered(f"Cannot run tmux: {error.strerror}.", cure) from None
        cure = "Check that `tmux list-sessions` answers on the machine that runs wakeline."
        try:
            async with asyncio.timeout(PATIENCE):
                out, err = await client.communicate(stdin.encode())
        except TimeoutError:
            raise Unanswered(f"tmux did not answer in {PATIENCE:g} s.", cure) from None
        finally:
            if client.returncode is None:
                client.kill()
        if b"can't find pane" in err:
            raise Gone
        if client.returncode:
            raise Unanswered(f"tmux: {err.decode(errors='replace').strip()}", cure)
        return out.decode(errors="replace")


def without_hints(styled: str) -> str:
    """Plain text, less the faint words with which an empty prompt box suggests what to type."""
    parts = _STYLE.split(_CURSOR_ON_HINT.sub("", styled))
    plain, faint = [parts[0]], False
    for style, text in zip(parts[1::2], parts[2::2], strict=True):
        codes = [] if style is None else _COLOUR.sub("colour", style).split(";")  # None: a link.
        for code in codes:
            faint = code == "2" or (faint and code not in ("", "0", "22"))
        plain.append(re.sub(r"[^\s─-╿❯>]", " ", text) if faint else text)  # noqa: RUF001
    return "".join(plain)
