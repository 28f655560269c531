"""Patient rows: the locks that make concurrent writers converge."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, func, select, true, update

from ranvier.schemas.dates import now_us
from ranvier.schemas.records import MergeLink
from ranvier.store.database import GIVEN, ContentionError, Transaction
from ranvier.store.dialects import Dialect
from ranvier.store.events import linked_patients, links_reaching
from ranvier.store.tables import patients

_p = patients.c
_IS_GIVEN = _p.patient.in_(select(GIVEN.c.key))
_LOCK = select(patients).where(_IS_GIVEN).order_by(_p.patient).with_for_update()
_MARK = (
    update(patients)
    .where(_IS_GIVEN)
    .values(sequence=bindparam("new_sequence"), promotion=bindparam("new_promotion"))
)


class Locked(NamedTuple):
    promotions: dict[str, int]
    """For each locked patient, the promotion that their forecasts were last made under."""
    links: set[MergeLink]
    sequence: int
    """This transaction's sequence."""


def lock_groups(transaction: Transaction, touched: Collection[str]) -> Locked:
    """Lock these patients and all who are merged with them, in sorted order, until the commit."""
    wanted = sorted({*touched, *linked_patients(links_reaching(transaction, touched))})
    transaction.run_for(wanted, _register(transaction.dialect))
    rows = transaction.run_for(wanted, _LOCK).all()

    # A merge may have committed while we waited. Taking more locks now could deadlock.
    links = links_reaching(transaction, wanted)
    if not linked_patients(links).issubset(wanted):
        raise ContentionError
    sequence = max([now_us(), *(sequence + 1 for _, sequence, _ in rows)])
    return Locked({patient: promotion for patient, _, promotion in rows}, links, sequence)


def mark_scored(
    transaction: Transaction, scored: Iterable[str], sequence: int, promotion: int
) -> None:
    transaction.run_for(scored, _MARK, new_sequence=sequence, new_promotion=promotion)


def is_known(transaction: Transaction, patient: str) -> bool:
    if "\0" in patient:  # no id holds one, and PostgreSQL refuses even to look
        return False
    return transaction.run(select(_p.patient).where(_p.patient == patient)).first() is not None


def page_after(
    transaction: Transaction, patient: str, size: int, behind_promotion: int | None = None
) -> list[str]:
    """The next ids in order, optionally only those last scored before a promotion."""
    statement = select(_p.patient).where(_p.patient > patient).order_by(_p.patient).limit(size)
    if behind_promotion is not None:
        statement = statement.where(_p.promotion < behind_promotion)
    return list(transaction.run(statement).scalars())


def pages(transaction: Transaction, size: int) -> Iterator[list[str]]:
    last = ""
    while page := page_after(transaction, last, size):
        yield page
        last = page[-1]


def count(transaction: Transaction, behind_promotion: int | None = None) -> int:
    statement = select(func.count()).select_from(patients)
    if behind_promotion is not None:
        statement = statement.where(_p.promotion < behind_promotion)
    return int(transaction.run(statement).scalar_one())


@cache
def _register(dialect: Dialect) -> Executable:
    # SQLite needs a WHERE to tell ON CONFLICT from a join's ON.
    given = select(GIVEN.c.key).where(true())
    return dialect.insert_into(patients).from_select(["patient"], given).on_conflict_do_nothing()
