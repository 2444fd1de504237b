"""The demo's tour. Each step does something to the real bot, and checks what Slack saw."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from .shop import CHORES, COMMIT, FIX, PICTURE, PNG, REVIEW, WHY
from .slack import BOT, ONCALL
from .stage import Stage

SETTINGS = {
    "outage": {"page_after": "3s", "healthy_after": "3s", "probe_every": "2s"},
    "progress": {"after": "5s", "every": "2s"},
    "workers": {"worktrees": "never"},  # An offer would be a second post, if you join in early.
}


@dataclass(frozen=True)
class Step:
    title: str
    play: Callable[[Stage], Awaitable[None]]
    needs_script: bool = False


async def answer(stage: Stage) -> None:
    stage.tell("A mention starts a conversation, with a Claude Code that is already warm.")
    [first, *more] = await stage.replies(stage.ask(WHY))
    stage.show(first)
    stage.check("FREE_SHIPPING_FROM" in str(first), "Claude Code read the file.")
    stage.check(not more, "One answer, in the thread that asked.")


async def crash(stage: Stage) -> None:
    rig = stage.rig
    stage.shop.may_answer.clear()
    message = stage.ask(REVIEW)
    await stage.marked(message, "eyes", "white_check_mark")
    stage.tell("👀 appears: the agent has taken it. Now kill -9 the bot.")
    await rig.kill()
    stage.check(not stage.posts(message), "The bot died before it had answered.")
    stage.tell("Start it again. It finds the open turn on disk, and reads the agent's own record.")
    await rig.start()
    stage.shop.may_answer.set()
    [first, *more] = await stage.replies(message)
    stage.show(first)
    stage.check(not more, "Still exactly one answer.")


async def permission(stage: Stage) -> None:
    slack, shop = stage.rig.slack, stage.shop
    message = stage.ask(FIX)
    [card] = await stage.until(lambda: stage.posts(message), "a card")
    stage.show(card)
    stage.check(not shop.mended, "The edit waits for you, for as long as that takes.")
    stage.tell("you: open the Home tab", "cyan")
    slack.open_home()
    await stage.until(lambda: ">= FREE" in stage.home(), "the card in Home")
    stage.check(stage.home().startswith(f"Needs you\n{FIX}"), "Home has it first, under Needs you.")
    stage.tell("you: tap Allow", "cyan")
    await slack.tap(card["channel"], card["ts"], "Allow")
    [card, answer] = await stage.replies(message)
    stage.show(answer)
    stage.check(shop.mended, "The file has changed.")
    stage.check("Allowed by you" in slack.text_of(card), "The card says who allowed it.")
    await stage.until(lambda: "All clear" in stage.home(), "Home to clear by itself")


async def files(stage: Stage) -> None:
    slack, model = stage.rig.slack, stage.rig.model
    stage.tell(f"you: @wakeline {PICTURE} [{PNG.name}]", "cyan")
    message = slack.share(PNG.name, PNG.read_bytes(), f"<@{BOT}> {PICTURE}")
    *before, answer = await stage.replies(message)
    stage.show(answer)
    stage.check(any(each.images for each in model.requests), "The model got it as an image.")
    sent = [slack.files[file["id"]].content for post in before for file in post.get("files", ())]
    stage.check(sent == [stage.shop.cart.read_bytes()], "cart.py is in the thread, byte for byte.")


async def stall(stage: Stage) -> None:
    model = stage.rig.model
    earlier = len(model.requests)
    message = stage.ask(CHORES)
    [promise, *_] = await stage.until(lambda: stage.posts(message), "a first answer")
    stage.show(promise)
    stage.tell("It has ended its turn with work to do. Left alone, it would sit there all day.")
    await stage.until(lambda: stage.posts(message)[1:], "the work to be finished")
    [_promise, result, *more] = await stage.replies(message)
    stage.show(result)
    prompts = [each.prompt for each in model.requests[earlier:] if each.tool_result is None]
    woken_for = re.findall(r"next task is (\S+)", "\n".join(prompts))
    stage.check(woken_for == ["prices", "notes"], "The board woke it for each task, by priority.")
    last_word = "Both" in stage.rig.slack.text_of(result)
    stage.check(last_word and not more, "Only its last word was posted.")


async def outage(stage: Stage) -> None:
    slack, model = stage.rig.slack, stage.rig.model
    stage.tell("The model goes down. The bot pages after 3 s here, and by default after 2 min.")
    model.fault = "overloaded"
    message = stage.ask(COMMIT)
    notes = await stage.until(lambda: stage.posts(message), "a note in the thread")
    pages = await stage.until(lambda: slack.posts(ONCALL), "a page in #oncall")
    stage.show(pages[0])
    stage.show(notes[0])
    stage.tell("The model comes back. Nobody has to send anything again.")
    model.fault = None
    await stage.until(lambda: slack.posts(ONCALL)[1:], "a recovery note in #oncall")
    [_note, *answers] = await stage.replies(message)
    [_page, *recoveries] = slack.posts(ONCALL)
    for post in [*answers, *recoveries]:
        stage.show(post)
    stage.check(
        ["Ship free" in slack.text_of(post) for post in answers] == [True],
        "The held message is answered, once.",
    )
    stage.check(
        ["Recovered" in slack.text_of(post) for post in recoveries] == [True],
        "One page and one recovery note.",
    )


async def status(stage: Stage) -> None:
    slack = stage.rig.slack
    stage.tell("Back at your desk, you ask what needs you. That takes no call to the model.")
    stage.tell("you: /agentstatus", "cyan")
    await slack.command("/agentstatus")
    [*_, reply] = await stage.until(lambda: slack.ephemerals, "a private reply")
    stage.show(reply)
    # Whoever is at the page may have set more going, so only what went wrong counts.
    stage.check("Needs you" not in slack.text_of(reply), "Nothing was left for you to mend.")


STEPS = [
    Step("Ask, and get an answer", answer),
    Step("Kill the bot in the middle of a turn", crash),
    Step("Allow an edit with one tap", permission, needs_script=True),
    Step("Pass files both ways", files, needs_script=True),
    Step("Catch a stall", stall, needs_script=True),
    Step("Lose the model", outage, needs_script=True),
    Step("See where things stand", status),
]
