import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import make_interp_spline
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from ranvier.reports.writing import write_report
from ranvier.schemas.errors import RanvierError
from ranvier.studies.classification import Confusion
from ranvier.studies.protocol import Options, Progress, StudyCohort
from ranvier.studies.zhao2017.cohort import (
    GROUPS,
    Data,
    baseline_days,
    edss_plus_1_5,
    enrol,
    has_data,
    members,
)
from ranvier.studies.zhao2017.features import feature_table, fill_linearly, fill_with_mode
from ranvier.studies.zhao2017.method import BAGGED_SVM, classifier, preparation, validate
from ranvier.studies.zhao2017.report import ranked_predictors
from ranvier.studies.zhao2017.study import run
from tests.studies.histories import event, history, scored, simulated, table

QUICK = Options(quick=True)
NAN = np.nan


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        pytest.param({1826: 3.5}, 1, id="up by 1.5"),
        pytest.param({900: 6, 1826: 3}, 0, id="up by 1"),
        pytest.param({1700: 2, 1900: 4}, 1, id="the later is nearer"),
        pytest.param({1800: 2, 1900: 4}, 0, id="the earlier is nearer"),
        pytest.param({1644: 4}, 1, id="just within six months"),
        pytest.param({1643: 4, 2009: 4}, NAN, id="just outside on both sides"),
    ],
)
def test_the_outcome_is_read_at_the_visit_nearest_to_five_years(scores, expected):
    timelines = history(event("visit", -300), *scored({0: 2} | scores))
    np.testing.assert_equal(edss_plus_1_5(timelines), [expected])


@given(st.dictionaries(st.integers(0, 10), st.floats(0, 10), min_size=2))
def test_gaps_are_filled_as_scipy_interpolates_and_extrapolates(known):
    row = [known.get(visit, NAN) for visit in range(11)]
    line = make_interp_spline(*zip(*sorted(known.items()), strict=True), k=1)
    assert fill_linearly(np.array([row]))[0] == pytest.approx(line(range(11)), abs=1e-9)


def test_a_lone_value_is_repeated_and_a_category_takes_the_mode():
    grid = np.array([[NAN, 3, NAN, NAN], [NAN] * 4, [2, 1, NAN, 1]])
    np.testing.assert_equal(fill_linearly(grid[:2]), [[3] * 4, [NAN] * 4])
    np.testing.assert_equal(fill_with_mode(grid), [[3] * 4, [NAN] * 4, [2, 1, 1, 1]])


def features(events, leak):
    timelines = history(*events)
    return feature_table(timelines, baseline_days(timelines), 12, mri=True, leak=leak)


def test_only_the_papers_filling_lets_the_outcome_into_a_missed_visit():
    first_year = scored({0: 1, 170: 1.5}, course="rrms")
    later = [*scored({1826: 6}, course="spms"), event("mri", 457, bpf=0.8)]
    leaky, clean = (features([*first_year, *later], leak) for leak in (True, False))
    assert leaky.loc["p", "edss, month 12"] == pytest.approx(1.5 + (6 - 1.5) / 9)
    assert leaky.loc["p", "bpf, month 0"] == 0.8
    assert clean.loc["p", "edss, change by month 12"] == 1
    pd.testing.assert_frame_equal(clean, features(first_year, leak=False))


def test_an_extrapolated_score_stays_on_its_scale():
    assert features(scored({0: 4, 182: 1}), leak=False).loc["p", "edss, month 12"] == 0


def test_an_experiment_needs_half_of_its_visits_and_both_mri_measures():
    scans = [event("mri", 0, lesion_volume_mm3=900), event("mri", 360, bpf=0.8)]
    timelines = history(*scored({0: 1, 182: 1}), *scans)
    kinds = [Data(0, False), Data(0, True), Data(12, True), Data(24, False)]
    assert [has_data(timelines, data)[0] for data in kinds] == [True, False, True, False]


def cohort_with_missed_visits():
    """Nothing foretells the outcome, and nobody is seen between six months and five years."""
    events = []
    for i in range(60):
        baseline = (1.5, 2, 4)[i % 3]
        events += scored({0: baseline, 182: baseline, 1826: baseline + 2 * (i % 2)}, f"p{i}")
        events.append(event("patient", 0, f"p{i}", ever_smoked=False))
    return StudyCohort([history(*events)], simulated=False)


def test_groups_divide_at_edss_2_and_4():
    rows = enrol(cohort_with_missed_visits().chunks).rows
    baselines = rows["patient"]["baseline_edss"]
    found = [set(baselines[members(rows, Data(12, False), group)]) for group in GROUPS]
    assert found == [{1.5, 2, 4}, {1.5}, {2}, {4}]


def test_the_leak_alone_can_make_a_perfect_model():
    aucs = run(cohort_with_missed_visits(), QUICK, Progress()).aucs
    assert aucs["12 months without MRI, bagged SVM"] == 1
    assert aucs["12 months without MRI, bagged SVM, without the leak"] < 0.6
    shuffled = run(cohort_with_missed_visits(), Options(quick=True, shuffle=True), Progress()).aucs
    assert shuffled["12 months without MRI, bagged SVM"] < 0.75


@pytest.fixture(scope="module")
def rare_worsening():
    rng = np.random.default_rng(0)
    y = np.arange(400) < 60
    return rng.normal(size=(400, 3)) + np.outer(y, [1, 0, -0.7]), y


def test_each_voter_trains_on_all_who_worsened_and_as_many_others(rare_worsening):
    voters = classifier(BAGGED_SVM, seed=0).fit(*rare_worsening).estimators_
    samples = {frozenset(voter[0].sample_indices_) for voter in voters}
    assert len(samples) == 10
    assert all(len(sample) == 120 and sample >= set(range(60)) for sample in samples)


def test_the_scores_are_those_of_the_voting_classifier(rare_worsening):
    X, y = rare_worsening
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    model = make_pipeline(preparation(), classifier(BAGGED_SVM, seed=0))
    expected = Confusion.of(y, cross_val_predict(model, X, y, cv=folds))
    assert validate(X, y, [BAGGED_SVM], Options())[BAGGED_SVM].confusion == expected


def test_bagging_and_then_a_miss_cost_trade_specificity_for_sensitivity(rare_worsening):
    learners = [BAGGED_SVM._replace(bagged=False), BAGGED_SVM, BAGGED_SVM._replace(miss_cost=3)]
    plain, bagged, costly = (
        v.confusion for v in validate(*rare_worsening, learners, QUICK).values()
    )
    assert plain.sensitivity < bagged.sensitivity < costly.sensitivity
    assert plain.specificity > bagged.specificity > costly.specificity


def test_predictors_are_ranked_for_the_class_that_they_point_to(rare_worsening):
    validated = validate(*rare_worsening, [BAGGED_SVM], QUICK)[BAGGED_SVM]
    ranked = ranked_predictors(["harmful", "idle", "protective"], validated)
    first = ranked.groupby("Points to")["Predictor"].first().to_dict()
    assert first == {"Worsening": "harmful", "Not worsening": "protective"}


def test_the_report_accounts_for_every_simulated_patient(tmp_path):
    findings = run(simulated(150), QUICK, Progress())
    assert sum(row[2] for row in table(findings, "participant_flow")) == 150 - findings.patients
    assert table(findings, "groups")[0][2] == findings.patients
    assert "The outcome leaks" in write_report(findings.report, tmp_path).read_text()


def test_a_cohort_followed_too_briefly_is_told_so():
    with pytest.raises(RanvierError, match=r"five years after the first: 0 \(1 left out"):
        enrol([history(*scored({0: 1, 400: 3}))])
