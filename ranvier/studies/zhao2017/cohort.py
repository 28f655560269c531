"""The outcome, who takes part, and who has the data for each experiment."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ranvier.clinical.series import Flags, Floats
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.studies.nearest import nearest
from ranvier.studies.participants import Participants, ends_of_history
from ranvier.studies.zhao2017.features import MRI, feature_table, visit_grid, visits_until

RISE = 1.5
LEAST_VISITS = 3
LEAST_PER_CLASS = 10
EVERYONE, MILD = "All", "Under 2"
GROUPS = {EVERYONE: (0, np.inf), MILD: (0, 2), "2 to under 4": (2, 4), "4 and up": (4, np.inf)}
"""Baseline EDSS, from the first number to below the second."""


class Data(NamedTuple):
    """What a model is given."""

    months: int
    mri: bool

    def __str__(self) -> str:
        visits = f"{self.months} months" if self.months else "Baseline"
        return f"{visits} {'with' if self.mri else 'without'} MRI"


DATA = [Data(months, mri) for months in (0, 12, 24) for mri in (False, True)]


def baseline_days(timelines: Timelines) -> Floats:
    """The day of each patient's first EDSS."""
    return timelines["edss"].dates().first(ends_of_history(timelines))


def edss_plus_1_5(timelines: Timelines) -> Floats:
    """Whether the EDSS nearest to five years is up by 1.5. NaN without one within six months."""
    edss, target = timelines["edss"], baseline_days(timelines) + 5 * DAYS_PER_YEAR
    rise = nearest(edss, target, DAYS_PER_YEAR / 2) - edss.first(ends_of_history(timelines))
    return np.where(np.isnan(rise), np.nan, rise >= RISE)


def has_data(timelines: Timelines, data: Data) -> Flags:
    """An EDSS at half of the follow-up visits, and if asked each MRI measure at some visit."""
    baselines, seen = baseline_days(timelines), visits_until(data.months)
    edss, *scans = (
        ~np.isnan(visit_grid(timelines, v, baselines)[:, :seen]) for v in ("edss", *MRI)
    )
    attended = 2 * edss[:, 1:].sum(axis=1) >= seen - 1
    return np.asarray(attended & (np.any(scans, axis=2).all(axis=0) | (not data.mri)))


def enrol(chunks: Iterable[Timelines]) -> Participants:
    """`rows["patient"]` describes them, and `predictors` reads their features."""
    participants = Participants("zhao2017", chunks, _describe)
    for criterion, column in {
        "With an EDSS": "baseline_edss",
        "With an EDSS within six months of five years after the first": "worsened",
        "With a smoking history": "ever_smoked",
    }.items():
        participants.keep(criterion, participants.rows["patient"][column].notna())
    participants.keep(
        f"Seen at {LEAST_VISITS} of the eleven half-yearly visits",
        participants.rows["patient"]["visits"] >= LEAST_VISITS,
    )
    worsened = participants.rows["patient"]["worsened"]
    participants.require(
        LEAST_PER_CLASS, {f"whose EDSS rose by {RISE}": worsened == 1, "without": worsened == 0}
    )
    return participants


def predictors(rows: pd.DataFrame, data: Data, *, leak: bool) -> pd.DataFrame:
    return pd.DataFrame(rows[_heading(data, leak)])


def members(rows: pd.DataFrame, data: Data, group: str) -> Flags:
    patients = rows["patient"]
    in_group = patients["baseline_edss"].between(*GROUPS[group], inclusive="left")
    return np.asarray(in_group & patients[str(data)])


def _heading(data: Data, leak: bool) -> str:
    return f"{data}, {'with' if leak else 'without'} the leak"


def _describe(timelines: Timelines) -> pd.DataFrame:
    ends, baselines = ends_of_history(timelines), baseline_days(timelines)
    patient = {
        "baseline_edss": timelines["edss"].first(ends),
        "worsened": edss_plus_1_5(timelines),
        "ever_smoked": timelines["ever_smoked"].latest(ends),
        "visits": np.sum(~np.isnan(visit_grid(timelines, "visit", baselines)), axis=1),
        **{str(data): has_data(timelines, data) for data in DATA},
    }
    tables = {
        _heading(data, leak): feature_table(
            timelines, baselines, data.months, mri=data.mri, leak=leak
        )
        for data in DATA
        for leak in (True, False)
    }
    described = pd.DataFrame(patient, index=timelines.patients)
    return pd.concat({"patient": described, **tables}, axis="columns")
