"""Reading a screen, and what is typed at one."""

# ruff: noqa: RUF001
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.agents.terminal import text
from wakeline.agents.terminal.claude import CLAUDE
from wakeline.agents.terminal.droid import DROID
from wakeline.agents.terminal.hosts import Screen
from wakeline.agents.terminal.tmux import without_hints

RULE = "─" * 20
DELIVERY = "0123abcd-4567-0000-0000-000000000000"


@pytest.mark.parametrize(
    ("dialect", "screen", "typed"),
    [
        (CLAUDE, f"❯ earlier\n{RULE}\n❯\xa0\n{RULE}\n  ? for shortcuts", ""),
        (CLAUDE, f'{RULE}\n❯\xa0Try "fix the tests"\n{RULE}', ""),
        (CLAUDE, f"{RULE}\n❯\xa0one\n\n  two\n{RULE}", "onetwo"),
        (CLAUDE, f"─── ↑ 9 more {RULE}\n  one\n  two\n{RULE}", "onetwo"),
        (CLAUDE, f"─── ↑ 9 more {RULE}\n\n  after a blank\n{RULE}", "afterablank"),
        (CLAUDE, f"  too\n\n  tall\n{RULE}\n  manual mode on\n\n", "tootall"),
        (CLAUDE, f"  sent [#0123abcd4567]\n{RULE}\n Go on?\n ❯ 1. Yes\n", None),
        (CLAUDE, f"  said\n{RULE}\n!\xa0\n{RULE}\n  ! for shell mode", None),
        (CLAUDE, f"{RULE}\n!\xa0\n{RULE}\n  ! for shell mode", None),
        (CLAUDE, f"{RULE}\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n esc to cancel", None),
        (CLAUDE, f"{RULE}\n❯ 1. red\n  2. blue\n{RULE}\nEnter to select · Esc to cancel", None),
        (CLAUDE, "~/shop $ ", None),
        (DROID, f"╭{RULE}╮\n│ >     │\n╰{RULE}╯\n? for help", ""),
        (DROID, f"╭{RULE}╮\n│ > one │\n│   two │\n╰{RULE}╯", "onetwo"),
        (DROID, f"╭{RULE}╮\n│ $     │\n╰{RULE}╯", None),
    ],
)
def test_what_the_prompt_box_holds(dialect, screen, typed):
    assert dialect.typed(Screen(screen)) == typed


@pytest.mark.parametrize(
    ("styled", "typed"),
    [
        ("\x1b[2mrun the tests\x1b[0m", ""),
        ("\x1b[7mr\x1b[0;2m\x1b[39m\x1b[49mun the tests\x1b[0m", ""),
        ("\x1b[38;5;2mgreen\x1b[38;2;2;2;2m words\x1b[39m", "greenwords"),
        ("\x1b[7mm\x1b[0mine", "mine"),
    ],
)
def test_a_faint_suggestion_is_no_draft(styled, typed):
    screen = f"\x1b[2m{RULE}\x1b[0m\n❯\xa0{styled}\n\x1b[38;5;244m{RULE}"
    assert CLAUDE.typed(Screen(without_hints(screen))) == typed


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.text() | st.sampled_from(["@", "\n", "/a.png", "\x1b[201~", "x" * 400])))
def test_whatever_is_written_only_text_is_typed_between_the_lead_and_the_tag(parts):
    pieces = text.pieces("".join(parts), DELIVERY)
    whole = "".join(pieces)
    assert whole.startswith(text.LEAD) and text.tag_of(whole) == text.tag(DELIVERY)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\s@", whole)
    assert all(len(each) <= 351 and "\n" not in each[:-1] and ".png" not in each for each in pieces)
