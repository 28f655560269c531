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

from ranvier.imaging.method import METHOD
from ranvier.schemas.dates import date_of
from ranvier.schemas.scans import Finding, Scan, ScanReport, Status
from ranvier.store import imaging
from ranvier.store.database import Transaction


class Task(Struct, frozen=True, tag=True):
    @property
    def key(self) -> str:
        return sha256(msgspec.json.encode([METHOD, self])).hexdigest()[:32]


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

    @property
    def analysed(self) -> Finding:
        return self.tasks[Analyse(self.scan)] or Finding()

    @property
    def earlier_analysis(self) -> str | None:
        return next((task.earlier for task in self.tasks if isinstance(task, Compare)), None)

    @property
    def missing(self) -> list[Task]:
        return [task for task, finding in self.tasks.items() if finding is None]

    @property
    def values(self) -> dict[str, float]:
        findings = filter(None, self.tasks.values())
        return {name: value for finding in findings for name, value in finding.values.items()}

    def report(self) -> ScanReport:
        settled: Status = "refused" if self.analysed.is_refused else "done"
        status: Status = "pending" if self.missing else settled
        return ScanReport(self.patient, date_of(self.day), status, self.analysed.note, self.values)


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
    previous: str | None = None
    for _, same_day in groupby(history, lambda state: state.day):
        earlier = previous
        for state in same_day:
            analysis = state.analysed.analysis
            if state.scan.lesion_mask is not None and not state.analysed.is_refused:
                previous = analysis  # None while it is pending, so nothing is compared across it
            if analysis is not None and earlier is not None:
                yield state, Compare(earlier, analysis)
            if analysis is not None and state.analysed.is_standard:
                yield from ((state, ScoreByCnn(cnn, analysis)) for cnn in cnns)


def _look_up(transaction: Transaction, needs: list[tuple[ScanState, Task]]) -> None:
    keys = [task.key for _, task in needs]
    found: Mapping[str, Finding] = imaging.findings_of(transaction, keys)
    for (state, task), key in zip(needs, keys, strict=True):
        state.tasks[task] = found.get(key)
