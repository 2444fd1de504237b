"""`diff`: what has changed in a workspace since its last commit."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...comms import changes, notes
from ...comms.body import code, counted
from ...comms.changes import Change, Changes
from ...comms.git import GitFailed
from ...comms.relay import Json, Relay, Unanswered
from ...comms.roster import Roster
from ...queue.store import Tx
from ..masking import Mask
from ..routing import Router
from ..shelf import Shelf
from .ask import Ask, Reply, Unclear, listed, named_conversation, refuse_by_hand, sections


@dataclass(frozen=True)
class Diff:
    roster: Roster
    router: Router
    shelf: Shelf
    mask: Mask
    relay: Relay

    def diff(self, tx: Tx, ask: Ask) -> Reply:
        agents, fleet = self.router.agents, self.router.fleet
        named, word = named_conversation(tx, ask.said.text)
        if word and (named or word.lower() not in agents):
            raise Unclear(
                f"I don't know what {code(word)} is. Name a conversation, as in `diff c12`, "
                f"or an agent: {listed(agents)}."
            )
        if not word and (conversation := named or ask.here):
            refuse_by_hand(conversation, "ask it for the diff")
            if not fleet.offer(conversation):
                raise Unclear(f"{code(conversation.agent)} is no longer in the settings.")
            left = conversation.ended_at and not named  # By `new`, for the agent's own folder.
            node, agent = conversation.node, conversation.agent
            folder = None if left else conversation.workspace
        else:
            agent, folder = self.router.pick(ask.said, None, word.lower()), None
            node = fleet.choose(tx, agent, [ask.said.author])
        return Reply("", sequel=partial(self._fetch, node, agent, folder))

    async def serve(self, agent: str, folder: str | None) -> Json:
        """On the node that has the files."""
        return vars(await self._compare(Path(folder or self.roster.agents[agent].profile.cwd)))

    async def _fetch(self, node: str, agent: str, folder: str | None) -> Reply:
        try:
            return Reply(**await self.relay.ask(node, "diff", agent=agent, folder=folder))
        except Unanswered as why:
            return Reply(f"I cannot get the diff: {notes.detail(str(why))}.", ok=False)

    async def _compare(self, folder: Path) -> Reply:
        name = code(folder.name)
        try:
            found = await changes.in_tree(folder, self.shelf.policy.largest)
        except GitFailed as error:
            if "not a git repository" in str(error):
                return Reply(f"{name} is not in a git repository, so it has no diff.", ok=False)
            return Reply(f"I cannot compare {name}: {notes.detail(str(error))}", ok=False)
        data = {"files": list(map(vars, found.files)), "untracked": found.untracked}
        text = _summary(name, found)
        if found.patch is None:
            text += f"\n\nThe diff itself is left out: {self.shelf.too_large}."
        return Reply(text, data, patch=await asyncio.to_thread(self.mask, found.patch or ""))


def _summary(name: str, found: Changes) -> str:
    if not (found.files or found.untracked):
        return f"{name} is clean: nothing has changed since the last commit."
    added = sum(each.added or 0 for each in found.files)
    removed = sum(each.removed or 0 for each in found.files)
    totals = f"{name}: {counted(len(found.files), 'file')} changed, +{added} -{removed}"
    lists = {"Changed": list(map(_line, found.files)), "Untracked": [*map(code, found.untracked)]}
    more = f", {len(found.untracked)} untracked" if found.untracked else ""
    return f"{totals}{more}.\n\n{sections(lists)}"


def _line(change: Change) -> str:
    size = "binary" if change.added is None else f"+{change.added} -{change.removed}"
    return f"{code(change.path)} {size}"
