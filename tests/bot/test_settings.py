import os
from contextlib import nullcontext

import pytest

from wakeline.bot import secrets
from wakeline.bot.paths import UserError
from wakeline.bot.settings import load

SHORTEST = '[slack]\nallow = ["U012ABCDEF"]\n[agents.main]\ncwd = "."\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "wakeline.toml").write_bytes(text.encode(encoding))
        return load(tmp_path / "wakeline.toml")

    return read


@pytest.fixture
def take(tmp_path, monkeypatch):
    def take(text="", mode=0o600, **env):
        monkeypatch.setattr(os, "environ", env)
        file = tmp_path / "secrets.env"
        file.write_text(text)
        file.chmod(mode)
        return secrets.read(file, (), secrets.from_environment())

    return take


def test_settings_saved_on_windows_read_the_same(read):
    assert read(SHORTEST.replace("\n", "\r\n"), "utf-8-sig") == read(SHORTEST)


@pytest.mark.parametrize(
    ("typed", "proper"),
    [
        ('permission_mode = "accept-edits"', 'permission_mode = "acceptEdits"'),
        ('channels = "#api"', 'channels = ["#api"]'),
        ('[feed]\nbrief_at = "9:05"', "[feed]\nbrief_at = 09:05:00"),
        ('[store]\nkeep_history = "1 year"', '[store]\nkeep_history = "365d"'),
    ],
)
def test_settings_as_people_type_them(read, typed, proper):
    assert read(SHORTEST + typed) == read(SHORTEST + proper) != read(SHORTEST)


def test_paths_start_at_the_settings_file_or_at_home(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    settings = read(SHORTEST + '[store]\nurl = "sqlite:///~/w.db"')
    assert settings.agents["main"].cwd == tmp_path
    assert settings.store.path == tmp_path / "home" / "w.db"


@pytest.mark.parametrize(
    ("written", "seconds"),
    [('"90s"', 90), ('"5 min"', 300), ('"1h30m"', 5400), ('"2 Hours"', 7200), ("45", 45)],
)
def test_durations(read, written, seconds):
    assert read(f"{SHORTEST}[outage]\npage_after = {written}").outage.page_after == seconds


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "slack is missing"),
        ("[slack]\nallow = []\n[agents]", "agents is missing"),
        (SHORTEST.replace("allow", "alow"), "slack.alow is not a setting: did you mean allow?"),
        (SHORTEST + "modle = 'x'", "agents.main.modle is not a setting: did you mean model?"),
        (SHORTEST + "[zzz]", "zzz is not a setting: use one of slack, agents"),
        (SHORTEST.replace("U012ABCDEF", "@me"), 'slack.allow: "@me" is not a member id'),
        (SHORTEST.replace('"."', '"nowhere"'), "nowhere is not a folder: create it"),
        (SHORTEST.replace('"."', '"~nobody-here/x"'), "agents.main.cwd"),
        (SHORTEST.replace("main", "c12"), '"c12" cannot name an agent'),
        (SHORTEST + "kind = 'gpt'", "agents.main.kind: it should be 'claude'"),
        (SHORTEST + "kind = 'acp'", "agents.main: set preset to one of codex, gemini"),
        (SHORTEST + "kind = 'acp'\npreset = 'gpt'", '"gpt" is not one of codex, gemini'),
        (SHORTEST + "preset = 'codex'", 'add kind = "acp"'),
        (SHORTEST + "command = ['claude', '-p']", "takes no arguments"),
        (SHORTEST + "command = ''", "agents.main.command: name a program"),
        (SHORTEST + "[outage]\npage_after = 'soon'", 'outage.page_after: "soon" is not a duration'),
        (SHORTEST + "[outage]\npage_after = '1h 30'", "is not a duration"),
        (SHORTEST + "[outage]\npage_after = true", "outage.page_after"),
        (SHORTEST + "[sessions]\nmax = 0", "sessions.max: it should be greater than 0"),
        (SHORTEST + "[store]\nurl = 'mysql://u:hunter2@h/d'", "store.url: name a SQLite file"),
        (SHORTEST + "channels = ['a']\n[agents.b]\ncwd = '.'\nchannels = ['#a']", "two agents"),
        (SHORTEST + "model = \u201csmart\u201d", "line 5, column 9): there is a left double"),
        (SHORTEST + "model =\u00a0'smart'", "there is a no-break space"),
        (SHORTEST + "[outage]\npage_after = 90s", "page_after: Expected newline"),
        (SHORTEST + 'model = "hunter2', "model: Unterminated string"),
        (SHORTEST + "cwd = '/'", "so keep one"),
        (SHORTEST + "oncall_channel = '#a'", "move it under [slack]"),
        (SHORTEST + "[slack.cwd]", "move it under [agents.NAME]"),
        (SHORTEST + "autopilot.scop = []", "did you mean scope?"),
        ("SLACK_BOT_TOKEN = 'hunter2'\n" + SHORTEST, "secrets go in secrets.env"),
        (SHORTEST.replace("U012ABCDEF", "xoxb-1234567890-hunter2"), "is not a member id"),
        (SHORTEST.replace(".main", ""), "agents.cwd should be a table"),
        (SHORTEST + "env.PORT = 3000", "agents.main.env.PORT should be text, in quotes"),
        (SHORTEST.replace('"."', '""'), "agents.main.cwd: it is empty"),
        (SHORTEST + "kind = 'acp'\ncommand = 'npx @a/b'", '["gemini", "--acp"]'),
        (SHORTEST + "[feed]\nbrief_at = 9", "feed.brief_at: it should be a time"),
        (SHORTEST + "[files]\nkeep_for = 30", "files.keep_for: it should be a day or more"),
        (SHORTEST + "[files]\nlargest = 20", 'as in "20MB"'),
        (SHORTEST + "[api]\nlisten = 'http://localhost:80'", "api.listen"),
    ],
)
def test_a_mistake_gets_one_line_with_the_file_and_the_key(read, text, expected):
    with pytest.raises(UserError) as raised:
        read(text)
    [line] = str(raised.value).splitlines()
    assert expected in line and "wakeline.toml" in line and "hunter2" not in line


def test_secrets_leave_the_environment_which_wins_over_the_file(take):
    file = "\ufeffSLACK_BOT_TOKEN=xoxb-file\r\nexport SLACK_APP_TOKEN='xapp-file'\r\n"
    found = take(file, SLACK_BOT_TOKEN=' "xoxb-env"\n', PAGERDUTY_ROUTING_KEY="key", OTHER="1")
    assert (found.bot_token, found.app_token) == ("xoxb-env", "xapp-file")
    assert os.environ == {"OTHER": "1"}
    assert "xoxb" not in repr(found)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "SLACK_BOT_TOKEN is not set"),
        ({"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_APP_TOKEN is not set"),
        ({"SLACK_BOT_TOKEN": "xapp-1", "SLACK_APP_TOKEN": "xoxb-1"}, "holds the other token"),
        ({"text": "SLACK_BOT_TOKEN=xoxb-1", "SLACK_BOT_TOKEN": "old"}, "environment is wrong"),
        ({"text": "# Mine\n\nPAGERDUTY_ROUTING_KEY: a-1"}, "line 3: write it as NAME=value"),
        ({"text": "xoxb-1"}, "line 1: write it as NAME=value"),
        ({"text": "PAGERDUTY_KEY=a-1"}, "did you mean PAGERDUTY_ROUTING_KEY"),
        ({"text": "ANTHROPIC_API_KEY=a-1"}, "an agent's key goes in its env"),
        ({"SLACK_BOT_TOKEN": "xoxp-1"}, "SLACK_BOT_TOKEN in the environment is wrong"),
        ({"mode": 0o644}, "chmod 600"),
    ],
)
def test_a_wrong_token_is_named_and_never_shown(take, tmp_path, given, expected):
    with pytest.raises(UserError, match=expected) as raised:
        take(**given)
    assert "-1" not in str(raised.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("repositories", "cwd", "url", "refused"),
    [
        ([], ".", "sqlite:///../w.db", "secrets.env is inside"),
        (["."], "shop", "sqlite:///../w.db", "secrets.env is inside the repository .* `git init`"),
        ([], "shop", "sqlite:///shop/w.db", r"w.db is inside .* w.db\* out and set store.url"),
        (["shop"], "shop/api", "sqlite:///shop/w.db", "w.db is inside the repository"),
        ([], "shop", "postgresql:///wakeline", "XDG_STATE_HOME"),
        ([".", "shop"], "shop", "sqlite:///w.db", None),
    ],
)
def test_secrets_and_the_store_are_kept_from_an_agents_folder_and_repository(
    tmp_path, monkeypatch, repositories, cwd, url, refused
):
    for folder in ("shop/api", *(f"{each}/.git" for each in repositories)):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "shop/state"))
    (tmp_path / "secrets.env").touch(0o600)
    (file := tmp_path / "wakeline.toml").write_text(
        SHORTEST.replace('"."', f'"{cwd}"') + f'[store]\nurl = "{url}"\n[node]\nname = "a"'
    )
    tokens = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1"}
    with pytest.raises(UserError, match=refused) if refused else nullcontext():
        secrets.for_settings(file, load(file), tokens)
