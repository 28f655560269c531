"""The leak guard: a column that gives the outcome away was most likely filled in after it."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.metrics import FEWEST_PATIENTS
from ranvier.models.validation.plain_table import PlainTable, Variable

LEAK_AUC, SUSPECT_AUC = 0.95, 0.85
MOST_CODES = 20
"""A column of numbers with no more distinct values than this may be codes, in no real order."""


class Verdict(StrEnum):
    USED = "used"
    SUSPECT = "used, but check that it was known before the outcome"
    KEPT = "used on request, though it gives the outcome away"
    LEAK = "left out, because it gives the outcome away"
    DROPPED = "left out on request"
    IDENTIFIER = "left out, as an identifier, a date or free text"
    CONSTANT = "left out, because it never varies"


class Screened(NamedTuple):
    """An AUC is None where the column has too few values, or no gap, to give one."""

    variable: Variable
    value_auc: float | None
    missingness_auc: float | None
    verdict: Verdict

    @property
    def is_used(self) -> bool:
        return self.verdict in (Verdict.USED, Verdict.SUSPECT, Verdict.KEPT)

    @property
    def warning(self) -> str | None:
        if self.verdict not in (Verdict.SUSPECT, Verdict.KEPT, Verdict.LEAK):
            return None
        auc, part = max((self.value_auc or 0, "value"), (self.missingness_auc or 0, "missingness"))
        return f"{self.variable.name}: {self.verdict} (its {part} alone has AUC {auc:.2f})."


def screen(
    table: PlainTable, folds: Ints, keep: Collection[str] = (), drop: Collection[str] = ()
) -> list[Screened]:
    kept, dropped = ({table.named(heading).name for heading in each} for each in (keep, drop))
    screened = []
    for variable in table.variables:
        missing = np.isnan(variable.values)
        of_value = _value_auc(variable, table.event, folds)
        of_gaps = _either_way(table.event, missing) if missing.any() else None
        auc = max(of_value or 0, of_gaps or 0)
        verdict = _verdict(variable, auc, is_kept=variable.name in kept)
        verdict = Verdict.DROPPED if variable.name in dropped else verdict
        screened.append(Screened(variable, of_value, of_gaps, verdict))
    return screened


def _verdict(variable: Variable, auc: float, *, is_kept: bool) -> Verdict:
    if auc >= LEAK_AUC:
        return Verdict.KEPT if is_kept else Verdict.LEAK
    if len(np.unique(variable.values)) == 1:
        return Verdict.CONSTANT
    is_unique_text = len(variable.levels) > max(MOST_CODES, np.isfinite(variable.values).sum() / 2)
    if (variable.names_patients or is_unique_text) and not is_kept:
        return Verdict.IDENTIFIER
    return Verdict.SUSPECT if auc >= SUSPECT_AUC else Verdict.USED


def _value_auc(variable: Variable, event: Flags, folds: Ints) -> float | None:
    """The better of the values in their order and as categories, among the rows that have one."""
    known = ~np.isnan(variable.values)
    values, event, folds = variable.values[known], event[known], folds[known]
    # A handful of rows can separate by chance.
    if min(event.sum(), (~event).sum()) < FEWEST_PATIENTS:
        return None
    aucs = [] if variable.levels else [_either_way(event, values)]
    if variable.levels or len(variable.distinct) <= MOST_CODES:
        aucs.append(float(roc_auc_score(event, _rates_in_other_folds(values, event, folds))))
    return max(aucs)


def _either_way(event: Flags, scores: Floats | Flags) -> float:
    auc = float(roc_auc_score(event, scores))
    return max(auc, 1 - auc)


def _rates_in_other_folds(values: Floats, event: Flags, folds: Ints) -> Floats:
    """Each category's event rate. A row's own label would make any rare category look perfect."""
    levels, codes = np.unique(values, return_inverse=True)
    rows, events = np.zeros((2, len(levels), folds.max() + 1))
    np.add.at(rows, (codes, folds), 1)
    np.add.at(events, (codes, folds), event)
    rows, events = (each.sum(axis=1)[codes] - each[codes, folds] for each in (rows, events))
    rates: Floats = (events + event.mean()) / (rows + 1)
    return rates
