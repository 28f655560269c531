"""Tests of two models on the same patients. Each gives the second model against the first.

Intervals are 95% and tests are two-sided. What the data cannot define is NaN.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats
from statsmodels.stats import contingency_tables

from ranvier.clinical.series import Flags, Floats

_Z_95 = float(stats.norm.ppf(0.975))
_ROUNDING = 1e-12


class Comparison(NamedTuple):
    value: float
    low: float
    high: float
    p: float


_UNDEFINED = Comparison(math.nan, math.nan, math.nan, math.nan)


def auc_against_chance(outcomes: Flags, scores: Floats) -> Comparison:
    """The AUC with DeLong's interval, and the test that it is one half."""
    gain = delong(outcomes, np.zeros(len(scores)), scores)
    return Comparison(gain.value + 0.5, max(gain.low + 0.5, 0), min(gain.high + 0.5, 1), gain.p)


def delong(outcomes: Flags, first: Floats, second: Floats) -> Comparison:
    """The difference of two correlated AUCs (DeLong 1988), from midranks (Sun and Xu 2014).

    An AUC is the mean placement of either class, so the variance of a difference is that of the
    mean difference of placements among the cases, plus that among the controls.
    """
    cases, controls = (
        _placements(second, members) - _placements(first, members)
        for members in (outcomes, ~outcomes)
    )
    variance = cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls)
    return _wald(float(cases.mean()), float(variance))


def mcnemar(first_right: Flags, second_right: Flags) -> Comparison:
    """The difference of two paired proportions, by chi-squared without continuity correction.

    Given the cases alone it compares sensitivities, and given the controls, specificities.
    """
    gains = second_right.astype(np.float64) - first_right
    difference = _wald(float(gains.mean()), float(gains.var()) / len(gains))
    if not gains.any():
        return difference
    discordant = [[0, np.sum(gains < 0)], [np.sum(gains > 0), 0]]
    test = contingency_tables.mcnemar(discordant, exact=False, correction=False)
    return difference._replace(p=float(test.pvalue))


def moskowitz_pepe(outcomes: Flags, first: Flags, second: Flags) -> Comparison:
    """The ratio of two positive predictive values (Moskowitz and Pepe 2006).

    Negate all three arguments for negative predictive values. By the delta method, a flagged
    patient moves log PPV by (outcome - PPV) / true positives, and the variance of the log ratio is
    the sum of the squared differences of those influences.
    """
    if not ((outcomes & first).any() and (outcomes & second).any()):
        return _UNDEFINED
    ppvs = [float(outcomes[flagged].mean()) for flagged in (first, second)]
    influences = [
        flagged * (outcomes - ppv) / np.sum(outcomes & flagged)
        for flagged, ppv in zip((first, second), ppvs, strict=True)
    ]
    log = _wald(math.log(ppvs[1] / ppvs[0]), float(np.sum((influences[1] - influences[0]) ** 2)))
    return Comparison(math.exp(log.value), math.exp(log.low), math.exp(log.high), log.p)


def paired_t(first: Floats, second: Floats) -> Comparison:
    """The mean difference, over the pairs in which both are known."""
    differences = (second - first)[~np.isnan(second - first)]
    if len(differences) < 2:
        return _UNDEFINED
    mean = float(differences.mean())
    if np.ptp(differences) < _ROUNDING:
        return _wald(mean, 0)
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval()
    return Comparison(mean, float(low), float(high), float(test.pvalue))


def _placements(scores: Floats, members: Flags) -> Floats:
    """For each member of a class, the share of the other class that scores lower. Ties are half."""
    lower: Floats = stats.rankdata(scores)[members] - stats.rankdata(scores[members])
    return lower / np.count_nonzero(~members)


def _wald(value: float, variance: float) -> Comparison:
    error = math.sqrt(variance)
    if error < _ROUNDING:
        # With no spread, either the models are the same or there is nothing to test against.
        return Comparison(value, value, value, 1.0 if abs(value) < _ROUNDING else math.nan)
    p = 2 * float(stats.norm.sf(abs(value) / error))
    return Comparison(value, value - _Z_95 * error, value + _Z_95 * error, p)
