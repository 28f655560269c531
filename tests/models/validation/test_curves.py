import numpy as np
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

from ranvier.models.metrics import Horizon
from ranvier.models.survival import Survival
from ranvier.models.validation import curves

PATIENTS = 6000


@pytest.fixture(scope="module")
def trial():
    """Follow-up with censoring and deaths, the true two-year risks, and who truly had the event."""
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(-2, 0.8, PATIENTS).round(1))
    onset, death = rng.exponential(1 / rates), rng.exponential(20, PATIENTS)
    years = np.minimum.reduce([onset, death, rng.uniform(0, 5, PATIENTS)])
    follow_up = Survival(np.arange(PATIENTS), years, years == onset, years == death)
    risks = rates / (rates + 0.05) * (1 - np.exp(-2 * (rates + 0.05)))
    return Horizon(follow_up, 2), risks, onset <= np.minimum(death, 2)


def test_weighted_scores_equal_scikit_learns_under_statsmodels_kaplan_meier(trial):
    horizon, risks, _ = trial
    years, ended = horizon.follow_up.years, horizon.follow_up.event | horizon.follow_up.died
    censoring = SurvfuncRight(years, ~ended)
    followed = np.r_[1, censoring.surv_prob][
        censoring.surv_times.searchsorted(np.minimum(years, 2))
    ]
    weights, event = (ended | (years > 2)) / followed, horizon.follow_up.event & (years <= 2)

    found = horizon.performance(risks, np.zeros(PATIENTS, np.int64))
    for ours, theirs in [
        (found.auc, roc_auc_score),
        (found.brier, brier_score_loss),
        (horizon.average_precision(risks), average_precision_score),
    ]:
        assert ours.value == pytest.approx(theirs(event, risks, sample_weight=weights), abs=1e-6)
        assert ours.low < ours.value < ours.high


def test_observed_risk_equals_statsmodels_cumulative_incidence(trial):
    follow_up = trial[0].follow_up
    theirs = CumIncidenceRight(follow_up.years, follow_up.event + 2 * follow_up.died)
    assert trial[0].observed_risk == pytest.approx(theirs.cinc[0][theirs.times <= 2][-1])


def test_intervals_under_censoring_cover_the_scores_of_uncut_follow_up(trial):
    horizon, risks, truth = trial
    precision = horizon.average_precision(risks)
    assert precision.low < average_precision_score(truth, risks) < precision.high
    (benefit,) = curves.net_benefit(horizon, risks, np.array([0.2]))
    flagged = risks >= 0.2
    assert benefit.low < np.mean(flagged & truth) - np.mean(flagged & ~truth) / 4 < benefit.high


def test_net_benefit_matches_a_worked_example():
    # B and D are lost, which leaves weights of 1, 5/4, 15/8 and 15/8 for A, C, E and F, of 6.
    years, event = np.array([0.5, 1, 1.5, 1.5, 1.8, 3]), np.array([1, 0, 1, 0, 0, 1], bool)
    horizon = Horizon(Survival(np.arange(6), years, event, years == 1.8), 2)
    risks = np.array([0.9, 0.5, 0.4, 0.5, 0.6, 0.2])
    found = curves.net_benefit(horizon, risks, np.array([0.4, 0.75]))
    expected = [(1 + 5 / 4 - 15 / 8 * 0.4 / 0.6) / 6, 1 / 6]
    assert [each.value for each in found] == pytest.approx(expected, abs=1e-6)


def test_true_risks_lie_on_the_diagonal_and_halved_ones_above_it(trial):
    horizon, risks, _ = trial
    true, halved = (curves.calibration_curve(horizon, each) for each in (risks, risks / 2))
    assert len(true) == 10
    assert sum(point.observed.low < point.predicted < point.observed.high for point in true) >= 8
    assert all(point.predicted < point.observed.value for point in halved)


def test_no_calibration_point_stands_for_fewer_than_ten_patients():
    horizon = Horizon.uncensored(np.arange(24) % 2 == 0)
    assert curves.calibration_curve(horizon, np.linspace(0.1, 0.9, 24)) == []


def test_enrichment_matches_the_textbook_sample_sizes():
    # (1.96 sqrt(2 p q) + 0.8416 sqrt(p1 q1 + p2 q2))^2 / (p1 - p2)^2 for each arm is 614.1 for 20%
    # against 14%, and 169.3 for 50% against 35%.
    event = np.r_[np.arange(100) < 50, np.arange(300) < 30]
    risks = np.r_[np.full(100, 0.12), np.full(300, 0.01)]
    everyone, *_, enriched = curves.enrichment(Horizon.uncensored(event), risks)
    assert (everyone.threshold, everyone.to_enrol, everyone.to_screen) == (0, 1230, 1230)
    assert (enriched.threshold, enriched.to_enrol, enriched.to_screen) == (0.1, 340, 1360)
    assert enriched.smaller_by.value == pytest.approx(1 - 169.3 / 614.1, abs=1e-3)
