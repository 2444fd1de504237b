"""Fetching a file from Slack, with the token shown to Slack alone."""

from collections.abc import AsyncGenerator
from http import HTTPStatus

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from ...comms.durations import MINUTE
from ...comms.posting import CallFailed

SIGN_IN = "a sign-in page"
CHUNK = 2**16
MOST_REDIRECTS = 5
TIMEOUT = aiohttp.ClientTimeout(total=2 * MINUTE, connect=15, sock_read=15)


def is_slacks(url: URL, api: URL) -> bool:
    if (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port):
        return True
    return url.scheme == "https" and f".{url.host}".endswith(".slack.com")


async def download(client: AsyncWebClient, address: str, size: int) -> AsyncGenerator[bytes]:
    """The content of a file that Slack says is of that size. Raises CallFailed."""
    assert client.session is not None
    try:
        url = URL(address)
        for _ in range(MOST_REDIRECTS + 1):
            trusted = is_slacks(url, URL(client.base_url))
            async with client.session.get(
                url,
                headers={"Authorization": f"Bearer {client.token}"} if trusted else {},
                allow_redirects=False,
                proxy=client.proxy,
                timeout=TIMEOUT,
            ) as response:
                status = response.status
                if status == HTTPStatus.OK:
                    async for chunk in response.content.iter_chunked(CHUNK):
                        size -= len(chunk)
                        yield chunk
                    # That page comes as a success. A real HTML file has the size that was stated.
                    if response.content_type == "text/html" and size:
                        raise CallFailed("content", SIGN_IN)
                    return
                if status // 100 != 3 or "Location" not in response.headers:
                    passing = status >= 500 or status in (408, 429)
                    raise CallFailed("later" if passing else "content", f"HTTP {status}")
                url = url.join(URL(response.headers["Location"]))
    except ValueError as error:
        raise CallFailed("content", "a malformed address") from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise CallFailed("later", f"no whole reply ({type(error).__name__})") from error
    raise CallFailed("content", "too many redirects")
