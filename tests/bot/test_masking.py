import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.bot.masking import Mask, secrets_in

# Made-up secrets are put together here, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4e5" * 4
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("SLACK_BOT_TOKEN={}", "xoxb-1234-" + RANDOM),
        ("`{}`", "xapp-1-A1-" + RANDOM),
        ("${{KEY:-{}}}", "sk-ant-api03-" + RANDOM),
        ('"a\\n{}"', "sk-proj-" + RANDOM),
        ("key {}.", "sk-" + RANDOM),
        ("https://{}@github.com", "ghp_" + RANDOM),
        ("{}", "github_pat_" + RANDOM),
        ("id {},", "AKIA" + "A1B2" * 4),
        ("aws_secret_access_key = {}", RANDOM),
        ("https://hooks.slack.com/services/{}", "T1/B1/" + RANDOM),
        ("postgresql://app:{}@db/shop", "p@ss:w0rd"),
        ("redis://:{}@cache", "hunter2"),
        ("-H 'Authorization: Bearer {}'", RANDOM),
        ('"authorization": "Basic {}"', RANDOM + "=="),
        ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("before\n{}\nafter", f"{BEGIN}\n{RANDOM}\n{RANDOM}\nAb==\n{END}"),
        ("{}", f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{RANDOM}\n{END}"),
        ('"{}"', f"{BEGIN}\\n{RANDOM}\\n{END}"),
        ("{}\nThe rest was cut.", f"{BEGIN}\n{RANDOM}"),
    ],
)
def test_well_known_shapes_are_masked(frame, secret):
    assert Mask([])(frame.format(secret)) == frame.format("[masked]")


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, 123e4567-e89b-12d3-a456-426614174000",
        "task-ant-colony-optimisation-benchmarks and sk-learn",
        "Bearer authentication/authorization, Authorization: Bearer ${TOKEN}",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
        "token = get_token(); password: str",
        "http://localhost:8080/@you and ssh://git@host:22/repo and git@host:a/b",
        "postgresql://app:${PASSWORD}@db",
        "Bot tokens start with xoxb- and look like xoxb-your-token-here.",
        f"The file starts with {BEGIN} and ends with {END}.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Mask([])(text) == text


@pytest.mark.parametrize(
    ("known", "text", "masked"),
    [
        pytest.param(["s3cr.t(+)"], "a s3cr.t(+) s3cr.t(+)", "a [masked] [masked]", id="literal"),
        pytest.param(["", "short"], "short", "short", id="too short to be a secret"),
        pytest.param(["abcdefgh", "abcdefghij"], "abcdefghij!", "[masked]!", id="nested"),
        pytest.param(["abcdefgh", "efghijkl"], "abcdefghijkl", "[masked]", id="overlapping"),
        pytest.param(["abcdefgh\n"], "abcdefgh.", "[masked].", id="read with its line end"),
    ],
)
def test_known_values_are_masked(known, text, masked):
    assert Mask(known)(text) == masked


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.text("ab", min_size=8, max_size=12), st.lists(st.text("ab "), min_size=2))
def test_a_known_value_never_survives(secret, around):
    assert secret not in Mask([secret])(secret.join(around))


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("SLACK_BOT_TOKEN", RANDOM, True),
        ("ANTHROPIC_API_KEY", RANDOM, True),
        ("PAGERDUTY_ROUTING_KEY", RANDOM, True),
        ("PGPASSWORD", "correct horse", True),
        ("db_pass", RANDOM, True),
        ("SECRET_KEY_BASE", RANDOM, True),
        ("SLACK_WEBHOOK_URL", "https://a.io/b", True),
        ("AWS_SECRET_ACCESS_KEY", "/aB3/" + RANDOM, True),
        ("SSH_AUTH_SOCK", "/tmp/agent.1", False),
        ("TOKEN_FILE", "token.txt", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/key.json", False),
        ("SSH_KEY", "~/.ssh/id", False),
        ("OAUTH_TOKEN_URL", "https://a.io/token", False),
        ("STRIPE_PUBLIC_KEY", RANDOM, False),
        ("TOKEN_LIMIT", "10000000", False),
        ("USE_AUTH", "Disabled", False),
        ("TOKENIZERS_MODE", "parallel", False),
        ("GIT_AUTHOR_NAME", "A teammate", False),
        ("PWD", "work/shop", False),
        ("API_KEY", "", False),
    ],
)
def test_secrets_are_told_by_their_names(name, value, secret):
    assert secrets_in({name: value}) == ([value] if secret else [])


@pytest.mark.parametrize(
    ("text", "obscured"),
    [
        ("psql postgres://me:hunter2hunter2@db", False),
        ("psql postgres://me:$PASSWORD@db", False),
        ("echo a://b:x;date;@c", True),
        ("make test", False),
    ],
)
def test_masking_knows_when_it_would_hide_code(text, obscured):
    assert Mask([]).obscures(text) == obscured
