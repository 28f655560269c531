"""Confirmed disability worsening, measured from the latest clear EDSS at each landmark."""

import numpy as np

from ranvier.clinical.confirmation import Scores, changes_after
from ranvier.clinical.follow_up import FollowUp, Reason
from ranvier.clinical.series import Ints, days_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.rules import WorseningRule


def reasons(rule: WorseningRule, timelines: Timelines, landmarks: Ints) -> Ints:
    references = Scores.under(rule, timelines).clear_edss
    is_recent = references.days_since(landmarks) <= rule.reference_age_days
    found = np.where(is_recent, Reason.NONE.value, Reason.NO_REFERENCE.value)
    if rule.milestone is not None:
        found[is_recent & (references.latest(landmarks) >= rule.milestone)] = Reason.AT_MILESTONE
    return found


def follow_up(rule: WorseningRule, timelines: Timelines, landmarks: Ints) -> FollowUp:
    scores = Scores.under(rule, timelines)
    worsenings = changes_after(rule, scores, landmarks, first_only=True)
    onset = np.full(len(landmarks), np.nan)
    onset[worsenings.search] = days_of(scores.edss.moments[worsenings.onset])
    return FollowUp(onset, scores.clear_edss.dates().final(landmarks), rule.confirmation_days)
