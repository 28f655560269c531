"""Conversion to secondary progressive MS, as recorded or by the rule of Lorscheider 2016."""

import numpy as np

from ranvier.clinical.confirmation import IMPROVEMENT, Changes, Scores, all_changes
from ranvier.clinical.follow_up import FollowUp, Reason
from ranvier.clinical.series import Flags, Floats, Ints, Series, days_of
from ranvier.clinical.timelines import Timelines, value_of
from ranvier.schemas.rules import SpmsRule, WorseningRule

LOWEST_EDSS = 4.0
LOWEST_PYRAMIDAL_SCORE = 2
SYSTEMS = (
    "fs_pyramidal", "fs_cerebellar", "fs_brainstem", "fs_sensory", "fs_bowel_bladder",
    "fs_visual", "fs_cerebral", "ambulation_index",
)  # fmt: skip


def reasons(rule: SpmsRule, timelines: Timelines, landmarks: Ints) -> Ints:
    """Where several reasons apply, the one assigned last is given."""
    found = np.zeros(len(landmarks), np.int64)
    if rule.definition == "lorscheider":
        edss = timelines["edss"]
        examined = edss.where(~np.isnan(timelines["fs_pyramidal"].on(edss.moments)))
        found[~_is_known(examined, landmarks)] = Reason.NO_PYRAMIDAL_SCORE
        found[_is_known(_lorscheider_onsets(rule, timelines), landmarks)] = Reason.MEETS_LORSCHEIDER
    found[~_is_known(timelines["course"], landmarks)] = Reason.NO_COURSE
    found[_is_known(_recorded_as(timelines, "spms", "ppms"), landmarks)] = Reason.PROGRESSIVE
    return found


def follow_up(rule: SpmsRule, timelines: Timelines, landmarks: Ints) -> FollowUp:
    if rule.definition == "recorded":
        onset = _recorded_as(timelines, "spms").dates().next(landmarks)
        return FollowUp(onset, timelines["visit"].dates().final(landmarks))
    clear_edss = Scores.under(_progression(rule), timelines).clear_edss
    onset = _lorscheider_onsets(rule, timelines).next(landmarks)
    return FollowUp(onset, clear_edss.dates().final(landmarks), rule.confirmation_days)


def _is_known(series: Series, landmarks: Ints) -> Flags:
    return ~np.isnan(series.latest(landmarks))


def _recorded_as(timelines: Timelines, *courses: str) -> Series:
    course = timelines["course"]
    matches = [course.values == value_of("course", name) for name in courses]
    return course.where(np.logical_or.reduce(matches))


def _progression(rule: SpmsRule) -> WorseningRule:
    return WorseningRule(
        same_relapse_days=rule.same_relapse_days,
        relapse_shadow_days=rule.relapse_shadow_days,
        confirmation_days=rule.confirmation_days,
        reference="roving",
        new_reference="least_changed",
    )


def _lorscheider_onsets(rule: SpmsRule, timelines: Timelines) -> Series:
    """The day on which each qualifying rise began, dated at the visit that confirms it."""
    progression = _progression(rule)
    scores = Scores.under(progression, timelines)
    changes = all_changes(progression, scores)
    onsets, confirmations = scores.edss.moments[[changes.onset, changes.confirming]]

    clear_before = scores.clear_edss.dates().latest(onsets - 1)
    qualifies = (
        (changes.kind != IMPROVEMENT)
        & ~(scores.relapses.dates().latest(onsets) > clear_before)
        & (_lowest_until_confirmed(scores.edss.values, changes) >= LOWEST_EDSS)
        & (timelines["fs_pyramidal"].on(onsets) >= LOWEST_PYRAMIDAL_SCORE)
        & _leading_system_holds(timelines, changes)
    )
    # One visit can confirm two rises, of which the earlier counts.
    confirmed, earliest = np.unique(confirmations[qualifies], return_index=True)
    return Series(confirmed, days_of(onsets[qualifies][earliest]).astype(np.float64))


def _leading_system_holds(timelines: Timelines, changes: Changes) -> Flags:
    """Whether a system that rose most at the onset stays above its reference until confirmed."""
    systems = np.array([timelines[name].on(timelines["edss"].moments) for name in SYSTEMS])
    before = systems[:, changes.reference]
    rise = systems[:, changes.onset] - before
    leads = rise == np.fmax.reduce(rise)
    holds = _lowest_until_confirmed(systems, changes) > before
    is_scored = ~np.isnan(systems[:, changes.confirming])
    return np.asarray((leads & holds & is_scored).any(axis=0))


def _lowest_until_confirmed(values: Floats, changes: Changes) -> Floats:
    """The lowest recorded value from each onset through its confirming visit."""
    bounds = np.column_stack([changes.onset, changes.confirming]).ravel()
    before_confirming = np.fmin.reduceat(values, bounds, axis=-1)[..., ::2]
    return np.fmin(before_confirming, values[..., changes.confirming])
