"""The record as eleven half-yearly visits, with the gaps filled, and the predictors read off it."""

import numpy as np
import pandas as pd

from ranvier.clinical.facts import MEASURES
from ranvier.clinical.series import Floats
from ranvier.clinical.timelines import Timelines, value_of
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.studies.nearest import nearest
from ranvier.studies.participants import features_on

VISIT_MONTHS = range(0, 61, 6)
VISIT_MARGIN_DAYS = 91

DEMOGRAPHIC = (
    "age_years", "disease_duration_years", "sex_is_female", "race_is_white", "race_is_black",
    "race_is_asian", "ethnicity_is_hispanic", "family_history", "ever_smoked",
)  # fmt: skip
CLINICAL = (
    "edss", "ambulation_index", "disease_step", "fs_pyramidal", "fs_cerebellar", "fs_brainstem",
    "fs_sensory", "fs_bowel_bladder", "fs_visual", "fs_cerebral", "course", "disease_activity",
)  # fmt: skip
MRI = ("bpf", "lesion_volume_mm3")
_CATEGORICAL = ("course", "disease_activity")


def visit_grid(timelines: Timelines, variable: str, baselines: Floats) -> Floats:
    """By patient and each of `VISIT_MONTHS`: the nearest value within three months, or NaN."""
    days = (baselines + month * DAYS_PER_YEAR / 12 for month in VISIT_MONTHS)
    return np.column_stack([nearest(timelines[variable], day, VISIT_MARGIN_DAYS) for day in days])


def visits_until(months: int) -> int:
    """How many columns of the grid a model with so many months of data sees."""
    return VISIT_MONTHS.index(months) + 1


def feature_table(
    timelines: Timelines, baselines: Floats, months: int, *, mri: bool, leak: bool = False
) -> pd.DataFrame:
    """Each measure at each visit up to `months`, and its change from baseline.

    With `leak`, gaps are filled from all five years as in the paper, so a filled EDSS can be drawn
    towards the very score that is the outcome. Without it nothing after the last visit's margin is
    read.
    """
    seen, columns = visits_until(months), {}
    for variable in (*CLINICAL, *MRI) if mri else CLINICAL:
        grid = visit_grid(timelines, variable, baselines)
        for name, values in _filled(variable, grid if leak else grid[:, :seen]).items():
            for visit, month in enumerate(VISIT_MONTHS[:seen]):
                columns[f"{name}, month {month}"] = values[:, visit]
                if visit:
                    columns[f"{name}, change by month {month}"] = values[:, visit] - values[:, 0]
    demographic = features_on(timelines, baselines, DEMOGRAPHIC)
    return demographic.join(pd.DataFrame(columns, index=demographic.index))


def fill_linearly(grid: Floats) -> Floats:
    """A gap lies on the line through the values on either side, or through the two nearest.

    A row's only value is repeated, and an empty row stays empty.
    """
    is_known = ~np.isnan(grid)
    known_first = np.argsort(~is_known, axis=1, kind="stable")
    last = np.maximum(is_known.sum(axis=1, keepdims=True) - 1, 0)
    segment = np.clip(is_known.cumsum(axis=1) - 1, 0, np.maximum(last - 1, 0))
    x0, x1 = (np.take_along_axis(known_first, np.minimum(segment + i, last), 1) for i in (0, 1))
    y0, y1 = (np.take_along_axis(grid, x, 1) for x in (x0, x1))
    line = y0 + (y1 - y0) * (np.arange(grid.shape[1]) - x0) / np.maximum(x1 - x0, 1)
    return np.where(is_known, grid, line)


def fill_with_mode(grid: Floats) -> Floats:
    """A gap takes its row's commonest value, the earliest of several."""
    repeats = (grid[:, :, None] == grid[:, None, :]).sum(axis=2)
    mode = np.take_along_axis(grid, repeats.argmax(axis=1, keepdims=True), 1)
    return np.where(np.isnan(grid), mode, grid)


def _filled(variable: str, grid: Floats) -> dict[str, Floats]:
    """The variable's filled grid by its name, or for a code one grid of flags for each level."""
    measure = MEASURES[variable]
    if variable not in _CATEGORICAL:
        return {variable: fill_linearly(grid).clip(measure.low, measure.high)}
    grid = fill_with_mode(grid)
    flags = {
        f"{variable}_is_{level}": np.where(
            np.isnan(grid), np.nan, grid == value_of(variable, level)
        )
        for level in measure.levels
    }
    return flags or {variable: grid}
