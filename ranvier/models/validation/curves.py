"""What predicted risks mean in use: calibration, net benefit and trial enrichment."""

from math import ceil
from typing import NamedTuple

import numpy as np
from statsmodels.stats.proportion import samplesize_proportions_2indep_onetail

from ranvier.clinical.series import Floats
from ranvier.models.evaluation import Estimate
from ranvier.models.metrics import FEWEST_PATIENTS, Horizon, estimate

RISK_REDUCTION, POWER, ALPHA = 0.3, 0.8, 0.05
_TRIAL_THRESHOLDS = np.array([0, 2, 5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90]) / 100
_MOST_BANDS = 10


class CalibrationPoint(NamedTuple):
    patients: int
    predicted: float
    observed: Estimate


class Enrichment(NamedTuple):
    """A trial that enrols only those whose predicted risk reaches the threshold."""

    threshold: float
    eligible_share: float
    risk: Estimate
    to_enrol: int
    to_screen: int
    smaller_by: Estimate | None


def calibration_curve(horizon: Horizon, risks: Floats) -> list[CalibrationPoint]:
    """Bands of about equal size: ten, or one for every ten patients with the event, or three."""
    count = np.clip(horizon.patients_with_event // FEWEST_PATIENTS, 3, _MOST_BANDS)
    edges = np.unique(np.quantile(risks, np.arange(1, count) / count))
    bands, band_of = horizon.bands(risks, edges), edges.searchsorted(risks, "right")
    with np.errstate(invalid="ignore"):
        observed = bands.with_event / bands.everyone
    points = []
    for band in range(len(edges) + 1):
        inside = band_of == band
        patients = horizon.patients_with_known_state(inside)
        if patients >= FEWEST_PATIENTS and (risk := estimate(observed[:, band])):
            predicted = horizon.mean(risks * inside) / bands.everyone[0, band]
            points.append(CalibrationPoint(patients, float(predicted), risk))
    return points


def net_benefit(horizon: Horizon, risks: Floats, thresholds: Floats) -> list[Estimate | None]:
    """True positives less false ones at the odds of each threshold, per patient (Vickers 2006)."""
    flagged, true = (shares[:, 1:] for shares in horizon.bands(risks, thresholds).and_higher())
    benefit = true - (flagged - true) * thresholds / (1 - thresholds)
    return [estimate(column) for column in benefit.T]


def trial_size(control_risk: Floats) -> Floats:
    """Patients in two equal arms, for a two-sided test of two proportions."""
    fall = RISK_REDUCTION * control_risk
    arm: Floats = samplesize_proportions_2indep_onetail(-fall, control_risk, POWER, alpha=ALPHA)
    return 2 * arm


def enrichment(horizon: Horizon, risks: Floats) -> list[Enrichment]:
    """The first row enrols everyone. A threshold that few patients reach gets no row."""
    bands = horizon.bands(risks, _TRIAL_THRESHOLDS[1:]).and_higher()
    with np.errstate(divide="ignore", invalid="ignore"):
        observed = bands.with_event / bands.everyone
        sizes = trial_size(observed)
        savings = 1 - sizes / sizes[:, :1]
    rows: list[Enrichment] = []
    for i, threshold in enumerate(_TRIAL_THRESHOLDS.tolist()):
        eligible, risk = float(bands.everyone[0, i]), estimate(observed[:, i])
        is_few = horizon.patients_with_known_state(risks >= threshold) < FEWEST_PATIENTS
        if is_few or risk is None or risk.value == 0 or (i and eligible > 0.99):
            continue
        to_enrol = 2 * ceil(sizes[0, i] / 2)
        to_screen = ceil(round(to_enrol / eligible, 6))
        rows.append(
            Enrichment(threshold, eligible, risk, to_enrol, to_screen, estimate(savings[:, i]))
        )
    return rows
