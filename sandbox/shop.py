"""The demo's sample project, and a scripted model that knows a few things about it."""

import asyncio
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
and the real Claude Code, and you are welcome to get in its way:

- Send something with the word **slowly**, and kill the bot while I think.
- Switch on a fault, send a message, and switch the fault off again.
- Ask `/agentstatus` what is waiting.

For real answers, run `wakeline demo --live`.
"""
SLOWLY = 10.0


class Shop:
    """A script for the model. It thinks for as long as `may_answer` is clear."""

    def __init__(self, folder: Path) -> None:
        self.cart = folder / "cart.py"
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    def lay_out(self) -> None:
        self.cart.write_text(CART)

    async def __call__(self, request: Request) -> Reply:
        await self.may_answer.wait()
        # What the person wrote follows the line that gives its author and time.
        said = request.prompt.rpartition("]\n")[2]
        if said == WHY:
            return self._explain(request.tool_result)
        if known := {REVIEW: _REVIEWED, COMMIT: _COMMIT_MESSAGE}.get(said):
            return known
        if "slowly" in said.lower():
            await asyncio.sleep(SLOWLY)
        return _SMALL_TALK.format(quoted="\n".join(f"> {line}" for line in said.splitlines()))

    def _explain(self, listing: str | None) -> Reply:
        """The answer is made of what the tool returned, and so shows that it ran."""
        if listing is None:
            return Tool("Read", {"file_path": str(self.cart)})
        for row in listing.splitlines():
            number, _, line = row.partition("\t")
            if " > " in line:
                mended = line.replace(" > ", " >= ")
                return _BECAUSE.format(number=number.strip(), line=line, mended=mended)
        return f"I could not read the cart: {listing}"
