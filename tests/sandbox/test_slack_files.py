import pytest
from aiohttp import web

from wakeline.sandbox.loopback import serve
from wakeline.sandbox.slack import GENERAL

BYTES = bytes(range(256))


@pytest.fixture
def download(slack, http):
    async def download(url, token=slack.bot_token):
        async with http.get(url, headers={"Authorization": f"Bearer {token}"}) as response:
            return response.status, response.content_type, await response.read()

    return download


@pytest.mark.parametrize(
    ("name", "mimetype"),
    [("Shot 1.png", "image/png"), ("../../é?#", "application/octet-stream")],
)
async def test_a_shared_file_is_announced_and_downloads(slack, download, name, mimetype):
    slack.share(name, BYTES)
    event = slack.envelopes[-1].payload["event"]
    (file,) = event["files"]
    assert (event["subtype"], event["text"]) == ("file_share", "")
    assert (file["name"], file["mimetype"], file["size"]) == (name, mimetype, 256)
    for url in (file["url_private"], file["url_private_download"]):
        assert await download(url) == (200, mimetype, BYTES)


@pytest.mark.parametrize("cause", ["wrong token", "no scope", "revoked", "sign_in_page"])
async def test_a_download_that_is_not_allowed_looks_like_a_success(slack, download, cause):
    (file,) = slack.share("a.png", BYTES)["files"]
    if cause == "no scope":
        slack.scopes.remove("files:read")
    slack.faults.revoked = cause == "revoked"
    slack.faults.sign_in_page = cause == "sign_in_page"
    token = slack.app_token if cause == "wrong token" else slack.bot_token
    status, kind, body = await download(file["url_private"], token)
    assert (status, kind) == (200, "text/html")
    assert b"Sign in" in body


async def test_a_download_can_be_sent_elsewhere(slack, download):
    async def elsewhere(request):
        return web.Response(text="elsewhere")

    app = web.Application()
    app.router.add_get("/file", elsewhere)
    (file,) = slack.share("a.png", BYTES)["files"]
    async with serve(app) as url:
        slack.faults.redirect_downloads = f"{url}/file"
        assert await download(file["url_private"]) == (200, "text/plain", b"elsewhere")


async def test_a_slack_connect_file_must_be_looked_up(slack, client, download, refusal):
    (stub,) = slack.share("a", BYTES, mimetype="image/gif", slack_connect=True)["files"]
    assert stub["file_access"] == "check_file_info"
    assert not stub.keys() & {"name", "url_private"}
    file = (await client.files_info(file=stub["id"]))["file"]
    assert await download(file["url_private"]) == (200, "image/gif", BYTES)
    assert (await refusal(client.files_info(file="F0")))["error"] == "file_not_found"


async def test_the_bot_uploads_bytes_with_a_title_and_a_comment(slack, client, download):
    await client.files_upload_v2(
        channel=GENERAL, filename="a.png", file=BYTES, title="Chart", initial_comment="Here"
    )
    (share,) = await slack.until(slack.posts)
    (file,) = share["files"]
    assert (share["text"], file["title"]) == ("Here", "Chart")
    assert await download(file["url_private"]) == (200, "image/png", BYTES)
