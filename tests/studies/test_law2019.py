"""The cohort rules, outcome and protocols of Law 2019."""

import numpy as np
import pandas as pd
import pytest

from ranvier.schemas.errors import RanvierError
from ranvier.studies.law2019 import learners, tabular
from ranvier.studies.law2019.cohort import FEATURES, enrol, outcomes_of
from ranvier.studies.law2019.exhibits import trial_of
from ranvier.studies.law2019.learners import LR, Settings, consensus, paper_learners, tune
from ranvier.studies.law2019.validation import (
    Fold,
    cross_validate,
    hull_threshold,
    stratified_folds,
)
from ranvier.studies.protocol import Options, Progress, StudyCohort
from tests.studies.trials import TESTS, on, participant, planted_trial, rows_in, timelines_of


def enrolled(*records):
    return enrol("law2019", [timelines_of(record) for record in records])


@pytest.mark.parametrize(
    ("scores", "progressed"),
    [
        pytest.param([5.5, 6.5, 6.5, 6.5, 5.5, 5.5, 5.5, 5.5, 5.5], 1, id="held six months"),
        pytest.param([5.5, 6.5, 6.5, 5.5, 5.5, 5.5, 5.5, 5.5, 5.5], 0, id="held three months"),
        pytest.param([5.5, 6.5, 5.5, 6.5, 5.5, 5.5, 5.5, 5.5, 5.5], 0, id="a dip in between"),
        pytest.param([5.5] + [6.0] * 8, 0, id="half a point from 5.5"),
        pytest.param([6.0] + [6.5] * 8, 1, id="half a point from 6.0"),
        pytest.param([4.0] * 6 + [5.0] * 3, 1, id="from month 18"),
        pytest.param([4.0] * 7 + [5.0] * 6, 0, id="from month 21"),
        pytest.param({0: 4, 200: 4, 400: 4, 540: 5, 900: 5}, 0, id="confirmed after month 24"),
    ],
)
def test_progression_begins_by_month_18_and_holds_for_six_months(scores, progressed):
    assert enrolled(participant("p", scores)).rows["progressed"].tolist() == [progressed]


def test_a_rise_during_a_relapse_counts_as_it_does_in_the_paper():
    record = [*participant("p", [4.0] + [5.0] * 3 + [4.0] * 5), on(270, "relapse", "p")]
    assert enrolled(record).rows["progressed"].tolist() == [1]


def test_the_flow_counts_each_patient_at_the_first_criterion_that_they_miss():
    steady = [6.0] * 9
    participants = enrolled(
        participant("complete", steady),
        participant("relapsing", steady, course="rrms", bpf=None),
        participant("nameless", steady)[1:],
        participant("no-pasat", steady, tests={"t25fw_s": 9.0}),
        participant("no-bpf", steady, bpf=None),
        participant("left-early", [6.0] + [7.0] * 6),
        participant("seldom-seen", {0: 6.0, 1500: 6.0}),
    )
    assert list(participants.rows.index) == ["complete"]
    counts = [tuple(row[1:]) for row in participants.flow().rows]
    assert counts == [(7, 0), (6, 1), (5, 1), (4, 1), (3, 1), (1, 2)]


def test_baseline_waits_for_spms_and_for_recent_tests_and_sees_nothing_later():
    record = [
        *participant("p", {0: 3.0, 600: 4.0, 700: 4.0, 900: 4.0, 1250: 4.0}, course="rrms"),
        on(400, "visit", "p", edss=3.5, course="spms"),
        on(450, "mri", "p", lesion_volume_mm3=1000, bpf=0.7),
        on(500, "visit", "p", edss=4.0, **TESTS),
        on(501, "mri", "p", lesion_volume_mm3=2000, bpf=0.6),
    ]
    row = enrolled(record).rows.loc["p"]
    assert (row["edss"], row["lesion_volume_mm3"], row["bpf"]) == (4.0, 1000, 0.7)
    assert row["diagnosed_years"] == pytest.approx(10 + 500 / 365.25, abs=0.01)


def test_too_few_progressors_are_refused_with_the_counts():
    participants = enrolled(planted_trial(24), participant("x", [3.0] * 9, course="rrms"))
    with pytest.raises(RanvierError, match="this cohort has 8 and 16") as refusal:
        outcomes_of(participants, Options())
    assert "while the course is SPMS: 24 (1 left out)" in str(refusal.value)


def test_shuffling_moves_the_outcomes_and_keeps_their_number():
    participants = enrolled(planted_trial(60))
    true, shuffled = (outcomes_of(participants, Options(shuffle=s)) for s in (False, True))
    assert true.tolist() == [number % 3 == 0 for number in range(60)]
    assert shuffled.sum() == 20
    assert (shuffled & true).sum() < 12


def test_the_threshold_is_the_corner_with_most_sensitivity_and_specificity():
    outcomes = np.array([0, 0, 1, 0, 0, 1, 1, 0, 1], bool)
    assert hull_threshold(outcomes, np.arange(9) / 10) == 0.5


def test_no_learner_is_moved_by_the_outcomes_or_the_scale_of_those_held_out():
    rng = np.random.default_rng(0)
    table, outcomes = (
        pd.DataFrame(rng.normal(size=(60, 9)), columns=FEATURES),
        np.arange(60) % 3 < 1,
    )
    folds = [Fold(np.arange(40), np.arange(40, 60))]
    other_table, other_outcomes = table.copy(), outcomes ^ (np.arange(60) >= 40)
    other_table.iloc[50:] *= 100
    for learner in paper_learners(Settings(svm_members=2), 0).values():
        first = cross_validate([learner], table, outcomes, folds, hull_threshold)
        second = cross_validate([learner], other_table, other_outcomes, folds, hull_threshold)
        assert first.risks[40:50] == pytest.approx(second.risks[40:50])
        assert (first.flagged[40:50] == second.flagged[40:50]).all()


def test_every_learner_is_trained_as_if_half_progressed():
    X, outcomes = np.random.default_rng(0).normal(size=(400, 9)), np.arange(400) < 80
    for name, learner in paper_learners(Settings(svm_members=2), 0).items():
        assert learner.fit(X, outcomes).predict_proba(X)[:, 1].mean() == pytest.approx(
            0.5, abs=0.1
        ), name


def test_folds_hold_everyone_out_once_with_equal_shares_of_progressors():
    outcomes = np.arange(100) < 20
    held_out = [fold.held_out for fold in stratified_folds(outcomes, Options())]
    assert sorted(np.concatenate(held_out)) == list(range(100))
    assert [outcomes[rows].sum() for rows in held_out] == [2] * 10


def test_tuning_picks_small_leaves_for_a_narrow_band_of_risk(monkeypatch):
    monkeypatch.setattr(learners, "_PENALTIES", [0.5])
    monkeypatch.setattr(learners, "_SIZES", [2])
    monkeypatch.setattr(learners, "_LEAF_SHARES", [0.45, 0.05])
    X = np.random.default_rng(0).normal(size=(120, 9))
    assert tune(X, np.abs(X[:, 0]) < 0.5, 0) == Settings(0.5, 0.05, 2, 2, 2, 2)


def test_the_folds_settings_merge_to_the_grid_values_nearest_their_mean():
    chosen = [Settings(0.1, 0.05, 2, 10, 2, 5), Settings(0.5, 0.15, 2, 10, 10, 5)]
    assert consensus(chosen) == Settings(0.3, 0.1, 2, 10, 5, 5)


def test_enrolling_the_flagged_shrinks_the_trial_as_the_textbook_formula_says():
    outcomes, flagged = np.arange(100) < 20, (np.arange(100) < 10) | (np.arange(100) >= 85)
    # 40% against 28%: (1.96 sqrt(2 x .34 x .66) + .8416 sqrt(.24 + .2016))^2 / .12^2 = 243.4 an arm
    assert trial_of(outcomes, flagged) == pytest.approx([0.25, 40, 487, 4 * 487], rel=0.005)


def test_the_full_protocol_finds_a_planted_cause_with_and_without_the_leak(monkeypatch):
    """Two folds and a stand-in for the search keep this short."""
    searched = []

    def search(X, outcomes, seed):
        searched.append(len(X))
        return Settings(0.2 * len(searched), svm_members=2)

    halves = np.arange(45), np.arange(45, 90)
    monkeypatch.setattr(tabular, "tune", search)
    monkeypatch.setattr(
        tabular, "stratified_folds", lambda *_: [Fold(*halves), Fold(*halves[::-1])]
    )
    steps = []
    cohort = StudyCohort([timelines_of(planted_trial(90))], simulated=False)
    findings = tabular.run(cohort, Options(), Progress(lambda *step: steps.append(step)))

    assert searched == [45, 45]
    assert steps == [(done, 6) for done in range(1, 7)]
    assert len(findings.aucs) == 7 + 4 + 4
    assert min(findings.aucs.values()) > 0.85
    report = findings.report
    assert [row[1] for row in rows_in(report, "paper_settings")] == pytest.approx(
        [0.2, 0.4, 0.3, 0.81]
    )
    assert min(auc.value for _, auc in rows_in(report, "paper_auc_without_leak")) > 0.85
    assert rows_in(report, "paper_scores")[0][:4:3] == [LR, 0.495]
    assert len(rows_in(report, "paper_comparisons")) == 21 * 5
    for table in ("paper", "thesis_edss_number", "thesis_edss_category"):
        rows = rows_in(report, f"{table}_predictor_shares")
        shares = np.array([row[1:] for row in rows])
        assert shares.sum(axis=0) == pytest.approx(1)
        assert {rows[best][0] for best in shares.argmax(axis=0)} == {"Brain parenchymal fraction"}
