"""Whether an outcome makes sense at a landmark, and what became of the patient after it."""

from dataclasses import dataclass

import numpy as np

from ranvier.clinical import activity, spms, worsening
from ranvier.clinical.confirmation import EDSS_OF_DEATH
from ranvier.clinical.follow_up import SENTENCES, FollowUp, Reason
from ranvier.clinical.series import LAST_DAY, Flags, Floats, Ints, days_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.rules import ActivityRule, Rule, SpmsRule, WorseningRule

REASONS: tuple[str | None, ...] = (None, *(SENTENCES[reason] for reason in Reason if reason))

# A patient who dies later than this after their last assessment was lost to follow-up first.
LOST_AFTER_DAYS = 2 * DAYS_PER_YEAR


@dataclass(frozen=True, slots=True)
class Labels:
    """One entry for each landmark. Where `labelled` is false, so are the flags, and `days` is NaN.

    `days` runs from the landmark to the onset (`event`), to a competing death (`died`), or else to
    the last day on which an onset would have been seen.
    """

    labelled: Flags
    event: Flags
    died: Flags
    days: Floats


def why_no_risk(rule: Rule, timelines: Timelines, landmarks: Ints) -> Ints:
    """For each landmark an index into `REASONS`, 0 where the outcome makes sense.

    This uses nothing dated after the landmark, so training and serving agree on it.
    """
    match rule:
        case WorseningRule():
            reasons = worsening.reasons(rule, timelines, landmarks)
        case SpmsRule():
            reasons = spms.reasons(rule, timelines, landmarks)
        case ActivityRule():
            reasons = np.zeros(len(landmarks), np.int64)
    reasons[_death_day(timelines, landmarks) <= days_of(landmarks)] = Reason.DEAD
    return reasons


def label(rule: Rule, timelines: Timelines, landmarks: Ints) -> Labels:
    """What followed each landmark. This looks ahead, so it is never used for a prediction."""
    at_risk = why_no_risk(rule, timelines, landmarks) == Reason.NONE
    followed = landmarks[at_risk]
    onset, last_assessed, blind_days = _follow_up(rule, timelines, followed)
    death = _death_day(timelines, followed | LAST_DAY)

    event = ~np.isnan(onset)
    died = ~event & (death - last_assessed <= LOST_AFTER_DAYS)
    end = np.select([event, died], [onset, death], last_assessed - blind_days)
    # Lorscheider's rule dates an onset in hindsight, so it can lie at or before the landmark.
    keep = ~(onset <= days_of(followed))

    flags = np.zeros((3, len(landmarks)), np.bool_)
    labels = Labels(flags[0], flags[1], flags[2], np.full(len(landmarks), np.nan))
    rows = np.flatnonzero(at_risk)[keep]
    labels.labelled[rows] = True
    labels.event[rows] = event[keep]
    labels.died[rows] = died[keep]
    labels.days[rows] = np.fmax(end - days_of(followed), 0)[keep]
    return labels


def _follow_up(rule: Rule, timelines: Timelines, landmarks: Ints) -> FollowUp:
    match rule:
        case WorseningRule():
            return worsening.follow_up(rule, timelines, landmarks)
        case SpmsRule():
            return spms.follow_up(rule, timelines, landmarks)
        case ActivityRule():
            return activity.follow_up(rule, timelines, landmarks)


def _death_day(timelines: Timelines, moments: Ints) -> Floats:
    """The day of death or of the first EDSS 10, if that has come by each moment."""
    edss = timelines["edss"]
    deaths = (timelines["death"], edss.where(edss.values == EDSS_OF_DEATH))
    recorded, scored = (death.dates().first(moments) for death in deaths)
    return np.fmin(recorded, scored)
