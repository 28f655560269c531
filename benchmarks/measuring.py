"""What is measured of each side."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from subprocess import Popen

import psutil

from ranvier.schemas.events import Event

Risks = dict[tuple[str, str, str, int], float]
"""The last risk published for each patient, date, outcome and horizon."""


class BenchmarkError(Exception):
    """The run is not a fair comparison, so it gives no figure."""


@dataclass(frozen=True)
class Measurement:
    side: str
    events: int
    cpu_s: dict[str, float]
    risks: Risks
    features_of: Callable[[list[Event]], list[float]]
    """The side's own features on a history's last day, to explain a risk that differs."""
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
