"""Which onsets count as relapses, and which scores are clear of them."""

import numpy as np

from ranvier.clinical.series import Flags, Ints, Series

SAME_RELAPSE_DAYS = 30
RELAPSE_SHADOW_DAYS = 30


def counted_relapses(reported: Series, same_relapse_days: int = SAME_RELAPSE_DAYS) -> Series:
    """Drop each onset that comes less than `same_relapse_days` after a counted one."""
    onsets = reported.moments
    counted_onset = onsets.copy()
    for i in np.flatnonzero(np.diff(onsets) < same_relapse_days) + 1:
        if onsets[i] - counted_onset[i - 1] < same_relapse_days:
            counted_onset[i] = counted_onset[i - 1]
    return reported.where(counted_onset == onsets)


def is_clear(moments: Ints, relapses: Series, shadow_days: int = RELAPSE_SHADOW_DAYS) -> Flags:
    """False on the day of an onset and until `shadow_days` have passed."""
    return ~(relapses.days_since(moments) < shadow_days)


def once_per_relapse(detail: Series, reported_at: Ints, relapses: Series) -> Series:
    """Keep the earliest value of a detail, such as severity, for each counted relapse."""
    _, earliest = np.unique(relapses.count_until(reported_at), return_index=True)
    return detail.where(np.sort(earliest))
