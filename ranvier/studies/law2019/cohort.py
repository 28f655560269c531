"""Who takes part, the nine predictors and the outcome."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ranvier.clinical.confirmation import EDSS_OF_DEATH, Scores, changes_after
from ranvier.clinical.features import compute_features
from ranvier.clinical.series import Flags, Floats, Ints, Series, days_of, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.events import EDSS_SCALE
from ranvier.schemas.rules import WorseningRule
from ranvier.studies.participants import Participants, ends_of_history, features_on
from ranvier.studies.protocol import Options

PREDICTORS = {
    "age_years": "Age",
    "sex_is_female": "Sex (female)",
    "diagnosed_years": "Years since diagnosis",
    "edss": "EDSS",
    "msfc_leg": "25-foot walk (Z)",
    "msfc_arm": "9-hole peg test (Z)",
    "msfc_cognition": "PASAT (Z)",
    "lesion_volume_mm3": "Lesion volume (mm3)",
    "bpf": "Brain parenchymal fraction",
}
FEATURES = list(PREDICTORS)
CATEGORICAL_FEATURES = [
    *(name for name in PREDICTORS if name != "edss"),
    *(f"edss_is_{score:g}" for score in EDSS_SCALE),
]
EDSS_CODINGS = {"number": FEATURES, "category": CATEGORICAL_FEATURES}
_COLUMNS = [*CATEGORICAL_FEATURES, "edss"]

# The trial measured everything at baseline. A clinic spreads its tests over several visits.
RECENT_DAYS = 365
# The trial's visits were planned by month, and no visit falls on its very day.
_VISIT_WINDOW_DAYS = 30
_MONTH_18, _MONTH_24 = 548, 730
_LEAST_FOLLOW_UP_SCORES = 3
_LEAST_PATIENTS = 10

# The paper does not set aside an EDSS that follows a relapse.
_RULE = WorseningRule(relapse_shadow_days=0)


def trial_cdp(timelines: Timelines, baselines: Ints) -> Floats:
    """Confirmed disability progression after each baseline, which must have an EDSS.

    It is 1 for a step that begins by month 18 and is confirmed by month 24, and otherwise 0. For a
    patient who would not have completed the trial it is NaN, whatever came before.
    """
    scores = Scores.under(_RULE, timelines)
    edss, trial_ends = scores.edss, baselines + _MONTH_24 + _VISIT_WINDOW_DAYS
    found = changes_after(_RULE, scores, baselines, first_only=True)
    progressed = np.zeros(len(baselines))
    progressed[found.search] = (
        edss.moments[found.onset] <= baselines[found.search] + _MONTH_18 + _VISIT_WINDOW_DAYS
    ) & (edss.moments[found.confirming] <= trial_ends[found.search])

    followed_days = edss.dates().final(baselines) - days_of(baselines)
    follow_up_scores = edss.count_until(trial_ends) - edss.count_until(baselines)
    completed = (followed_days >= _MONTH_24 - _VISIT_WINDOW_DAYS) & (
        follow_up_scores >= _LEAST_FOLLOW_UP_SCORES
    )
    return np.where(completed, progressed, np.nan)


def entry_criteria(timelines: Timelines, visits: Ints) -> dict[str, Flags]:
    """Whether each visit meets each criterion. None looks beyond the visit's day."""

    def are_recent(*variables: str) -> Flags:
        ages = [timelines[variable].days_since(visits) for variable in variables]
        return np.asarray(np.max(ages, axis=0) <= RECENT_DAYS)

    person = compute_features(timelines, visits, ["age_years", "sex_is_female", "diagnosed_years"])
    return {
        "With an EDSS while the course is SPMS": (timelines["course_is_spms"].latest(visits) == 1)
        & (timelines["edss"].on(visits) < EDSS_OF_DEATH),
        "With a birth date, sex and diagnosis date": ~np.isnan(person).any(axis=1),
        "With a 25-foot walk, 9-hole peg test and PASAT in the year up to such a visit": are_recent(
            "msfc_leg", "msfc_arm", "msfc_cognition"
        ),
        "With lesion volume and brain parenchymal fraction in that year too": are_recent(
            "lesion_volume_mm3", "bpf"
        ),
    }


def enrol(study: str, chunks: Iterable[Timelines]) -> Participants:
    """A patient's baseline is their first visit that meets every criterion."""
    participants = Participants(study, chunks, _describe)
    for criterion in participants.rows.columns.drop([*_COLUMNS, "baseline_day", "progressed"]):
        participants.keep(criterion, participants.rows[criterion])
    participants.keep(
        f"Followed for 24 months, with {_LEAST_FOLLOW_UP_SCORES} or more EDSS scores in them",
        participants.rows["progressed"].notna(),
    )
    return participants


def outcomes_of(participants: Participants, options: Options) -> Flags:
    progressed: Flags = participants.rows["progressed"].to_numpy() == 1
    participants.require(_LEAST_PATIENTS, {"who progress": progressed, "who do not": ~progressed})
    return progressed[options.outcome_order(len(progressed))]


def _describe(timelines: Timelines) -> pd.DataFrame:
    visits, ends = timelines["visit"].moments, ends_of_history(timelines)
    eligible, ever_met = np.ones(len(visits), np.bool_), {}
    for criterion, meets in entry_criteria(timelines, visits).items():
        eligible &= meets
        ever_met[criterion] = np.isin(patients_of(ends), patients_of(visits[eligible]))
    days = Series.marking(visits[eligible]).dates().first(ends)

    baselines = visits[eligible][np.diff(patients_of(visits[eligible]), prepend=-1) > 0]
    progressed = np.full(len(ends), np.nan)
    progressed[patients_of(baselines)] = trial_cdp(timelines, baselines)
    table = features_on(timelines, days, _COLUMNS)
    return table.assign(baseline_day=days, progressed=progressed, **ever_met)
