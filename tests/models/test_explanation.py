from itertools import permutations

import numpy as np
import pytest

from ranvier.clinical.features import all_features, compute_features
from ranvier.clinical.timelines import Timelines
from ranvier.models import wording
from ranvier.models.contributions import contributions
from ranvier.models.explanation import reasons_for
from ranvier.models.recipes import DEFAULT_RECIPE
from ranvier.models.scores import NO_ANCHOR, Score, Terms, Trees
from ranvier.simulation.cohort import simulate


@pytest.fixture(scope="module")
def rows(simulated_model):
    timelines = Timelines.from_events(event for record in simulate(8, seed=5) for event in record)
    return compute_features(timelines, timelines.landmarks[::4], simulated_model.inputs)


@pytest.mark.parametrize("seed", range(5))
def test_contributions_are_the_mean_gain_over_every_order_of_the_terms(seed):
    draw, width = np.random.default_rng(seed), 5
    medians, own = draw.normal(size=(2, width))
    limits = np.full(width, 9.0)
    terms = Terms(np.arange(width), np.full(width, NO_ANCHOR), -limits, limits, medians)
    trees = Trees(
        draw.integers(width, size=(6, 15)), draw.normal(size=(6, 15)), draw.normal(size=(6, 16))
    )
    score = Score(terms, draw.normal(size=width), trees, centre=0.3)
    gains = [
        np.diff(score.of(np.where(np.arange(width + 1)[:, None] > turns, own, medians)))[turns]
        for turns in map(np.array, permutations(range(width)))
    ]
    reference_score, by_term = contributions(score, own)
    assert by_term == pytest.approx(np.mean(gains, axis=0))
    assert reference_score == pytest.approx(score.of(medians[None])[0])


def test_the_parts_add_up_to_the_score_and_treatment_is_no_driver(simulated_model, rows):
    adjustments = []
    for outcome, incidence in simulated_model.incidences.items():
        for row, score in zip(rows, incidence.event.score.of(rows), strict=True):
            r = reasons_for(simulated_model, outcome, row)
            driven = sum(reading.contribution for d in r.drivers for reading in d.readings)
            total = r.reference_score + driven + r.treatment_adjustment + r.held_back
            assert (total, r.score) == pytest.approx((score, score))
            assert "treatment" not in str(r.drivers).lower()
            adjustments.append(r.treatment_adjustment)
    assert any(adjustments)


def test_a_value_outside_the_training_range_is_named_and_ordinary_patients_seldom_have_one(
    simulated_model, rows
):
    def flagged(age):
        row = rows[0].copy()
        row[simulated_model.features.index("age_years")] = age
        reasons = reasons_for(simulated_model, "worsening", row)
        return {each.label: each for each in reasons.out_of_range}.get("Age")

    age = flagged(104)
    assert (age.value, age.unit) == (104, "years")
    assert flagged(40) is flagged(age.highest) is None
    others = [reasons_for(simulated_model, "worsening", row).out_of_range for row in rows]
    assert np.mean([bool(found) for found in others]) < 0.15


@pytest.mark.parametrize(
    ("feature", "variable", "label", "unit"),
    [
        ("t25fw_s", "t25fw_s", "Timed 25-foot walk", "s"),
        ("edss_slope_last_24m", "edss", "EDSS, trend in the last 24 months", "a year"),
        ("clear_edss_days_since", "edss", "EDSS clear of relapses, time since the last", "days"),
        ("course_is_spms", "course", "Disease course is spms", ""),
        ("relapse_count_year_2", "relapse", "Relapses, number in year 2 of follow-up", ""),
        ("relapse_systems_spinal", "relapse", "Systems affected (relapse): spinal", ""),
        (
            "treatment_start_days_since",
            "treatment",
            "Treatments started, time since the last",
            "days",
        ),
        ("extra_bmi_change", "extra_bmi", "bmi, change from the first", ""),
    ],
)
def test_a_feature_is_told_in_clinical_words(feature, variable, label, unit):
    assert wording.clinical_variable(feature) == variable
    assert (wording.feature_label(feature), wording.feature_unit(feature)) == (label, unit)


def test_no_label_shows_a_name_from_the_code():
    for feature in (*all_features(), *DEFAULT_RECIPE.features):
        group = wording.variable_label(wording.clinical_variable(feature))
        assert "_" not in wording.feature_label(feature) + group
