"""From a cohort to a table with one row for each patient, counting who is left out and why."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ranvier.clinical.features import compute_features
from ranvier.clinical.series import LAST_DAY, Floats, Ints, moments_of
from ranvier.clinical.timelines import Timelines
from ranvier.reports.document import Table
from ranvier.schemas.errors import RanvierError


def ends_of_history(timelines: Timelines) -> Ints:
    """For each patient, a moment by which everything about them is known."""
    return moments_of(np.arange(len(timelines.patients)), LAST_DAY)


def features_on(timelines: Timelines, days: Floats, names: Sequence[str]) -> pd.DataFrame:
    """Each patient's features on a day of their own. Where that day is NaN, so is the row."""
    has_day = ~np.isnan(days)
    values = np.full((len(days), len(names)), np.nan)
    landmarks = moments_of(np.flatnonzero(has_day), days[has_day].astype(np.int64))
    values[has_day] = compute_features(timelines, landmarks, names)
    return pd.DataFrame(values, index=timelines.patients, columns=list(names))


class Participants:
    """`rows` holds the patients who have met every criterion so far."""

    def __init__(
        self, study: str, chunks: Iterable[Timelines], describe: Callable[[Timelines], pd.DataFrame]
    ) -> None:
        tables = [describe(timelines) for timelines in chunks]
        if not tables:
            raise RanvierError(f"{study} has no patients (load some with `ranvier ingest`)")
        self.study = study
        self.rows = pd.concat(tables)
        self._steps = [("In the cohort", len(self.rows), 0)]

    def keep(self, criterion: str, meets: ArrayLike) -> None:
        """Leave out the rows that do not meet a criterion, such as "With a baseline EDSS"."""
        before, self.rows = len(self.rows), self.rows[np.asarray(meets, np.bool_)]
        self._steps.append((criterion, len(self.rows), before - len(self.rows)))

    def require(self, least: int, groups: dict[str, ArrayLike]) -> None:
        """Refuse the cohort unless each group, such as "who progress", has so many patients."""
        counts = {name: int(np.count_nonzero(members)) for name, members in groups.items()}
        if min(counts.values()) >= least:
            return
        needed = " and ".join(f"{least} patients {name}" for name in counts)
        found = " and ".join(f"{count:,}" for count in counts.values())
        flow = "".join(
            f"\n  {criterion}: {remaining:,}" + (f" ({lost:,} left out)" if lost else "")
            for criterion, remaining, lost in self._steps
        )
        raise RanvierError(
            f"{self.study} needs {needed}, but this cohort has {found}. "
            f"Load what the criteria ask for, or more patients:{flow}"
        )

    def flow(self, name: str = "participant_flow") -> Table:
        return Table(name, "Participant flow", ["Criterion", "Patients", "Left out"], self._steps)
