import pytest
from playwright.async_api import expect

from wakeline.sandbox.page.composer import to_typed, to_wire
from wakeline.sandbox.slack import BOT, DM, GENERAL, ONCALL, STRANGER, YOU, Switch

RETRY = {"type": "button", "action_id": "retry", "text": {"type": "plain_text", "text": "Retry"}}


async def write(page, label, text):
    await page.get_by_role("textbox", name=label).fill(text)
    await page.keyboard.press("Enter")


async def newest(slack, channel, count=1):
    messages = slack.channels[channel].messages
    await slack.until(lambda: len(messages) == count)
    return list(messages.values())[-1]


@pytest.mark.parametrize(
    ("typed", "wire"),
    [
        ("@bot, hi", "<@U1>, hi"),
        ("me@bot @bots @nobody", "me@bot @bots @nobody"),
        ("a < b && <!here>", "a &lt; b &amp;&amp; &lt;!here&gt;"),
        ("see https://example.com/?a=1&b=2.", "see <https://example.com/?a=1&amp;b=2>."),
        ("`@bot <` ```\n@bot\n```", "`@bot &lt;` ```\n@bot\n```"),
    ],
)
def test_typed_text_becomes_wire_form_and_comes_back(typed, wire):
    assert to_wire(typed, {"@bot": "@U1"}) == wire
    assert to_typed(wire, {"@bot": "@U1"}) == typed


async def test_a_conversation_runs_from_a_mention_to_a_follow_up(slack, page, bolt):
    @bolt.event("app_mention")
    async def answer(event, say, client):
        await client.reactions_add(channel=GENERAL, timestamp=event["ts"], name="eyes")
        await say("It is *less*.", thread_ts=event["ts"])

    await expect(page.get_by_role("status")).to_have_text("Bot connected")
    await write(page, "Message #general", "@wakeline is 1 < 2?")
    await page.get_by_role("link", name="1 reply").click()
    await expect(page.locator("#thread .body")).to_have_text(["@wakeline is 1 < 2?", "It is less."])
    await expect(page.locator("#thread .reaction")).to_contain_text("👀")
    await write(page, "Reply in the thread", "thanks")
    follow_up = await newest(slack, GENERAL, count=3)
    (asked,) = slack.channels[GENERAL].history
    assert (asked["user"], asked["text"]) == (YOU, f"<@{BOT}> is 1 &lt; 2?")
    assert follow_up["thread_ts"] == asked["ts"]
    assert page.url.endswith(f"#{GENERAL}/{asked['ts']}")


async def test_blocks_and_files_show_at_the_address_of_their_thread(slack, page, client):
    thread = slack.say("report", channel=ONCALL)["ts"]
    bold = {"type": "text", "text": "rich", "style": {"bold": True}}
    blocks = [
        {"type": "markdown", "text": f"<@{YOU}> &lt;!here&gt;\n```\n**kwargs\n```\n|a|\n|-|\n|1|"},
        {"type": "context", "elements": [{"type": "mrkdwn", "text": "<!date^0^at {time}|then>"}]},
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [bold]}]},
    ]
    await client.chat_postMessage(channel=ONCALL, thread_ts=thread, text="x", blocks=blocks)
    await client.files_upload_v2(channel=ONCALL, thread_ts=thread, filename="a.html", content="<b>")
    await page.goto(f"{slack.page_url}#{ONCALL}/{thread}")
    shown = {
        ".mention": "@you",
        "pre": "**kwargs",
        "td": "1",
        "time": "at 9:00 AM",
        "strong": "rich",
    }
    for selector, text in shown.items():
        await expect(page.locator(f"#thread .body {selector}")).to_have_text(text)
    async with page.expect_popup() as popup:
        await page.get_by_role("link", name="a.html").click()
    await expect((await popup.value).locator("body")).to_have_text("<b>")


async def test_text_never_becomes_markup_or_a_script_link(slack, page, client):
    tag = "<img src=x onerror=alert(1)>"
    script = "javascript:alert(1)"
    blocks = [
        {"type": "markdown", "text": f"{tag} [a]({script}) <{script}> [b](data:image/png;x)"},
        {"type": "section", "text": {"type": "mrkdwn", "text": f"<{script}|c>"}},
        {"type": "rich_text", "elements": [{"type": "link", "url": script}]},
        {"type": "markdown", "text": "![picture](https://example.com/a.png)"},
    ]
    await client.chat_postMessage(channel=GENERAL, text="x", blocks=blocks)
    await write(page, "Message #general", tag)
    await expect(page.locator(".body")).to_contain_text([tag, tag])
    await expect(page.locator(".body a")).to_have_text(["picture"])
    await expect(page.locator("img")).to_have_count(0)


async def test_a_commands_reply_is_private_and_its_button_works(slack, page, bolt):
    @bolt.command("/wake")
    async def wake(ack, command):
        await ack(text=command["text"], blocks=[{"type": "actions", "elements": [RETRY]}])

    @bolt.action("retry")
    async def retry(ack, respond):
        await ack()
        await respond("Retrying", replace_original=True)

    await write(page, "Message #general", "/wake api now")
    await expect(page.locator("article")).to_contain_text("Only visible to you")
    assert slack.ephemerals[0]["text"] == "api now"
    await page.get_by_role("button", name="Retry").click()
    await expect(page.locator(".body")).to_have_text("Retrying")
    await page.get_by_label("Writing as").select_option("stranger")
    await expect(page.locator("article")).to_have_count(0)
    await write(page, "Message #general", "let me in")
    assert (await newest(slack, GENERAL))["user"] == STRANGER


async def test_a_command_that_fails_says_why_and_keeps_the_text(slack, page):
    slack.ack_timeout = 0.01
    await write(page, "Message #general", "/wake")
    await expect(page.locator("#toast")).to_contain_text("did not respond")
    await expect(page.get_by_label("Message #general")).to_have_value("/wake")


async def test_a_message_can_be_edited_while_it_changes_and_then_deleted(slack, page, client):
    message = slack.say(f"<@{BOT}> tpyo")
    await page.locator("article").hover()
    await page.get_by_role("button", name="Edit").click()
    await expect(page.get_by_label("Edit message")).to_have_value("@wakeline tpyo")
    await page.get_by_label("Edit message").fill("@wakeline typo")
    await client.reactions_add(channel=GENERAL, timestamp=message["ts"], name="x")
    await expect(page.locator(".reaction")).to_contain_text("❌")
    await page.keyboard.press("Enter")
    await expect(page.locator("article")).to_contain_text("(edited)")
    assert message["text"] == f"<@{BOT}> typo"
    await page.locator("article").hover()
    await page.get_by_role("button", name="Delete").click()
    await expect(page.locator("article")).to_have_count(0)


async def test_switches_and_actions_work_whoever_added_them(slack, page):
    model, kills = {"down": False}, []

    async def kill():
        kills.append(9)

    slack.switches["Model is down"] = Switch(
        lambda: model["down"], lambda on: model.update(down=on)
    )
    slack.actions["Kill the bot"] = kill
    await page.get_by_role("button", name="Kill the bot").click()
    await page.get_by_role("switch", name="Slack answers 503").click()
    await page.get_by_role("switch", name="Model is down").click()
    await slack.until(lambda: kills and slack.faults.down and model["down"])
    await expect(page.get_by_role("switch", name="Model is down")).to_be_checked()
    model["down"] = False
    await expect(page.get_by_role("switch", name="Model is down")).not_to_be_checked()


async def test_a_phone_reaches_a_dm_through_the_menu_and_never_scrolls_sideways(slack, page):
    await page.set_viewport_size({"width": 360, "height": 700})
    await expect(page.get_by_role("navigation")).to_be_hidden()
    await page.get_by_role("button", name="Channels and faults").click()
    await page.get_by_role("link", name="wakeline", exact=True).click()
    await write(page, "Message wakeline", f"{'long' * 50} ```{'wide' * 50}```")
    await expect(page.locator("pre")).to_be_visible()
    assert (await newest(slack, DM))["user"] == YOU
    assert await page.locator("main .scroll").evaluate("pane => pane.scrollWidth") <= 360


async def test_new_messages_scroll_into_view_unless_the_reader_has_scrolled_up(slack, page):
    messages = page.locator("article")
    for number in range(60):
        slack.say(f"message {number}")
    await expect(messages.nth(59)).to_be_in_viewport()
    await messages.first.scroll_into_view_if_needed()
    slack.say("one more")
    await expect(messages).to_have_count(61)
    await expect(messages.first).to_be_in_viewport()


def plain(text):
    return {"type": "plain_text", "text": text}


def field(label, type, **element):
    control = {"type": type, "action_id": "it", **element}
    return {"type": "input", "block_id": label, "label": plain(label), "element": control}


def rows(*values):
    return [
        {"type": "section", "text": plain(value), "accessory": RETRY | {"value": value}}
        for value in values
    ]


@pytest.fixture(params=[390, 1280], ids=["phone", "desktop"])
async def sized(request, page):
    await page.set_viewport_size({"width": request.param, "height": 800})
    return page


@pytest.fixture
async def dialog(slack, page, bolt):
    """A modal with each kind of input, opened by a command."""
    slack.trigger_lifetime = 30
    options = [{"text": plain(name.title()), "value": name} for name in ("red", "blue")]
    blocks = [
        field("Reason", "plain_text_input", multiline=True),
        field("Best", "radio_buttons", options=options, initial_option=options[1]),
        field("Allowed", "checkboxes", options=options) | {"optional": True},
        *rows("again"),
    ]
    view = {"type": "modal", "callback_id": "ask", "title": plain("Ask"), "submit": plain("Answer")}

    @bolt.command("/wake")
    async def wake(ack, command, client):
        await ack()
        await client.views_open(trigger_id=command["trigger_id"], view=view | {"blocks": blocks})

    await write(page, "Message #general", "/wake")
    dialog = page.get_by_role("dialog", name="Ask")
    await expect(dialog).to_be_visible()
    return dialog


async def test_a_modal_shows_errors_keeps_its_entries_and_submits(slack, sized, dialog, bolt):
    answers = []

    @bolt.view("ask")
    async def answered(ack, view):
        answers.append({id: inside["it"] for id, inside in view["state"]["values"].items()})
        if len(answers) == 1:
            await ack(response_action="errors", errors={"Best": "No."})
        else:
            await ack()

    submit = dialog.get_by_role("button", name="Answer")
    await submit.click()
    await expect(dialog.get_by_role("alert")).to_have_text("Please complete this required field.")
    await dialog.get_by_role("textbox", name="Reason").fill("not\non prod")
    await dialog.get_by_role("group", name="Allowed").get_by_role("checkbox", name="Red").check()
    slack.say("something else changes")
    await expect(sized.locator("article")).to_have_count(1)
    await submit.click()
    await expect(dialog.get_by_role("alert")).to_have_text("No.")
    await dialog.get_by_role("radio", name="Red").check()
    await submit.click()
    await expect(dialog).to_be_hidden()
    assert [each["Best"]["selected_option"]["value"] for each in answers] == ["blue", "red"]
    assert answers[1]["Reason"]["value"] == "not\non prod"
    assert [each["value"] for each in answers[1]["Allowed"]["selected_options"]] == ["red"]


async def test_a_modals_own_button_works_and_escape_closes_it(slack, page, dialog, bolt):
    taps = []

    @bolt.action("retry")
    async def retry(ack, body):
        taps.append(body["view"]["callback_id"])
        await ack()

    await dialog.get_by_role("button", name="Retry").click()
    assert await slack.until(lambda: taps) == ["ask"]
    await page.keyboard.press("Escape")
    await expect(dialog).to_be_hidden()
    assert slack.modal() is None


async def test_home_is_live_and_each_person_has_their_own(slack, page, bolt, client):
    async def publish(user, *values):
        await client.views_publish(user_id=user, view={"type": "home", "blocks": rows(*values)})

    @bolt.event("app_home_opened")
    async def opened(event):
        await publish(event["user"], *{YOU: ["first", "second"], STRANGER: ["none"]}[event["user"]])

    @bolt.action("retry")
    async def retry(ack, action):
        await ack()
        await publish(YOU, f"retried {action['value']}")

    for number in range(40):
        slack.say(f"message {number}")
    await page.set_viewport_size({"width": 390, "height": 800})
    menu = page.get_by_role("button", name="Channels and faults")
    home = page.get_by_role("region", name="Home")
    await menu.click()
    await page.get_by_role("link", name="Home").click()
    await home.get_by_role("button", name="Retry").nth(1).click()
    await expect(home).to_contain_text("retried second")
    await expect(page.get_by_role("textbox")).to_have_count(0)
    await menu.click()
    await page.get_by_label("Writing as").select_option("stranger")
    await expect(home).to_contain_text("none")
    await page.get_by_role("link", name="general").click()
    await expect(page.get_by_text("message 39")).to_be_in_viewport()


async def test_attachments_can_be_sent_without_text_and_only_pictures_show_inline(slack, sized):
    png = await sized.screenshot(clip={"x": 0, "y": 0, "width": 300, "height": 20})
    files = [
        {"name": "shot.png", "mimeType": "image/png", "buffer": png},
        {"name": "wrong.txt", "mimeType": "text/plain", "buffer": b"no"},
        {"name": "logo.svg", "mimeType": "image/svg+xml", "buffer": b"<svg/>"},
    ]
    await sized.get_by_role("button", name="Attach a file").set_input_files(files)
    await sized.get_by_role("button", name="Remove wrong.txt").click()
    await sized.get_by_role("button", name="Send").click()
    message = await newest(slack, GENERAL)
    assert (message["subtype"], message["text"]) == ("file_share", "")
    assert [slack.files[each["id"]].content for each in message["files"]] == [png, b"<svg/>"]
    await expect(sized.get_by_role("img", name="shot.png")).to_have_js_property("naturalWidth", 300)
    await expect(sized.get_by_role("listitem")).to_have_count(0)
    async with sized.expect_popup() as popup:
        await sized.get_by_role("link", name="logo.svg").click()
    await expect((await popup.value).locator("body")).to_have_text("<svg/>")


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_threads_status_gives_way_to_a_card_with_a_diff_that_fits(slack, sized, client):
    thread = slack.say("fix it")["ts"]
    await sized.goto(f"{slack.page_url}#{GENERAL}/{thread}")
    await client.assistant_threads_setStatus(channel_id=GENERAL, thread_ts=thread, status="is busy")
    status = sized.get_by_role("status", name="Thread status")
    await expect(status).to_have_text("wakeline is busy")
    styles = ("primary", "danger")
    buttons = [{"type": "button", "text": plain(style), "style": style} for style in styles]
    blocks = [
        {"type": "markdown", "text": f"```diff\n--- a/x\n+++ b/x\n same\n-old\n+{'w' * 200}\n```"},
        {"type": "actions", "elements": [*buttons, RETRY]},
    ]
    await client.chat_postMessage(channel=GENERAL, thread_ts=thread, text="x", blocks=blocks)
    await expect(status).to_be_hidden()
    await expect(sized.locator(".diff .removed")).to_have_text(["-old"])
    distinct = "(all, name) => new Set(all.map((each) => getComputedStyle(each)[name])).size"
    assert await sized.locator(".diff span").evaluate_all(distinct, "color") == 4
    assert await sized.locator(".actions button").evaluate_all(distinct, "backgroundColor") == 3
    assert await sized.locator(".diff").evaluate("pre => pre.scrollWidth <= pre.clientWidth")
