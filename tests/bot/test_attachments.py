"""Files that people attach, on their way to an agent."""

import re
from pathlib import Path

import pytest
from aiohttp import web
from yarl import URL

from wakeline.agents.session import Asked, Record
from wakeline.bot.shelf import safe_name
from wakeline.bot.slack.downloads import is_slacks
from wakeline.comms.durations import DAY
from wakeline.comms.prompts import Unreadable, compose
from wakeline.queue import decisions
from wakeline.sandbox.loopback import serve
from wakeline.sandbox.slack import DM

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
def settings():
    return {"files": {"largest": "4MB"}}


def saved(prompt):
    return [Path(path) for path in re.findall(r"saved as (.*)\]", prompt)]


async def attach(desk, *files):
    desk.slack.say("look", channel=DM, files=[desk.slack.upload(*file) for file in files])
    await desk.push()


async def images_of(desk):
    order = await desk.begin()
    batch = [(m, await desk.bot.source.read(m, order.conversation)) for m in order.messages]
    return [(image.media_type, image.data) for image in compose(batch, False).images]


def elsewhere(handler):
    app = web.Application()
    app.router.add_get("/", handler)
    return serve(app)


async def test_files_are_fetched_at_delivery_into_private_folders_of_their_own(desk):
    await attach(desk, ("a.txt", b"one"), ("a.txt", b"two"), ("../../../a.txt", b"three"))
    shelf = desk.bot.shelf
    assert not shelf.root.exists()
    paths = saved(await desk.answer())
    assert [path.read_bytes() for path in paths] == [b"one", b"two", b"three"]
    assert {path.resolve().parents[1] for path in paths} == {shelf.attachments("main")}
    assert shelf.root.stat().st_mode & 0o777 == 0o700


async def test_a_forwarded_message_brings_its_files(desk):
    forwarded = {"is_share": True, "text": "it crashed", "files": [desk.slack.upload("a.png", PNG)]}
    desk.slack.say("why?", channel=DM, attachments=[forwarded])
    await desk.push()
    assert await images_of(desk) == [("image/png", PNG)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Shot 1.png", "Shot_1.png"),
        ("..", "file"),
        ("/etc/x\0\n]", "etc_x_"),
        (".partial", "partial"),
        ("é" * 300 + "a.log", "é" * 97 + "a.log"),
    ],
)
def test_a_name_is_made_plain(name, expected):
    assert safe_name(name) == expected


async def test_an_image_is_known_by_its_bytes_and_must_fit_the_model(desk):
    await attach(desk, ("a.jpg", PNG), ("b.png", b"<svg/>"), ("c.png", PNG + bytes(3_800_000)))
    assert await images_of(desk) == [("image/png", PNG)]


async def test_a_prompt_holds_no_more_images_than_a_request_can(desk):
    await attach(desk, *[("a.png", PNG + bytes(3_500_000))] * 4)
    assert len(await images_of(desk)) == 3


async def test_a_slack_connect_file_and_a_real_html_page_arrive(desk):
    desk.slack.share("a.html", b"<html>Sign in</html>", channel=DM, slack_connect=True)
    await desk.push()
    [path] = saved(await desk.answer())
    assert (path.name, path.read_bytes()) == ("a.html", b"<html>Sign in</html>")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda slack, file: setattr(slack.faults, "sign_in_page", True), "sign-in page"),
        (lambda slack, file: slack.scopes.remove("files:read"), "`files:read`"),
        (lambda slack, file: setattr(file, "completed", False), "deleted"),
        (lambda slack, file: setattr(file, "content", bytes(4_000_001)), "limit of 4.0 MB"),
    ],
)
async def test_a_file_that_cannot_be_had_is_told_once_and_the_rest_goes_on(desk, spoil, said):
    await attach(desk, ("a.html", b"<p>"))
    spoil(desk.slack, *desk.slack.files.values())
    order = await desk.begin()
    for _ in range(2):
        prompt = await desk.prompt(order)
        assert "\nlook\n" in prompt and said in prompt and not saved(prompt)
    await desk.post()
    [note] = desk.said(DM)
    assert "`a.html`" in note and said in note


async def test_an_external_file_is_not_fetched(desk, monkeypatch):
    await attach(desk, ("plan", b"a link"))
    external = {"is_external": True, "url_private": desk.slack.url}
    monkeypatch.setattr("wakeline.sandbox.slack.files.describe", lambda *_: external)
    assert "outside Slack" in await desk.answer()


@pytest.mark.parametrize(("failures", "expected"), [(1, "saved as"), (6, "`HTTP 503`")])
async def test_a_failure_is_retried_for_a_while(desk, failures, expected):
    await attach(desk, ("a.txt", b"a"))
    desk.slack.faults.fail("files.info", status=503, times=failures)
    for _ in range(min(failures, 5)):
        order = await desk.begin()
        with pytest.raises(Unreadable):
            await desk.prompt(order)
        await desk.settle(order, Record("absent"))
        desk.clock.ahead += 60
    assert expected in await desk.answer()


async def test_a_redirect_elsewhere_is_followed_without_the_token(desk):
    async def echo(request):
        return web.Response(text=request.headers.get("Authorization", "no token"))

    await attach(desk, ("a.txt", b"a"))
    async with elsewhere(echo) as desk.slack.faults.redirect_downloads:
        [path] = saved(await desk.answer())
    assert path.read_text() == "no token"


async def test_a_download_that_never_ends_is_cut_at_the_limit_and_leaves_nothing(desk):
    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(bytes(2**16))

    await attach(desk, ("a.txt", b"a"))
    async with elsewhere(endless) as desk.slack.faults.redirect_downloads:
        assert "limit of 4.0 MB" in await desk.answer()
    assert not any(path.is_file() for path in desk.bot.shelf.root.rglob("*"))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://files.slack.com/a", True),
        ("http://files.slack.com/a", False),
        ("https://notslack.com/a", False),
        ("https://slack.com.example/a", False),
        ("https://slack.com@example.com/a", False),
        ("http://sandbox.test:1/a", True),
        ("http://sandbox.test:2/a", False),
    ],
)
def test_which_hosts_are_slacks(url, expected):
    assert is_slacks(URL(url), URL("http://sandbox.test:1/api/")) == expected


@pytest.mark.parametrize(("text", "allowed"), [("yes", True), ("", False)])
async def test_a_file_under_a_card_settles_it_and_is_kept_for_the_agent(desk, text, allowed):
    thread = desk.mention("deploy it")["ts"]
    await desk.push()
    await desk.begin()
    await desk.hear(1, Asked("id", "permission", "run a command", "ls", "bash"))
    await desk.post()
    desk.slack.share("a.png", PNG, text, thread=thread)
    await desk.push()
    assert (await desk.run(decisions.find, 1)).allowed is allowed
    [message] = await desk.messages("queued")
    assert [file["name"] for file in message.files] == ["a.png"]


async def test_old_attachments_are_removed(desk):
    await attach(desk, ("a.txt", b"a"))
    [path] = saved(await desk.answer())
    for days, kept in [(29, True), (31, False)]:
        desk.clock.ahead = days * DAY
        await desk.bot.shelf.sweep()
        assert path.exists() == kept


async def test_a_worker_gets_the_files_and_the_thread_of_the_command(desk):
    thread = desk.slack.say("the cart is broken")["ts"]
    spec = desk.slack.upload("spec.md", b"Free from $50")
    desk.mention("!delegate fix a &lt; b", thread=thread, files=[spec])
    await desk.push()
    prompt = await desk.answer()
    assert [path.read_bytes() for path in saved(prompt)] == [b"Free from $50"]
    assert "> the cart is broken" in prompt and "fix a < b" in prompt


@pytest.mark.parametrize("command", ["!tasks add read this", "!schedule in 1h read this"])
async def test_what_cannot_hold_a_file_says_so(desk, command):
    files = [desk.slack.upload("spec.md", b"Free from $50")]
    assert "holds only words" in await desk.command(command, channel=DM, files=files)
