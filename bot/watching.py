"""`wakeline status --watch`."""

import json
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from textwrap import wrap

from . import client
from .paths import UserError

EVERY = 2.0
CLEAR = "\x1b[H\x1b[J"


def watch(socket: Path, *, as_json: bool) -> None:
    """Show the status until Ctrl-C, through restarts of the bot. A pipe gets each change."""
    redraw, last = sys.stdout.isatty() and not as_json, None
    with suppress(KeyboardInterrupt):
        while True:
            try:
                reply = client.post(socket, "/commands", {"verb": "status"})
            except UserError as error:
                reply = {"ok": False, "text": f"wakeline: {error}"}
            text = json.dumps(reply) if as_json else client.for_terminal(reply["text"])
            if redraw:  # What needs you comes first, so it is the end that a short screen loses.
                width, height = shutil.get_terminal_size()
                rows = [row for line in text.split("\n") for row in wrap(line, width) or [""]]
                head = f"{CLEAR}{time.strftime('%H:%M:%S')}  Ctrl-C to leave"
                print(head, *rows[: height - 2], sep="\n", flush=True)
            elif text != last:
                print(text, flush=True)
            last = text
            time.sleep(EVERY)
