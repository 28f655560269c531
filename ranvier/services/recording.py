"""Storing a batch's events, and working out whose history changed, and from when."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

from ranvier.clinical.facts import earliest_day
from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.series import FIRST_DAY, LAST_DAY
from ranvier.clinical.versions import Ledger, version_of
from ranvier.schemas.intake import Arrival, Fate, Notice
from ranvier.schemas.records import Version
from ranvier.services import notices
from ranvier.store import events, patients
from ranvier.store.database import Transaction


@dataclass(slots=True)
class Change:
    """Locked patients, and what has happened to them in this transaction."""

    locked: patients.Locked
    groups: MergeGroups
    first_days: dict[str, int] = field(default_factory=dict)
    """The first day on which each patient's history differs from before."""
    live: set[str] = field(default_factory=set)
    """The patients changed by a live event, as opposed to a backfill."""
    scans: set[tuple[str, int]] = field(default_factory=set)
    """The patient and day of each scan that has just arrived or been worked on."""

    @classmethod
    def locking(cls, transaction: Transaction, touched: Collection[str]) -> Self:
        locked = patients.lock_groups(transaction, touched)
        return cls(locked, MergeGroups(locked.links))

    def touch(self, patient: str, day: int, is_live: bool) -> None:
        for affected in (patient, self.groups.survivor(patient)):
            self.first_days[affected] = min(day, self.first_days.get(affected, LAST_DAY))
            if is_live:
                self.live.add(affected)


def record(
    transaction: Transaction, arrivals: Sequence[Arrival]
) -> tuple[list[Fate], list[Notice], Change | None]:
    """Each arrival's fate, what its sender should know, and the change, if anything was stored."""
    offered = [(arrival, version_of(arrival)) for arrival in arrivals]
    ledger = Ledger(events.versions_of(transaction, (version.id for _, version in offered)))
    fates = [ledger.enter(arrival, version) for arrival, version in offered]
    noticed = [*notices.about_arrivals(arrivals, fates), *notices.about_retractions(ledger)]
    if not ledger.added:
        return fates, noticed, None

    for old, new in ledger.replacements:
        noticed += notices.about_replacement(old, new)
    survivors = ledger.survivors()
    displaced = [old for old, _ in ledger.replacements if old.stored_in]
    effective = [*displaced, *survivors]
    change = Change.locking(transaction, {p for v in effective for p in _named(v)})
    sequence = change.locked.sequence
    for version in ledger.added:
        version.stored_in = sequence
        version.superseded_in = None if ledger.counts(version) else sequence
    events.add_versions(transaction, ledger.added)
    events.supersede(transaction, displaced, sequence)

    sent_live = {(v.source, v.id) for arrival, v in offered if not arrival.is_backfill}
    if merges := [version for version in effective if version.merge_into is not None]:
        _regroup(transaction, change, any((v.source, v.id) in sent_live for v in merges))
        noticed += change.groups.notices
    for version in effective:
        if version.patient is not None and version.facts:
            is_live = (version.source, version.id) in sent_live
            change.touch(version.patient, earliest_day(version.facts), is_live)
    for new in survivors:
        if new.scan is not None and new.patient is not None and new.day is not None:
            change.scans.add((change.groups.survivor(new.patient), new.day))
    return fates, noticed, change


def _named(version: Version) -> list[str]:
    return [patient for patient in (version.patient, version.merge_into) if patient is not None]


def _regroup(transaction: Transaction, change: Change, is_live: bool) -> None:
    """An id that moves changes the whole history of the group it leaves and the one it joins."""
    before, everyone = change.groups, change.locked.promotions
    change.groups = MergeGroups(events.links_reaching(transaction, everyone))
    for patient in everyone:
        if before.survivor(patient) != change.groups.survivor(patient):
            change.touch(patient, FIRST_DAY, is_live)
            change.touch(before.survivor(patient), FIRST_DAY, is_live)
