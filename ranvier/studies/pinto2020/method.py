"""Balanced splits, three stages of feature selection, and four classifiers."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, SelectorMixin, r_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier, lasso_path
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import validate_data

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.studies.protocol import Options
from ranvier.studies.score_frames import aucs_of, scores_of

REPEATS = ROTATIONS = 10
TRAINING_SHARE = 0.7
SAMPLES_PER_FEATURE = 5
SVM = "Linear SVM"


class Validated(NamedTuple):
    scores: pd.DataFrame
    """One row for each split and classifier."""
    chosen: Floats
    """By split and feature: its correlation with the outcome if it was selected, else NaN."""

    def mean(self, score: str, classifier: str) -> float:
        return float(self.scores.groupby("Classifier")[score].mean()[classifier])


class LassoSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Lowers LASSO's penalty in 100 steps, until it would keep over one feature per five samples.

    The columns must be centred. If even the first step keeps too many, the best correlated stays.
    """

    def fit(self, X: Floats, y: Flags) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, order="F")
        covariances = np.abs(X.T @ (y - y.mean())) / len(y)
        self.support_ = np.arange(X.shape[1]) == covariances.argmax()
        for kept in _lasso_supports(X, y - y.mean(), covariances.max()):
            if kept.sum() > len(y) // SAMPLES_PER_FEATURE:
                break
            if kept.any():
                self.support_ = kept
        return self

    def _get_support_mask(self) -> Flags:
        return np.asarray(self.support_)


def preparation() -> Pipeline:
    """Everything before the classifier. It is fitted to the training patients alone."""
    return make_pipeline(
        SimpleImputer(keep_empty_features=True),
        StandardScaler(),
        SelectKBest(_pearson_strength, k=100),
        SelectKBest(_auc_strength, k=50),
        LassoSelector(),
    )


def classifiers(seed: int) -> dict[str, BaseEstimator]:
    """With the defaults of MATLAB, which the paper used."""
    return {
        "3-NN": KNeighborsClassifier(3),
        "Decision tree": DecisionTreeClassifier(min_samples_split=10, random_state=seed),
        # Least squares on the labels, cut halfway. The trace of ridge allows repeated columns.
        "Linear regression": RidgeClassifier(alpha=1e-6),
        SVM: SVC(kernel="linear"),
    }


def balanced_splits(outcomes: Flags, options: Options) -> Iterator[tuple[Ints, Ints]]:
    """70% of the smaller class and as many of the other to train on, and everyone else to test.

    Each repeat shuffles both classes, and its splits start at even steps through that order.
    """
    rng = np.random.default_rng(options.seed)
    classes = [np.flatnonzero(outcomes), np.flatnonzero(~outcomes)]
    size = round(TRAINING_SHARE * min(map(len, classes)))
    repeats, rotations = (1, 3) if options.quick else (REPEATS, ROTATIONS)
    for _ in range(repeats):
        orders = [rng.permutation(members) for members in classes]
        for turn in range(rotations):
            turned = [np.roll(order, -(turn * len(order) // rotations)) for order in orders]
            # Shuffled, so that 3-NN does not settle every tie of distance for the same class.
            train = rng.permutation(np.concatenate([order[:size] for order in turned]))
            yield train, np.concatenate([order[size:] for order in turned])


def validate(X: Floats, outcomes: Flags, options: Options) -> Validated:
    scores, chosen = [], []
    for train, test in balanced_splits(outcomes, options):
        prepare = preparation()
        X_train = prepare.fit_transform(X[train], outcomes[train])
        X_test = prepare.transform(X[test])
        for name, classifier in classifiers(options.seed).items():
            margins = _margins(classifier.fit(X_train, outcomes[train]), X_test)
            scores.append({"Classifier": name, **scores_of(outcomes[test], margins > 0, margins)})
        chosen.append(np.full(X.shape[1], np.nan))
        chosen[-1][_selected(prepare)] = r_regression(X_train, outcomes[train])
    return Validated(pd.DataFrame(scores), np.array(chosen))


def _margins(classifier: BaseEstimator, X: Floats) -> Floats:
    """Positive where the classifier predicts the outcome."""
    if isinstance(classifier, RidgeClassifier | SVC):
        return np.asarray(classifier.decision_function(X))
    return np.asarray(classifier.predict_proba(X)[:, 1] - 0.5)


def _selected(prepare: Pipeline) -> Ints:
    by_pearson, by_auc, by_lasso = (step.get_support() for _, step in prepare.steps[-3:])
    return np.asarray(np.flatnonzero(by_pearson)[by_auc][by_lasso], np.int64)


def _pearson_strength(z_scores: Floats, y: Flags) -> Floats:
    return np.asarray(np.abs(z_scores.T @ (y - y.mean())) / (len(y) * y.std()))


def _auc_strength(X: Floats, y: Flags) -> Floats:
    return np.abs(aucs_of(y, X) - 0.5)


def _lasso_supports(X: Floats, y: Floats, largest_penalty: float) -> Iterator[Flags]:
    """The columns kept at each penalty, a stretch at a time: the slow end is seldom needed."""
    for penalties in np.split(largest_penalty * np.geomspace(1, 0.01, 100), 5):
        with warnings.catch_warnings():
            # Near-copies of a column converge slowly, but only which columns enter matters here.
            warnings.simplefilter("ignore", ConvergenceWarning)
            _, coefficients, _ = lasso_path(
                X, y, alphas=penalties, precompute=False, check_input=False
            )
        yield from np.abs(coefficients.T) > 1e-8
