"""Who takes part, their ten baseline predictors, and whether their disease became active."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ranvier.clinical.outcomes import label
from ranvier.clinical.series import Floats, moments_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.events import NUCLEI
from ranvier.schemas.rules import ActivityRule
from ranvier.studies.nearest import nearest
from ranvier.studies.participants import Participants, ends_of_history, features_on

VOLUMES = (*NUCLEI, "lesion_volume_mm3")
FEATURES = (*VOLUMES, "treatment_is_none")
HORIZON_DAYS = 2 * DAYS_PER_YEAR
SCAN_MARGIN_DAYS = 90
LEAST_PER_CLASS = 10


def baseline_days(timelines: Timelines) -> Floats:
    """The first visit, or the scan that soon follows it. NaN without a scan that has every volume.

    Starting the clock at the later of the two keeps the scan from showing the outcome.
    """
    scans = timelines["mri"]
    volumes = np.array([timelines[volume].on(scans.moments) for volume in VOLUMES])
    measured = scans.where(~np.isnan(volumes).any(axis=0))
    first_visit = timelines["visit"].dates().first(ends_of_history(timelines))
    scan = nearest(measured.dates(), first_visit, SCAN_MARGIN_DAYS)
    return np.maximum(first_visit, scan)


def activity_in_two_years(timelines: Timelines, baselines: Floats) -> Floats:
    """1 or 0 for each patient, and NaN for one whose follow-up ended sooner without activity."""
    has_baseline = np.flatnonzero(~np.isnan(baselines))
    landmarks = moments_of(has_baseline, baselines[has_baseline].astype(np.int64))
    labels = label(ActivityRule(), timelines, landmarks)
    is_followed = labels.days >= int(HORIZON_DAYS)
    outcomes = np.full(len(baselines), np.nan)
    outcomes[has_baseline] = np.select(
        [labels.event & (labels.days <= HORIZON_DAYS), is_followed], [1, 0], np.nan
    )
    return outcomes


def enrol(chunks: Iterable[Timelines]) -> Participants:
    participants = Participants("tayyab2023", chunks, _describe)
    participants.keep("With a course of CIS at the first visit", participants.rows["began_as_cis"])
    participants.keep(
        f"With the eight nuclei and lesion volume on a scan within {SCAN_MARGIN_DAYS} days of it",
        participants.rows["baseline"].notna(),
    )
    participants.keep("Still CIS on the day of that scan", participants.rows["course_is_cis"] == 1)
    active = participants.rows["active"]
    participants.require(
        LEAST_PER_CLASS,
        {"with activity in two years": active == 1, "known to stay stable": active == 0},
    )
    return participants


def _describe(timelines: Timelines) -> pd.DataFrame:
    baselines = baseline_days(timelines)
    first_visits = timelines["visit"].dates().first(ends_of_history(timelines))
    return features_on(timelines, baselines, [*FEATURES, "course_is_cis"]).assign(
        began_as_cis=features_on(timelines, first_visits, ["course_is_cis"])["course_is_cis"] == 1,
        baseline=baselines,
        active=activity_in_two_years(timelines, baselines),
    )
