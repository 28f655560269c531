"""Scores of predicted risks under censoring, with intervals from resampling patients."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.evaluation import Estimate, Performance
from ranvier.models.survival import Survival

RESAMPLES = 200
FEWEST_PATIENTS = 10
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


class Bands(NamedTuple):
    """Weighted shares of all landmarks, with a column for each band of predicted risk.

    Row 0 is the sample itself, and each other row is a resample of its patients.
    """

    everyone: Floats
    with_event: Floats

    def and_higher(self) -> "Bands":
        return Bands(*(shares[:, ::-1].cumsum(axis=1)[:, ::-1] for shares in self))


class Horizon:
    """Judges risks at one horizon. A patient who died first did not have the event.

    Every statistic is computed for the sample itself and then for each resample of its patients,
    which is the same for every set of risks. The censoring weights are not refitted.
    """

    def __init__(self, follow_up: Survival, horizon_years: float) -> None:
        self.follow_up, self.years = follow_up, horizon_years
        self._event = follow_up.until(horizon_years).event
        self._weights = censoring_weights(follow_up, horizon_years)

    @classmethod
    def uncensored(cls, event: Flags) -> Self:
        """One row for each patient, whose outcome is known. Every weight is then 1."""
        years = np.where(event, 1.0, 2.0)
        return cls(Survival(np.arange(len(event)), years, event, np.zeros_like(event)), 1)

    def where(self, keep: Flags) -> "Horizon":
        """A subgroup, with censoring weights of its own."""
        return Horizon(self.follow_up.where(keep), self.years)

    @property
    def patients_with_event(self) -> int:
        return self.follow_up.count_patients(self._event)

    @property
    def patients_followed_beyond(self) -> int:
        return self.follow_up.count_patients(self.follow_up.years > self.years)

    @property
    def shortfall(self) -> str | None:
        """Why there are too few patients to fit or to judge a model, if there are."""
        events, beyond = self.patients_with_event, self.patients_followed_beyond
        if min(events, beyond) >= FEWEST_PATIENTS:
            return None
        return (
            f"needs {FEWEST_PATIENTS} patients with the event and {FEWEST_PATIENTS} followed "
            f"beyond it, and has {events} and {beyond}"
        )

    def patients_with_known_state(self, among: Flags) -> int:
        return self.follow_up.count_patients(among & (self._weights > 0))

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
            slope = estimate(self._slopes(risks)) if varies else None
        return Performance(self.auc(risks, folds), estimate(brier), slope, estimate(ratio))

    def auc(self, scores: Floats, folds: Ints) -> Estimate | None:
        """Only the order of the scores counts, so they need not be risks."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return estimate(np.fromiter(self._aucs(scores, folds), np.float64))

    def average_precision(self, scores: Floats) -> Estimate | None:
        """The area under the precision-recall curve, as a step function, over all folds."""
        order = np.argsort(-scores, kind="stable")
        owners, weights = self.follow_up.owners[order], self._weights[order]
        cases = np.flatnonzero(self._event[order])
        last_tied = (-scores[order]).searchsorted(-scores[order][cases], "right") - 1
        last_tied_case = cases.searchsorted(last_tied, "right") - 1

        def area(copies: Floats) -> float:
            drawn = copies[owners] * weights
            found, flagged = drawn[cases].cumsum()[last_tied_case], drawn.cumsum()[last_tied]
            return float(np.nansum(drawn[cases] * found / flagged) / drawn[cases].sum())

        with np.errstate(divide="ignore", invalid="ignore"):
            return estimate(np.fromiter(map(area, self._copies), np.float64))

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self._weights))

    def bands(self, risks: Floats, edges: Floats) -> Bands:
        """Band 0 lies below the first edge, and each other begins at an edge."""
        places = self.follow_up.owners, edges.searchsorted(risks, "right")
        shape = len(self.follow_up.first_rows), len(edges) + 1
        everyone, with_event = (
            self._copies @ csr_array((weights, places), shape)
            for weights in (self._weights, self._weights * self._event)
        )
        total = everyone.sum(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return Bands(everyone / total, with_event / total)

    @cached_property
    def _copies(self) -> Floats:
        """How often each patient is drawn: once in row 0, and then one row for each resample."""
        patients = len(self.follow_up.first_rows)
        draws = np.random.default_rng(0).integers(patients, size=(RESAMPLES, patients))
        copies = [np.bincount(drawn, minlength=patients) for drawn in draws]
        return np.vstack([np.ones(patients), *copies])

    def _totals(self, values: Floats | Flags) -> Floats:
        return self._copies @ self.follow_up.by_patient(self._weights * values)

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
        case_owners, control_owners = (self.follow_up.owners[rows] for rows in (cases, controls))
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


def estimate(values: Floats) -> Estimate | None:
    """From a statistic's value in the sample, followed by its value in each resample."""
    resampled = values[1:][np.isfinite(values[1:])]
    if not np.isfinite(values[0]) or not len(resampled):
        return None
    # Rounded, so that the last bit of a sum cannot change a model's version.
    return Estimate(*np.round([values[0], *np.quantile(resampled, [0.025, 0.975])], 6).tolist())
