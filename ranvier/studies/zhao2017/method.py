"""Logistic regression and SVMs, alone or as ten under-sampled learners that vote."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import BaseEstimator
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

from ranvier.clinical.series import Flags, Floats
from ranvier.studies.classification import Confusion
from ranvier.studies.protocol import Options

FOLDS = VOTERS = 10
QUICK_FOLDS = QUICK_VOTERS = 3
MISS_COSTS = (1.0, 1.5, 2.0, 2.5, 3.0)


class Family(StrEnum):
    LOGISTIC = "Logistic regression"
    LINEAR_SVM = "Linear SVM"
    RADIAL_SVM = "Radial SVM"


class Learner(NamedTuple):
    family: Family
    bagged: bool
    miss_cost: float = 1.0
    """What missing a worsening costs, where a false alarm costs 1."""

    def __str__(self) -> str:
        return f"{self.family}, bagged" if self.bagged else str(self.family)


BAGGED_SVM = Learner(Family.LINEAR_SVM, bagged=True)
LEARNERS = (
    *(Learner(family, bagged) for family in Family for bagged in (False, True)),
    *(BAGGED_SVM._replace(miss_cost=cost) for cost in MISS_COSTS[1:]),
)


class Validated(NamedTuple):
    confusion: Confusion
    """Over all the folds together, as in the paper."""
    auc: float
    """The mean over the folds. The paper gives none."""
    weights: Floats
    """By fold and predictor. A radial SVM has no folds here."""


def preparation() -> Pipeline:
    """Means for what is still missing, and ranges scaled to 1, as Weka's SVM does."""
    # Centring leaves the SVM's problem the same, and its solver converges sooner.
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), MinMaxScaler(), StandardScaler(with_std=False)
    )


def classifier(learner: Learner, seed: int, voters: int = VOTERS) -> BaseEstimator:
    """A voter trains on all of the smaller class and as many of the other. A tie says stable."""
    if not learner.bagged:
        return _single(learner, seed)
    samplers = (RandomUnderSampler(random_state=seed + i) for i in range(voters))
    bag = [make_resampling_pipeline(sampler, _single(learner, seed)) for sampler in samplers]
    return VotingClassifier([(str(i), voter) for i, voter in enumerate(bag)])


def validate(
    X: Floats, outcomes: Flags, learners: Sequence[Learner], options: Options
) -> dict[Learner, Validated]:
    count, voters = (QUICK_FOLDS, QUICK_VOTERS) if options.quick else (FOLDS, VOTERS)
    folds = []
    for train, test in StratifiedKFold(count, shuffle=True, random_state=options.seed).split(
        X, outcomes
    ):
        prepare = preparation()
        folds.append((train, prepare.fit_transform(X[train]), test, prepare.transform(X[test])))

    results = {}
    for learner in learners:
        predicted, aucs, weights = np.empty_like(outcomes), [], []
        for train, X_train, test, X_test in folds:
            model = classifier(learner, options.seed, voters).fit(X_train, outcomes[train])
            parts = [voter[-1] for voter in model.estimators_] if learner.bagged else [model]
            margins = np.array([part.decision_function(X_test) for part in parts])
            predicted[test] = (margins > 0).mean(axis=0) > 0.5
            aucs.append(roc_auc_score(outcomes[test], margins.mean(axis=0)))
            if learner.family is not Family.RADIAL_SVM:
                weights.append(np.mean([part.coef_[0] for part in parts], axis=0))
        confusion = Confusion.of(outcomes, predicted)
        results[learner] = Validated(confusion, float(np.mean(aucs)), np.array(weights))
    return results


def _single(learner: Learner, seed: int) -> BaseEstimator:
    costs = {0: 1, 1: learner.miss_cost}
    match learner.family:
        case Family.LOGISTIC:
            # A change is the difference of two other columns, so a fit needs some penalty.
            return LogisticRegression(C=100, solver="newton-cholesky", class_weight=costs)
        case Family.LINEAR_SVM:
            # 0.1 is liblinear's own tolerance for this solver.
            return LinearSVC(
                loss="hinge", tol=0.1, max_iter=100_000, class_weight=costs, random_state=seed
            )
        case Family.RADIAL_SVM:
            return SVC(class_weight=costs)
