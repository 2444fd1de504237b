"""The one table of verbs that Slack and the CLI share."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Verb:
    summary: str
    usage: str = ""  # Its arguments, if it takes any.
    bare: bool = False  # A message that is this word alone is the command.


VERBS: Mapping[str, Verb] = {
    "status": Verb("What needs you, what is working and what is waiting", bare=True),
    "wake": Verb(
        "Retry now whatever is waiting or parked, and pass on the text if there is any",
        "[AGENT | c12] [TEXT]",
        bare=True,
    ),
    "stop": Verb(
        "End the turn and its background work, and drop what is waiting",
        "[AGENT | c12 | all]",
        bare=True,
    ),
    "new": Verb("Start afresh, without the conversation's memory", "[c12] [TEXT]"),
    "help": Verb("How to talk to the bot", bare=True),
}


def first_word(text: str) -> tuple[str, str]:
    """The first word in lower case, and the rest."""
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word.lower(), rest.strip()


def from_slash(command: str, text: str, names: Mapping[str, str]) -> tuple[str, str]:
    """The verb and argument of a slash command. `names` maps each to its verb, or "" for any."""
    if verb := names.get(command, command.removeprefix("/")):
        return verb, text.strip()
    verb, argument = first_word(text)
    return verb or "help", argument


def from_message(text: str, names: Mapping[str, str]) -> tuple[str, str] | None:
    """The verb and argument of a message that begins `/VERB` or `!VERB`, or is a bare verb."""
    word, rest = first_word(text)
    if word.startswith(("/", "!")):
        verb, argument = from_slash(f"/{word[1:]}", rest, names)
        # "/status returns a 500" is about the user's own product.
        return (verb, argument) if verb in VERBS and (VERBS[verb].usage or not argument) else None
    word = word.rstrip(".!?")
    return (word, "") if not rest and word in VERBS and VERBS[word].bare else None
