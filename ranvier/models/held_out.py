"""Risks for landmarks that a fit never saw, from the model and from its two comparators."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.cohort import Cohort
from ranvier.models.evaluation import Performance
from ranvier.models.fitting import Sample, fit_incidence
from ranvier.models.learners import LEARNERS, WIDE
from ranvier.models.metrics import Horizon
from ranvier.models.recipes import DEFAULT_RECIPE, EDSS_HISTORY
from ranvier.models.survival import Survival

MODEL, EDSS_ALONE, BASE_RATE = "Model", "EDSS history", "Base rate"


class Fold(NamedTuple):
    """An outcome's sample as one fit may see it, with the landmarks to learn from and to judge."""

    sample: Sample
    seen: Flags
    held_out: Flags


@dataclass(frozen=True)
class Predictions:
    """Each predictor's risks at one horizon. The first is the one on trial."""

    horizon: Horizon
    folds: Ints
    risks: dict[str, Floats]

    @property
    def model_risks(self) -> Floats:
        return next(iter(self.risks.values()))

    def performance(self, predictor: str) -> Performance:
        return self.horizon.performance(self.risks[predictor], self.folds)

    def where(self, keep: Flags) -> "Predictions":
        risks = {name: each[keep] for name, each in self.risks.items()}
        return Predictions(self.horizon.where(keep), self.folds[keep], risks)


@dataclass(frozen=True)
class HeldOut:
    """`rows` are positions in the cohort, and `learners` are those that the folds chose."""

    rows: Ints
    follow_up: Survival
    folds: Ints
    horizons_years: Sequence[int]
    risks: dict[str, Floats]
    learners: list[str]

    def at(self, years: int) -> Predictions:
        column = self.horizons_years.index(years)
        risks = {name: each[:, column] for name, each in self.risks.items()}
        return Predictions(Horizon(self.follow_up, years), self.folds, risks)


def predict_held_out(
    folds: Iterable[Fold], cohort: Cohort, outcome: str, step: Callable[[], None]
) -> HeldOut:
    """Repeat the whole fitting procedure for each fold. Landmarks in no fold are left out."""
    followed = cohort.follow_up[outcome].years > 0
    edss_history = cohort.table(followed, EDSS_HISTORY)
    fold_of = np.full(len(edss_history), -1)
    rows, risks, learners = [], [], []
    for number, fold in enumerate(folds):
        fold_risks, learner = _predict(fold, edss_history)
        fold_of[fold.held_out] = number
        rows.append(np.flatnonzero(fold.held_out))
        risks.append(fold_risks)
        learners.append(learner)
        step()
    judged = fold_of >= 0
    in_order = np.concatenate(risks, axis=1)[:, np.concatenate(rows).argsort()]
    return HeldOut(
        np.flatnonzero(followed)[judged],
        cohort.follow_up[outcome].where(followed).where(judged),
        fold_of[judged],
        fold.sample.horizons_years,
        dict(zip((MODEL, EDSS_ALONE, BASE_RATE), in_order, strict=True)),
        learners,
    )


def _predict(fold: Fold, edss_history: Floats) -> tuple[Floats, str]:
    sample, horizons = fold.sample, fold.sample.horizons_years
    edss_alone = replace(
        sample, X=edss_history, features=EDSS_HISTORY, core_features=DEFAULT_RECIPE.core_features
    )
    seen = sample.where(fold.seen)
    incidence, learner = fit_incidence(seen, LEARNERS)
    comparator, _ = fit_incidence(edss_alone.where(fold.seen), [WIDE])
    risks = np.broadcast_arrays(
        incidence.risks(sample.X[fold.held_out], horizons),
        comparator.risks(edss_history[fold.held_out], horizons),
        [Horizon(seen.follow_up, years).observed_risk for years in horizons],
    )
    return np.stack(risks), learner.name
