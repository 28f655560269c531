"""Joining cached imaging results to the scans that survive.

Nothing is ever written into an event. Each time a history is rebuilt, its scans name the results
they need, by the hashes of their inputs. So a retracted scan asks for nothing, a late scan changes
which pair its successor asks for, and a new CNN asks for new scores. What is missing is pending.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import groupby

import msgspec
from msgspec import Struct

from ranvier.imaging import method
from ranvier.schemas.dates import date_of
from ranvier.schemas.scans import Finding, Scan, ScanReport, Status
from ranvier.store import imaging
from ranvier.store.database import Transaction

_OF_THE_MASK = ("lesion_volume_mm3", "lesion_count")


class Task(Struct, frozen=True, tag=True):
    @property
    def key(self) -> str:
        return sha256(msgspec.json.encode([method.METHOD, self])).hexdigest()[:32]


class Analyse(Task, frozen=True):
    scan: Scan


class Compare(Task, frozen=True):
    earlier: str
    later: str


class ScoreByCnn(Task, frozen=True):
    cnn: str
    analysis: str


@dataclass(slots=True)
class ScanState:
    patient: str
    day: int
    scan: Scan
    tasks: dict[Task, Finding | None] = field(default_factory=dict)
    """What the scan needs so far, with None where that is pending."""
    earlier: "ScanState | None" = None
    """The scan that its lesions are compared with."""
    is_outranked: bool = False

    @property
    def analysed(self) -> Finding:
        return self.tasks[Analyse(self.scan)] or Finding()

    @property
    def mask(self) -> str | None:
        """The analysed mask, if it is the one that counts on its day."""
        return None if self.is_outranked else self.analysed.analysis

    @property
    def note(self) -> str | None:
        notes = [finding.note for finding in self.tasks.values() if finding and finding.note]
        if self.is_outranked:
            notes = ["another mask of this day has more lesion volume, and that one counts"]
        return ". ".join(notes) or None

    @property
    def missing(self) -> list[Task]:
        return [task for task, finding in self.tasks.items() if finding is None]

    @property
    def values(self) -> dict[str, float]:
        findings = filter(None, self.tasks.values())
        values = {name: value for finding in findings for name, value in finding.values.items()}
        return {k: v for k, v in values.items() if not (self.is_outranked and k in _OF_THE_MASK)}

    def report(self) -> ScanReport:
        settled: Status = "refused" if self.analysed.is_refused else "done"
        status: Status = "pending" if self.missing else settled
        return ScanReport(self.patient, date_of(self.day), status, self.note, self.values)


def scan_states(
    transaction: Transaction, scans: Collection[tuple[str, int, str]], cnns: Collection[str]
) -> list[ScanState]:
    """The state of each (patient, day, stored scan), in order, with the scores of these CNNs."""
    states = [
        ScanState(patient, day, msgspec.json.decode(scan, type=Scan))
        for patient, day, scan in sorted(set(scans))
    ]
    _look_up(transaction, [(state, Analyse(state.scan)) for state in states])
    by_patient = groupby(states, lambda state: state.patient)
    _look_up(transaction, [need for _, own in by_patient for need in _further_needs(own, cnns)])
    return states


def _further_needs(
    history: Iterator[ScanState], cnns: Collection[str]
) -> Iterator[tuple[ScanState, Task]]:
    earlier: ScanState | None = None
    for _, same_day in groupby(history, lambda state: state.day):
        masked = [s for s in same_day if s.scan.lesion_mask and not s.analysed.is_refused]
        if any(state.missing for state in masked):
            earlier = None  # nothing is compared across a scan that is still pending
        elif masked:
            *others, state = sorted(masked, key=lambda s: s.values.get("lesion_volume_mm3", 0))
            for other in others:
                other.is_outranked = True
            state.earlier, earlier = earlier, state
            if state.mask and state.earlier and state.earlier.mask:
                yield state, Compare(state.earlier.mask, state.mask)
            if state.mask and state.analysed.is_standard:
                yield from ((state, ScoreByCnn(cnn, state.mask)) for cnn in cnns)


def _look_up(transaction: Transaction, needs: list[tuple[ScanState, Task]]) -> None:
    keys = [task.key for _, task in needs]
    found: Mapping[str, Finding] = imaging.findings_of(transaction, keys)
    for (state, task), key in zip(needs, keys, strict=True):
        state.tasks[task] = found.get(key)
