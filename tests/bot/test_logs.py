import json
import logging

import pytest

from wakeline.bot import logs
from wakeline.bot.masking import Mask
from wakeline.bot.settings import LogSettings
from wakeline.queue.store import StoreError

SECRET, WORDS = 'a "quoted" password', "the merger is off"


def failure():
    try:
        try:
            int(WORDS)
        except ValueError as error:
            raise ExceptionGroup(
                "both", [KeyError(WORDS), OSError(28, "No room", WORDS)]
            ) from error
    except ExceptionGroup as group:
        return group


def logged(name, message, *args, as_json=True, content=False, error=None, **extra):
    trace = error and (type(error), error, error.__traceback__)
    record = logging.Logger(name).makeRecord(name, 30, "", 0, message, args, trace, extra=extra)
    return logs.Formatter(Mask([SECRET]), as_json=as_json, content=content).format(record)


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(
    ("name", "message", "args", "more", "kept"),
    [
        ("wakeline.loops", "a task failed: %s", [KeyError(WORDS)], {}, "failed: KeyError"),
        ("wakeline.loops", "a task failed", [], {"error": failure()}, "OSError: No room"),
        ("wakeline.pool", "a session ended", [], {"detail": WORDS}, "a session ended"),
        ("slack_sdk", f"Failed to run a listener: {WORDS}", [], {}, "Failed to run a listener"),
        ("asyncio", "Executing %s took long", [WORDS], {}, "Executing"),
        ("aiohttp", "Error handling request", [], {"error": failure()}, "in failure"),
    ],
)
def test_message_text_is_logged_only_when_asked_for(name, message, args, more, kept, as_json):
    line = logged(name, message, *args, as_json=as_json, **more)
    assert kept in line and WORDS not in line
    assert WORDS in logged(name, message, *args, as_json=as_json, content=True, **more)


def test_a_secret_is_masked_in_the_line_and_the_traceback_even_with_content():
    error = StoreError(f"cannot use {SECRET}")
    line = json.loads(logged("wakeline.x", "%s", error, error=error, content=True))
    assert line["message"] == "cannot use [masked]" and "password" not in line["traceback"]
    assert (line["level"], line["logger"]) == ("warning", "wakeline.x")


def test_text_cannot_move_the_cursor_or_pass_for_another_line():
    line = logged("wakeline.x", "%s", "a\x1b[2J\n2027-01-01 ERROR", as_json=False)
    assert line.endswith("WARNING a\ufffd[2J\n    2027-01-01 ERROR")


@pytest.mark.parametrize(
    ("setting", "terminal", "is_json"),
    [("auto", True, False), ("auto", False, True), ("text", False, False), ("json", True, True)],
)
def test_the_format_follows_stderr_unless_it_is_set(
    setting, terminal, is_json, monkeypatch, capsys
):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr("sys.excepthook", None)
    monkeypatch.setattr(logging, "raiseExceptions", True)
    logs.configure(Mask([]), LogSettings(format=setting))
    logging.captureWarnings(False)
    logging.getLogger("wakeline.x").info("connected")
    line = capsys.readouterr().err
    assert "connected" in line and line.startswith("{") == is_json
