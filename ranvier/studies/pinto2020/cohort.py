"""Who takes part in each of the three predictions."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import pandas as pd

from ranvier.clinical.features import compute_features
from ranvier.clinical.timelines import Timelines, value_of
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.studies.participants import Participants, ends_of_history
from ranvier.studies.pinto2020.features import feature_table
from ranvier.studies.pinto2020.outcomes import Outcome, mean_edss, severe_in_year, spms

MODEL_YEARS = [1, 2, 3, 4, 5]
LEAST_VISITS = 5
LEAST_PER_CLASS = 10


class Prediction(NamedTuple):
    name: str
    title: str
    tracked_years: int
    outcome: Callable[[Timelines], Outcome]

    @property
    def settled_column(self) -> str:
        return f"{self.name}_settled_in_year"


SPMS = Prediction("spms", "Conversion to SPMS", 5, spms)
PREDICTIONS = (
    SPMS,
    Prediction("severe_year_6", "Severe disease in year 6", 6, partial(severe_in_year, year=6)),
    Prediction("severe_year_10", "Severe disease in year 10", 10, partial(severe_in_year, year=10)),
)


def enrol(chunks: Iterable[Timelines]) -> Participants:
    """The patients who meet the criteria that all three predictions share."""
    participants = Participants("pinto2020", chunks, _describe)
    participants.keep(
        "First recorded as CIS or RRMS, and never PPMS", participants.rows["relapsing"]
    )
    participants.keep(f"With {LEAST_VISITS} visits", participants.rows["visits"] >= LEAST_VISITS)
    return participants


def enrol_for(prediction: Prediction, relapsing: Participants) -> Participants:
    """Raises `RanvierError` if too few have either outcome."""
    participants, years = deepcopy(relapsing), prediction.tracked_years
    participants.keep(f"Tracked for {years} years", participants.rows["tracked_years"] >= years)
    if prediction is not SPMS:
        has_edss = participants.rows[prediction.name].notna()
        participants.keep(f"With an EDSS in years {years - 1} to {years + 1}", has_edss)
    outcomes = participants.rows[prediction.name]
    participants.require(
        LEAST_PER_CLASS, {f"with {prediction.name}": outcomes == 1, "without": outcomes == 0}
    )
    return participants


def _describe(timelines: Timelines) -> pd.DataFrame:
    ends, visits = ends_of_history(timelines), timelines["visit"].dates()
    visit_count, ppms_count = compute_features(
        timelines, ends, ["visit_count_ever", "course_is_ppms_sum_ever"]
    ).T
    began_relapsing = timelines["course"].first(ends) <= value_of("course", "rrms")
    columns = {
        "relapsing": began_relapsing & (ppms_count == 0),
        "visits": visit_count,
        "tracked_years": (visits.latest(ends) - visits.first(ends)) / DAYS_PER_YEAR,
    }
    for year, means in zip(MODEL_YEARS, mean_edss(timelines, MODEL_YEARS).T, strict=True):
        columns[f"mean_edss_{year}"] = means
    for prediction in PREDICTIONS:
        columns[prediction.name], columns[prediction.settled_column] = prediction.outcome(timelines)
    features = feature_table(timelines, MODEL_YEARS[-1])
    return features.join(pd.DataFrame(columns, index=features.index))
