"""The probabilistic random forest of Reis, Baron and Shahaf 2018, as a scikit-learn classifier."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ranvier.clinical.series import Floats, Ints
from ranvier.models import probabilistic_forest_trees as trees

_TABLE = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}
_COUNT = Interval(Integral, 1, None, closed="left")


class ProbabilisticForest(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A random forest in which each value is a Gaussian and each label a probability.

    A sample goes down both branches of a split with the probability that its value lies on each
    side, or with a half each if the value is NaN. It leaves a branch once its probability of being
    there is under `keep_probability`. Splits minimise Gini impurity over those probabilities. With
    nothing uncertain this is a random forest.

    Each feature offers up to `max_thresholds` splits, at its quantiles, and fitting takes four
    bytes for each value and threshold. `min_samples_leaf` counts expected bootstrap draws, and
    `class_weight` sets how often the bootstrap draws each class.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [_COUNT],
        "max_features": [_COUNT, StrOptions({"sqrt"})],
        "max_depth": [_COUNT, None],
        "min_samples_leaf": [_COUNT],
        "keep_probability": [Interval(Real, 0, 0.5, closed="right")],
        "max_thresholds": [_COUNT],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: int | Literal["sqrt"] = "sqrt",
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        keep_probability: float = 0.05,
        max_thresholds: int = 64,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.keep_probability = keep_probability
        self.max_thresholds = max_thresholds
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, X_sd: ArrayLike = 0, y_probability: ArrayLike = 1
    ) -> Self:
        """`X_sd` is the standard deviation of each value, of each column or of all.

        `y_probability` is the probability that each label is right. The other classes share the
        rest equally.
        """
        self._validate_params()
        values, labels = validate_data(self, X, y, **_TABLE)
        check_classification_targets(labels)
        self.classes_, given = np.unique(labels, return_inverse=True)
        weighted = self._weighted(_label_probabilities(given, y_probability))
        weights = weighted.sum(axis=1)
        mass_per_draw = weighted / np.where(weights > 0, weights, 1)[:, None]

        thresholds = np.array([_thresholds(column, self.max_thresholds) for column in values.T])
        shares = trees.tabulate_shares(values, _checked_sd(X_sd, values), thresholds)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        limits = self._limits()
        self.trees_ = []
        for _ in range(self.n_estimators):
            draws = rng.multinomial(len(values), weights / weights.sum())
            masses = draws[:, None] * mass_per_draw
            self.trees_.append(trees.grow(shares, thresholds, masses, limits, rng))
        return self

    def predict_proba(self, X: ArrayLike, X_sd: ArrayLike = 0) -> Floats:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, **_TABLE)
        sd = _checked_sd(X_sd, values)
        votes = np.zeros((len(values), len(self.classes_)))
        for tree in self.trees_:
            votes += trees.class_probabilities(tree, values, sd, self.keep_probability)
        return votes / len(self.trees_)

    def predict(self, X: ArrayLike, X_sd: ArrayLike = 0) -> NDArray[Any]:
        likeliest = self.predict_proba(X, X_sd).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in Gini impurity, or zeros if no tree split."""
        check_is_fitted(self)
        decreases = np.zeros(self.n_features_in_)
        for tree in self.trees_:
            splits = tree.feature != trees.LEAF
            np.add.at(decreases, tree.feature[splits], tree.gini_decrease[splits])
        return decreases / (float(decreases.sum()) or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _weighted(self, probabilities: Floats) -> Floats:
        """Classes are balanced by their expected sizes, so a doubtful label counts in part."""
        weights: Floats = compute_class_weight(
            self.class_weight,
            classes=self.classes_,
            y=self.classes_,
            sample_weight=probabilities.sum(axis=0),
        )
        return probabilities * weights

    def _limits(self) -> trees.Limits:
        features = self.n_features_in_**0.5 if self.max_features == "sqrt" else self.max_features
        return trees.Limits(
            max_features=int(features),
            max_depth=int(self.max_depth or np.iinfo(np.int64).max),
            min_leaf_mass=float(self.min_samples_leaf),
            keep_probability=float(self.keep_probability),
        )


def _thresholds(column: Floats, count: int) -> Floats:
    """Midpoints between neighbouring values: all of them, or `count` at even quantiles.

    Any places left over hold infinity, which sends every known value left.
    """
    known = np.sort(column[~np.isnan(column)])
    distinct = np.unique(known)
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    if len(midpoints) > count:
        quantiles = known[np.arange(1, count + 1) * len(known) // (count + 1)]
        above = np.minimum(distinct.searchsorted(quantiles), len(midpoints) - 1)
        midpoints = midpoints[np.unique(above)]
    return np.pad(midpoints, (0, count - len(midpoints)), constant_values=np.inf)


def _label_probabilities(given: Ints, y_probability: ArrayLike) -> Floats:
    right = _spread("y_probability", y_probability, given.shape)[:, None]
    if not ((right > 0) & (right <= 1)).all():
        raise ValueError("y_probability must be above 0 and at most 1 for every label")
    classes = np.arange(given.max() + 1)
    return np.where(given[:, None] == classes, right, (1 - right) / max(len(classes) - 1, 1))


def _checked_sd(X_sd: ArrayLike, values: Floats) -> Floats:
    sd = np.where(np.isnan(values), 0, _spread("X_sd", X_sd, values.shape))
    if not (np.isfinite(sd) & (sd >= 0)).all():
        raise ValueError("X_sd must be finite and not negative wherever X has a value")
    return sd


def _spread(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(given, np.float64)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {array.shape}, which does not fit {shape}") from None
