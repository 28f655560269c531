"""A score's distance from that of a reference patient, shared out exactly among its terms.

The reference has the training median of every term, with nothing missing. A linear term contributes
its weight times its distance from there. The trees contribute their Shapley values against that one
reference, which each leaf gives in closed form.
"""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np

from ranvier.clinical.series import Flags, Floats
from ranvier.models.scores import FORKS, NO_ANCHOR, Score, Terms, Trees


class Contributions(NamedTuple):
    """`reference_score + by_term.sum()` is the score, before it is held within its limits."""

    reference_score: float
    by_term: Floats


def contributions(score: Score, features: Floats) -> Contributions:
    """For one row of features."""
    own, reference = score.terms.values(features[None])[0], reference_values(score.terms)
    by_term = score.weights * (own - reference)
    reference_score = float(score.weights @ reference) - score.centre
    for leaf, own_fails, reference_fails in _leaves(score.trees, own, reference):
        if own_fails & reference_fails:
            continue  # no mixture of the two patients arrives here
        if not reference_fails:
            reference_score += leaf
        mixtures = comb(len(own_fails) + len(reference_fails), len(own_fails))
        for term in reference_fails:
            by_term[term] += leaf / (mixtures * len(reference_fails))
        for term in own_fails:
            by_term[term] -= leaf / (mixtures * len(own_fails))
    return Contributions(reference_score, by_term)


def says_missing(terms: Terms) -> Flags:
    """The terms that are 1 where a value is missing, and otherwise 0."""
    return np.equal(terms.low, terms.high)


def reference_values(terms: Terms) -> Floats:
    return np.where(says_missing(terms), 0.0, terms.fill)


def unheld_values(terms: Terms, features: Floats) -> Floats:
    """Each term before it is held within its limits, and NaN where it is missing."""
    anchors = np.where(terms.anchors == NO_ANCHOR, 0.0, features[terms.anchors])
    return features[terms.columns] - anchors


def _leaves(
    trees: Trees, own: Floats, reference: Floats
) -> Iterator[tuple[float, set[int], set[int]]]:
    """Each leaf's value, and the terms on its path at which each patient turns away from it."""
    for terms, thresholds, leaves in zip(trees.terms, trees.thresholds, trees.leaves, strict=True):
        own_turns, reference_turns = own[terms] > thresholds, reference[terms] > thresholds
        for node, leaf in enumerate(leaves.tolist(), FORKS):
            own_fails, reference_fails = set(), set()
            while node:
                node, is_above = divmod(node - 1, 2)
                if own_turns[node] != is_above:
                    own_fails.add(int(terms[node]))
                if reference_turns[node] != is_above:
                    reference_fails.add(int(terms[node]))
            yield leaf, own_fails, reference_fails
