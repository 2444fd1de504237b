import getpass
import shlex
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command

from wakeline.bot import cli, client, usage, watching
from wakeline.bot.verbs import VERBS


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.fixture
def wakeline(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("WAKELINE_SOCKET", "no.sock")
    monkeypatch.delenv("WAKELINE_CONFIG", raising=False)
    (tmp_path / "empty.toml").touch()

    def run(line):
        monkeypatch.setattr(sys, "argv", ["wakeline", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("--version", 0, f"wakeline {version('wakeline')}"),
        ("help", 0, "Set up and run"),
        ("help silence", 0, "wakeline silence 2h"),
        ("init --link", 0, "https://api.slack.com/apps?new_app=1"),
        ("run", 1, "run `wakeline init`"),
        ("doctor --json", 1, '"state": "failed"'),
        ("status --config ~nobody-here/x", 1, "no settings at"),
        ("init --config .", 1, "is a folder"),
        ("service status --name ../x", 1, "cannot name a service"),
        (f"status --config {'x' * 999}", 1, "too long"),
        ("stats", 2, "Did you mean"),
        ("reload --config empty.toml", 3, "not running"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_exit_codes(wakeline, line, code, said):
    ended, output = wakeline(line)
    assert ended == code and said in output


def test_every_verb_is_in_a_group_and_its_usage_line_has_its_arguments():
    group = get_command(cli.app)
    assert list(group.commands) == [name for verbs in usage.GROUPS.values() for name in verbs]
    for name, verb in VERBS.items():
        command = group.commands[name]
        assert verb.usage in " ".join(command.collect_usage_pieces(command.make_context(name, [])))


def test_every_example_parses():
    group = get_command(cli.app)
    for verbs in usage.GROUPS.values():
        for name, examples in verbs.items():
            for example in examples:
                assert group.commands[name].make_context(name, shlex.split(example)).args == []


@pytest.mark.parametrize(("ok", "shown"), [(False, "`wakeline mode`"), (True, "`!mode`")])
def test_a_refusals_hint_is_spelt_for_a_shell_and_an_agents_code_stays(
    wakeline, monkeypatch, ok, shown
):
    monkeypatch.setattr(client, "post", lambda *_: {"ok": ok, "text": "`!mode` or `!yolo`"})
    assert wakeline("workers --config empty.toml")[1] == f"{shown} or `!yolo`\n"


def test_ctrl_c_at_a_question_is_an_interruption(wakeline, monkeypatch):
    monkeypatch.setattr(getpass, "getpass", interrupt)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.delenv("SLACK_BOT_TOKEN", raising=False)
    assert wakeline("init")[0] == 130


def test_a_watched_status_keeps_its_top_on_a_small_screen(wakeline, monkeypatch):
    text = "\n".join(["**Needs you**", *["- " + "word " * 20] * 5])
    monkeypatch.setattr(client, "post", lambda *_: {"ok": True, "text": text})
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(watching.time, "sleep", interrupt)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("LINES", "8")
    _, *rows = wakeline("status --watch --config empty.toml")[1].splitlines()
    assert rows[0] == "Needs you" and len(rows) == 6 and max(map(len, rows)) <= 40


def test_a_shell_completes_a_verb(wakeline, monkeypatch):
    monkeypatch.setenv("_WAKELINE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "wakeline doc")
    monkeypatch.setenv("COMP_CWORD", "1")
    assert wakeline("") == (0, "doctor\n")


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ('"0 9 * * mon-fri" "check it"', '"0 9 * * mon-fri" check it'),
        ('"2027-03-01 09:00" check it', "2027-03-01 09:00 check it"),
    ],
)
def test_a_cron_expression_keeps_the_quotes_that_the_shell_took(wakeline, monkeypatch, typed, sent):
    bodies = []
    monkeypatch.setattr(cli, "_call", lambda *_, **body: bodies.append(body))
    wakeline(f"schedule {typed}")
    assert bodies == [{"verb": "schedule", "argument": sent}]
