"""Who and what every sandbox starts with."""

from .channel import Channel

TEAM = "T0SANDBOX1"
APP = "A0WAKELINE"
BOT_ID = "B0WAKELINE"

BOT = "U0WAKELINE"
YOU = "U0YOU00001"
TEAMMATE = "U0TEAMMATE"
STRANGER = "U0STRANGER"

GENERAL = "C0GENERAL1"
ONCALL = "C0ONCALL01"
PRIVATE = "C0PRIVATE1"
UNJOINED = "C0RANDOM01"
DM = "D0YOU00001"
GROUP_DM = "C0GROUPDM1"  # As in Slack, the first letter does not tell a channel's kind.

NAMES = {BOT: "wakeline", YOU: "you", TEAMMATE: "teammate", STRANGER: "stranger"}


def first_channels() -> list[Channel]:
    return [
        Channel(GENERAL, "general", "channel", set(NAMES)),
        Channel(ONCALL, "oncall", "channel", set(NAMES)),
        Channel(UNJOINED, "random", "channel", set(NAMES) - {BOT}),
        Channel(PRIVATE, "private", "group", {BOT, YOU, TEAMMATE}),
        Channel(DM, "", "im", {BOT, YOU}),
        Channel(GROUP_DM, "mpdm-you--teammate--wakeline-1", "mpim", {BOT, YOU, TEAMMATE}),
    ]
