"""A model's features with pandas.

There is one DataFrame for each event. Each window is sliced once, and each statistic is one call
over all its columns: `DataFrame.agg` with a list would go column by column, and be far slower.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from math import ceil, isnan, nan

import numpy as np
import pandas as pd

from benchmarks.textbook.rows import LEVELS, Event, day_of, rows_of

YEAR = 365.25

_DURATIONS = ("age_years", "onset_age_years", "disease_duration_years", "followed_years")
_NAME = re.compile(
    r"(?P<column>.+?)(?:_(?P<reading>days_since|change)|_is_(?P<level>.+)"
    r"|_(?P<statistic>count|mean|median|sd|mode|min|max|slope)"
    r"_(?P<window>accumulative|ever|last_\d+m))?"
)


def _slope_per_year(window: pd.DataFrame) -> pd.Series:
    """pandas has no least-squares slope."""
    values = window.to_numpy()
    known = ~np.isnan(values)
    days, y = known * window.index.to_numpy()[:, None], np.where(known, values, 0)
    with np.errstate(invalid="ignore"):
        x = known * (days - days.sum(axis=0) / known.sum(axis=0))
        slopes = (x * (y - y.sum(axis=0) / known.sum(axis=0))).sum(axis=0) / (x * x).sum(axis=0)
    return pd.Series(slopes * YEAR, window.columns)


_STATISTICS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "count": pd.DataFrame.count,
    "mean": pd.DataFrame.mean,
    "median": pd.DataFrame.median,
    "sd": pd.DataFrame.std,
    "min": pd.DataFrame.min,
    "max": pd.DataFrame.max,
    "slope": _slope_per_year,
}


class Features:
    """Gives the named features on the day of a history's last event."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._readings: list[re.Match[str]] = []
        self._windows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        columns = ["birth_date", "onset_date", "visit"]
        for name in names:
            if name not in _DURATIONS and (parts := _NAME.fullmatch(name)):
                columns.append(parts["column"])
                if parts["window"]:
                    self._windows[parts["window"]][parts["statistic"]].append(parts["column"])
                else:
                    self._readings.append(parts)
        self._columns = pd.Index(columns).unique()
        self._column_names = self._columns.tolist()

    def __call__(self, history: list[Event]) -> list[float]:
        today = day_of(history[-1]["date"])
        frame = self._frame(history, today)
        values = self._latest(frame, today)
        first_days = {"ever": 0, "accumulative": values["first_visit"]}
        for window, statistics in self._windows.items():
            if window in first_days:
                first_day = first_days[window]
            else:
                first_day = today - ceil(int(window[5:-1]) * YEAR / 12) + 1
            values |= _summarised(frame.loc[first_day:], window, statistics)
        return [values[name] for name in self._names]

    def _frame(self, history: list[Event], today: int) -> pd.DataFrame:
        rows = rows_of(history)
        days = sorted(day for day in rows if day <= today)
        # An array gives one block of floats, on which every later call is quickest.
        table = np.array([[rows[d].get(c, nan) for c in self._column_names] for d in days], float)
        return pd.DataFrame(table, days, self._columns)

    def _latest(self, frame: pd.DataFrame, today: int) -> dict[str, float]:
        known, days = frame.notna().to_numpy(), frame.index.to_numpy()
        first, last = frame.bfill().iloc[0].to_dict(), frame.ffill().iloc[-1].to_dict()
        last_day = dict(zip(last, days[-1 - known[::-1].argmax(axis=0)].tolist(), strict=True))
        first_visit = frame["visit"].first_valid_index()
        values = {
            "first_visit": first_visit or today + 1,
            "followed_years": (today - (first_visit or nan)) / YEAR,
            "age_years": (today - last["birth_date"]) / YEAR,
            "onset_age_years": (last["onset_date"] - last["birth_date"]) / YEAR,
            "disease_duration_years": (today - last["onset_date"]) / YEAR,
        }
        for parts in self._readings:
            column, level = parts["column"], parts["level"]
            value = last[column]
            if isnan(value):
                pass
            elif level:
                value = value == (LEVELS[column].index(level) if column in LEVELS else float(level))
            elif parts["reading"] == "days_since":
                value = today - last_day[column]
            elif parts["reading"] == "change":
                value -= first[column]
            values[parts.string] = float(value)
        return values


def _summarised(
    window: pd.DataFrame, name: str, statistics: dict[str, list[str]]
) -> dict[str, float]:
    values = {}
    for statistic, columns in statistics.items():
        if statistic == "mode":  # pandas finds modes one column at a time, so only those wanted
            found = {column: window[column].mode().get(0, nan) for column in columns}
        else:
            found = _STATISTICS[statistic](window)
        values |= {f"{column}_{statistic}_{name}": float(found[column]) for column in columns}
    return values
