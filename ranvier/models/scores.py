"""A risk score as plain arrays: terms made from features, weighted, plus the leaves of trees.

Each row is summed alone and in a fixed order, so its score is the same in any batch.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.schemas.compiled import compiled

NO_ANCHOR = -1
TREE_DEPTH = 4
FORKS = 2**TREE_DEPTH - 1


@dataclass(frozen=True)
class Terms:
    """Each term is a column less its anchor column, held within [low, high], or `fill` if missing.

    A term with low = high = 0 and fill = 1 thus says whether the value is missing.
    """

    columns: Ints
    anchors: Ints
    low: Floats
    high: Floats
    fill: Floats

    def __len__(self) -> int:
        return len(self.columns)

    def where(self, keep: Flags | Ints) -> "Terms":
        return Terms(*(getattr(self, field.name)[keep] for field in fields(self)))

    def values(self, X: Floats) -> Floats:
        rows = np.require(X, np.float64, ["C", "W"])  # one layout, so one compilation
        return _term_values(rows, self.columns, self.anchors, self.low, self.high, self.fill)

    def columns_used(self) -> Ints:
        return np.union1d(self.columns, self.anchors[self.anchors != NO_ANCHOR])

    def reading(self, kept_columns: Ints) -> Self:
        """The same terms over a table that has only these columns."""
        anchors = np.where(
            self.anchors == NO_ANCHOR, NO_ANCHOR, kept_columns.searchsorted(self.anchors)
        )
        return replace(self, columns=kept_columns.searchsorted(self.columns), anchors=anchors)

    def is_sound(self, width: int) -> bool:
        """Compiled code checks no bounds, so arrays from a file are checked once instead."""
        shapes = {getattr(self, field.name).shape for field in fields(self)}
        return (
            shapes == {(len(self),)}
            and _within(self.columns, 0, width)
            and _within(self.anchors, NO_ANCHOR, width)
        )


@dataclass(frozen=True)
class Trees:
    """Complete binary trees, one a row.

    Fork i leads to 2i + 2 if its term is above its threshold, and otherwise to 2i + 1. The leaves
    are numbered on from the forks.
    """

    terms: Ints
    thresholds: Floats
    leaves: Floats

    @classmethod
    def blank(cls, count: int) -> Self:
        forks = (count, FORKS)
        return cls(np.zeros(forks, np.int64), np.zeros(forks), np.zeros((count, FORKS + 1)))

    def is_sound(self, width: int) -> bool:
        count = len(self.terms)
        return (
            self.terms.shape == self.thresholds.shape == (count, FORKS)
            and self.leaves.shape == (count, FORKS + 1)
            and _within(self.terms, 0, width)
        )


@dataclass(frozen=True)
class Score:
    """A log relative hazard, which is about 0 for the average training landmark.

    It is held within [lowest, highest], so a patient who is extreme in many ways at once gets the
    most extreme risk for which there is a basis.
    """

    terms: Terms
    weights: Floats
    trees: Trees
    centre: float
    lowest: float = -np.inf
    highest: float = np.inf

    @classmethod
    def flat(cls) -> Self:
        """The score that is 0 for everyone."""
        no_columns, nothing = np.empty(0, np.int64), np.empty(0)
        terms = Terms(no_columns, no_columns, nothing, nothing, nothing)
        return cls(terms, nothing, Trees.blank(0), 0.0)

    def of(self, X: Floats) -> Floats:
        trees, values = self.trees, self.terms.values(X)
        totals = _totals(values, self.weights, trees.terms, trees.thresholds, trees.leaves)
        return np.minimum(np.maximum(totals - self.centre, self.lowest), self.highest)

    def is_sound(self, width: int) -> bool:
        return (
            self.terms.is_sound(width)
            and self.weights.shape == (len(self.terms),)
            and self.trees.is_sound(len(self.terms))
        )


def _within(positions: Ints, first: int, past_last: int) -> bool:
    return positions.dtype == np.int64 and bool(
        np.all((first <= positions) & (positions < past_last))
    )


@compiled
def _term_values(
    X: Floats, columns: Ints, anchors: Ints, low: Floats, high: Floats, fill: Floats
) -> Floats:
    values = np.empty((len(X), len(columns)))
    for row in range(len(X)):
        for term in range(len(columns)):
            value = X[row, columns[term]]
            if anchors[term] != NO_ANCHOR:
                value -= X[row, anchors[term]]
            held = min(max(value, low[term]), high[term])
            values[row, term] = fill[term] if np.isnan(value) else held
    return values


@compiled
def _totals(
    values: Floats, weights: Floats, fork_terms: Ints, thresholds: Floats, leaves: Floats
) -> Floats:
    totals = np.empty(len(values))
    for row in range(len(values)):
        total = 0.0
        for term in range(len(weights)):
            total += weights[term] * values[row, term]
        for tree in range(len(leaves)):
            node = 0
            for _ in range(TREE_DEPTH):
                is_above = values[row, fork_terms[tree, node]] > thresholds[tree, node]
                node = 2 * node + 1 + is_above
            total += leaves[tree, node - FORKS]
        totals[row] = total
    return totals
