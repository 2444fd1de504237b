import aiohttp
import pytest
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from wakeline.sandbox.slack import Slack


@pytest.fixture
async def slack(monkeypatch):
    # slack-sdk would send even loopback traffic through a proxy, and Bolt would switch to OAuth.
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "SLACK_CLIENT_ID"):
        monkeypatch.delenv(name, raising=False)
    async with Slack() as slack:
        slack.rate_limits = False
        slack.ack_timeout = 30  # A busy machine must not cause retries.
        yield slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(token=slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def refusal():
    """Awaits a call that must fail, and gives Slack's response."""

    async def refusal(call):
        with pytest.raises(SlackApiError) as raised:
            await call
        return raised.value.response

    return refusal


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.fixture
async def bolt(slack, client):
    """A connected Bolt app, for the test to add listeners to."""
    app = AsyncApp(name="test", client=client)
    handler = AsyncSocketModeHandler(app, slack.app_token)
    await handler.connect_async()
    await slack.until(lambda: slack.connected)
    yield app
    await handler.close_async()
