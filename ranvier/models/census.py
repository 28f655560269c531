"""How many patients a cohort has and how closely they are followed, counted chunk by chunk."""

import numpy as np

from ranvier.clinical.series import LAST_DAY, moments_of, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import DAYS_PER_YEAR

_LONGEST_GAP_DAYS = 10_000


class Census:
    """`visits` and `followed_years` have an entry for each patient with a visit."""

    def __init__(self) -> None:
        self.patients = self.patients_with_landmark = 0
        self.visits: list[int] = []
        self.followed_years: list[float] = []
        self._gaps = np.zeros(_LONGEST_GAP_DAYS + 1, np.int64)

    def add(self, chunk: Timelines) -> None:
        self.patients += len(chunk.patients)
        self.patients_with_landmark += len(np.unique(patients_of(chunk.landmarks)))
        visits = chunk["visit"].dates()
        owners = patients_of(visits.moments)
        seen, counts = np.unique(owners, return_counts=True)
        ends = moments_of(seen, LAST_DAY)
        self.visits += counts.tolist()
        self.followed_years += ((visits.latest(ends) - visits.first(ends)) / DAYS_PER_YEAR).tolist()
        gaps = np.diff(visits.moments)[np.diff(owners) == 0]
        self._gaps += np.bincount(np.minimum(gaps, _LONGEST_GAP_DAYS), minlength=len(self._gaps))

    def visit_gap_days(self, quantile: float) -> int | None:
        if not self._gaps.any():
            return None
        return int(self._gaps.cumsum().searchsorted(self._gaps.sum() * quantile))
