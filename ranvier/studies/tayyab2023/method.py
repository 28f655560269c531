"""Three ways to train a forest when some outcomes are unknown (NaN), under nested validation."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.probabilistic_forest import ProbabilisticForest
from ranvier.studies.protocol import Options, Progress

FOLDS = 7
UNKNOWN_LABEL_PROBABILITY = 0.5

# The paper names what it tuned, but not the values that it tried.
_GRID = {"n_estimators": [25, 100], "max_features": [2, 5]}
_QUICK_GRID = {"n_estimators": [15], "max_features": [3]}
_NODE_SIZES = ({"min_samples_split": [2], "min_samples_leaf": [1]},
               {"min_samples_split": [10], "min_samples_leaf": [3]})  # fmt: skip


class Forest(StrEnum):
    EXCLUDING = "Forest without the unknown outcomes"
    NAIVE = "Forest that calls them stable"
    PROBABILISTIC = "Probabilistic forest"


class Tested(NamedTuple):
    """One forest on one outer fold."""

    forest: Forest
    outcomes: Flags
    risks: Floats
    importances: Floats
    settings: dict[str, int]


def folds(outcomes: Floats, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Training and test rows, stratified as active, stable or unknown. No unknown one is tested.

    They are dealt like cards, since scikit-learn objects to a stratum smaller than the folds.
    """
    shuffled = np.random.default_rng(seed).permutation(len(outcomes))
    fold_of = np.empty(len(outcomes), np.int64)
    fold_of[shuffled[outcomes[shuffled].argsort(kind="stable")]] = np.arange(len(outcomes)) % count
    is_known = ~np.isnan(outcomes)
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero((fold_of == fold) & is_known))
        for fold in range(count)
    ]


def fit_forest(forest: Forest, X: Floats, outcomes: Floats, options: Options) -> GridSearchCV:
    """The forest with the settings that gave the best AUC on inner folds, refitted to all rows."""
    if forest is Forest.EXCLUDING:
        X, outcomes = X[~np.isnan(outcomes)], outcomes[~np.isnan(outcomes)]
    grid = _QUICK_GRID if options.quick else _GRID
    if forest is Forest.PROBABILISTIC:
        learner, grids = ProbabilisticForest, [grid]
        doubt = {"y_probability": np.where(np.isnan(outcomes), UNKNOWN_LABEL_PROBABILITY, 1)}
    else:
        learner, grids, doubt = RandomForestClassifier, [grid | each for each in _NODE_SIZES], {}
    search = GridSearchCV(
        learner(class_weight="balanced", random_state=options.seed),
        grids,
        scoring="roc_auc",
        cv=folds(outcomes, 2 if options.quick else FOLDS, options.seed),
        error_score="raise",
    )
    return search.fit(X, outcomes == 1, **doubt)


def cross_validate(
    X: Floats, outcomes: Floats, options: Options, progress: Progress
) -> Iterator[Tested]:
    for done, (train, test) in enumerate(folds(outcomes, FOLDS, options.seed), start=1):
        for forest in Forest:
            search = fit_forest(forest, X[train], outcomes[train], options)
            yield Tested(
                forest,
                outcomes[test] == 1,
                search.predict_proba(X[test])[:, 1],
                search.best_estimator_.feature_importances_,
                search.best_params_,
            )
        progress.move_to(done, FOLDS)
