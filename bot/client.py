"""The CLI's end of the local API. It imports little, so that a verb answers at once."""

import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, NoReturn

import typer

from .paths import NotRunning, UserError, socket_file
from .verbs import VERBS

PATIENCE = 30.0

_MARKUP = re.compile(
    r"""
      \\(?P<escaped>[\\`*_\[\]~|])
    | (?P<code>(?<!`)(?P<ticks>`{1,8}+)(?!`).+?(?<!`)(?P=ticks)(?!`) | `++)
    | \[(?P<label>(?>(?:\\.|[^][\\])*))\]\([^\s()]++\)
    | \*\*
    """,
    re.VERBOSE | re.DOTALL,
)
# How a reply spells a verb for Slack. A shell would take it for a command from its history.
_BANG = re.compile(rf"(?<![\\\w])`!(?=({'|'.join(VERBS)})\b)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def post(path: Path, route: str, body: dict[str, Any]) -> dict[str, Any]:
    with closing(HTTPConnection("wakeline")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE)
        try:
            connection.sock.connect(str(path))
            connection.request("POST", route, json.dumps(body).encode())
            reply: dict[str, Any] = json.load(connection.getresponse())
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunning("the bot is not running: start it with `wakeline run`") from None
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(
                f"the bot did not answer ({error}): see its log, or restart it"
            ) from None
    return reply


def process(settings: Path) -> dict[str, Any] | None:
    """What the bot that runs on these settings says of itself, if one does."""
    try:
        reply = post(socket_file(settings), "/process", {})
    except NotRunning:
        return None
    if not reply["ok"]:
        raise UserError(f"the bot is running, but {reply['text']}")
    return reply


def conclude(reply: dict[str, Any], as_json: bool) -> NoReturn:
    # Only a refusal is sure to be all the bot's own words.
    said = reply["text"] if reply["ok"] else _BANG.sub("`wakeline ", reply["text"])
    text = json.dumps(reply, indent=2) if as_json else for_terminal(said)
    if "patch" in reply and not as_json:
        text += f"\n\n{harmless(reply['patch']).rstrip()}"
    typer.echo(text, err=not (reply["ok"] or as_json))
    raise typer.Exit(0 if reply["ok"] else 1)


def for_terminal(markdown: str) -> str:
    """Markdown as plain text, with its code untouched, in which nothing can move the cursor."""

    def plain(match: re.Match[str]) -> str:
        return match["escaped"] or match["code"] or _MARKUP.sub(plain, match["label"] or "")

    return harmless(_MARKUP.sub(plain, markdown))


def harmless(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)
