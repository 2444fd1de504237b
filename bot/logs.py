"""The log, on standard error: lines to read in a terminal, and JSON lines anywhere else.

Secrets are always masked. Whatever could quote a message is left out, unless `log.content` is set:
the words of an error that is not ours, a record's `detail`, and all but the start of what a library
says.
"""

import json
import logging
import re
import sys
import traceback
from collections.abc import Iterator
from datetime import datetime

from .client import harmless
from .masking import Mask
from .settings import LogSettings

_OWN_WORDS = re.compile(r"[\w ,.-]{0,120}")


def gist(text: str) -> str:
    """The words that a text begins with, before any colon, quote or bracket brings in others."""
    return _OWN_WORDS.findall(text.lstrip())[0].strip(" ,.") or "…"


class Formatter(logging.Formatter):
    def __init__(self, mask: Mask, *, as_json: bool, content: bool) -> None:
        super().__init__()
        self._mask = mask
        self._as_json = as_json
        self._content = content

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(getattr(record, "at", record.created)).astimezone()
        said = {"message": self._message(record), **getattr(record, "fields", {})}
        if record.exc_info and (error := record.exc_info[1]):
            said["traceback"] = "".join(self._trace(error, set())).rstrip()
        said = self._mask.within(said)  # Before JSON's escapes can disguise a secret.
        if self._as_json:
            head = {"time": time.isoformat(timespec="milliseconds"), "logger": record.name}
            return json.dumps({**head, "level": record.levelname.lower(), **said})
        source = "" if _ours(record.name) else f"{record.name}: "
        line = f"{time:%Y-%m-%d %H:%M:%S} {record.levelname:<7} {source}{said['message']}"
        text = "\n".join(filter(None, [line, said.get("traceback")]))
        return harmless(text).replace("\n", "\n    ")

    def _message(self, record: logging.LogRecord) -> str:
        if not _ours(record.name):
            return record.getMessage() if self._content else gist(str(record.msg))
        shown = [self._error(a) if isinstance(a, BaseException) else a for a in record.args or ()]
        message = str(record.msg) % tuple(shown) if shown else str(record.msg)
        detail = getattr(record, "detail", "")
        return f"{message}: {detail}" if detail and self._content else message

    def _error(self, error: BaseException) -> str:
        kind = type(error)
        if _ours(kind.__module__):
            return str(error)
        if self._content:
            return f"{kind.__name__}: {error}"
        cause = error.strerror if isinstance(error, OSError) else None
        return f"{kind.__name__}: {cause}" if cause else kind.__name__

    def _trace(self, error: BaseException, seen: set[int]) -> Iterator[str]:
        seen.add(id(error))
        grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for earlier in (*grouped, error.__cause__ or error.__context__):
            if earlier and id(earlier) not in seen:
                yield from self._trace(earlier, seen)
        yield "Traceback (most recent call last):\n"
        yield from traceback.format_tb(error.__traceback__)
        yield f"{self._error(error)}\n"


def _ours(name: str) -> bool:
    return name.partition(".")[0] == "wakeline"


def configure(mask: Mask, settings: LogSettings) -> None:
    as_json = not sys.stderr.isatty() if settings.format == "auto" else settings.format == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(mask, as_json=as_json, content=settings.content))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # A record that cannot be formatted would be printed raw, with its arguments.
    logging.raiseExceptions = False
    ours = logging.getLogger("wakeline")
    ours.setLevel(logging.INFO)
    sys.excepthook = lambda kind, error, trace: ours.critical("wakeline crashed", exc_info=error)
