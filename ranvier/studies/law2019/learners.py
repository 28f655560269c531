"""The learners as scikit-learn pipelines, each of which scales and under-samples for itself."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import RobustScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ranvier.clinical.series import Flags, Floats

LR = "Logistic regression"
ENSEMBLE_LR = "Ensemble LR"
SVM = "Linear SVM"
ENSEMBLE_SVM = "Ensemble SVM"
TREE = "Decision tree"
FOREST = "Random forest"
ADABOOST = "AdaBoost"

THESIS_SVMS = 10


class Settings(NamedTuple):
    """What the paper tunes. The defaults are the values that it chose."""

    svm_penalty: float = 0.81
    least_leaf_share: float = 0.05
    lr_members: int = 2
    svm_members: int = 10
    forest_members: int = 2
    adaboost_members: int = 2


_PENALTIES = [step / 100 for step in range(1, 101)]
_LEAF_SHARES = [0.05, 0.10, 0.15]
_SIZES = [2, 5, 10]
_ENSEMBLES = (ENSEMBLE_LR, ENSEMBLE_SVM, FOREST, ADABOOST)


def paper_learners(settings: Settings, seed: int) -> dict[str, Pipeline]:
    svm = _linear_svm(settings.svm_penalty)
    tree = DecisionTreeClassifier(min_samples_leaf=settings.least_leaf_share, random_state=seed)
    forest = BalancedRandomForestClassifier(
        settings.forest_members,
        min_samples_leaf=settings.least_leaf_share,
        max_features=8,
        replacement=False,
        bootstrap=True,
        random_state=seed,
    )
    # Boosting on a new sample each round (RUSBoost) fails outright when its first tree is no
    # better than chance, so AdaBoost keeps one sample, as it does in the thesis.
    adaboost = AdaBoostClassifier(tree, n_estimators=settings.adaboost_members, random_state=seed)
    return {
        LR: _under_sampled(_logistic_regression(), seed),
        ENSEMBLE_LR: _ensemble(_logistic_regression(), settings.lr_members, seed),
        SVM: _under_sampled(svm, seed),
        ENSEMBLE_SVM: _ensemble(svm, settings.svm_members, seed),
        TREE: _under_sampled(tree, seed),
        FOREST: Pipeline([("scale", RobustScaler()), ("learn", forest)]),
        ADABOOST: _under_sampled(adaboost, seed),
    }


def thesis_learners(seed: int, svm_members: int = THESIS_SVMS) -> dict[str, Pipeline]:
    forest = RandomForestClassifier(100, max_features=2, random_state=seed)
    return {
        LR: _under_sampled(_logistic_regression(), seed),
        ENSEMBLE_SVM: _ensemble(_linear_svm(1.0), svm_members, seed),
        FOREST: _under_sampled(forest, seed),
        ADABOOST: _under_sampled(AdaBoostClassifier(n_estimators=50, random_state=seed), seed),
    }


def tune(X: Floats, outcomes: Flags, seed: int) -> Settings:
    """The paper's five-fold search: single learners first, then ensembles of the best of those."""
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)

    def best(learner: Any, setting: str, values: Sequence[Any], *data: Any) -> Any:
        search = GridSearchCV(
            learner,
            {setting: values},
            scoring="roc_auc",
            cv=folds,
            refit=False,
            error_score="raise",
        )
        return search.fit(*data).best_params_[setting]

    balanced = RandomUnderSampler(random_state=seed).fit_resample(
        RobustScaler().fit_transform(X), outcomes
    )
    singles = Settings(
        # An AUC needs only the SVM's margins, which spares it six fits for each probability.
        best(SVC(kernel="linear"), "C", _PENALTIES, *balanced),
        best(
            DecisionTreeClassifier(random_state=seed), "min_samples_leaf", _LEAF_SHARES, *balanced
        ),
    )
    learners = paper_learners(singles, seed)
    sizes = (best(learners[n], "learn__n_estimators", _SIZES, X, outcomes) for n in _ENSEMBLES)
    return Settings(singles.svm_penalty, singles.least_leaf_share, *sizes)


def consensus(chosen: Sequence[Settings]) -> Settings:
    """The value on each grid nearest to the folds' mean, on which the paper's bootstrap centres."""
    grids: list[list[Any]] = [_PENALTIES, _LEAF_SHARES, *[_SIZES] * len(_ENSEMBLES)]
    means = np.mean(chosen, axis=0)
    nearest = (grid[np.abs(grid - mean).argmin()] for grid, mean in zip(grids, means, strict=True))
    return Settings(*nearest)


def shares(fitted: Any) -> Floats:
    """Each feature's share of the absolute coefficients, or of the decrease in impurity."""
    if isinstance(fitted, Pipeline):
        return shares(fitted[-1])
    if isinstance(fitted, CalibratedClassifierCV):
        return shares(fitted.calibrated_classifiers_[0].estimator)
    if isinstance(fitted, BalancedBaggingClassifier):
        return np.asarray(np.mean([shares(member) for member in fitted.estimators_], axis=0))
    weights = np.abs(fitted.coef_[0]) if hasattr(fitted, "coef_") else fitted.feature_importances_
    return np.asarray(weights / (weights.sum() or 1))


def _logistic_regression() -> LogisticRegression:
    # Those unable to walk lie many IQRs from the rest, which slows the solver.
    return LogisticRegression(max_iter=1000)


def _linear_svm(penalty: float) -> CalibratedClassifierCV:
    """With Platt's probabilities, which an ensemble averages."""
    return CalibratedClassifierCV(SVC(kernel="linear", C=penalty), ensemble=False)


def _under_sampled(learner: Any, seed: int) -> Pipeline:
    balance = RandomUnderSampler(random_state=seed)
    return Pipeline([("scale", RobustScaler()), ("balance", balance), ("learn", learner)])


def _ensemble(learner: Any, members: int, seed: int) -> Pipeline:
    """Each member sees all of the smaller class, and its own sample of the larger."""
    bagging = BalancedBaggingClassifier(learner, members, bootstrap=False, random_state=seed)
    return Pipeline([("scale", RobustScaler()), ("learn", bagging)])
