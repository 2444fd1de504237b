import pytest
from playing import mid_turn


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
    return await mid_turn(desk, "ship it")
