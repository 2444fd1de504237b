import pytest


@pytest.fixture
def settings():
    return {
        "agents": {
            "main": {"cwd": "shop", "may_delegate_to": ["bold"]},
            "bold": {"cwd": "shop", "permission_mode": "acceptEdits", "may_delegate_to": ["main"]},
            "other": {"cwd": "shop"},
        },
        "board": {"most_wakes": 12},
        "workers": {"most": 3},
    }


@pytest.fixture
async def thread(desk):
    """A thread whose conversation, c1, is in the middle of a turn."""
    thread = desk.mention("ship it")["ts"]
    await desk.push()
    desk.order = await desk.begin()
    return thread
