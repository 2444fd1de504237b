import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.comms.durations import spoken
from wakeline.comms.pacing import Pace, backoff


@pytest.mark.parametrize(("failures", "wait"), [(1, 1), (2, 2), (5, 16), (7, 60), (10_000, 60)])
def test_backoff(failures, wait):
    assert backoff(failures, first=1, longest=60) == wait


@pytest.mark.parametrize(
    ("made", "paused_until", "reserve", "wait"),
    [
        pytest.param([], 0, 0, 0, id="nothing yet"),
        pytest.param([98, 99, 99], 0, 0, 0, id="inside the burst"),
        pytest.param([95, 98, 99, 99], 0, 0, 5, id="until the oldest call leaves the window"),
        pytest.param([80, 98, 99, 99], 0, 0, 0, id="it has left"),
        pytest.param([98, 99], 0, 0.5, 8, id="the reserve is not ours"),
        pytest.param([], 130, 0, 30, id="told to wait"),
    ],
)
def test_pace(made, paused_until, reserve, wait):
    pace = Pace(calls=4, window=10)
    for time in made:
        pace.spend(time)
    pace.pause(paused_until)
    assert pace.wait(now=100, reserve=reserve) == wait


@settings(derandomize=True, max_examples=100)
@given(st.integers(1, 6), st.lists(st.integers(0, 12), max_size=60))
def test_no_window_ever_holds_more_than_its_calls(calls, gaps):
    pace, now, made = Pace(calls, window=10), 0, []
    for gap in gaps:
        now += gap
        now += pace.wait(now)
        pace.spend(now)
        made.append(now)
    assert all(later - earlier >= 10 for earlier, later in zip(made, made[calls:], strict=False))


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (-1, "0 s"),
        (59, "59 s"),
        (61, "1 min"),
        (3600, "1 h"),
        (5400, "1 h 30 min"),
        (93_700, "1 d 2 h"),
    ],
)
def test_spoken(seconds, words):
    assert spoken(seconds) == words
