"""Timelines read from the store, with merged patients and imaging results joined."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ranvier.clinical.facts import computed_facts, total_between
from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.timelines import Timelines
from ranvier.services.scans import ScanState, scan_states
from ranvier.store import events, patients
from ranvier.store.database import Transaction

PATIENTS_PER_CHUNK = 250


class Histories(NamedTuple):
    timelines: Timelines
    scans: list[ScanState]


def load_histories(
    transaction: Transaction,
    groups: MergeGroups,
    wanted: Iterable[str],
    cnns: Collection[str] = (),
    as_of: int = events.NOW,
) -> Histories:
    """Those of the wanted patients who were not merged into another, with these CNNs' scores."""
    facts: dict[str, list[bytes]] = {p: [] for p in wanted if groups.survivor(p) == p}
    by_member = {member: facts[p] for p in facts for member in groups.members(p)}
    scans = []
    for member, day, packed, scan in events.current_facts(transaction, by_member, as_of):
        by_member[member].append(packed)
        if scan is not None:
            scans.append((groups.survivor(member), day, scan))

    states = scan_states(transaction, scans, cnns)
    computed = [_facts_of_scan(state, facts[state.patient]) for state in states]
    for state, packed in zip(states, computed, strict=True):
        facts[state.patient].append(packed)
    return Histories(Timelines(facts), states)


def _facts_of_scan(scan: ScanState, sent: list[bytes]) -> bytes:
    values = scan.values
    if scan.earlier is not None and "new_lesions" in values:
        # A scan between the two masks that came as a report has already told of some of them.
        told = total_between(sent, "new_lesions", scan.earlier.day, scan.day)
        values["new_lesions"] = max(values["new_lesions"] - told, 0)
    return computed_facts(values, scan.day, sent)


def histories_of(
    transaction: Transaction, wanted: Collection[str], cnns: Collection[str] = ()
) -> Histories:
    return load_histories(
        transaction, MergeGroups(events.links_reaching(transaction, wanted)), wanted, cnns
    )


def whole_cohort(
    transaction: Transaction, cnns: Collection[str] = ()
) -> Iterator[tuple[Histories, int]]:
    """Every patient in the order of their ids, a chunk at a time, with how many ids it covers."""
    for page in patients.pages(transaction, PATIENTS_PER_CHUNK):
        yield histories_of(transaction, page, cnns), len(page)
