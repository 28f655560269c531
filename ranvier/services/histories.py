"""Timelines read from the store, with merged patients joined."""

from collections.abc import Iterable, Iterator

from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.timelines import Timelines
from ranvier.store import events, patients
from ranvier.store.database import Transaction

PATIENTS_PER_CHUNK = 250


def load_timelines(
    transaction: Transaction, groups: MergeGroups, wanted: Iterable[str]
) -> Timelines:
    """The timelines of those wanted patients who were not merged into another."""
    facts: dict[str, list[bytes]] = {p: [] for p in wanted if groups.survivor(p) == p}
    by_member = {member: facts[p] for p in facts for member in groups.members(p)}
    for member, packed in events.current_facts(transaction, by_member):
        by_member[member].append(packed)
    return Timelines(facts)


def whole_cohort(transaction: Transaction) -> Iterator[tuple[Timelines, int]]:
    """Every patient in the order of their ids, a chunk at a time, with how many ids it covers."""
    for page in patients.pages(transaction, PATIENTS_PER_CHUNK):
        groups = MergeGroups(events.links_reaching(transaction, page))
        yield load_timelines(transaction, groups, page), len(page)
