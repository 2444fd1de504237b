"""The one table of verbs that Slack and the CLI share."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Verb:
    summary: str
    usage: str = ""  # Its arguments, if it takes any.
    bare: bool = False  # A message that is this word alone is the command.
    steers: bool = False  # A conversation, and so it is only for those whom its agent admits.


VERBS: Mapping[str, Verb] = {
    "status": Verb("What needs you, what is working and what is waiting", bare=True),
    "wake": Verb(
        "Retry now whatever is waiting or parked, and pass on the text if there is any",
        "[AGENT | c12 | all] [TEXT]",
        bare=True,
    ),
    "stop": Verb(
        "End the turn and its background work, and drop what is waiting",
        "[AGENT | c12 | all]",
        bare=True,
    ),
    "new": Verb("Start afresh, without the conversation's memory", "[c12] [TEXT]", steers=True),
    "takeover": Verb(
        "Bring back a conversation that is attached in a terminal", "[c12]", steers=True
    ),
    "mode": Verb(
        "Choose how much the agent may do unasked", "[c12] [plan | ask | accept-edits]", steers=True
    ),
    "model": Verb("Change the conversation's model", "[c12] [NAME | default]", steers=True),
    "compact": Verb("Shorten the conversation's memory", "[c12]", steers=True),
    "rules": Verb("List the standing approvals"),
    "revoke": Verb("End a standing approval", "g3 | all"),
    "spend": Verb("What the agents have cost, or move today's cap", "[DOLLARS]"),
    "tasks": Verb(
        "List, add or change tasks", "[c12] | add [high] TEXT | t3 urgent | t3 cancel", bare=True
    ),
    "delegate": Verb("Hand a task to a worker", "[isolated] [AGENT:] TEXT"),
    "workers": Verb("List the workers, or read one's whole answer", "[c12]"),
    "isolate": Verb("Give a conversation a git worktree of its own", "[c12]", steers=True),
    "move": Verb("Go on with a conversation on another node", "[c12] [NODE | AGENT]", steers=True),
    "nodes": Verb("List the machines that are this bot, or forget one", "[forget NAME]"),
    "schedule": Verb(
        "Have an agent do something later or regularly, or list the schedules", "[WHEN [ZONE] TEXT]"
    ),
    "unschedule": Verb("End a schedule", "w3"),
    "brief": Verb("What finished, what needs you and what was held back", "[24h]", bare=True),
    "why": Verb(
        "What happened to a message or a post, and why", "[LINK | c12 | m12 | p5 | o3 | e7]"
    ),
    "diff": Verb("What has changed since the last commit", "[AGENT | c12]", bare=True, steers=True),
    "queue": Verb("List the messages and posts that are queued or parked", bare=True),
    "retry": Verb("Try a queued or parked message or post again now", "m12 | p5"),
    "cancel": Verb("Drop a queued or parked message or post", "m12 | p5"),
    "ack": Verb("Acknowledge a page, or all that are open", "[o3]", bare=True),
    "oncall": Verb("See who is on call, or hand over", "[@person | @group | me]"),
    "silence": Verb("Hold back all pages, or those of one name, for a while", "2h [NAME] | off"),
    "help": Verb("How to talk to the bot", bare=True),
}

SLIP, SURE_SLIP = 0.75, 0.85  # How like a verb a word is, as difflib measures it.
_TARGET = re.compile(r"all|[cdegmpotw]\d+")
# What people put round a verb. Round a word with a slash, it shows that a route or a path is meant.
_FORMATTED = re.compile(r"([`*_])(?!/)(?P<core>(?:(?!\1).)+)\1")
_URGED = re.compile(r"(?P<core>!?\w+)(?:,?\s+(?:now|please))?[.!?]*", re.IGNORECASE)


def first_word(text: str) -> tuple[str, str]:
    """The first word, in lower case and without a comma or colon after it, and the rest."""
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word.lower().rstrip(",:") or word, rest.strip()


def nearest(word: str, likeness: float = SLIP) -> str | None:
    """The verb that a word is, or is a slip for."""
    return next(iter(get_close_matches(word, VERBS, n=1, cutoff=likeness)), None)


def from_slash(command: str, text: str, names: Mapping[str, str]) -> tuple[str, str]:
    """The verb and argument of a slash command. `names` maps each to its verb, or "" for any."""
    if verb := names.get(command, command.removeprefix("/")):
        return verb, text.strip()
    verb, argument = first_word(text)
    return verb or "help", argument


def from_message(
    text: str, names: Mapping[str, str], agents: Collection[str], *, addressed: bool
) -> tuple[str, str] | None:
    """The verb and argument of a message, if it is a command. `addressed`: it is for the bot."""
    for trimming in (_FORMATTED, _URGED):
        text = found["core"] if (found := trimming.fullmatch(text.strip())) else text
    word, rest = first_word(text)
    if not word.startswith(("/", "!")):
        verb, argument = word.rstrip(".!?"), rest.lower().rstrip(".!")
        if not addressed or verb not in VERBS:
            return None
        targeted = VERBS[verb].usage and (argument in agents or _TARGET.fullmatch(argument))
        return (verb, argument) if targeted or (VERBS[verb].bare and not rest) else None
    slash = f"/{word[1:]}"
    verb, argument = from_slash(slash, rest, names)
    text_follows = argument and not _TARGET.fullmatch(argument)
    # Even misspelt, "!stpo" is not for the agent. But "!make test" is no slip for `wake`.
    if addressed and word.startswith("!") and nearest(verb, SURE_SLIP if text_follows else SLIP):
        return verb, argument
    if verb not in VERBS or (argument and not VERBS[verb].usage):
        return None
    # "/new returns a 500" is about the user's product, and "!new release" may be for anyone.
    prose = text_follows and "TEXT" in VERBS[verb].usage
    return (verb, argument) if word in names or not prose else None
