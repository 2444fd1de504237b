"""`wakeline init`: from nothing to an answer in Slack. Nothing is written until all is known."""

import asyncio
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import randbelow

from ...agents.presets import PRESETS
from ...comms import modes
from ...comms.posting import CallFailed
from .. import client, paths, secrets
from ..paths import UserError
from ..terminal import say, working
from . import doctor, draft, greeting, manifest
from .dialog import Dialog
from .slack import Slack, for_a_person

# What explains a question fits 80 columns.
CREATE = """\
Create the Slack app. Open this link, pick your workspace, and choose Create:

{link}

Then, on the app's OAuth & Permissions page, choose Install, and copy the
Bot User OAuth Token."""
APP_TOKEN = """\
On the app's Basic Information page, under App-Level Tokens, choose Generate
Token and Scopes. Give it any name and the scope connections:write."""
MEMBER = """\
Only you will reach the agents. Type your Slack member id, or press Enter and
the bot will find it from a code that you send it."""
ONCALL = """\
When something breaks you get one page. Name a channel that the bot is in, or
type DM."""
MODES = """\
How much may an agent do unasked? For the rest, it asks you in Slack.
  ask           read
  accept-edits  read, and edit, move or delete files in its folder
  plan          read, and propose a plan"""


@dataclass(frozen=True)
class Flags:
    member: str | None = None
    oncall_channel: str | None = None
    repos: Sequence[str] = ()
    agents: Sequence[str] = ()
    mode: str | None = None
    force: bool = False


class Guide:
    def __init__(self, file: Path, flags: Flags, dialog: Dialog) -> None:
        self._file, self._private = file, file.with_name(secrets.FILE)
        self._flags = flags
        self._dialog = dialog
        self._given = secrets.from_environment()
        self._tokens: dict[str, str] = {}
        self._bot: dict[str, str] = {}  # Who it is in Slack.

    def run(self) -> None:
        try:
            self._prove(self._interview())
        except CallFailed as failure:
            raise for_a_person(failure) from None

    def _interview(self) -> str:
        """Ask, and write the files. Returns the person's member id."""
        flags, ask = self._flags, self._dialog.ask
        if self._file.is_dir():
            raise UserError(f"{self._file} is a folder: name the file, as in wakeline.toml")
        if client.process(self._file):
            raise UserError(f"a bot is running on {self._file}: edit it and run `wakeline reload`")
        if self._file.exists():
            self._may_replace(str(self._file))
        stored = secrets.written_in(self._private)
        self._get_tokens(stored | self._given)
        if any(stored.get(name, token) != token for name, token in self._tokens.items()):
            self._may_replace(f"the tokens in {self._private}")
        member = ask("Member id", self._member, given=flags.member, lead=MEMBER)
        oncall, folders, kinds = self._get_oncall(), self._get_folders(), self._get_kinds()
        mode = ask("Mode", _mode, given=flags.mode, default="ask", lead=MODES)

        before = self._private.read_text("utf-8-sig") if self._private.exists() else ""
        draft.save(self._private, draft.secrets(self._tokens, before))
        # Two bots on the default store would each take the other's conversations for their own.
        store = "" if self._file == paths.usual_settings() else f"{self._file.stem}.db"
        draft.save(self._file, draft.settings(member, oncall, folders, kinds, mode, store))
        say(f"\nWrote {draft.short(self._file)}, and {secrets.FILE} beside it.\n")
        return member

    @property
    def _slack(self) -> Slack:
        return Slack(self._tokens["SLACK_BOT_TOKEN"])

    def _may_replace(self, what: str) -> None:
        if not (self._flags.force or self._dialog.agrees(f"Replace {what}?")):
            raise UserError(f"I left {what} alone: add --force, or name a new file with --config")

    def _get_tokens(self, known: dict[str, str]) -> None:
        for name, question, lead in (
            ("SLACK_BOT_TOKEN", "Bot token", CREATE.format(link=manifest.link())),
            ("SLACK_APP_TOKEN", "App-level token", APP_TOKEN),
        ):
            hidden = f"{question} ({secrets.TOKENS[name][0]}…, not shown as you paste)"
            accept = partial(self._token, name)
            self._dialog.ask(hidden, accept, given=known.get(name), lead=lead, secret=True)
            if self._given.get(name) == self._tokens[name]:
                say(f"{name} came from the environment.")
            elif name in self._given:
                say((f"Unset {name} in your shell: it wins over {secrets.FILE}.", "yellow"))

    def _token(self, name: str, pasted: str) -> None:
        token, (prefix, page) = secrets.tidy(pasted.removeprefix(f"{name}=")), secrets.TOKENS[name]
        if problem := secrets.wrong_with(name, token):
            how = "paste" if self._dialog.guided else "set it in the environment to"
            raise UserError(f"{name} {problem}: {how} the {prefix}… token from the {page} page")
        self._tokens[name] = token
        with working("Asking Slack"):
            if name == "SLACK_APP_TOKEN":
                self._slack.check_app_token(token)
            else:
                self._bot = self._slack.identify()
        if name == "SLACK_BOT_TOKEN":
            say((f"The bot is @{self._bot['user']} in {self._bot['team']}.", "green"))

    def _member(self, typed: str) -> str:
        if not (member := secrets.tidy(typed).upper()):
            if not self._dialog.guided:
                raise UserError('give --member: in Slack, open your profile and "Copy member ID"')
            code = f"{randbelow(10**6):06}"
            say("Send ", (code, "bold"), f" to @{self._bot['user']} in a direct message:")
            say(f"{self._bot['url']}team/{self._bot['user_id']}")
            with working("Waiting for it"):
                member = self._slack.sender_of(code)
        say((f"You are @{self._slack.name_of(member)} ({member}).", "green"))
        return member

    def _get_oncall(self) -> str:
        def accept(typed: str) -> str:
            if typed.lower() in ("", "dm"):
                return ""
            wanted = typed.removeprefix("#")
            for key, name in self._slack.channels().items():
                if wanted == key or wanted.lower() == name:
                    return f"#{name}"
            raise UserError(
                f"the bot is in no channel #{wanted}: type `/invite @{self._bot['user']}` there"
            )

        joined = sorted(self._slack.channels().values())
        likely = next((f"#{name}" for name in joined if re.search("on-?call", name)), "DM")
        given = self._flags.oncall_channel
        default = likely if self._dialog.guided else "DM"
        return self._dialog.ask("Pages go to", accept, given=given, default=default, lead=ONCALL)

    def _get_folders(self) -> list[Path]:
        ask = self._dialog.ask
        if self._flags.repos:
            return [ask("Repository", self._folder, given=each) for each in self._flags.repos]
        ours = Path.cwd() == Path(__file__).resolve().parents[2]  # As under `make run`.
        here = draft.short(Path.cwd()) if Path(".git").exists() and not ours else ""
        lead = "Where do your agents work? The first folder is the default."
        folders = [ask("Repository", self._folder, default=here, lead=lead)]
        while more := ask("Another, or Enter", lambda typed: typed and self._folder(typed)):
            folders.append(Path(more))
        return list(dict.fromkeys(folders))

    def _folder(self, typed: str) -> Path:
        if not typed:
            raise UserError("name a folder" + ("" if self._dialog.guided else " with --repo"))
        # A folder that is dragged into a terminal comes quoted, or with its spaces escaped.
        for name in (typed, secrets.tidy(typed), re.sub(r"\\(.)", r"\1", typed)):
            if (folder := Path(os.path.expanduser(name)).resolve()).is_dir():  # noqa: PTH111
                secrets.keep_out_of(self._private, [folder])
                return folder
        raise UserError(f"{typed} is not a folder: name one that exists")

    def _get_kinds(self) -> list[str]:
        found = ["claude", *(key for key, each in PRESETS.items() if shutil.which(each.command[0]))]

        def accept(typed: str) -> list[str]:
            kinds = list(dict.fromkeys(typed.lower().replace(",", " ").split())) or ["claude"]
            for kind in kinds:
                if kind not in found:
                    install = PRESETS[kind].install if kind in PRESETS else ""
                    cure = install.replace("Run", "run", 1) or f"choose from {', '.join(found)}"
                    raise UserError(f"{kind} is not an installed agent: {cure}")
            return kinds

        given = " ".join(self._flags.agents) or (None if found[1:] else "claude")
        lead = f"These agents are installed: {', '.join(found)}. Name one or more."
        return self._dialog.ask("Agents", accept, given=given, default="claude", lead=lead)

    def _prove(self, member: str) -> None:
        # The tokens are to come from the file, as they will under a service.
        given = {name: each for name, each in self._given.items() if name not in self._tokens}
        while not doctor.healthy(asyncio.run(doctor.report(self._file, given))):
            if not self._dialog.agrees("\nMend that now. Check again?", default=True):
                again = paths.command("doctor", self._file)
                raise UserError(f"the files are saved: mend that, and run `{again}`")
        with working("Starting the bot, and asking the agent to say hello"):
            answer = greeting.first_answer(self._file, given, self._slack, member)
        say(("\nIt works. The agent wrote in your DM:", "green"), f"\n  {answer}\n")


def _mode(typed: str) -> str:
    if mode := modes.named(typed):
        return mode
    raise UserError(f"{typed} is not a mode: choose from {', '.join(modes.CHOICES)}")
