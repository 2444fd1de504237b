"""A Slack on loopback: strict where Slack is, with faults to order."""

from .cast import (
    BOT,
    DM,
    GENERAL,
    GROUP_DM,
    ONCALL,
    PRIVATE,
    STRANGER,
    TEAMMATE,
    UNJOINED,
    YOU,
)
from .controls import Switch
from .slack import Slack
from .wire import SlackError

__all__ = [
    "BOT",
    "DM",
    "GENERAL",
    "GROUP_DM",
    "ONCALL",
    "PRIVATE",
    "STRANGER",
    "TEAMMATE",
    "UNJOINED",
    "YOU",
    "Slack",
    "SlackError",
    "Switch",
]
