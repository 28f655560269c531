"""A clinic's visits and scans fall near a protocol's dates, and seldom on them."""

import numpy as np

from ranvier.clinical.series import Floats, Series, moments_of


def nearest(series: Series, days: Floats, margin_days: float) -> Floats:
    """Each patient's value nearest to a day of their own, the earlier of two equally near.

    NaN where the day is, or where no value lies within the margin. This looks ahead by the margin.
    """
    moments = moments_of(np.arange(len(days)), np.nan_to_num(days).astype(np.int64))
    dates = series.dates()
    since, until = days - dates.latest(moments), dates.next(moments) - days
    values = np.where(since == np.fmin(since, until), series.latest(moments), series.next(moments))
    return np.where(np.fmin(since, until) <= margin_days, values, np.nan)
