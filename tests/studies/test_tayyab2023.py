import numpy as np
import pytest

from ranvier.reports.writing import write_report
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import NUCLEI
from ranvier.simulation.cohort import CourseMix, Scenario
from ranvier.studies.protocol import Options, Progress, StudyCohort
from ranvier.studies.tayyab2023.cohort import activity_in_two_years, baseline_days, enrol
from ranvier.studies.tayyab2023.method import Forest, fit_forest, folds
from ranvier.studies.tayyab2023.study import run
from tests.studies.histories import FIRST_VISIT, event, history, simulated, table

QUICK = Options(quick=True)


def scan(day, patient="p", **fields):
    return event("mri", day, patient, **dict.fromkeys(NUCLEI, 5000), **fields)


def first_attack(patient="p", scan_day=0, lesion_volume_mm3=900):
    return [
        event("visit", 0, patient, course="cis"),
        scan(scan_day, patient, lesion_volume_mm3=lesion_volume_mm3),
    ]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param([event("relapse", 730)], 1, id="a relapse on the last day"),
        pytest.param([event("relapse", 731), event("visit", 740)], 0, id="a relapse too late"),
        pytest.param([event("mri", 90, new_lesions=1)], 1, id="a new lesion, and then lost"),
        pytest.param([event("visit", 400, course="rrms")], 1, id="conversion"),
        pytest.param([event("relapse", 0), event("visit", 730)], 0, id="the first attack itself"),
        pytest.param([event("visit", 729)], np.nan, id="lost a day too soon"),
        pytest.param([], np.nan, id="never seen again"),
    ],
)
def test_the_outcome_is_activity_in_two_years_or_unknown(later, expected):
    timelines = history(*first_attack(), *later)
    np.testing.assert_equal(activity_in_two_years(timelines, baseline_days(timelines)), [expected])


@pytest.mark.parametrize(
    ("scan_day", "baseline"), [(-91, np.nan), (-90, 0), (90, 90), (91, np.nan)]
)
def test_baseline_waits_for_a_scan_within_90_days(scan_day, baseline):
    found = baseline_days(history(*first_attack(scan_day=scan_day)))
    np.testing.assert_equal(found - FIRST_VISIT.toordinal(), [baseline])


def test_a_cohort_without_the_volumes_is_told_so():
    chunk = history(*first_attack("a", lesion_volume_mm3=None), *first_attack("b"))
    with pytest.raises(RanvierError, match=r"(?s)10 patients with activity.*of it: 1 \(1 left out"):
        enrol([chunk])


def test_each_known_outcome_is_tested_once_in_stratified_folds_and_no_unknown_one_ever():
    outcomes = np.repeat([1, 0, np.nan], [81, 29, 32])
    splits = folds(outcomes, 7, seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(110))
    for train, test in splits:
        assert len(train) in (121, 122)
        assert not set(train) & set(test)
        assert np.sum(outcomes[test] == 0) in (4, 5)


@pytest.mark.parametrize(
    ("forest", "risk"), [(Forest.EXCLUDING, 1), (Forest.NAIVE, 0), (Forest.PROBABILISTIC, 0.5)]
)
def test_each_forest_reads_the_unknown_outcomes_in_its_own_way(forest, risk):
    outcomes = np.repeat([0, 1, np.nan], 30)
    X = np.repeat([0.0, 1, 2], 30)[:, None] * np.ones(10)
    fitted = fit_forest(forest, X, outcomes, QUICK)
    assert fitted.predict_proba(X[::30])[:, 1] == pytest.approx([0, 1, risk])


def planted():
    events = []
    for i in range(60):
        events += first_attack(f"p{i}", lesion_volume_mm3=1000 + i + 500 * (i % 2))
        events += [event("relapse" if i % 2 else "visit", 700 if i % 2 else 800, f"p{i}")]
    return StudyCohort([history(*events)], simulated=False)


def test_a_planted_predictor_is_found_unless_the_outcomes_are_shuffled():
    findings = run(planted(), QUICK, Progress())
    assert min(findings.aucs.values()) == 1
    assert table(findings, "importances")[8] == ("Lesion volume", 1, 1, 1)
    shuffled = run(planted(), Options(quick=True, shuffle=True), Progress())
    assert max(shuffled.aucs.values()) < 0.75


def test_the_report_accounts_for_every_simulated_patient(tmp_path):
    findings = run(simulated(80, Scenario(course_mix=CourseMix(cis=1))), QUICK, Progress())
    assert sum(row[1] for row in table(findings, "outcomes")) == findings.patients
    assert sum(row[2] for row in table(findings, "participant_flow")) == 80 - findings.patients
    assert "Flaws of the protocol" in write_report(findings.report, tmp_path).read_text()
