import pytest

from wakeline.sandbox.slack import DM, GENERAL, TEAMMATE, YOU

DIVIDER = {"type": "divider"}
REQUIRED = "Please complete this required field."


def plain(text):
    return {"type": "plain_text", "text": text}


def option(value, label="Label"):
    return {"text": plain(label), "value": value}


def field(id="why", type="plain_text_input", optional=False, **element):
    block = {"type": "input", "block_id": id, "label": plain(id), "optional": optional}
    return block | {"element": {"type": type, "action_id": "it", **element}}


def radios(*options, **element):
    return field("one", "radio_buttons", options=list(options), **element)


def modal(*blocks, **fields):
    frame = {"type": "modal", "callback_id": "form", "title": plain("Ask"), "submit": plain("Send")}
    view = frame | {"blocks": list(blocks or [DIVIDER])} | fields
    return {name: value for name, value in view.items() if value is not None}


def home(*blocks):
    return {"type": "home", "blocks": list(blocks)}


def row(value, **button):
    stop = {"type": "button", "action_id": "stop", "text": plain("Stop"), "value": value}
    return {"type": "section", "text": plain(value), "accessory": stop | button}


A, B = option("a"), option("b")
FORM = modal(
    field(max_length=5),
    radios(A, B, initial_option=B),
    field("many", "checkboxes", optional=True, options=[A, B]),
    private_metadata="7",
)


@pytest.fixture
def trigger(slack, bolt):
    slack.trigger_lifetime = 30

    @bolt.command("/wake")
    async def wake(ack):
        await ack()

    async def trigger(user=YOU):
        await slack.command("/wake", user=user)
        return slack.envelopes[-1].payload["trigger_id"]

    return trigger


@pytest.fixture
def show(client, trigger):
    async def show(view):
        return await client.views_open(trigger_id=await trigger(), view=view)

    return show


@pytest.fixture
def submissions(bolt):
    submissions = []

    @bolt.view("form")
    async def submitted(ack, view):
        submissions.append(view)
        if view["state"]["values"]["why"]["it"]["value"] == "vague":
            await ack(response_action="errors", errors={"why": "Say more."})
        else:
            await ack()

    return submissions


async def test_a_trigger_opens_one_modal_for_its_user_in_time(slack, client, trigger, refusal):
    spent = await trigger(TEAMMATE)
    opened = await client.views_open(trigger_id=spent, view=FORM)
    slack.trigger_lifetime = 0
    refused = {"exchanged": spent, "expired": await trigger(), "invalid": "1.2.c"}
    for why, id in refused.items():
        response = await refusal(client.views_open(trigger_id=id, view=FORM))
        assert response["error"] == f"{why}_trigger_id"
    assert (slack.modal(TEAMMATE), slack.modal(YOU)) == (opened["view"], None)


LIMITS = {
    "blocks": (100, lambda n: modal(*[DIVIDER] * n)),
    "title": (24, lambda n: modal(title=plain("x" * n))),
    "submit": (24, lambda n: modal(submit=plain("x" * n))),
    "private_metadata": (3_000, lambda n: modal(private_metadata="x" * n)),
    "label": (2_000, lambda n: modal(field() | {"label": plain("x" * n)})),
    "placeholder": (150, lambda n: modal(field(placeholder=plain("x" * n)))),
    "max_length": (3_000, lambda n: modal(field(max_length=n))),
    "options": (10, lambda n: modal(radios(*[option(str(each)) for each in range(n)]))),
    "equal options": (1, lambda n: modal(radios(*[A] * n))),
    "option label": (75, lambda n: modal(radios(option("a", "x" * n)))),
    "option value": (150, lambda n: modal(radios(option("x" * n)))),
}


@pytest.mark.parametrize(("limit", "view"), LIMITS.values(), ids=LIMITS)
async def test_a_modal_opens_at_a_limit_and_not_beyond_it(show, refusal, limit, view):
    await show(view(limit))
    assert (await refusal(show(view(limit + 1))))["error"] == "invalid_arguments"


@pytest.mark.parametrize(
    ("view", "reason"),
    [
        (modal({"type": "markdown", "text": "hi"}), "unsupported type in a modal: markdown"),
        (modal(field(), submit=None), "must define submit"),
        (modal(title=None), "title"),
        (modal(title={"type": "mrkdwn", "text": "Ask"}), "needs a plain_text"),
        (modal(radios(A, initial_option=B)), "must exactly match"),
        (modal(row("a", style="default")), "primary, danger or left out"),
        (home(DIVIDER), "of type modal"),
    ],
)
async def test_a_malformed_modal_is_refused_with_the_reason(show, refusal, view, reason):
    assert reason in (await refusal(show(view)))["response_metadata"]["messages"][0]


async def test_a_submission_carries_every_input_and_closes_the_modal(slack, show, submissions):
    await show(FORM)
    assert await slack.submit({"why": "no", "many": ["b", "a"]}) == {}
    (view,) = submissions
    assert view["state"]["values"] == {
        "why": {"it": {"type": "plain_text_input", "value": "no"}},
        "one": {"it": {"type": "radio_buttons", "selected_option": B}},
        "many": {"it": {"type": "checkboxes", "selected_options": [A, B]}},
    }
    assert (view["private_metadata"], slack.modal()) == ("7", None)


@pytest.mark.parametrize(
    ("values", "errors", "sent"),
    [
        ({}, {"why": REQUIRED}, 0),
        ({"why": " ", "one": None}, {"why": REQUIRED, "one": REQUIRED}, 0),
        ({"why": "longer"}, {"why": "Please enter 1 to 5 characters."}, 0),
        ({"why": "vague"}, {"why": "Say more."}, 1),
    ],
)
async def test_errors_keep_the_modal_open(slack, show, submissions, values, errors, sent):
    await show(FORM)
    assert await slack.submit(values) == errors
    assert len(submissions) == sent
    assert slack.modal()


@pytest.mark.parametrize("values", [{"other": "x"}, {"why": "x", "one": "other"}])
async def test_nobody_can_enter_what_the_modal_does_not_offer(slack, show, values):
    await show(FORM)
    with pytest.raises(LookupError, match="'other'"):
        await slack.submit(values)


async def test_errors_for_no_input_are_the_apps_mistake(slack, show, bolt):
    @bolt.view("form")
    async def submitted(ack):
        await ack(response_action="errors", errors={"other": "No."})

    await show(FORM)
    with pytest.raises(ValueError, match="errors by input"):
        await slack.submit({"why": "x"})


@pytest.mark.parametrize(("notify", "last"), [(False, None), (True, "view_closed")])
async def test_the_app_hears_of_a_closed_modal_only_if_it_asked(slack, show, bolt, notify, last):
    @bolt.view_closed("form")
    async def closed(ack):
        await ack()

    await show(modal(notify_on_close=notify))
    await slack.close_modal()
    assert (slack.modal(), slack.envelopes[-1].payload.get("type")) == (None, last)


async def test_home_is_published_per_person_and_its_taps_have_no_channel(slack, bolt):
    opened, taps = [], []

    @bolt.event("app_home_opened")
    async def publish(event, client):
        opened.append(event)
        await client.views_publish(user_id=event["user"], view=home(row("a"), row("b")))

    @bolt.action("stop")
    async def stop(ack, body):
        taps.append(body)
        await ack()

    slack.open_home()
    view = await slack.until(slack.home)
    assert (slack.text_of(view), slack.home(TEAMMATE)) == ("a\nStop\nb\nStop", None)
    await slack.tap_home("Stop", nth=1)
    (tap,) = taps
    assert tap["container"] == {"type": "view", "view_id": view["id"]}
    assert tap["actions"][0]["value"] == "b"
    assert not tap.keys() & {"channel", "message", "response_url"}
    slack.open_home()
    await slack.until(lambda: opened[1:])
    assert [(each["channel"], each.get("view")) for each in opened] == [(DM, None), (DM, view)]


@pytest.mark.parametrize(
    ("args", "error"),
    [
        ({"view": home(*[DIVIDER] * 101)}, "invalid_arguments"),
        ({"view": home({"type": "markdown", "text": "hi"})}, "invalid_arguments"),
        ({"view": home(*[row("x" * 2_000)] * 70)}, "view_too_large"),
        ({"view": home(DIVIDER), "hash": "stale"}, "hash_conflict"),
    ],
)
async def test_a_refused_home_leaves_the_last_one(slack, client, refusal, args, error):
    published = await client.views_publish(user_id=YOU, view=home(*[DIVIDER] * 100))
    assert (await refusal(client.views_publish(user_id=YOU, **args)))["error"] == error
    assert slack.home() == published["view"]


async def test_a_tap_chooses_among_buttons_with_one_label(slack, client, bolt):
    @bolt.action("stop")
    async def stop(ack):
        await ack()

    post = await client.chat_postMessage(channel=GENERAL, text="x", blocks=[row("a"), row("b")])
    for nth, value in enumerate("ab"):
        await slack.tap(GENERAL, post["ts"], "Stop", nth=nth)
        assert slack.envelopes[-1].payload["actions"][0]["value"] == value
    with pytest.raises(LookupError, match="nth=2"):
        await slack.tap(GENERAL, post["ts"], "Stop", nth=2)
