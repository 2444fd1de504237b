"""What a conversation lets go of when its work is stopped, finished or moved."""

from collections.abc import Collection

from ..queue import waits
from ..queue.store import Tx
from . import deciding, feed


def let_go(tx: Tx, conversation_id: int, why: str, watched: Collection[waits.Kind]) -> bool:
    """Of its held news, its cards and those kinds of wait. Returns whether it was waiting."""
    feed.drop_news_of(tx, conversation_id, why)
    withdrawn = deciding.withdraw(tx, conversation_id, why)
    removed = waits.remove(tx, *waits.of(tx, conversation_id, *watched))
    return bool(withdrawn or removed)
