"""What the N-year model knows: the patient, and the visits and relapses of years 1 to N."""

from typing import NamedTuple, get_args

import pandas as pd

from ranvier.clinical.facts import MEASURES
from ranvier.clinical.features import parse_feature
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.events import System
from ranvier.studies.participants import ends_of_history, features_on

STATIC = (
    "sex_is_female",
    "age_years",
    "onset_age_years",
    *(f"onset_symptoms_{system}" for system in get_args(System)),
)
SOURCES = (
    "edss",
    "routine",
    *(name for name in MEASURES if name.startswith(("fs_", "symptoms_", "relapse_systems_"))),
    *(
        f"{name}_is_{level}"
        for name in ("relapse_severity", "relapse_recovery")
        for level in MEASURES[name].levels
    ),
    "relapse_hospitalised",
    "relapse_ambulation_lost",
)
STATISTICS = ("mean", "median", "sd", "mode")


class YearFeature(NamedTuple):
    """A feature as it stood on the last day of a year of follow-up."""

    name: str
    year: int

    @property
    def column(self) -> str:
        return f"{self.name}@{self.year}"

    @property
    def source(self) -> str:
        """The variable and its year, whatever the statistic and the kind of window."""
        variable = parse_feature(self.name).variable
        return variable if self.name in STATIC else f"{variable}, year {self.year}"


def model_features(years: int) -> list[YearFeature]:
    return [YearFeature(name, year) for year in range(1, years + 1) for name in _added_in(year)]


def feature_table(timelines: Timelines, years: int) -> pd.DataFrame:
    """One row for each patient, with the column of each of `model_features(years)`."""
    first_visits = timelines["visit"].dates().first(ends_of_history(timelines))
    tables = [
        features_on(timelines, first_visits + int(year * DAYS_PER_YEAR), _added_in(year))
        for year in range(1, years + 1)
    ]
    columns = [feature.column for feature in model_features(years)]
    return pd.concat(tables, axis="columns").set_axis(columns, axis="columns")


def _added_in(year: int) -> list[str]:
    """In year 1 the accumulative window is the yearly one, so it would add nothing."""
    windows = ["year_1"] if year == 1 else [f"year_{year}", "accumulative"]
    return [
        *(STATIC if year == 1 else ()),
        *(f"relapse_count_{window}" for window in windows),
        *(
            f"{source}_{statistic}_{window}"
            for source in SOURCES
            for window in windows
            for statistic in STATISTICS
        ),
    ]
