"""Stratified cross-validation, and what it yields for each model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold

from ranvier.clinical.series import Flags, Floats
from ranvier.studies.classification import Confusion
from ranvier.studies.law2019.cohort import FEATURES
from ranvier.studies.law2019.learners import shares
from ranvier.studies.protocol import Options

Threshold = Callable[[Flags, Floats], float]
"""From the training patients' outcomes and risks to the least risk that is flagged."""


class Fold(NamedTuple):
    training: NDArray[np.intp]
    held_out: NDArray[np.intp]


@dataclass(frozen=True)
class Validated:
    """Each patient's risk and flag come from the fold that held them out."""

    outcomes: Flags
    folds: Sequence[Fold]
    risks: Floats
    flagged: Flags

    def by_fold(self) -> dict[str, Floats]:
        held_out = [fold.held_out for fold in self.folds]
        aucs = [roc_auc_score(self.outcomes[rows], self.risks[rows]) for rows in held_out]
        tables = [Confusion.of(self.outcomes[rows], self.flagged[rows]) for rows in held_out]
        return {
            "AUC": np.array(aucs),
            "Sensitivity": np.array([table.sensitivity for table in tables]),
            "Specificity": np.array([table.specificity for table in tables]),
            "PPV": np.array([table.ppv for table in tables]),
            "NPV": np.array([table.npv for table in tables]),
        }


@dataclass(frozen=True)
class ValidatedLearner(Validated):
    training_risks: Floats
    """The risks of each fold's own training patients, one fold after another."""
    predictor_shares: Floats
    """A row for each fold, and a column for each of the nine predictors."""

    @property
    def training_outcomes(self) -> Flags:
        return np.concatenate([self.outcomes[fold.training] for fold in self.folds])


def stratified_folds(outcomes: Flags, options: Options) -> list[Fold]:
    splitter = StratifiedKFold(5 if options.quick else 10, shuffle=True, random_state=options.seed)
    return [Fold(*rows) for rows in splitter.split(outcomes, outcomes)]


def hull_threshold(outcomes: Flags, risks: Floats) -> float:
    """The corner of the ROC convex hull at which sensitivity plus specificity is highest."""
    false_positives, true_positives, thresholds = roc_curve(outcomes, risks)
    return float(thresholds[np.argmax(true_positives - false_positives)])


def even_odds(outcomes: Flags, risks: Floats) -> float:
    return 0.5


def cross_validate(
    learners: Sequence[Pipeline],
    table: pd.DataFrame,
    outcomes: Flags,
    folds: Sequence[Fold],
    threshold: Threshold,
) -> ValidatedLearner:
    """`learners` has one for each fold, so that folds may differ in their settings."""
    X = table.to_numpy()
    risks, flagged = np.empty(len(X)), np.empty(len(X), np.bool_)
    training_risks, feature_shares = [], []
    for learner, (training, held_out) in zip(learners, folds, strict=True):
        fitted = clone(learner).fit(X[training], outcomes[training])
        everyone = fitted.predict_proba(X)[:, 1]
        risks[held_out] = everyone[held_out]
        flagged[held_out] = everyone[held_out] >= threshold(outcomes[training], everyone[training])
        training_risks.append(everyone[training])
        feature_shares.append(shares(fitted))

    # The flags of a categorical EDSS add up to one predictor.
    predictors = ["edss" if name.startswith("edss_is_") else name for name in table.columns]
    predictor_shares = np.array(feature_shares) @ np.equal.outer(predictors, FEATURES)
    return ValidatedLearner(
        outcomes, folds, risks, flagged, np.concatenate(training_risks), predictor_shares
    )
