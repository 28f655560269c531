"""One variable over time, for many patients at once.

A *moment* is a patient and a day in one integer, patient first. Sorted moments therefore run
through one patient's history after another, adding days to a moment is plain addition, and
"the latest value by then" is one binary search for a whole batch of landmarks.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

DAY_BITS = 20
FIRST_DAY = 0
LAST_DAY = (1 << DAY_BITS) - 1


def moments_of(patients: Ints, days: Ints | int) -> Ints:
    return (patients << DAY_BITS) | days


def patients_of(moments: Ints) -> Ints:
    """Each moment's patient, as a position in `Timelines.patients`."""
    return moments >> DAY_BITS


def days_of(moments: Ints) -> Ints:
    return moments & LAST_DAY


@dataclass(frozen=True, slots=True)
class Series:
    """Values at strictly increasing moments. Look-ups give NaN where a patient has no value."""

    moments: Ints
    values: Floats

    @classmethod
    def marking(cls, moments: Ints) -> Self:
        """The series that only says that something happened at each moment."""
        return cls(moments, np.ones(len(moments)))

    def __len__(self) -> int:
        return len(self.moments)

    def where(self, keep: Flags | Ints) -> "Series":
        return Series(self.moments[keep], self.values[keep])

    def dates(self) -> "Series":
        """The same moments with their day numbers as values, to ask when instead of what."""
        return Series(self.moments, days_of(self.moments).astype(np.float64))

    def count_until(self, moments: Ints) -> Ints:
        """The position just past the last value dated at or before each moment."""
        return self.moments.searchsorted(moments, side="right")

    def on(self, moments: Ints) -> Floats:
        """The value of that very day."""
        return self._values_at(self.count_until(moments) - 1, moments, moments)

    def latest(self, moments: Ints) -> Floats:
        """The last value up to and including that day."""
        return self._values_at(self.count_until(moments) - 1, moments & ~LAST_DAY, moments)

    def first(self, moments: Ints) -> Floats:
        """The patient's first value, if it is known by that day."""
        beginning = moments & ~LAST_DAY
        return self._values_at(self.moments.searchsorted(beginning), beginning, moments)

    def days_since(self, moments: Ints) -> Floats:
        return days_of(moments) - self.dates().latest(moments)

    def next(self, moments: Ints) -> Floats:
        """The first value strictly after that day. This looks ahead, so it is for labels alone."""
        return self._values_at(self.count_until(moments), moments, moments | LAST_DAY)

    def final(self, moments: Ints) -> Floats:
        """The patient's last value ever. This looks ahead, so it is for labels alone."""
        return self.latest(moments | LAST_DAY)

    def _values_at(self, positions: Ints, earliest: Ints, latest: Ints) -> Floats:
        if not len(self):
            return np.full(len(positions), np.nan)
        found = self.moments.take(positions, mode="clip")
        exists = (positions < len(self)) & (earliest <= found) & (found <= latest)
        return np.where(exists, self.values.take(positions, mode="clip"), np.nan)


EMPTY = Series(np.empty(0, np.int64), np.empty(0))
