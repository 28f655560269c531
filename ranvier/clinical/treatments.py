"""The efficacy class that a patient is on, from day to day."""

import numpy as np

from ranvier.clinical.series import Ints, Series, days_of


def treatment_in_force(starts: Series, ends: Series, ends_started: Ints, births: Ints) -> Series:
    """The class of the drug started last, until that course ends; 0 before and between courses.

    An end is unknown until its day comes, so every course looks open when the next drug starts,
    and ends there. `ends_started` gives the start of each end's course, and `births` a moment
    before each patient's history.
    """
    eve = np.maximum(ends.moments - 1, ends_started)
    still_running = (starts.dates().latest(eve) == days_of(ends_started)) & (
        starts.latest(eve) == ends.values
    )
    switched_that_day = (ends.moments > ends_started) & ~np.isnan(starts.on(ends.moments))
    stops = ends.moments[still_running & ~switched_that_day]

    untreated = np.concatenate([births, stops])
    moments, first = np.unique(np.concatenate([untreated, starts.moments]), return_index=True)
    return Series(moments, np.concatenate([np.zeros(len(untreated)), starts.values])[first])
