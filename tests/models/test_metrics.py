import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from ranvier.models.metrics import Horizon, censoring_weights
from ranvier.models.survival import Survival


def survival(years, event, died=None, patients=None):
    return Survival(
        np.arange(len(years)) if patients is None else patients,
        np.array(years, float),
        np.array(event, bool),
        np.zeros(len(years), bool) if died is None else np.array(died, bool),
    )


def scores(follow_up, risks, horizon_years=2):
    folds = np.zeros(len(risks), np.int64)
    return Horizon(follow_up, horizon_years).performance(np.array(risks), folds)


# Worked on paper, at two years. Five are followed when B is lost, so G is 4/5 from then on. C's
# event comes before D is lost on the same day, which leaves three, so G falls to 4/5 * 2/3 = 8/15.
#                  A    B    C    D    E    F
WORKED = survival([0.5, 1.0, 1.5, 1.5, 1.8, 3.0], [1, 0, 1, 0, 0, 1], died=[0, 0, 0, 0, 1, 0])
WORKED_RISKS = [0.9, 0.5, 0.4, 0.5, 0.6, 0.2]


def test_censoring_weights_match_a_worked_example():
    assert censoring_weights(WORKED, 2) == pytest.approx([1, 0, 5 / 4, 0, 15 / 8, 15 / 8])


def test_observed_risk_is_the_aalen_johansen_estimate():
    assert Horizon(WORKED, 2).observed_risk == pytest.approx(1 / 6 + 5 / 6 * 1 / 4)
    assert Horizon(WORKED, 2).lost_share == pytest.approx(2 / 6)


def test_weighted_scores_match_a_worked_example():
    found = scores(WORKED, WORKED_RISKS)
    brier = (0.1**2 + 5 / 4 * 0.6**2 + 15 / 8 * (0.6**2 + 0.2**2)) / 6
    auc = (1 * 2 + 5 / 4 * 1) / (9 / 4 * 2)  # A outranks both controls, and C one
    expected_events = 0.9 + 5 / 4 * 0.4 + 15 / 8 * (0.6 + 0.2)
    assert found.brier.value == pytest.approx(brier, abs=1e-6)
    assert found.auc.value == pytest.approx(auc, abs=1e-6)
    assert found.observed_over_expected.value == pytest.approx(9 / 4 / expected_events, abs=1e-6)


@pytest.fixture
def censored():
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(-2, 0.8, 4000).round(1))
    onset, lost = rng.exponential(1 / rates), rng.uniform(0, 5, 4000)
    return survival(np.minimum(onset, lost), onset <= lost), 1 - np.exp(-2 * rates)


def test_auc_and_slope_equal_scikit_learns_under_the_same_weights(censored):
    follow_up, risks = censored
    event, weights = follow_up.event & (follow_up.years <= 2), censoring_weights(follow_up, 2)
    regression = LogisticRegression(C=1e12, tol=1e-10).fit(logit(risks)[:, None], event, weights)
    found = scores(follow_up, risks)
    auc = roc_auc_score(event, risks, sample_weight=weights)
    assert found.auc.value == pytest.approx(auc, abs=1e-6)
    assert found.calibration_slope.value == pytest.approx(regression.coef_.item(), abs=1e-4)


def test_true_risks_are_found_calibrated_and_overconfident_ones_are_not(censored):
    follow_up, risks = censored
    found = scores(follow_up, risks)
    assert found.calibration_slope.low < 1 < found.calibration_slope.high
    assert found.observed_over_expected.low < 1 < found.observed_over_expected.high
    assert scores(follow_up, expit(2 * logit(risks))).calibration_slope.high < 0.6


def test_repeating_each_patients_landmarks_does_not_narrow_the_interval(censored):
    once, risks = censored
    five_times = survival(once.years.repeat(5), once.event.repeat(5), None, once.patients.repeat(5))
    auc, repeated = scores(once, risks).auc, scores(five_times, risks.repeat(5)).auc
    assert auc.high - auc.low > 0.02
    assert (repeated.low, repeated.high) == pytest.approx((auc.low, auc.high), abs=1e-5)


def test_a_rate_that_differs_only_between_folds_has_chance_auc_and_no_slope(censored):
    follow_up, _ = censored
    folds = (follow_up.event & (np.arange(4000) % 2 == 0)).astype(np.int64)
    found = Horizon(follow_up, 2).performance(0.3 - 0.01 * folds, folds)
    assert found.auc.value == 0.5
    assert found.calibration_slope is None


def test_risks_that_separate_the_outcomes_have_no_slope():
    found = scores(survival([1, 1, 3, 3], [1, 1, 0, 0]), [0.8, 0.7, 0.2, 0.1])
    assert found.auc.value == 1
    assert found.calibration_slope is None
