"""The paired tests, against other implementations and worked examples."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from ranvier.studies.classification import Confusion
from ranvier.studies.comparisons import (
    auc_against_chance,
    delong,
    mcnemar,
    moskowitz_pepe,
    paired_t,
)

OUTCOMES = np.arange(20) < 8
FIRST = np.array([9, 7, 7, 6, 5, 5, 3, 2, 8, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1.0])
SECOND = np.array([9, 9, 8, 6, 7, 4, 6, 5, 6, 7, 4, 2, 5, 3, 3, 1, 2, 4, 2, 1.0])


@pytest.fixture
def paired1():
    """The example of R's DTComPair (Stock and others 2023): disease, first test, second test."""
    cells = {
        (1, 1, 1): 319, (1, 0, 1): 22, (1, 1, 0): 78, (1, 0, 0): 32,
        (0, 1, 1): 31, (0, 0, 1): 22, (0, 1, 0): 53, (0, 0, 0): 155,
    }  # fmt: skip
    return np.repeat(np.array(list(cells), bool), list(cells.values()), axis=0).T


def test_delong_gives_what_mlstatkit_gives_on_tied_scores():
    # From MLstatkit 0.1.91's Delong_test.
    result = delong(OUTCOMES, FIRST, SECOND)
    assert result.value == pytest.approx(0.8958333333 - 0.734375)
    assert result.p == pytest.approx(0.085366775122794)
    assert result.high - result.low == pytest.approx(2 * 1.959964 * math.sqrt(0.008808086444805196))
    assert auc_against_chance(OUTCOMES, FIRST)[:3] == pytest.approx(
        (0.734375, 0.50038155, 0.96836845)
    )
    assert auc_against_chance(OUTCOMES, SECOND)[:3] == pytest.approx((0.89583333, 0.76290836, 1))


@given(st.integers(0, 10_000), st.integers(2, 15), st.integers(2, 15))
def test_delong_agrees_with_comparing_every_case_with_every_control(seed, cases, controls):
    outcomes = np.arange(cases + controls) < cases
    scores = np.random.default_rng(seed).integers(0, 6, (2, len(outcomes))).astype(float)
    wins = (np.sign(scores[:, outcomes, None] - scores[:, None, ~outcomes]) + 1) / 2
    covariance = np.cov(wins.mean(axis=2)) / cases + np.cov(wins.mean(axis=1)) / controls
    variance = covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]

    result = delong(outcomes, *scores)
    first, second = (roc_auc_score(outcomes, each) for each in scores)
    assert result.value == pytest.approx(second - first, abs=1e-12)
    assert ((result.high - result.value) / 1.959964) ** 2 == pytest.approx(variance, abs=1e-7)


def test_moskowitz_pepe_gives_what_dtcompair_gives(paired1):
    diseased, first, second = paired1
    positive = moskowitz_pepe(diseased, first, second)
    assert positive == pytest.approx((1.04860694, 1.00847050, 1.09034078, 0.01714612), rel=1e-6)
    negative = moskowitz_pepe(~diseased, ~first, ~second)
    assert negative == pytest.approx((0.8536403, 0.7926258, 0.9193516, 2.885568e-05), rel=1e-6)


def test_mcnemar_gives_what_the_discordant_pairs_give_by_hand(paired1):
    diseased, first, second = paired1
    result = mcnemar(first[diseased], second[diseased])
    chi_squared = (78 - 22) ** 2 / (78 + 22)
    error = math.sqrt(78 + 22 - (78 - 22) ** 2 / 451) / 451
    assert result.value == pytest.approx((22 - 78) / 451)
    assert result.high == pytest.approx((22 - 78) / 451 + 1.959964 * error)
    assert result.p == pytest.approx(math.erfc(math.sqrt(chi_squared / 2)))


def test_paired_t_gives_what_r_gives_for_students_sleep_data():
    first = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
    second = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
    expected = pytest.approx((1.58, 0.7001142, 2.4598858, 0.002833), abs=5e-7)
    assert paired_t(first, second) == expected
    assert paired_t(np.append(first, np.nan), np.append(second, 9)) == expected


def test_a_model_does_not_differ_from_itself():
    flagged = FIRST > 4
    assert delong(OUTCOMES, FIRST, FIRST) == (0, 0, 0, 1)
    assert mcnemar(flagged, flagged) == (0, 0, 0, 1)
    assert moskowitz_pepe(OUTCOMES, flagged, flagged) == (1, 1, 1, 1)
    assert paired_t(FIRST, FIRST) == (0, 0, 0, 1)


def test_a_model_that_flags_nobody_has_no_predictive_value_to_compare():
    nobody = np.zeros(20, bool)
    assert np.isnan(moskowitz_pepe(OUTCOMES, nobody, FIRST > 4)).all()
    assert math.isnan(Confusion.of(OUTCOMES, nobody).ppv)


def test_classification_scores_are_those_of_dtcompair_and_scikit_learn(paired1):
    diseased, first, _ = paired1
    scores = Confusion.of(diseased, first)
    assert (scores.sensitivity, scores.specificity, scores.ppv, scores.npv) == pytest.approx(
        (0.8802661, 0.6781609, 0.8253638, 0.7662338)
    )
    assert scores.f1 == pytest.approx(f1_score(diseased, first))
    assert scores.accuracy == pytest.approx((397 + 177) / 712)
    assert scores.g_mean == pytest.approx(math.sqrt(0.8802661 * 0.6781609))
