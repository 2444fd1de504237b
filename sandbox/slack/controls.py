"""The switches and buttons that the page offers for Slack's own faults."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from .team import Team

Action = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Switch:
    get: Callable[[], bool]
    set: Callable[[bool], object]


def fault_switches(team: Team) -> dict[str, Switch]:
    def switch(fault: str, on: float = True, off: float = False) -> Switch:
        return Switch(
            get=lambda: bool(getattr(team.faults, fault)),
            set=lambda wanted: setattr(team.faults, fault, on if wanted else off),
        )

    return {
        "Slack answers 503": switch("down"),
        "Socket goes deaf": switch("deaf"),
        "Token is revoked": switch("revoked"),
        "History lags 10 s": switch("history_lag", on=10, off=0),
        "Uploads never show": switch("lose_share"),
        "Downloads need a sign-in": switch("sign_in_page"),
    }


def fault_actions(team: Team) -> dict[str, Action]:
    async def cut_socket() -> None:
        team.sockets.reset()

    async def lose_response() -> None:
        team.faults.lose_response("chat.postMessage")

    async def rate_limit() -> None:
        team.faults.rate_limit("chat.postMessage", retry_after=5)

    return {
        "Cut the socket": cut_socket,
        "Lose the next post's response": lose_response,
        "Rate-limit the next post": rate_limit,
    }
