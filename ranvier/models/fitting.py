"""The whole procedure for one outcome: choose a learner, calibrate it, and add competing death."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ranvier.clinical.series import Flags, Floats
from ranvier.models.calibration import Periods
from ranvier.models.incidence import Hazard, Incidence
from ranvier.models.learners import SMALL, Design, Learner
from ranvier.models.scores import Score
from ranvier.models.survival import Survival, period_edges

_FEWEST_DEATHS = 20
_DEATH_FEATURES = ("age_years", "edss")
_INNER_FOLDS = 3


@dataclass(frozen=True)
class Sample:
    """Landmarks with follow-up for one outcome, censored at the last of its horizons."""

    X: Floats
    features: Sequence[str]
    core_features: Sequence[str]
    follow_up: Survival
    horizons_years: Sequence[int]

    def where(self, keep: Flags) -> "Sample":
        X, follow_up = self.X[keep], self.follow_up.where(keep)
        return Sample(X, self.features, self.core_features, follow_up, self.horizons_years)

    def with_feature(self, name: str, values: Floats) -> "Sample":
        X = self.X.copy()
        X[:, self.features.index(name)] = values
        return replace(self, X=X)

    def periods(self) -> Periods:
        return Periods(self.follow_up, self.horizons_years)

    def design(self) -> Design:
        expected = self.periods().expected_events()
        return Design(self.X, self.features, self.core_features, self.follow_up, expected)


def fit_incidence(sample: Sample, learners: Sequence[Learner]) -> tuple[Incidence, Learner]:
    """The risks of the best of the learners, which are listed simplest first."""
    events = sample.follow_up.patients_with_event
    hazard, learner = _fit_hazard(
        sample, [each for each in learners if events >= each.fewest_patients_with_event]
    )
    return Incidence(period_edges(sample.horizons_years), hazard, _death_hazard(sample)), learner


def _fit_hazard(sample: Sample, learners: Sequence[Learner]) -> tuple[Hazard, Learner]:
    """Both the choice and the calibration rest on scores of patients whom the fit did not see."""
    unseen = np.empty((len(learners), len(sample.X)))
    for held_out in sample.follow_up.held_out_folds(_INNER_FOLDS):
        design, X = sample.where(~held_out).design(), sample.X[held_out]
        unseen[:, held_out] = [design.fit(learner).of(X) for learner in learners]

    periods = sample.periods()
    calibrations = [periods.calibrate(scores) for scores in unseen]
    best = simplest_near_best([*map(periods.log_likelihoods, unseen, calibrations)])
    score = sample.design().fit(learners[best])
    return Hazard(score, *calibrations[best]), learners[best]


def simplest_near_best(log_likelihoods: Sequence[Floats]) -> int:
    """The first learner within one standard error of the best, comparing patient by patient."""
    best = max(log_likelihoods, key=np.sum)
    gains = (best - each for each in log_likelihoods)
    return next(i for i, gain in enumerate(gains) if gain.sum() <= gain.std() * len(gain) ** 0.5)


def _death_hazard(sample: Sample) -> Hazard:
    deaths = sample.follow_up.of_death()
    if deaths.patients_with_event >= _FEWEST_DEATHS:
        by_age = Sample(sample.X, sample.features, _DEATH_FEATURES, deaths, sample.horizons_years)
        return _fit_hazard(by_age, [SMALL._replace(core_sd=1)])[0]
    periods = len(period_edges(sample.horizons_years)) - 1
    rate = deaths.event.sum() / deaths.years.sum()
    return Hazard(Score.flat(), np.full(periods, rate), np.zeros(periods))
