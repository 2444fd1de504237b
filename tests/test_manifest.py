"""The manifest asks for all that the bot uses, and for nothing else."""

from pathlib import Path

import pytest
import yaml

from wakeline.bot.settings import SlackSettings
from wakeline.bot.slack.web import TIERS
from wakeline.sandbox.slack import DM, GENERAL, GROUP_DM, PRIVATE
from wakeline.sandbox.slack.methods import METHODS
from wakeline.sandbox.slack.rules import EVENTS, SCOPES

ROOT = Path(__file__).parents[1]
MANIFEST = yaml.safe_load((ROOT / "manifest.yml").read_text())
GRANTED = set(MANIFEST["oauth_config"]["scopes"]["bot"])
SUBSCRIBED = set(MANIFEST["settings"]["event_subscriptions"]["bot_events"])

FAMILIES = ("channels", "groups", "im", "mpim")
HISTORY, READ = ({f"{family}:{right}" for family in FAMILIES} for right in ("history", "read"))
# Where the channel's kind decides the scope, or the SDK makes several calls.
NEEDS = {
    "conversations.history": HISTORY,
    "conversations.replies": HISTORY,
    "conversations.info": READ,
    "users.conversations": READ,
    "conversations.open": {"im:write"},
    "files.upload_v2": {"files:write"},
}
HEARD_IN = {
    "app_mention": GENERAL,
    "message.channels": GENERAL,
    "message.groups": PRIVATE,
    "message.im": DM,
    "message.mpim": GROUP_DM,
}


def test_the_scopes_are_those_of_the_methods_that_the_bot_calls():
    # No call is made without a tier, and a tier that nothing calls would be named only once.
    source = "".join(path.read_text() for path in (ROOT / "bot").rglob("*.py"))
    assert [method for method in TIERS if source.count(f'"{method}"') < 2] == []
    needed = set().union(*(NEEDS.get(method) or {METHODS[method].scope} for method in TIERS))
    assert needed - {None} | {"app_mentions:read", "commands"} == GRANTED


def test_every_other_test_runs_on_just_what_the_manifest_asks_for():
    assert (SCOPES, EVENTS) == (GRANTED, SUBSCRIBED)


@pytest.mark.parametrize("event", sorted(SUBSCRIBED - {"app_home_opened"}))
async def test_each_event_alone_brings_a_message_that_is_missed_without_it(desk, event):
    for desk.slack.events, text in ((set(), "missed"), ({event}, "heard")):
        desk.slack.say(f"<@{desk.slack.bot_user}> {text}", channel=HEARD_IN[event])
    await desk.push()
    assert await desk.texts() == ["heard"]


def test_the_commands_are_the_default_ones_and_none_that_slack_reserves():
    commands = {each["command"] for each in MANIFEST["features"]["slash_commands"]}
    assert commands == set(SlackSettings(allow=[]).slash_names) and "/status" not in commands
