"""Fits log hazard = a[period] + b[span] * score, where a span runs from one horizon to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from ranvier.clinical.series import Floats
from ranvier.models.survival import Survival, period_edges

# With this many patients having the event in a span, the fitted slope and 1 count equally.
_PATIENTS_TO_HALVE_SHRINKAGE = 20
_STEEPEST_SLOPE = 3.0
# Borrowed from the overall rate, so that a period in which no event was seen keeps some hazard.
_BORROWED_EVENTS = 0.5


class Calibration(NamedTuple):
    rates: Floats
    slopes: Floats


class Periods:
    """Follow-up laid out by period. It must already be censored at the last horizon."""

    def __init__(self, follow_up: Survival, horizons_years: Sequence[int]) -> None:
        edges = period_edges(horizons_years)
        self._follow_up = follow_up
        self._exposure = follow_up.exposure_years(edges)
        self._last = follow_up.last_period(edges)
        self._events = np.bincount(self._last, follow_up.event, len(edges) - 1)
        self._spans = np.searchsorted(horizons_years, edges[1:])

    def expected_events(self) -> Floats:
        """The baseline cumulative hazard over each landmark's follow-up."""
        return self._exposure @ self._rates(self._exposure)

    def calibrate(self, scores: Floats) -> Calibration:
        slopes = np.array([self._slope(scores, span) for span in range(self._spans[-1] + 1)])
        slopes = slopes[self._spans]
        return Calibration(self._rates(self._exposure * np.exp(np.outer(scores, slopes))), slopes)

    def log_likelihoods(self, scores: Floats, calibration: Calibration) -> Floats:
        """How well the hazards explain each patient's follow-up."""
        hazards = calibration.rates * np.exp(np.outer(scores, calibration.slopes))
        at_the_end = hazards[np.arange(len(scores)), self._last]
        by_landmark = self._follow_up.event * np.log(at_the_end) - (hazards * self._exposure).sum(1)
        return self._follow_up.by_patient(by_landmark)

    def _rates(self, exposure: Floats) -> Floats:
        years = exposure.sum(axis=0)
        overall = max(self._events.sum(), _BORROWED_EVENTS) / years.sum()
        rates: Floats = (self._events + _BORROWED_EVENTS) / (years + _BORROWED_EVENTS / overall)
        return rates

    def _slope(self, scores: Floats, span: int) -> float:
        """The slope of greatest profile likelihood, never negative, and shrunk towards 1."""
        periods = (self._spans == span) & (self._events > 0)
        had_event = self._follow_up.event & periods[self._last]
        exposure, events = self._exposure[:, periods], self._events[periods]
        events_score = scores[had_event].sum()

        def loss(slope: float) -> float:
            return float(events @ np.log(np.exp(slope * scores) @ exposure) - slope * events_score)

        fitted = minimize_scalar(loss, bounds=(0, _STEEPEST_SLOPE), options={"xatol": 1e-3}).x
        patients = self._follow_up.count_patients(had_event)
        return float(1 + (fitted - 1) * patients / (patients + _PATIENTS_TO_HALVE_SHRINKAGE))
