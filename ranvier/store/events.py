"""The versions of events, and the merges among them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import and_, bindparam, func, literal_column, or_, select, union, update

from ranvier.schemas.records import MergeLink, Version
from ranvier.store.database import GIVEN, Transaction
from ranvier.store.tables import events

NOW = 2**62
"""A sequence later than any transaction."""

_e = events.c
_IS_CURRENT = _e.superseded_in.is_(None)
_COUNTED_THEN = and_(
    _e.stored_in <= bindparam("as_of"), or_(_IS_CURRENT, _e.superseded_in > bindparam("as_of"))
)
_OF_GIVEN_PATIENTS = _e.patient.in_(select(GIVEN.c.key))
_LINKS = select(_e.patient, _e.merge_into, _e.day).where(_e.merge_into.is_not(None), _COUNTED_THEN)

_VERSIONS = select(events).where(_e.id.in_(select(GIVEN.c.key)))
_COUNTED = select(events).where(_OF_GIVEN_PATIENTS, _COUNTED_THEN)
_FACTS = select(_e.patient, _e.day, _e.facts, _e.scan).where(_OF_GIVEN_PATIENTS, _IS_CURRENT)
_FACTS_THEN = select(*_FACTS.selected_columns).where(_OF_GIVEN_PATIENTS, _COUNTED_THEN)
_LINKS_TOUCHING = union(
    _LINKS.where(_OF_GIVEN_PATIENTS), _LINKS.where(_e.merge_into.in_(select(GIVEN.c.key)))
)
_SUPERSEDE = (
    update(events)
    .where(_e.id == bindparam("i"), _e.source == bindparam("s"), _e.number == bindparam("n"))
    .values(superseded_in=bindparam("sequence"))
)


def versions_of(transaction: Transaction, ids: Iterable[str]) -> list[Version]:
    """Every stored version with one of these ids, from any source."""
    return [Version(*row) for row in transaction.run_for(ids, _VERSIONS)]


def add_versions(transaction: Transaction, versions: Iterable[Version]) -> None:
    # Sorted, so that two writers who collide do so on the same row and cannot deadlock.
    transaction.append(events, sorted(map(msgspec.structs.astuple, versions)))


def supersede(transaction: Transaction, versions: Sequence[Version], sequence: int) -> None:
    if versions:
        rows = [{"i": v.id, "s": v.source, "n": v.number, "sequence": sequence} for v in versions]
        transaction.connection.execute(_SUPERSEDE, rows)


def current_facts(
    transaction: Transaction, patients: Iterable[str], as_of: int = NOW
) -> Iterable[tuple[str, int, bytes, str | None]]:
    """The patient, day, facts and scan of each surviving event of these patients."""
    if as_of != NOW:
        return transaction.run_for(patients, _FACTS_THEN, as_of=as_of).all()
    return transaction.run_for(patients, _FACTS).all()


def counted_versions(
    transaction: Transaction, patients: Iterable[str], as_of: int = NOW
) -> list[Version]:
    """The events of these patients that counted once the transaction `as_of` had committed."""
    versions = [Version(*row) for row in transaction.run_for(patients, _COUNTED, as_of=as_of)]
    return sorted(versions, key=lambda v: (v.patient, v.day, v.type, v.source, v.id))


def links_reaching(
    transaction: Transaction, patients: Collection[str], as_of: int = NOW
) -> set[MergeLink]:
    """Every merge connected to these patients, in either direction and at any distance."""
    links: set[MergeLink] = set()
    reached = frontier = set(patients)
    while frontier:
        found = {
            MergeLink(*row) for row in transaction.run_for(frontier, _LINKS_TOUCHING, as_of=as_of)
        }
        links |= found
        frontier = linked_patients(found) - reached
        reached = reached | frontier
    return links


def linked_patients(links: Iterable[MergeLink]) -> set[str]:
    return {patient for link in links for patient in (link.patient, link.into)}


class Stock(NamedTuple):
    """The surviving events, in summary."""

    events: int
    first_day: int
    last_day: int
    simulated: bool
    digest: str


def take_stock(transaction: Transaction) -> Stock | None:
    # Sums do not depend on the order of rows, and those of half a digest cannot overflow.
    halves = _e.digest.bitwise_rshift(literal_column("32")), _e.digest.bitwise_and(0xFFFFFFFF)
    statement = select(
        func.count(),
        func.min(_e.day),
        func.max(_e.day),
        func.count().filter(_e.simulated),
        *map(func.sum, halves),
    ).where(_IS_CURRENT, _e.day.is_not(None))
    count, first_day, last_day, simulated, high, low = transaction.run(statement).one()
    if not count:
        return None
    digest = ((int(high) << 32) + int(low)) % 2**64
    return Stock(count, first_day, last_day, simulated > 0, f"{digest:016x}")


def count_observed(transaction: Transaction) -> int:
    """How many stored versions are not marked as simulated."""
    statement = select(func.count()).where(~_e.simulated, _e.patient.is_not(None))
    return int(transaction.run(statement).scalar_one())
