"""What a conversation lets go of when its work is stopped, finished or moved."""

from collections.abc import Collection

from ..queue import waits
from ..queue.store import Tx
from . import deciding, feed


def let_go(
    tx: Tx,
    conversation_id: int,
    why: str,
    watched: Collection[waits.Kind],
    cards: Collection[int] | None = None,
) -> bool:
    """Of its held news, those waits, and those cards or all. Returns whether it was waiting."""
    feed.drop_news_of(tx, conversation_id, why)
    withdrawn = deciding.withdraw(tx, conversation_id, why, cards)
    removed = waits.remove(tx, *waits.of(tx, conversation_id, *watched))
    return bool(withdrawn or removed)
