"""A training set: features and follow-up at landmarks, gathered in bounded memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ranvier.clinical.features import CNN_SCORE, compute_features
from ranvier.clinical.outcomes import label, why_no_risk
from ranvier.clinical.series import LAST_DAY, Flags, Floats, Ints, days_of, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.models.census import Census
from ranvier.models.recipes import EDSS_HISTORY, Outcome, Recipe
from ranvier.models.scans import LatestScans, Scans
from ranvier.models.survival import Survival
from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.rules import ActivityRule, Rule, SpmsRule

MOST_LANDMARKS = 100_000
LESION_VOLUME = "lesion_volume_mm3"
_TRAITS = ("sex", "age_years", "course", "edss")


@dataclass(frozen=True)
class Cohort:
    """`X` has a column for each of `features`, and a row for each landmark drawn.

    An outcome's follow-up is 0 years at the landmarks where it has no label. `scans` is None
    unless the recipe has a CNN and some landmark has a scan for it.

    The last three fields describe the cohort for its report. `traits` has each landmark's `day`,
    `site`, `sex`, `age_years`, `course` and `edss`, and `reasons` has its `why_no_risk`.
    """

    features: list[str]
    X: Floats
    follow_up: dict[str, Survival]
    landmarks_offered: int
    median_visit_gap_days: int | None
    scans: LatestScans | None = None
    traits: dict[str, Floats] = field(default_factory=dict)
    reasons: dict[str, Ints] = field(default_factory=dict)
    census: Census = field(default_factory=Census)

    def ranges(self, features: Sequence[str]) -> dict[str, tuple[float, float]]:
        extremes = zip(
            np.fmin.reduce(self.X).tolist(), np.fmax.reduce(self.X).tolist(), strict=True
        )
        return {
            name: (lowest, highest)
            for name, (lowest, highest) in zip(self.features, extremes, strict=True)
            if name in features and not np.isnan(lowest)
        }

    def table(self, rows: Flags, features: Sequence[str]) -> Floats:
        columns = np.array([self.features.index(name) for name in features])
        table: Floats = self.X[np.ix_(rows, columns)]
        return table


class _Rows(NamedTuple):
    tickets: Floats
    patients: Ints
    landmark_days: Ints
    X: Floats
    traits: Floats
    sites: Floats
    reasons: Ints  # this and the rest have a column for each outcome
    days: Floats
    event: Flags
    died: Flags


def gather(
    recipe: Recipe,
    timelines: Iterable[Timelines],
    scans: Scans | None = None,
    most_landmarks: int = MOST_LANDMARKS,
) -> Cohort:
    """The recipe's features and labels, and the EDSS history that a model is compared with.

    Beyond `most_landmarks`, each landmark draws a seeded ticket and the lowest are kept. All have
    the same chance, whatever follows them and however the patients are chunked. A cap for each
    patient would instead favour those who left early.
    """
    features, outcomes = [*recipe.features, *EDSS_HISTORY], recipe.outcomes
    if recipe.cnn == "none" or CNN_SCORE not in features:
        scans = None
    if scans:
        features, outcomes = (
            [*features, LESION_VOLUME],
            outcomes | {"worsening": recipe.cnn_outcome},
        )
    features = list(dict.fromkeys(features))
    ids: list[str] = []
    lottery = np.random.default_rng(0)
    parts: list[_Rows] = []
    census = Census()
    offered = 0
    highest_ticket = 1.0
    for chunk in timelines:
        tickets = lottery.random(len(chunk.landmarks))
        drawn = tickets <= highest_ticket
        if drawn.any():
            at = chunk.landmarks[drawn]
            X = compute_features(chunk, at, features)
            patients, labels = len(ids) + patients_of(at), _labels(outcomes, chunk, at)
            background = _background(outcomes, chunk, at)
            parts.append(_Rows(tickets[drawn], patients, days_of(at), X, *background, *labels))
        if sum(len(part.tickets) for part in parts) > 1.25 * most_landmarks:
            parts = [_lowest_tickets(parts, most_landmarks)]
            highest_ticket = parts[0].tickets.max()
        census.add(chunk)
        ids += chunk.patients
        offered += len(tickets)
    if not parts:
        raise RanvierError("there is no visit, relapse or scan to learn from (ingest some first)")

    rows = _lowest_tickets(parts, most_landmarks)
    follow_up = {
        name: Survival(
            rows.patients, rows.days[:, i] / DAYS_PER_YEAR, rows.event[:, i], rows.died[:, i]
        )
        for i, name in enumerate(outcomes)
    }
    traits = dict(zip(_TRAITS, rows.traits.T, strict=True))
    return Cohort(
        features,
        rows.X,
        follow_up,
        offered,
        census.visit_gap_days(0.5),
        _latest(scans, ids, rows),
        traits | {"day": rows.landmark_days.astype(np.float64), "site": rows.sites},
        dict(zip(outcomes, rows.reasons.T, strict=True)),
        census,
    )


def _background(
    outcomes: Mapping[str, Outcome], chunk: Timelines, landmarks: Ints
) -> tuple[Floats, Floats, Ints]:
    """A patient has one site, their latest, so that leaving a site out leaves them out whole."""
    reasons = [why_no_risk(outcome.rule, chunk, landmarks) for outcome in outcomes.values()]
    traits = compute_features(chunk, landmarks, _TRAITS)
    return traits, chunk["site"].final(landmarks), np.column_stack(reasons)


def _latest(scans: Scans | None, ids: list[str], rows: _Rows) -> LatestScans | None:
    if scans is None:
        return None
    patients = [ids[position] for position in rows.patients.tolist()]
    latest = LatestScans.of(scans, zip(patients, rows.landmark_days.tolist(), strict=True))
    return latest if latest.keys else None


def _labels(
    outcomes: Mapping[str, Outcome], chunk: Timelines, landmarks: Ints
) -> tuple[Floats, Flags, Flags]:
    columns = []
    for outcome in outcomes.values():
        found = label(outcome.rule, chunk, landmarks)
        censored = ~found.event & ~found.died
        days = found.days + censored * _quiet_days(outcome.rule, chunk, landmarks)
        columns.append((np.where(found.labelled, days, 0.0), found.event, found.died))
    days, event, died = (np.column_stack(each) for each in zip(*columns, strict=True))
    return days, event, died


def _quiet_days(rule: Rule, chunk: Timelines, landmarks: Ints) -> Floats:
    """How long a record stayed open after its last contact: on average, half the patient's gap.

    An event in that time would have been recorded and counted, so the time without one must count
    too. On simulated follow-up of one to four years, leaving it out raised the two-year risk of
    activity by a tenth and of SPMS by more than half. Rules that need confirmation are censored
    before the last visit instead, and get nothing.
    """
    is_recorded_spms = isinstance(rule, SpmsRule) and rule.definition == "recorded"
    if not (is_recorded_spms or isinstance(rule, ActivityRule)):
        return np.zeros(len(landmarks))
    visits, ends = chunk["visit"].dates(), landmarks | LAST_DAY
    gaps = visits.count_until(ends) - visits.count_until(landmarks & ~LAST_DAY) - 1
    mean_gap = np.nan_to_num(visits.latest(ends) - visits.first(ends)) / np.maximum(gaps, 1)
    return np.minimum(mean_gap / 2, DAYS_PER_YEAR)


def _lowest_tickets(parts: list[_Rows], count: int) -> _Rows:
    rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    kept = np.sort(rows.tickets.argsort()[:count])
    return _Rows._make(column[kept] for column in rows)
