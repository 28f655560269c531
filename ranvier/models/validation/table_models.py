"""Cross-validated risks for a plain table. Everything that is fitted is fitted inside the fold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from ranvier.clinical.series import Flags, Ints
from ranvier.models.held_out import BASE_RATE, Predictions
from ranvier.models.metrics import Horizon
from ranvier.models.validation.leaks import MOST_CODES
from ranvier.models.validation.plain_table import Variable

FOLDS = 10
LOGISTIC, BOOSTING = "Logistic regression", "Gradient boosting"


def stratified_folds(event: Flags) -> Ints:
    return Horizon.uncensored(event).follow_up.dealt(FOLDS, event)


def cross_validate(
    variables: Sequence[Variable], event: Flags, folds: Ints, on_step: Callable[[int, int], None]
) -> Predictions:
    X = np.column_stack([variable.values for variable in variables])
    risks = {name: np.empty(len(event)) for name in (LOGISTIC, BOOSTING, BASE_RATE)}
    with threadpool_limits(1):
        for fold in range(FOLDS):
            seen, encoder = folds != fold, _encoder(variables)
            known, unseen = encoder.fit_transform(X[seen]), encoder.transform(X[~seen])
            for name, learner in _learners().items():
                risks[name][~seen] = learner.fit(known, event[seen]).predict_proba(unseen)[:, 1]
            risks[BASE_RATE][~seen] = event[seen].mean()
            on_step(fold + 1, FOLDS)
    return Predictions(Horizon.uncensored(event), folds, risks)


def _encoder(variables: Sequence[Variable]) -> Any:
    """A few distinct numbers enter both as a number and as categories, since they may be codes."""
    numbers = [i for i, each in enumerate(variables) if not each.levels]
    codes = [
        i for i, each in enumerate(variables) if each.levels or 2 < len(each.distinct) <= MOST_CODES
    ]
    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    flags = OneHotEncoder(handle_unknown="ignore", min_frequency=5, sparse_output=False)
    return make_column_transformer(
        (make_pipeline(filled, StandardScaler()), numbers), (flags, codes)
    )


def _learners() -> dict[str, Any]:
    penalties = {"C": np.logspace(-3, 1, 5)}
    logistic = GridSearchCV(LogisticRegression(max_iter=1000), penalties, scoring="neg_log_loss")
    boosting = HistGradientBoostingClassifier(learning_rate=0.05, max_depth=3, random_state=0)
    return {LOGISTIC: logistic, BOOSTING: boosting}
