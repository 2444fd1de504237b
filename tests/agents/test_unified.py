import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.agents.unified import unified

LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n"]), max_size=30)


@settings(derandomize=True, database=None, deadline=None)
@given(LINES, LINES)
def test_an_everyday_diff_is_the_standard_one(old, new):
    assert list(unified(old, new, "a", "b")) == list(difflib.unified_diff(old, new, "a", "b"))


def test_a_diff_that_would_take_minutes_is_longer_and_still_true():
    old, new = ([f"{n}: {n % step}\n" for n in range(50_000)] for step in (1, 2))
    lines = list(unified(old, new, "a", "b"))[3:]
    assert [line[1:] for line in lines if line[0] != "+"] == old
    assert [line[1:] for line in lines if line[0] != "-"] == new
