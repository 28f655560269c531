"""Disease activity: a relapse, a new or enhancing lesion, or conversion from CIS."""

import numpy as np

from ranvier.clinical.follow_up import FollowUp
from ranvier.clinical.relapses import counted_relapses
from ranvier.clinical.series import Ints, Series
from ranvier.clinical.timelines import Timelines, value_of
from ranvier.schemas.rules import ActivityRule


def follow_up(rule: ActivityRule, timelines: Timelines, landmarks: Ints) -> FollowUp:
    new, enhancing = timelines["new_lesions"], timelines["enhancing_lesions"]
    signs = (
        counted_relapses(timelines.recorded("relapse"), rule.same_relapse_days),
        new.where(new.values > 0),
        enhancing.where(enhancing.values > 0),
        _conversions_from_cis(timelines["course"]),
    )
    onset = np.fmin.reduce([sign.dates().next(landmarks) for sign in signs])
    last_visit, last_scan = (timelines[seen].dates().final(landmarks) for seen in ("visit", "mri"))
    return FollowUp(onset, np.fmax(last_visit, last_scan))


def _conversions_from_cis(course: Series) -> Series:
    """The first record of definite MS, in a patient who was recorded as CIS until then."""
    definite = course.where(course.values != value_of("course", "cis"))
    day_before = definite.moments - 1
    had_course = ~np.isnan(course.latest(day_before))
    return definite.where(had_course & np.isnan(definite.latest(day_before)))
