"""The procedure on made-up hazards, whose true risks are known in closed form."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor

from ranvier.models.calibration import Periods
from ranvier.models.fitting import Sample, fit_incidence, simplest_near_best
from ranvier.models.learners import LEARNERS, SMALL, WIDE
from ranvier.models.survival import Survival
from ranvier.schemas.errors import RanvierError

FEATURES = ["age_years", "extra_a", "extra_b"]


def drawn(patients, rate_of, death_rate_of=lambda X: 1e-9):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(patients, 3))
    onset = rng.exponential(1, patients) / rate_of(X)
    death = rng.exponential(1, patients) / death_rate_of(X)
    years = np.min([onset, death, rng.uniform(0, 6, patients)], axis=0)
    follow_up = Survival(np.arange(patients), years, years == onset, years == death).until(5)
    return Sample(X, FEATURES, ["age_years"], follow_up, [1, 2, 5])


def by_age(X):
    return 0.15 * np.exp(0.6 * X[:, 0])


def test_risks_match_the_true_ones_under_heavy_censoring():
    incidence, _ = fit_incidence(drawn(8000, by_age), [SMALL])
    X = np.array([[-1.0, 0, 0], [0, 0, 0], [1, 0, 0]])
    truth = 1 - np.exp(-np.outer(by_age(X), [1, 2, 5]))
    assert incidence.risks(X, [1, 2, 5]) == pytest.approx(truth, rel=0.08)


def test_those_likely_to_die_first_get_a_lower_risk():
    def death_rate(X):
        return 0.2 * np.exp(X[:, 0])

    incidence, _ = fit_incidence(drawn(10_000, lambda X: 0.2, death_rate), [SMALL])
    X = np.array([[-1.0, 0, 0], [1, 0, 0]])
    either = 0.2 + death_rate(X)
    truth = 0.2 / either * (1 - np.exp(-5 * either))
    assert incidence.risks(X, [5]).ravel() == pytest.approx(truth, rel=0.08)


@pytest.mark.parametrize(
    ("patients", "rate_of", "learner"),
    [
        (40, by_age, "small penalised"),
        (600, lambda X: 0.15 * np.exp(0.8 * X[:, 1]), "wide penalised"),
        (5000, lambda X: np.where(X[:, 1] * X[:, 2] > 0, 0.4, 0.05), "boosting"),
        (5000, by_age, "small penalised"),
    ],
)
def test_the_learner_is_as_simple_as_the_data_allow(patients, rate_of, learner):
    assert fit_incidence(drawn(patients, rate_of), LEARNERS)[1].name == learner


def test_a_near_tie_goes_to_the_simpler_learner():
    simple = np.zeros(4)
    assert simplest_near_best([simple, np.array([1, -1, 1, -0.5])]) == 0
    assert simplest_near_best([simple, np.array([0.2, 0.1, 0.1, 0.1])]) == 1


def test_a_score_that_points_the_wrong_way_is_flattened_and_never_reversed():
    sample = drawn(4000, by_age)
    slopes = Periods(sample.follow_up, [1, 2, 5]).calibrate(-sample.X[:, 0]).slopes
    assert np.all((slopes >= 0) & (slopes < 0.1))


def test_a_feature_recorded_for_a_few_patients_is_ignored():
    sample = drawn(300, by_age)
    sample.X[:, 1] = np.nan
    sample.X[np.argsort(sample.follow_up.years)[:9], 1] = np.arange(9)
    incidence, _ = fit_incidence(sample, [WIDE])
    assert incidence.columns_used().tolist() == [0, 2]


def test_an_export_that_differs_from_scikit_learn_is_refused(monkeypatch):
    predict = PoissonRegressor.predict
    monkeypatch.setattr(PoissonRegressor, "predict", lambda self, X: predict(self, X) * 1.001)
    with pytest.raises(RanvierError, match="differs from scikit-learn"):
        fit_incidence(drawn(100, by_age), [SMALL])
