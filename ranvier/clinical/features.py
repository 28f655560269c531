"""Features at landmarks. Training, serving and export all call `compute_features`.

A feature's name says how it is computed:

| `edss`                   | the latest value                             |
| `edss_days_since`        | how old that value is                        |
| `edss_change`            | the latest value less the first (Zhao 2017)  |
| `edss_mean_accumulative` | a statistic over a window (Pinto 2020)       |
| `age_years`              | one of `DURATIONS`                           |
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ranvier.clinical.drugs import EFFICACY_CLASSES
from ranvier.clinical.facts import MEASURES, recorded_measures, variables_of
from ranvier.clinical.series import Floats, Ints, days_of
from ranvier.clinical.timelines import DERIVED, Timelines, value_of
from ranvier.clinical.windows import STATISTICS, WINDOW_PATTERN, summarise, window_bounds
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import EDSS_SCALE, Event, Mri, Patient, Relapse, Visit
from ranvier.schemas.measures import Kind

_NAME = re.compile(
    rf"(?P<variable>.+?)(?:_(?P<statistic>{'|'.join(STATISTICS)})_(?P<window>{WINDOW_PATTERN})"
    r"|_(?P<reading>days_since|change))?"
)
CNN_SCORE = "cnn_score"
"""A recipe's name for it. On the timeline each CNN has its own `cnn_variable`, so none mix."""

_MARKERS = ("visit", "mri", "treatment_start")

DURATIONS: dict[str, Callable[[Timelines, Ints], Floats]] = {
    "age_years": lambda t, at: days_of(at) - t["birth_date"].latest(at),
    "onset_age_years": lambda t, at: t["onset_date"].latest(at) - t["birth_date"].latest(at),
    "disease_duration_years": lambda t, at: days_of(at) - t["onset_date"].latest(at),
    "diagnosed_years": lambda t, at: days_of(at) - t["diagnosis"].dates().first(at),
    "followed_years": lambda t, at: days_of(at) - t["visit"].dates().first(at),
}


class Feature(NamedTuple):
    variable: str
    statistic: str
    window: str | None


@lru_cache(maxsize=8192)
def parse_feature(name: str) -> Feature:
    """Raises `RanvierError` for a name that no event could give a value to."""
    if name in DURATIONS:
        return Feature(name, "duration", None)
    match = _NAME.fullmatch(name)
    if match is None or not _is_variable(match["variable"]):
        raise RanvierError(f"there is no feature {name!r} (`ranvier export features` lists them)")
    statistic = match["statistic"] or match["reading"] or "latest"
    return Feature(match["variable"], statistic, match["window"])


def compute_features(timelines: Timelines, landmarks: Ints, names: Sequence[str]) -> Floats:
    """One row for each landmark and one column for each name, NaN where nothing is known."""
    bounds: dict[str, tuple[Ints, Ints]] = {}
    summarised: tuple[str, str] | None = None
    columns = np.empty((len(names), len(landmarks)))
    for column, name in zip(columns, names, strict=True):
        variable, statistic, window = parse_feature(name)
        if statistic == "duration":
            column[:] = DURATIONS[name](timelines, landmarks) / DAYS_PER_YEAR
            continue
        series = timelines[variable]
        if not len(series):
            column[:] = 0 if statistic == "count" else np.nan
        elif window is not None:
            if window not in bounds:
                bounds[window] = window_bounds(window, landmarks, timelines["visit"])
            if summarised != (variable, window):  # neighbouring names often share one summary
                summary, summarised = summarise(series, *bounds[window]), (variable, window)
            column[:] = summary[STATISTICS.index(statistic)]
        elif statistic == "days_since":
            column[:] = series.days_since(landmarks)
        elif statistic == "change":
            column[:] = series.latest(landmarks) - series.first(landmarks)
        else:
            column[:] = series.latest(landmarks)
    return columns.T


def cnn_variable(cnn_version: str) -> str:
    return f"{CNN_SCORE}_{cnn_version}"


def all_features() -> list[str]:
    """The features that `export features` writes. A recipe may name others, such as `year_3`."""
    examined = [*_variables(Visit), "msfc_arm", "msfc_leg", "msfc_cognition", "msfc"]
    readings = ("", "_days_since", "_change", "_slope_accumulative")
    return [
        *DURATIONS,
        *_variables(Patient),
        *(f"{variable}{reading}" for variable in examined for reading in readings),
        "clear_edss",
        "clear_edss_days_since",
        *(f"edss_is_{score:g}" for score in EDSS_SCALE),
        *(f"visit_count_{window}" for window in ("accumulative", "last_12m")),
        "relapse_days_since",
        *(
            f"relapse_count_{window}"
            for window in ("ever", "accumulative", "this_year", "last_12m", "last_24m")
        ),
        *(f"treatment_is_{efficacy}" for efficacy in EFFICACY_CLASSES),
        "treatment_start_days_since",
        "treatment_start_count_ever",
        *(
            f"{variable}{reading}"
            for variable in _variables(Mri)
            for reading in ("", "_days_since", "_change", "_slope_ever")
        ),
        *(
            f"{variable}_{statistic}_{window}"
            for variable in (*examined, *_variables(Relapse))
            for window in ("accumulative", "this_year", "last_12m")
            for statistic in ("mean", "median", "sd", "mode")
        ),
    ]


def _variables(event_type: type[Event]) -> list[str]:
    """An event type's numeric variables, with a flag for each level of an unordered code."""
    names = []
    for measure in recorded_measures(event_type):
        if measure.name in ("sex", "course"):
            names += [f"{measure.name}_is_{level}" for level in measure.levels]
        elif measure.kind is not Kind.TEXT:
            names += variables_of(event_type, measure)
    return names


def _is_variable(name: str) -> bool:
    base, separator, level = name.partition("_is_")
    is_open_ended = base.startswith(("extra_", CNN_SCORE))
    if not (base in MEASURES or base in DERIVED or base in _MARKERS or is_open_ended):
        return False
    if separator:
        try:
            value_of(base, level)
        except ValueError:
            return False
    return True
