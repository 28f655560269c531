"""The learners: fitted by scikit-learn, exported to a `Score`, and checked against the original.

Each is a Poisson regression with one row for each landmark. The exposure is the number of events
that an average patient would have had over that follow-up, so the fit is a log relative hazard.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor

from ranvier.clinical.series import Floats
from ranvier.models.scores import FORKS, TREE_DEPTH, Score, Trees
from ranvier.models.survival import Survival
from ranvier.models.terms import fit_terms
from ranvier.schemas.errors import RanvierError


class Learner(NamedTuple):
    """The penalty is a normal prior on each log hazard ratio per unit, with the SD given."""

    name: str
    core_sd: float
    other_sd: float
    trees: int = 0
    fewest_patients_with_event: int = 0


SMALL = Learner("small penalised", core_sd=0.2, other_sd=0)
WIDE = Learner("wide penalised", core_sd=0.2, other_sd=0.07)
BOOSTING = WIDE._replace(name="boosting", trees=60, fewest_patients_with_event=500)
LEARNERS = (SMALL, WIDE, BOOSTING)  # simplest first

_BINS = 32
_ROWS_CHECKED = 500


class Design:
    """One training set made ready, which all the learners share."""

    def __init__(
        self,
        X: Floats,
        features: Sequence[str],
        core: Sequence[str],
        follow_up: Survival,
        expected: Floats,
    ) -> None:
        self._follow_up, self._expected = follow_up, expected
        self._terms, self._scales = fit_terms(X, features, follow_up)
        self._values = self._terms.values(X)
        is_value = self._terms.low < self._terms.high
        self._is_core = np.isin(features, core)[self._terms.columns] & is_value
        self._checked = slice(None, None, 1 + len(X) // _ROWS_CHECKED)
        self._X_checked = X[self._checked]
        self._linear: dict[tuple[float, float], tuple[Score, Floats]] = {}

    def fit(self, learner: Learner) -> Score:
        prior = learner.core_sd, learner.other_sd
        if prior not in self._linear:
            self._linear[prior] = self._penalised(*prior)
        score, fitted = self._linear[prior]
        if learner.trees and len(score.terms):
            score, fitted = self._boosted(score, fitted, learner.trees)
        if not np.allclose(score.of(self._X_checked), fitted[self._checked], rtol=0, atol=1e-8):
            raise RanvierError(
                f"the exported {learner.name} model differs from scikit-learn's own "
                "(install the pinned version of scikit-learn)"
            )
        mean, tail = float(fitted.mean()), self._follow_up.one_patients_share
        lowest, highest = (np.quantile(fitted, [tail, 1 - tail]) - mean).tolist()
        return replace(score, centre=score.centre + mean, lowest=lowest, highest=highest)

    def _penalised(self, core_sd: float, other_sd: float) -> tuple[Score, Floats]:
        stretch = np.where(self._is_core, core_sd, other_sd) / self._scales
        used = stretch > 0
        if not used.any() or not self._follow_up.event.any():
            return Score.flat(), np.zeros(len(self._values))
        scaled = self._values.compress(used, axis=1)
        means = scaled.mean(axis=0)
        scaled -= means
        scaled *= stretch[used]
        # The loss is a mean over events, and they count as patients and not as landmarks.
        alpha = 1 / self._follow_up.patients_with_event
        regression = PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-3)
        regression.fit(scaled, self._follow_up.event / self._expected, self._expected)
        weights = regression.coef_ * stretch[used]
        centre = float(weights @ means - regression.intercept_)
        score = Score(self._terms.where(used), weights, Trees.blank(0), centre)
        return score, np.log(regression.predict(scaled))

    def _boosted(self, linear: Score, offsets: Floats, trees: int) -> tuple[Score, Floats]:
        """Trees learn only what the penalised model missed, so a few dozen are enough."""
        # scikit-learn's own binning takes longer than its boosting when rows are weighted.
        by_term = np.ascontiguousarray(self._values.T)
        edges = np.sort(by_term)[:, np.arange(_BINS) * len(offsets) // _BINS]
        bins = np.array([*map(np.searchsorted, edges, by_term)], np.float64).T
        expected = self._expected * np.exp(offsets)
        boosting = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=0.2,
            max_iter=trees,
            max_depth=TREE_DEPTH,
            min_samples_leaf=200,
            l2_regularization=300,
            max_features=0.3,
            early_stopping=False,
            random_state=0,
        ).fit(bins, self._follow_up.event / expected, sample_weight=expected)

        exported = Trees.blank(trees)
        for row, (tree,) in enumerate(boosting._predictors):
            _export(tree.nodes, 0, edges, exported, row, 0)
        centre = linear.centre - boosting._baseline_prediction.item()
        score = replace(linear, trees=exported, centre=centre)
        return score, offsets + np.log(boosting.predict(bins))


def _export(nodes: NDArray[Any], index: int, edges: Floats, into: Trees, row: int, at: int) -> None:
    """Copy a subtree. An early leaf is repeated down both sides, to make the tree complete."""
    node = nodes[index]
    if at >= FORKS:
        into.leaves[row, at - FORKS] = node["value"]
        return
    left = right = index
    if not node["is_leaf"]:
        left, right, term = node["left"], node["right"], node["feature_idx"]
        into.terms[row, at] = term
        into.thresholds[row, at] = edges[term, int(node["num_threshold"])]
    _export(nodes, left, edges, into, row, 2 * at + 1)
    _export(nodes, right, edges, into, row, 2 * at + 2)
