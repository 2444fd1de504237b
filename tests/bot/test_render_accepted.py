"""Every form of every part, posted through slack-sdk to a Slack that enforces its limits."""

import pytest
from slack_sdk.web.async_client import AsyncWebClient

from wakeline.bot.slack.render import plainer, render
from wakeline.comms.body import Body, Button
from wakeline.sandbox.slack import GENERAL, YOU, Slack

MENTIONS = f"<!channel> <!here|here> <!everyone> <@{YOU}> <!subteam^S1> @here @channel"
NASTY = {
    "blank": " ",
    "mentions": f"{MENTIONS}\n\n`{MENTIONS}`\n\n```\n{MENTIONS}\n```\n\n|a|\n|-|\n|<!here>|",
    "bare names": "@you, (@teammate)",
    "mentions at every cut": "x@here<!here>" * 3_000,
    "grows when escaped": "<&" * 6_000,
    "emoji": "👩🏽\u200d💻" * 4_000,
    "half an emoji": "\ud83d",
    "one giant line": "x" * 60_000,
    "long fence": "```py\n" + "print('<b>')\n" * 3_000,
    "many blocks": "# a\n\nb\n\n---\n\n- c\n\n" * 60,
    "empty quotes": ">\n\n" * 120,
    "long table": "|a|b|\n|-|-|\n" + "|1|2|\n" * 450,
    "heavy table": "|a|b|\n|-|-|\n" + f"|{'x' * 900}|2|\n" * 30,
    "wide table": "|a" * 30 + "|\n" + "|-" * 30 + "|\n" + ("|1" * 30 + "|\n") * 40,
    "deep list": "".join("  " * depth + "- a\n" for depth in range(150)),
}


@pytest.fixture
async def slack():
    async with Slack() as slack:
        slack.rate_limits = False
        yield slack


async def post_every_form(slack, body):
    """slack-sdk raises if a part is refused."""
    client = AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])
    client.proxy = None  # It takes one from the environment, even for loopback.
    parts, posted = render(body), 0
    while parts:
        for part in parts:
            if "file" not in part:
                await client.chat_postMessage(
                    channel=GENERAL, text=part["text"], blocks=part["blocks"]
                )
                posted += 1
        parts = [simpler for part in parts for simpler in plainer(part)]
    return posted


@pytest.mark.parametrize("text", NASTY.values(), ids=NASTY)
async def test_slack_accepts_it_and_nobody_is_pinged(slack, text):
    footer = f"{MENTIONS} {{time:1798800000}} " * 30
    buttons = tuple(Button(f"<!here> {n}", "wake") for n in range(3))
    posted = await post_every_form(slack, Body(text, footer, buttons=buttons))
    assert len(slack.channels[GENERAL].messages) == posted >= 3
    assert not slack.pings


async def test_a_real_ping_is_kept_in_every_form(slack):
    assert await post_every_form(slack, Body("Down", pings=(YOU,))) == len(slack.pings) == 3
