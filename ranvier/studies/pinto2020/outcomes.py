"""The three outcomes. Years count from the first visit, which belongs to year 1."""

from typing import NamedTuple

import numpy as np

from ranvier.clinical.features import compute_features
from ranvier.clinical.series import Floats
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.studies.participants import ends_of_history

SEVERE_ABOVE_EDSS = 3


class Outcome(NamedTuple):
    """For each patient: 1, 0 or NaN, and the year of follow-up whose record settles it."""

    values: Floats
    settled_in_year: Floats


def spms(timelines: Timelines) -> Outcome:
    """A course of SPMS recorded at any time. Never having one is settled in no year."""
    ends, recorded = ends_of_history(timelines), timelines["course_is_spms"]
    conversion = recorded.where(recorded.values == 1).dates().first(ends)
    years = (conversion - timelines["visit"].dates().first(ends)) / DAYS_PER_YEAR
    converted = ~np.isnan(conversion)
    year = np.where(converted, np.maximum(np.ceil(years), 1), np.inf)
    return Outcome(converted.astype(np.float64), year)


def severe_in_year(timelines: Timelines, year: int) -> Outcome:
    """A mean EDSS above 3 in that year, or without one in the next, or else in the one before."""
    years = [year, year + 1, year - 1]
    means = mean_edss(timelines, years)
    first_scored = np.isnan(means).argmin(axis=1)
    mean = means[np.arange(len(means)), first_scored]
    values = np.where(np.isnan(mean), np.nan, mean > SEVERE_ABOVE_EDSS)
    return Outcome(values, np.array(years, np.float64)[first_scored])


def mean_edss(timelines: Timelines, years: list[int]) -> Floats:
    """One row for each patient and one column for each year."""
    names = [f"edss_mean_year_{year}" for year in years]
    return compute_features(timelines, ends_of_history(timelines), names)
