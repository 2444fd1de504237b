"""Regular expressions must match alike on every Python that wakeline runs on."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


@pytest.mark.parametrize("layer", ["agents", "bot", "comms", "queue", "sandbox"])
def test_no_group_is_repeated_possessively(layer):
    """Before 3.11.5, as in Debian 12, `(?:ab)++` keeps half a failed try. Write `(?>(?:ab)+)`."""
    lines = (line for path in (ROOT / layer).rglob("*.py") for line in path.read_text().split("\n"))
    assert list(filter(POSSESSIVE_GROUP.search, lines)) == []
