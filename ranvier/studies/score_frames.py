"""Scores of many splits, kept in a data frame with one row for each, and shown as tables."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ranvier.clinical.series import Flags, Floats
from ranvier.reports.document import Table
from ranvier.studies.classification import Confusion


def aucs_of(outcomes: Flags, columns: Floats) -> Floats:
    """Every column's AUC at once, by the Mann-Whitney identity."""
    mean_rank = rankdata(columns, axis=0)[outcomes].mean(axis=0)
    return np.asarray((mean_rank - (outcomes.sum() + 1) / 2) / (~outcomes).sum())


def scores_of(outcomes: Flags, predicted: Flags, risks: Floats) -> dict[str, float]:
    """`risks` need only rank the patients."""
    confusion = Confusion.of(outcomes, predicted)
    return {
        "AUC": float(aucs_of(outcomes, risks)),
        "G-mean": confusion.g_mean,
        "Sensitivity": confusion.sensitivity,
        "Specificity": confusion.specificity,
        "Precision": confusion.ppv,
        "F1": confusion.f1,
        "Accuracy": confusion.accuracy,
    }


def mean_and_sd(splits: pd.DataFrame, by: list[str], scores: list[str]) -> pd.DataFrame:
    """Each score's mean over the splits, as "AUC", followed by its spread, as "AUC SD"."""
    grouped = splits.groupby(by, sort=False)
    columns: dict[str, pd.Series[float]] = {}
    for score in scores:
        columns |= {score: grouped[score].mean(), f"{score} SD": grouped[score].std()}
    return pd.DataFrame(columns).reset_index()


def table_of(name: str, caption: str, frame: pd.DataFrame) -> Table:
    return Table(name, caption, list(frame.columns), list(frame.itertuples(index=False, name=None)))
