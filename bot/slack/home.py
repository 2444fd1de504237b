"""What the Home tab shows: the status report, a function a section.

Nothing here tells an age, only a time, so the view changes only when the state does.
"""

from collections.abc import Iterator

from ...comms.body import Body, Button, code, counted, literal, local_time
from ...comms.spending import dollars
from ..commands.nodes import node_line
from ..commands.status_text import Report, parked_posts, slow_posts, whose
from .views import Row, View, home_view

QUIET = "All clear."
LONGEST_ASKED = 800  # More would push the rest off a phone's screen.


def view(report: Report) -> View:
    sections = {title: list(section(report)) for title, section in SECTIONS.items()}
    return home_view(sections)


def notice(text: str) -> View:
    return home_view({"": [Row(body=Body(text))]})


def needs_you(report: Report) -> list[Row]:
    pages = [_outage(each) for each in report["outages"] if _unanswered(each)]
    rows = [*pages, *map(_decision, report["decisions"]), *_parked(report)]
    return rows or [Row(body=Body(QUIET))]


def working(report: Report) -> Iterator[Row]:
    for each in report["working"]:
        doing = each.get("step") or ("Background work" if each["since"] is None else "Thinking")
        yield _about(each, literal(doing), Button("Stop", f"stop {each['conversation']}", "danger"))


def waiting(report: Report) -> Iterator[Row]:
    for each in report["queued"]:
        yield _about(each, f"{counted(each['messages'], 'message')} queued")
    if posts := slow_posts(report):
        yield _posts(posts, "not sent yet")


def board(report: Report) -> Iterator[Row]:
    for each in report["tasks"]:
        first = Button("Do it first", f"tasks {each['task']} urgent")
        cancel = Button("Cancel", f"tasks {each['task']} cancel")
        buttons = (cancel,) if each["priority"] == "urgent" else (first, cancel)
        yield _about(each, f"{each['status']} · {each['priority']} · {each['task']}", *buttons)


def workers(report: Report) -> Iterator[Row]:
    for each in report["workers"]:
        stop = [Button("Stop", f"stop {each['conversation']}", "danger")]
        yield _about(each, literal(each["step"]), *(stop if each["state"] == "open" else ()))


def watching(report: Report) -> Iterator[Row]:
    yield from (_about(each, literal(each["step"])) for each in report["waits"])


def desk(report: Report) -> Iterator[Row]:
    yield from (_about(each, literal(each["step"])) for each in report["desk"])


def outages(report: Report) -> Iterator[Row]:
    yield from (_outage(each) for each in report["outages"] if not _unanswered(each))
    for each in report["silences"]:
        until = f"until {local_time(each['until'])}"
        yield Row(body=Body(f"Pages for {code(each['pattern'])} are silenced.", until))


def nodes(report: Report) -> Iterator[Row]:
    for each in report["nodes"]:
        seen = "" if each["last_seen"] is None else f"last seen {local_time(each['last_seen'])}"
        yield Row(body=Body(node_line(each), seen))


def spend(report: Report) -> Iterator[Row]:
    today, cap = report["spend"]["today"], report["spend"]["cap"]
    of_cap = "" if cap is None else f", of a {dollars(cap)} cap"
    yield Row(body=Body(f"**{dollars(today)}** today{of_cap}"))


SECTIONS = {
    "Needs you": needs_you,
    "Working": working,
    "Waiting": waiting,
    "Tasks": board,
    "Workers": workers,
    "Watching": watching,
    "At the desk": desk,
    "Outages": outages,
    "Nodes": nodes,
    "Spend": spend,
}


def _decision(each: Report) -> Row:
    """Nobody is offered a button for what they have not been shown in full."""
    if not each["card"] or len(each["card"]["text"]) > LONGEST_ASKED:
        text = f"{code(each['agent'])} {literal(each['wants'])}\nOpen it to read it all and answer."
        return _about(each, text)
    card = Body.restored(each["card"])
    return _about(each, card.text, *card.buttons, note=each["covers"])


def _parked(report: Report) -> Iterator[Row]:
    for each in report["parked"]:
        retry = Button("Retry", f"wake {each['conversation']}")
        yield _about(each, f"{counted(each['messages'], 'message')} parked, with no answer", retry)
    if posts := parked_posts(report):
        yield _posts(posts, "parked", Button("Retry", "wake all"))


def _unanswered(outage: Report) -> bool:
    return bool(outage["paged"] and not outage["acknowledged_by"])


def _outage(each: Report) -> Row:
    who = each["acknowledged_by"]
    text = "\n".join(filter(None, [each["cure"], who and f"👀 Acknowledged by {literal(who)}."]))
    footer = f"{each['outage']} · since {local_time(each['since'])}"
    buttons = tuple(Button(**button) for button in each["buttons"])
    return Row(f"🚨 {each['title']}", body=Body(text, footer, buttons=buttons))


def _posts(posts: list[Report], state: str, *buttons: Button) -> Row:
    error = posts[0]["error"]
    body = Body(code(error) if error else "", buttons=buttons)
    return Row(f"{counted(len(posts), 'post')} {state}", body=body)


def _about(each: Report, text: str, *buttons: Button, note: str = "") -> Row:
    since = [] if each["since"] is None else [f"since {local_time(each['since'])}"]
    footer = " · ".join([whose(each), each["conversation"], *since])
    title = literal(each["title"]) or each["conversation"]
    return Row(title, each["link"], Body(text, footer, buttons=buttons), note)
