"""Scores of predicted risks under censoring, with intervals from resampling patients."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.evaluation import Estimate, Performance
from ranvier.models.survival import Survival

RESAMPLES = 200
_NEWTON_STEPS = 25


def censoring_weights(follow_up: Survival, horizon_years: float) -> Floats:
    """Inverse probability of censoring weights (Graf 1999).

    A landmark whose state at the horizon is unknown weighs 0. Any other weighs 1 / G(t-), where t
    is when its state became known and G is the Kaplan-Meier chance of still being followed. Events
    come before censorings of the same day. Censoring is assumed to say nothing about the outcome.
    """
    cut = follow_up.until(horizon_years)
    lost = ~(cut.event | cut.died) & (cut.years < horizon_years)
    _, time, ending = np.unique(cut.years, return_inverse=True, return_counts=True)
    censored = np.bincount(time, lost)
    at_risk = len(cut) - ending.cumsum() + censored
    followed = np.cumprod(1 - censored[:-1] / at_risk[:-1])
    return np.where(lost, 0, 1 / np.concatenate([[1], followed])[time])


class Horizon:
    """Judges risks at one horizon. A patient who died first did not have the event.

    Every statistic is computed for the sample itself and then for each resample of its patients,
    which is the same for every set of risks. The censoring weights are not refitted.
    """

    def __init__(self, follow_up: Survival, horizon_years: float) -> None:
        self._follow_up = follow_up
        self._event = follow_up.until(horizon_years).event
        self._weights = censoring_weights(follow_up, horizon_years)

    @property
    def observed_risk(self) -> float:
        """This equals the Aalen-Johansen estimate of cumulative incidence."""
        return float(np.average(self._event, weights=self._weights))

    @property
    def lost_share(self) -> float:
        return float(np.mean(self._weights == 0))

    def performance(self, risks: Floats, folds: Ints) -> Performance:
        with np.errstate(divide="ignore", invalid="ignore"):  # a resample may hold no event
            brier = self._totals((self._event - risks) ** 2) / self._totals(np.ones(len(risks)))
            ratio = self._totals(self._event) / self._totals(risks)
            varies = any(np.ptp(risks[folds == fold]) > 0 for fold in np.unique(folds))
            slope = _estimate(self._slopes(risks)) if varies else None
        return Performance(self.auc(risks, folds), _estimate(brier), slope, _estimate(ratio))

    def auc(self, scores: Floats, folds: Ints) -> Estimate | None:
        """Only the order of the scores counts, so they need not be risks."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return _estimate(np.fromiter(self._aucs(scores, folds), np.float64))

    @cached_property
    def _copies(self) -> Floats:
        """How often each patient is drawn: once in row 0, and then one row for each resample."""
        patients = len(self._follow_up.first_rows)
        draws = np.random.default_rng(0).integers(patients, size=(RESAMPLES, patients))
        copies = [np.bincount(drawn, minlength=patients) for drawn in draws]
        return np.vstack([np.ones(patients), *copies])

    def _totals(self, values: Floats | Flags) -> Floats:
        return self._copies @ self._follow_up.by_patient(self._weights * values)

    def _aucs(self, risks: Floats, folds: Ints) -> Iterator[float]:
        """The weighted chance that a case outranks a control of the same fold (Uno 2007).

        Pairs across folds compare two different fits, which drags a small cohort's AUC below 0.5
        when there is nothing to learn (Airola 2011).
        """
        ranks = folds * len(risks) + np.unique(risks, return_inverse=True)[1]
        order = ranks.argsort(kind="stable")
        cases = order[self._event[order]]
        controls = order[~self._event[order] & (self._weights[order] > 0)]
        lower, not_higher = (
            ranks[controls].searchsorted(ranks[cases], s) for s in ("left", "right")
        )
        first, last = (folds[controls].searchsorted(folds[cases], s) for s in ("left", "right"))
        case_owners, control_owners = (self._follow_up.owners[rows] for rows in (cases, controls))
        case_weights, control_weights = self._weights[cases], self._weights[controls]
        below = np.zeros(len(controls) + 1)
        for copies in self._copies:
            np.cumsum(copies[control_owners] * control_weights, out=below[1:])
            weights = copies[case_owners] * case_weights
            outranked = (below[lower] + below[not_higher]) / 2 - below[first]
            yield weights @ outranked / (weights @ (below[last] - below[first]))

    def _slopes(self, risks: Floats) -> Floats:
        """The slope of a logistic regression of the outcome on the log odds of the risk (Cox 1958).

        Each resample takes one Newton step from the sample's own fit.
        """
        x = logit(np.clip(risks, 1e-9, 1 - 1e-9))
        intercept, slope = logit(self.observed_risk), 0.0
        for _ in range(_NEWTON_STEPS):
            fitted = expit(intercept + slope * x)
            residual, variance = self._event - fitted, fitted * (1 - fitted)
            g_0, g_1 = self._totals(residual), self._totals(residual * x)
            h_00, h_01, h_11 = (self._totals(variance * x**power) for power in range(3))
            determinant = h_00 * h_11 - h_01**2
            intercept += ((h_11 * g_0 - h_01 * g_1) / determinant)[0]
            slopes: Floats = slope + (h_00 * g_1 - h_01 * g_0) / determinant
            if abs(slopes[0] - slope) < 1e-6:
                return slopes
            slope = slopes[0]
        return np.full(len(slopes), np.nan)  # the risks separate the outcomes perfectly


def _estimate(values: Floats) -> Estimate | None:
    resampled = values[1:][np.isfinite(values[1:])]
    if not np.isfinite(values[0]) or not len(resampled):
        return None
    # Rounded, so that the last bit of a sum cannot change a model's version.
    return Estimate(*np.round([values[0], *np.quantile(resampled, [0.025, 0.975])], 6).tolist())
