"""What turns have cost, in US dollars, by conversation and by this machine's day."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import bindparam, func, insert, select, update

from .store import Tx
from .tables import conversations, spend

s = spend.c


@dataclass(frozen=True)
class Spent:
    day: str
    conversation_id: int
    agent: str
    dollars: float


_ADD = (
    update(spend)
    .where(s.day == bindparam("on"), s.conversation_id == bindparam("conversation"))
    .values(dollars=s.dollars + bindparam("more"))
)
_INSERT = insert(spend)


def day(time: float) -> str:
    return date.fromtimestamp(time).isoformat()


def add(tx: Tx, conversation_id: int, dollars: float) -> None:
    today = day(tx.now)
    if not tx.execute(_ADD, on=today, conversation=conversation_id, more=dollars).rowcount:
        tx.execute(_INSERT, day=today, conversation_id=conversation_id, dollars=dollars)


def since(tx: Tx, first_day: str) -> list[Spent]:
    query = select(s.day, s.conversation_id, conversations.c.agent, s.dollars).join(conversations)
    order = s.day.desc(), s.dollars.desc(), s.conversation_id
    return tx.all(Spent, query.where(s.day >= first_day).order_by(*order))


def today(tx: Tx) -> float:
    return tx.execute(select(func.sum(s.dollars)).where(s.day == day(tx.now))).scalar() or 0.0


def in_conversation(tx: Tx, conversation_id: int) -> float:
    query = select(func.sum(s.dollars)).where(s.conversation_id == conversation_id)
    return tx.execute(query).scalar() or 0.0
