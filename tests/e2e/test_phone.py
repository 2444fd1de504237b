"""The real bot and the demo's model, in Chromium at a phone's width.

Its screenshots are in the test's temporary folder: `--basetemp` says where.
"""

import re

from playwright.async_api import expect

from wakeline.sandbox.shop import FIX, PICTURE, Shop

WIDTH = 390


async def test_ask_approve_attach_stop_and_open_home(rig, in_process, page, tmp_path):
    shop = rig.model.script = Shop(rig.workspace)
    shop.lay_out()
    rig.settings["progress"] = {"after": "2s", "every": "1s"}
    await page.set_viewport_size({"width": WIDTH, "height": 844})
    await rig.start()
    await rig.slack.until(lambda: rig.slack.connected)
    thread, home = page.locator("#thread"), page.get_by_role("region", name="Home")

    async def shoot(name):
        widths = "all => all.map((each) => each.scrollWidth - each.clientWidth)"
        assert not any(await page.locator(".scroll, #home, .view, pre").evaluate_all(widths))
        return await page.screenshot(path=tmp_path / f"{name}.png")

    async def write(text, label="Reply in the thread"):
        await page.get_by_role("textbox", name=label).fill(text)
        await page.keyboard.press("Enter")

    async def go_to(place):
        await page.get_by_role("button", name="Channels and faults").click()
        await page.get_by_role("link", name=place, exact=True).click()
        await expect(page.get_by_role("navigation")).to_be_hidden()

    await write(f"@wakeline {FIX}", "Message #general")
    await page.get_by_role("link", name=re.compile(r"\d repl")).click()
    await expect(thread.locator(".diff .added").last).to_contain_text("subtotal >= FREE")
    picture = await shoot("1-card")
    assert not shop.mended
    await thread.get_by_role("button", name="Allow", exact=True).click()
    await expect(thread).to_contain_text("Fixed: a $50 order ships free.")
    await expect(thread).to_contain_text("Allowed by you.")
    assert shop.mended

    file = {"name": "checkout.png", "mimeType": "image/png", "buffer": picture}
    await thread.get_by_role("button", name="Attach a file").set_input_files(file)
    await expect(thread.get_by_role("button", name="Remove checkout.png")).to_be_visible()
    await write(PICTURE)
    await expect(thread).to_contain_text("Your picture reached me (image/png")
    await expect(thread.get_by_role("link", name="cart.py")).to_be_visible()
    await shoot("2-files")

    await write("Any questions?")
    await thread.get_by_role("button", name="Answer…").click()
    form = page.get_by_role("dialog", name="Answer")
    for option in ("Nothing", "Refuse it"):
        await form.get_by_role("radio", name=option).check()
    await shoot("3-form")
    await form.get_by_role("button", name="Send").click()
    await expect(thread).to_contain_text("What about a negative price? Refuse it")

    await write("Do an audit")
    await expect(thread.locator("article").last).to_contain_text("Reading cart.py")
    await shoot("4-progress")
    await thread.get_by_role("button", name="Stop").click()
    await expect(thread).to_contain_text("Stopped.")
    await expect(thread.get_by_role("button", name="Stop")).to_have_count(0)
    await shoot("5-stopped")

    await page.get_by_label("Close thread").click()
    await write("@wakeline Make a backup", "Message #general")
    await expect(page.get_by_role("textbox", name="Message #general")).to_be_empty()
    await write("@wakeline Do the audit after all", "Message #general")
    await go_to("Home")
    await expect(home).to_contain_text("cp cart.py cart.py.bak")
    await expect(home).to_contain_text("Reading cart.py")
    await shoot("6-home")
    await home.get_by_role("button", name="Allow", exact=True).click()
    await rig.slack.until((rig.workspace / "cart.py.bak").exists)
    await expect(home).not_to_contain_text("Make a backup")
    await home.get_by_role("button", name="Stop").click()
    await expect(home).not_to_contain_text("Working")
    await expect(home).to_contain_text("All clear.")
    await shoot("7-quiet")
