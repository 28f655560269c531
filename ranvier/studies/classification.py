"""Scores of yes-or-no predictions. One whose denominator is zero is NaN."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike


class Confusion(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, outcomes: ArrayLike, predicted: ArrayLike) -> Self:
        had, said = np.asarray(outcomes, np.bool_), np.asarray(predicted, np.bool_)
        cells = (had & said, ~had & said, had & ~said, ~had & ~said)
        return cls(*(int(cell.sum()) for cell in cells))

    @property
    def sensitivity(self) -> float:
        """Also called recall."""
        return _share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        return _share(self.true_negatives, self.false_positives)

    @property
    def ppv(self) -> float:
        """The positive predictive value, also called precision."""
        return _share(self.true_positives, self.false_positives)

    @property
    def npv(self) -> float:
        return _share(self.true_negatives, self.false_negatives)

    @property
    def accuracy(self) -> float:
        right = self.true_positives + self.true_negatives
        return _share(right, sum(self) - right)

    @property
    def prevalence(self) -> float:
        positives = self.true_positives + self.false_negatives
        return _share(positives, sum(self) - positives)

    @property
    def f1(self) -> float:
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)

    @property
    def g_mean(self) -> float:
        return math.sqrt(self.sensitivity * self.specificity)


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else math.nan
