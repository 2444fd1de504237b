import pytest

from wakeline.agents.session import Record
from wakeline.comms import restarts
from wakeline.comms.restarts import Cut, looks_like_a_loop


@pytest.mark.parametrize(
    ("before", "step", "expected"),
    [
        pytest.param(None, "Deploying", False, id="the first stop"),
        pytest.param(Cut("t", "", 990, True), "", False, id="the model was only thinking"),
        pytest.param(Cut("t", "Testing", 0, True), "Editing", False, id="later, and further on"),
        pytest.param(Cut("t", "Deploying", 0, True), "Deploying", True, id="the same step again"),
        pytest.param(Cut("t", "Deploying", 990, True), "Restarting", True, id="hard on the last"),
    ],
)
def test_which_stops_look_like_a_loop(before, step, expected):
    assert looks_like_a_loop(before, step, now=1000) == expected


@pytest.mark.parametrize(("began", "resumes"), [(-1, 0), (1, 1)], ids=["ours", "left by a crash"])
async def test_a_clean_stop_excuses_only_the_turns_of_its_own_run(desk, began, resumes):
    desk.mention("hello")
    await desk.push()
    order = await desk.begin()
    await desk.run(restarts.note_stop, desk.clock() + began)
    await desk.settle(order, Record("taken"))
    [message] = await desk.messages("queued")
    assert (message.taken, message.resumes) == (True, resumes)
