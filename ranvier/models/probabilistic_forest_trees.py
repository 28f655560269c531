"""The trees of the probabilistic forest, in which a sample can go down both branches.

A sample's *reach* is the probability that it arrives at a node. Its *mass* is what it adds to each
class there: its reach, times how often the bootstrap drew it, times its label's probabilities.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier.clinical.series import Floats, Ints
from ranvier.schemas.compiled import compiled

Shares = NDArray[np.float32]
"""By feature, sample and candidate threshold: the probability of going left."""

LEAF = -1
_ROUNDING = 1e-7


class Tree(NamedTuple):
    """One entry for each node, the root first. A right child comes straight after the left one."""

    feature: Ints
    threshold: Floats
    left_child: Ints
    class_shares: Floats
    gini_decrease: Floats


class Limits(NamedTuple):
    max_features: int
    max_depth: int
    min_leaf_mass: float
    keep_probability: float


@compiled
def share_left(value: float, sd: float, threshold: float) -> float:
    """The probability that a Gaussian is at or below the threshold, and a half if it is missing."""
    if math.isnan(value):
        return 0.5
    if sd == 0:
        return 1.0 if value <= threshold else 0.0
    return 0.5 * math.erfc((value - threshold) / (sd * math.sqrt(2)))


@compiled
def tabulate_shares(X: Floats, X_sd: Floats, thresholds: Floats) -> Shares:
    """Every tree reads this one table, so that trying a split takes no sort and no Gaussian."""
    shares = np.empty((X.shape[1], len(X), thresholds.shape[1]), np.float32)
    for f in range(X.shape[1]):
        for i in range(len(X)):
            for t in range(thresholds.shape[1]):
                shares[f, i, t] = share_left(X[i, f], X_sd[i, f], thresholds[f, t])
    return shares


@compiled
def grow(
    shares: Shares, thresholds: Floats, masses: Floats, limits: Limits, rng: np.random.Generator
) -> Tree:
    """Grow one tree from each sample's mass by class at the root."""
    most_nodes = 2 * math.ceil(masses.sum() / limits.min_leaf_mass) + 1
    tree = Tree(
        np.full(most_nodes, LEAF),
        np.zeros(most_nodes),
        np.full(most_nodes, LEAF),
        np.zeros((most_nodes, masses.shape[1])),
        np.zeros(most_nodes),
    )
    features = np.arange(len(shares))
    drawn = np.flatnonzero(masses.sum(axis=1))
    pending, nodes = [(0, 0, drawn, np.ones(len(drawn)))], 1
    while pending:
        node, depth, samples, reach = pending.pop()
        total = _total_mass(masses, samples, reach)
        tree.class_shares[node] = total / total.sum()
        if depth == limits.max_depth or not _can_split(total, limits.min_leaf_mass):
            continue
        decrease, f, t = _best_split(shares, masses, samples, reach, total, features, limits, rng)
        if f == LEAF:
            continue
        to_left = reach * shares[f, :, t][samples]
        left = _kept(samples, to_left, limits.keep_probability)
        right = _kept(samples, reach - to_left, limits.keep_probability)
        if len(left[0]) and len(right[0]):
            tree.feature[node], tree.threshold[node] = f, thresholds[f, t]
            tree.left_child[node], tree.gini_decrease[node] = nodes, decrease
            pending.append((nodes, depth + 1, left[0], left[1]))
            pending.append((nodes + 1, depth + 1, right[0], right[1]))
            nodes += 2
    return Tree(
        tree.feature[:nodes].copy(),
        tree.threshold[:nodes].copy(),
        tree.left_child[:nodes].copy(),
        tree.class_shares[:nodes].copy(),
        tree.gini_decrease[:nodes].copy(),
    )


@compiled
def class_probabilities(tree: Tree, X: Floats, X_sd: Floats, keep_probability: float) -> Floats:
    """The class shares of the leaves that each sample reaches, weighted by its reach.

    A sample too faint for either branch takes the shares of the node at which it stands.
    """
    votes = np.zeros((len(X), tree.class_shares.shape[1]))
    pending = [(0, 1.0)][:0]
    for i in range(len(X)):
        pending.append((0, 1.0))
        while pending:
            node, reach = pending.pop()
            waiting, f = len(pending), tree.feature[node]
            if f != LEAF:
                to_left = reach * share_left(X[i, f], X_sd[i, f], tree.threshold[node])
                for side, onward in enumerate((to_left, reach - to_left)):
                    if onward >= keep_probability:
                        pending.append((tree.left_child[node] + side, onward))
            if len(pending) == waiting:
                for c in range(votes.shape[1]):
                    votes[i, c] += reach * tree.class_shares[node, c]
        votes[i] /= votes[i].sum()
    return votes


@compiled
def _total_mass(masses: Floats, samples: Ints, reach: Floats) -> Floats:
    total = np.zeros(masses.shape[1])
    for s in range(len(samples)):
        for c in range(len(total)):
            total[c] += reach[s] * masses[samples[s], c]
    return total


@compiled
def _can_split(total: Floats, min_leaf_mass: float) -> bool:
    return bool(np.count_nonzero(total) > 1 and total.sum() >= 2 * min_leaf_mass - _ROUNDING)


@compiled
def _kept(samples: Ints, reach: Floats, keep_probability: float) -> tuple[Ints, Floats]:
    kept = np.flatnonzero(reach >= keep_probability)
    return samples[kept], reach[kept]


@compiled
def _best_split(
    shares: Shares,
    masses: Floats,
    samples: Ints,
    reach: Floats,
    total: Floats,
    features: Ints,
    limits: Limits,
    rng: np.random.Generator,
) -> tuple[float, int, int]:
    """The largest Gini decrease, its feature and its threshold, among features drawn at random.

    As in a plain forest, a feature that cannot split the node does not use up a draw.
    """
    best, tried = (_ROUNDING, LEAF, 0), 0
    left, decreases = np.empty((len(total), shares.shape[2])), np.empty(shares.shape[2])
    for position in range(len(features)):
        pick = position + int(rng.random() * (len(features) - position))
        features[position], features[pick] = features[pick], features[position]
        f = features[position]
        _sum_left(shares[f], masses, samples, reach, left)
        _gini_decreases(left, total, limits.min_leaf_mass, decreases)
        decrease, t = _middle_of_peak(decreases)
        if decrease > best[0]:
            best = (decrease, f, t)
        tried += decrease >= 0
        if tried == limits.max_features:
            break
    return best


@compiled
def _sum_left(shares: Shares, masses: Floats, samples: Ints, reach: Floats, left: Floats) -> None:
    """Fill `left` with each class's mass to the left of each of one feature's thresholds."""
    left[:] = 0
    for s in range(len(samples)):
        i = samples[s]
        for c in range(len(left)):
            mass = reach[s] * masses[i, c]
            if mass > 0:
                for t in range(left.shape[1]):
                    left[c, t] += mass * shares[i, t]


@compiled
def _gini_decreases(left: Floats, total: Floats, min_leaf_mass: float, decreases: Floats) -> None:
    """Fill in each threshold's decrease in mass times impurity, or -1 if a child is too light.

    With masses L + R = M, and l and m of class c, it is the sum of (l - m L / M)^2 M / (L R).
    """
    mass, least = total.sum(), min_leaf_mass - _ROUNDING
    left_mass = np.zeros(len(decreases))
    for c in range(len(total)):
        for t in range(len(decreases)):
            left_mass[t] += left[c, t]
    decreases[:] = 0
    for c in range(len(total)):
        share = total[c] / mass
        for t in range(len(decreases)):
            decreases[t] += (left[c, t] - share * left_mass[t]) ** 2
    for t in range(len(decreases)):
        L, R = left_mass[t], mass - left_mass[t]
        decreases[t] = decreases[t] * mass / (L * R) if min(L, R) >= least else -1.0


@compiled
def _middle_of_peak(decreases: Floats) -> tuple[float, int]:
    """Thresholds with no sample between them tie, and the middle one leaves the widest margin."""
    first = last = 0
    for t in range(1, len(decreases)):
        if decreases[t] > decreases[first]:
            first = last = t
        elif decreases[t] == decreases[first] and last == t - 1:
            last = t
    return decreases[first], (first + last) // 2
