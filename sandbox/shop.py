"""The demo's sample project, and a scripted model that knows a few things about it."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

from .script import Reply, Request, Tool

CART = '''\
"""A shopping cart. Prices are in cents."""

SHIPPING = 495
FREE_SHIPPING_FROM = 5000


def total(prices: list[int]) -> int:
    subtotal = sum(prices)
    if subtotal > FREE_SHIPPING_FROM:
        return subtotal
    return subtotal + SHIPPING
'''

WHY = "Shipping should be free from $50, but a $50 order was charged for it. Why? See cart.py."
REVIEW = "Review cart.py for other edge cases. Change nothing."
FIX = "Fix the free shipping bug in cart.py."
PICTURE = "This is how the checkout looks. Send me cart.py."
CHORES = "Go through the release checklist for cart.py. I am off to lunch."
COMMIT = "Write a commit message for the free shipping fix."

_BECAUSE = """\
**It is off by one cent.** Line {number} of `cart.py` leaves out the limit itself:

```diff
-{line}
+{mended}
```

| Order | Shipping now | With the fix |
|---|--:|--:|
| $49.99 | $4.95 | $4.95 |
| $50.00 | $4.95 | free |
| $50.01 | free | free |
"""
_REVIEWED = """\
Two more in `total`:

1. **An empty cart costs $4.95**, because shipping is added to nothing.
2. **A negative price is accepted**, so an order can come to less than zero.
"""
_COMMIT_MESSAGE = """\
```
Ship free at exactly $50

The offer says "from $50", and the comparison left $50 itself out.
```
"""
_SMALL_TALK = """\
Got it:

{quoted}

I am a scripted model, so that is all I can make of it. But it reached me through the real bot \
and the real Claude Code. I do know a few words:

- **backup**, and I need your permission for a command.
- **questions**, and I ask two, in a form.
- **audit**, and I work for two minutes, unless you tap Stop.
- Attach a picture, and I tell you what reached me.

And you are welcome to get in the way:

- Send something with the word **slowly**, and kill the bot while I think.
- Switch on a fault, send a message, and switch the fault off again.
- Ask `/agentstatus` what is waiting, or say `!diff` to see what I have changed.

For real answers, run `wakeline demo --live`.
"""
_BACK_UP = Tool("Bash", {"command": "cp cart.py cart.py.bak", "description": "Back up the cart"})
_OPTIONS = {
    "What should an empty cart cost?": {"Nothing": "No items, no shipping", "$4.95": "As it is"},
    "What about a negative price?": {"Refuse it": "Raise an error", "Keep it": "It is a discount"},
}
_QUESTIONS = [
    {
        "question": question,
        "header": "Cart",
        "multiSelect": False,
        "options": [{"label": label, "description": note} for label, note in options.items()],
    }
    for question, options in _OPTIONS.items()
]
_CHORES = [
    {"id": "notes", "title": "Check the release notes"},
    {"id": "prices", "title": "Check the prices", "priority": "high"},
]
SLOWLY, AUDIT = 10.0, 120.0
PNG = Path(__file__).with_name("checkout.png")


class Shop:
    """A script for the model. It thinks for as long as `may_answer` is clear."""

    def __init__(self, folder: Path) -> None:
        self.cart = folder / "cart.py"
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    @property
    def mended(self) -> bool:
        return ">=" in self.cart.read_text()

    def lay_out(self) -> None:
        self.cart.write_text(CART)
        if shutil.which("git"):  # So that `diff` and `isolate` have something to show.
            git = ("git", "-c", "user.name=Shop", "-c", "user.email=shop@example.com")
            apart = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
            for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the cart"]):
                subprocess.run([*git, *step], cwd=self.cart.parent, env=apart, check=True)

    async def __call__(self, request: Request) -> Reply:
        await self.may_answer.wait()
        # What the person wrote follows the line that gives its author and time.
        said = request.prompt.rpartition("]\n")[2]
        result = request.tool_result
        if said == WHY:
            return self._explain(result)
        if said == FIX:
            return self._fix(result)
        if said == CHORES:
            promise = "I have listed two checks, and will get to them."
            return _track(*_CHORES) if result is None else promise
        if task := re.search(r"this is the board\. Your next task is (\S+)", said):
            return self._check(task[1], result)
        if known := {REVIEW: _REVIEWED, COMMIT: _COMMIT_MESSAGE}.get(said):
            return known
        if said.startswith(PICTURE) and result is None:
            return Tool("mcp__wakeline__send_file", {"path": self.cart.name})
        if request.images:
            sizes = ", ".join(f"{kind}, {len(data):,} bytes" for kind, data in request.images)
            return f"Your picture reached me ({sizes}). A real model would see what is in it."
        return await self._play_along(said, result)

    async def _play_along(self, said: str, result: str | None) -> Reply:
        words = said.lower()
        if "you asked" in words and "make exactly that call" not in words:
            return f"Your decision reached me in a new session:\n\n{_quoted(said)}"
        if "backup" in words or _BACK_UP.input["command"] in words:
            return _BACK_UP if result is None else self._backed_up(result)
        if "questions" in words:
            if result is None:
                return Tool("AskUserQuestion", {"questions": _QUESTIONS})
            answers = re.findall(r'"(.*?)"="(.*?)"', result)
            lines = [f"- {question} **{answer}**" for question, answer in answers]
            return "\n".join(["Noted:", *lines]) if lines else _quoted(result)
        if "audit" in words:
            if result is None:
                return self._read()
            await asyncio.sleep(AUDIT)
            return _REVIEWED
        if "slowly" in words:
            await asyncio.sleep(SLOWLY)
        return _SMALL_TALK.format(quoted=_quoted(said))

    def _backed_up(self, result: str) -> str:
        if result.startswith("The person"):
            return f"I made no copy. I was told:\n\n{_quoted(result)}"
        return "The copy is in `cart.py.bak`."

    def _fix(self, result: str | None) -> Reply:
        if result is None:
            return self._read()
        if "def total" in result and not self.mended:
            change = {"old_string": "subtotal > FREE", "new_string": "subtotal >= FREE"}
            return Tool("Edit", {"file_path": str(self.cart), **change})
        return "Fixed: a $50 order ships free." if self.mended else _quoted(result)

    def _check(self, task: str, result: str | None) -> Reply:
        if result is None:
            return _track({"id": task, "status": "done"})
        return "Both checks are done." if "Next: nothing" in result else "One more to go."

    def _read(self) -> Tool:
        return Tool("Read", {"file_path": str(self.cart)})

    def _explain(self, listing: str | None) -> Reply:
        """The answer is made of what the tool returned, and so shows that it ran."""
        if listing is None:
            return self._read()
        for row in listing.splitlines():
            number, _, line = row.partition("\t")
            if " > " in line:
                mended = line.replace(" > ", " >= ")
                return _BECAUSE.format(number=number.strip(), line=line, mended=mended)
        return f"I could not read the cart: {listing}"


def _track(*tasks: dict[str, str]) -> Tool:
    return Tool("mcp__wakeline__track_tasks", {"tasks": list(tasks)})


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())
