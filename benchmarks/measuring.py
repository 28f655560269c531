"""What is measured of each side, and the check that two sides did the same job."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from subprocess import Popen

import psutil

Risks = dict[tuple[str, str, str, int], float]
"""The last risk published for each patient, date, outcome and horizon."""

RISK_TOLERANCE = 1e-6  # Ranvier publishes six decimals


class BenchmarkError(Exception):
    """The run is not a fair comparison, so it gives no figure."""


@dataclass(frozen=True)
class Measurement:
    side: str
    events: int
    cpu_s: dict[str, float]
    risks: Risks
    note: str

    @property
    def events_per_cpu_s(self) -> float:
        return self.events / sum(self.cpu_s.values())


@contextmanager
def cpu_spent(**processes: Popen[bytes]) -> Iterator[dict[str, float]]:
    """Gives a dictionary that holds each process's CPU seconds once the block has ended."""
    before = {name: _cpu_s(process) for name, process in processes.items()}
    spent: dict[str, float] = {}
    yield spent
    spent |= {name: _cpu_s(process) - before[name] for name, process in processes.items()}


def _cpu_s(process: Popen[bytes]) -> float:
    """User and system time of a process and all its descendants, running or ended."""
    root, seconds = psutil.Process(process.pid), 0.0
    # The root goes last: a child that ends meanwhile is by then among its ended children.
    for member in (*root.children(recursive=True), root):
        with suppress(psutil.NoSuchProcess):
            times = member.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def largest_difference(ours: Measurement, theirs: Measurement) -> float:
    """Raises `BenchmarkError` unless the other side gave each of our risks."""
    if not ours.risks:
        raise BenchmarkError(f"{ours.side} published no risk")
    if missing := ours.risks.keys() - theirs.risks.keys():
        raise BenchmarkError(f"{theirs.side} lacks {len(missing)} risks, such as {min(missing)}")
    gaps = {key: abs(risk - theirs.risks[key]) for key, risk in ours.risks.items()}
    if apart := [key for key, gap in gaps.items() if not gap <= RISK_TOLERANCE]:
        key = max(apart, key=gaps.__getitem__)
        raise BenchmarkError(
            f"{len(apart)} of {len(gaps)} risks differ. For {key}, {ours.side} gives "
            f"{ours.risks[key]} and {theirs.side} {theirs.risks[key]}"
        )
    return max(gaps.values())
