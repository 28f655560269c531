"""Windows of time that end at a landmark, and statistics of the values inside them.

A window is (start, end]: its first day is excluded and its last included. The exception is the
day of the first visit, which opens follow-up and belongs to its first year.
"""

import numpy as np

from ranvier.clinical.series import LAST_DAY, Floats, Ints, Series, days_of
from ranvier.schemas.compiled import compiled
from ranvier.schemas.dates import DAYS_PER_YEAR

WINDOW_PATTERN = r"accumulative|ever|this_year|year_[1-9]\d?|last_[1-9]\d{0,2}m"
STATISTICS = ("count", "sum", "mean", "median", "sd", "mode", "min", "max", "slope")


def window_bounds(window: str, landmarks: Ints, visits: Series) -> tuple[Ints, Ints]:
    """The moments (start, end] of a named window at each landmark.

    | `accumulative` | from the first visit                                          |
    | `ever`         | the whole history, with what came before the first visit      |
    | `last_12m`     | that many months back                                         |
    | `year_3`       | that year of follow-up, as much of it as has passed           |
    | `this_year`    | the year of follow-up in which the landmark lies, up to there |
    """
    if window == "ever":
        return landmarks & ~LAST_DAY, landmarks
    if window.startswith("last_"):
        months = int(window.removeprefix("last_").removesuffix("m"))
        return landmarks - int(np.ceil(months * DAYS_PER_YEAR / 12)), landmarks

    followed_days = days_of(landmarks) - visits.dates().first(landmarks)
    is_followed = ~np.isnan(followed_days)
    followed_days[~is_followed] = 0
    first_visit = landmarks - followed_days.astype(np.int64)
    if window == "accumulative":
        start, end = first_visit - 1, landmarks
    else:
        year = (
            np.maximum(np.ceil(followed_days / DAYS_PER_YEAR), 1)
            if window == "this_year"
            else np.full(len(landmarks), int(window.removeprefix("year_")))
        )
        start = first_visit + ((year - 1) * DAYS_PER_YEAR).astype(np.int64) - (year == 1)
        end = np.minimum(first_visit + (year * DAYS_PER_YEAR).astype(np.int64), landmarks)
    return np.where(is_followed, np.minimum(start, end), end), end


def summarise(series: Series, start: Ints, end: Ints) -> Floats:
    """One row for each of `STATISTICS` and one column for each window.

    The SD is the sample's (n - 1), a tied mode is the lowest, and the slope is the least-squares
    change per year. Each depends on the window's contents alone, to the last bit.
    """
    first, past_last = series.count_until(start), series.count_until(end)
    return _summarise(series.moments, series.values, first, past_last)


@compiled
def _summarise(moments: Ints, values: Floats, first: Ints, past_last: Ints) -> Floats:
    table = np.full((len(STATISTICS), len(first)), np.nan)
    ordered = np.empty(len(values))
    ordered_from = ordered_to = 0
    for w in range(len(first)):
        lo, hi = first[w], past_last[w]
        n = hi - lo
        table[0, w] = n
        if n == 0:
            continue

        # A window that only grew since the last landmark keeps the values already in order.
        if lo != ordered_from or hi < ordered_to:
            ordered_from = ordered_to = lo
        for i in range(ordered_to, hi):
            slot = i - lo
            while slot > 0 and ordered[slot - 1] > values[i]:
                ordered[slot] = ordered[slot - 1]
                slot -= 1
            ordered[slot] = values[i]
        ordered_to = hi

        total = total_days = 0.0
        mode, longest_run, run = ordered[0], 0, 0
        for i in range(n):
            total += values[lo + i]
            total_days += moments[lo + i] - moments[lo]
            run = run + 1 if i > 0 and ordered[i] == ordered[i - 1] else 1
            if run > longest_run:
                mode, longest_run = ordered[i], run
        mean, mean_day = total / n, total_days / n

        s_xx = s_xy = s_yy = 0.0
        for i in range(lo, hi):
            x, y = moments[i] - moments[lo] - mean_day, values[i] - mean
            s_xx += x * x
            s_xy += x * y
            s_yy += y * y

        table[1, w] = total
        table[2, w] = mean
        table[3, w] = (ordered[(n - 1) // 2] + ordered[n // 2]) / 2
        table[4, w] = np.sqrt(s_yy / (n - 1))
        table[5, w] = mode
        table[6, w] = ordered[0]
        table[7, w] = ordered[n - 1]
        table[8, w] = s_xy / s_xx * DAYS_PER_YEAR
    return table
