"""What happened after each landmark, and the periods and folds that it is cut into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ranvier.clinical.series import Flags, Floats, Ints

_EARLY_EDGES_YEARS = (0, 0.25, 0.5, 0.75, 1.5)


@dataclass(frozen=True)
class Survival:
    """One entry for each landmark, with each patient's landmarks together.

    `years` runs to the event, to a competing death, or else to censoring.
    """

    patients: Ints
    years: Floats
    event: Flags
    died: Flags

    def __len__(self) -> int:
        return len(self.patients)

    def where(self, keep: Flags) -> "Survival":
        return Survival(self.patients[keep], self.years[keep], self.event[keep], self.died[keep])

    def until(self, horizon_years: float) -> "Survival":
        """The same follow-up, censored at the horizon."""
        inside = self.years <= horizon_years
        years = np.minimum(self.years, horizon_years)
        return Survival(self.patients, years, self.event & inside, self.died & inside)

    def of_death(self) -> "Survival":
        """The same follow-up with death as the event."""
        return Survival(self.patients, self.years, self.died, self.event)

    @cached_property
    def first_rows(self) -> Ints:
        """Where each patient's landmarks begin."""
        return np.flatnonzero(np.diff(self.patients, prepend=-1))

    @cached_property
    def owners(self) -> Ints:
        """Each landmark's patient, numbered from 0 without gaps."""
        return np.unique(self.patients, return_inverse=True)[1]

    @cached_property
    def patients_with_event(self) -> int:
        """The real sample size: one event is seen again from every landmark before it."""
        return self.count_patients(self.event)

    @property
    def one_patients_share(self) -> float:
        """A tail this large may all be one person's, so it is no basis for anybody else's risk."""
        return 1 / (len(self.first_rows) + 1)

    def count_patients(self, chosen: Flags) -> int:
        return len(np.unique(self.patients[chosen]))

    def by_patient(self, values: Floats | Flags) -> Floats:
        """The sum over each patient's rows."""
        return np.add.reduceat(values, self.first_rows, axis=0, dtype=np.float64)

    def exposure_years(self, edges: Floats) -> Floats:
        """The time observed in each period, so that a censored part-period counts in part."""
        return np.clip(self.years[:, None] - edges[:-1], 0, np.diff(edges))

    def last_period(self, edges: Floats) -> Ints:
        """The period (start, end] in which follow-up ends."""
        return edges[1:-1].searchsorted(self.years)

    def held_out_folds(self, folds: int) -> Iterator[Flags]:
        """Whole patients, dealt so that every fold gets its share of those with the event."""
        fold_of = self.dealt(folds, self.event)
        return (fold_of == fold for fold in range(folds))

    def dealt(self, folds: int, *strata: Flags) -> Ints:
        """Each landmark's fold. Patients with a flag are shared out, the last flag most evenly."""
        flagged = [self.by_patient(flags) > 0 for flags in strata]
        order = np.lexsort((np.random.default_rng(0).random(len(self.first_rows)), *flagged))
        return (order.argsort() % folds)[self.owners]


def period_edges(horizons_years: Sequence[int]) -> Floats:
    """Quarters in the first year, halves in the second, and then years."""
    last = max(horizons_years)
    edges = np.union1d(_EARLY_EDGES_YEARS, np.arange(last + 1))
    return edges[edges <= last]
