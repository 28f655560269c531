"""Which models exist, which is live for each outcome, and whether simulated ones may be."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select

from ranvier.schemas.dates import now_us
from ranvier.store.database import Transaction
from ranvier.store.tables import marks, models, promotions

_PROMOTIONS = select(promotions).order_by(promotions.c.number, promotions.c.outcome)


class Live(NamedTuple):
    versions: dict[str, str]
    """The live model of each outcome."""
    promotion: int
    """Grows whenever `versions` changes, and is 0 before the first model."""


class Promotion(NamedTuple):
    number: int
    outcome: str
    version: str
    at_us: int


def register(transaction: Transaction, version: str) -> None:
    new = transaction.dialect.insert_into(models).values(version=version, at_us=now_us())
    transaction.run(new.on_conflict_do_nothing())


def registered(transaction: Transaction) -> dict[str, int]:
    """When each model was trained, oldest first."""
    return {row.version: row.at_us for row in transaction.run(select(models).order_by("at_us"))}


def live(transaction: Transaction) -> Live:
    rows = transaction.run(_PROMOTIONS).all()
    return Live({row.outcome: row.version for row in rows}, rows[-1].number if rows else 0)


def history(transaction: Transaction) -> list[Promotion]:
    return [Promotion(*row) for row in transaction.run(_PROMOTIONS)]


def promote(transaction: Transaction, version: str, outcomes: Iterable[str]) -> None:
    """Needs exclusive access, so that no batch is scored by one model and commits under another."""
    number = live(transaction).promotion + 1
    transaction.append(promotions, [(number, outcome, version, now_us()) for outcome in outcomes])


def is_demo(transaction: Transaction) -> bool:
    return has_mark(transaction, "demo")


def mark_as_demo(transaction: Transaction) -> None:
    add_mark(transaction, "demo")


def has_mark(transaction: Transaction, name: str) -> bool:
    return transaction.run(select(marks).where(marks.c.name == name)).first() is not None


def add_mark(transaction: Transaction, name: str) -> None:
    transaction.run(
        transaction.dialect.insert_into(marks).values(name=name).on_conflict_do_nothing()
    )
