"""The scans that a CNN can learn from."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ranvier.clinical.series import Flags, Floats, Ints

NO_SCAN = -1


@dataclass(frozen=True)
class Scans:
    """A cohort's lesion masks in standard space."""

    days_by_patient: Mapping[str, Sequence[tuple[int, str]]]
    """The day number and the key of each scan, in order. Of two on one day, the last counts."""
    volume: Callable[[str], NDArray[np.float32]]
    """The input of the recipe's architecture for a key. It is asked for again in every epoch."""
    checkpoints: Path
    """A folder in which an interrupted training leaves what it had done."""

    def latest(self, patient: str, day: int) -> tuple[str, str] | None:
        """The patient and key of the last scan up to that day. A key alone may be shared."""
        own = self.days_by_patient.get(patient, ())
        count = bisect_right(own, day, key=itemgetter(0))
        return (patient, own[count - 1][1]) if count else None


@dataclass(frozen=True)
class LatestScans:
    """For each landmark of a cohort, its latest scan as a position in `keys`, or `NO_SCAN`."""

    source: Scans
    keys: list[str]
    numbers: Ints

    @classmethod
    def of(cls, source: Scans, landmarks: Iterable[tuple[str, int]]) -> Self:
        latest = [source.latest(patient, day) for patient, day in landmarks]
        positions: dict[tuple[str, str], int] = {}
        numbers = [
            NO_SCAN if each is None else positions.setdefault(each, len(positions))
            for each in latest
        ]
        return cls(source, [key for _, key in positions], np.array(numbers, np.int64))

    @property
    def exists(self) -> Flags:
        return self.numbers > NO_SCAN

    @property
    def checkpoints(self) -> Path:
        return self.source.checkpoints / "cross-fitting"

    def clear_checkpoints(self) -> None:
        for path in self.checkpoints.glob("*.safetensors"):
            path.unlink(missing_ok=True)

    def volume(self, number: int) -> NDArray[np.float32]:
        return self.source.volume(self.keys[number])

    def at_landmarks(self, by_scan: Floats) -> Floats:
        return np.where(self.exists, by_scan[self.numbers], np.nan)
