import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ranvier.reports.writing import write_report
from ranvier.schemas.errors import RanvierError
from ranvier.studies.pinto2020.cohort import enrol
from ranvier.studies.pinto2020.features import feature_table, model_features
from ranvier.studies.pinto2020.method import SVM, Validated, balanced_splits, preparation, validate
from ranvier.studies.pinto2020.outcomes import severe_in_year, spms
from ranvier.studies.pinto2020.report import YearModel, source_map
from ranvier.studies.pinto2020.study import run
from ranvier.studies.protocol import Options, Progress, StudyCohort
from tests.studies.histories import event, history, scored, simulated, table

QUICK = Options(quick=True)
YEAR_5, YEAR_6, YEAR_7 = 1700, 2000, 2400


@pytest.mark.parametrize(
    ("scores", "severe", "year"),
    [
        pytest.param({YEAR_6: 2.5, YEAR_6 + 9: 4}, 1, 6, id="a mean of 3.25"),
        pytest.param({YEAR_6: 2, YEAR_6 + 9: 4, YEAR_7: 6}, 0, 6, id="a mean of exactly 3"),
        pytest.param({YEAR_5: 1, YEAR_7: 4}, 1, 7, id="the later neighbour first"),
        pytest.param({YEAR_5: 4}, 1, 5, id="the earlier neighbour last"),
        pytest.param({1826: 4, 1827: 1}, 0, 6, id="the year begins after day 1826"),
        pytest.param({1400: 6, 2600: 6}, np.nan, 6, id="none of the three years"),
    ],
)
def test_severe_disease_is_a_mean_edss_above_3(scores, severe, year):
    outcome = severe_in_year(history(*scored({0: 1} | scores)), 6)
    np.testing.assert_equal(tuple(outcome), ([severe], [year]))


@pytest.mark.parametrize(
    ("course", "day", "expected"),
    [
        ("spms", 365, (1, 1)),
        ("spms", 366, (1, 2)),
        ("spms", 4000, (1, 11)),
        ("rrms", 9, (0, np.inf)),
    ],
)
def test_conversion_counts_whenever_it_is_recorded(course, day, expected):
    outcome = spms(history(event("visit", 0, course="rrms"), event("visit", day, course=course)))
    assert (outcome.values[0], outcome.settled_in_year[0]) == expected


def test_a_model_has_both_kinds_of_window_and_nothing_from_later_years():
    events = [*scored({0: 1, 200: 2, 400: 4, 730: 5}), event("relapse", 500, severity="mild")]
    features = feature_table(history(*events), 2)
    row = features.loc["p"]
    assert row["edss_mean_year_1@1"] == 1.5
    assert row["edss_mean_year_2@2"] == 4.5
    assert row["edss_mean_accumulative@2"] == 3
    assert row["relapse_severity_is_mild_mean_year_2@2"] == 1
    later = [*scored({731: 9}), event("relapse", 731, severity="severe")]
    pd.testing.assert_frame_equal(feature_table(history(*events, *later), 2), features)


def test_only_relapsing_patients_with_five_visits_take_part():
    courses = {
        "kept": ["cis", "rrms", "rrms", "spms", "spms"],
        "four visits": ["rrms"] * 4,
        "already progressive": ["spms"] * 5,
        "found to be primary": ["cis"] + ["ppms"] * 4,
        "no course": [None] * 5,
    }
    events = [
        event("visit", 100 * i, patient, course=course)
        for patient, own in courses.items()
        for i, course in enumerate(own)
    ]
    assert list(enrol([history(*events)]).rows.index) == ["kept"]


def test_the_papers_cohort_gives_a_hundred_different_balanced_splits():
    outcomes = np.arange(187) < 21
    splits = list(balanced_splits(outcomes, Options()))
    assert len({frozenset(train) for train, _ in splits}) == 100
    for train, test in splits:
        assert np.bincount(outcomes[train]).tolist() == [15, 15]  # the paper trains on 30
        assert sorted([*train, *test]) == list(range(187))


def noise(patients):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(patients, 300))
    X[rng.random(X.shape) < 0.1] = np.nan
    X[:, 0], X[:, 1] = np.nan, 1
    return X, np.arange(patients) % 2 == 0


def test_selection_narrows_to_100_then_50_then_one_feature_for_five_patients():
    X, y = noise(40)
    prepare = preparation().fit(X, y)
    z_scores, hundred, fifty, few = (prepare[:steps].transform(X) for steps in (2, 3, 4, 5))
    assert 6 <= few.shape[1] <= 8

    def strengths(table, strength):
        return sorted(abs(strength(column)) for column in table.T if column.any())

    def pearson(column):
        return np.corrcoef(column, y)[0, 1]

    def auc(column):
        return roc_auc_score(y, column) - 0.5

    assert strengths(hundred, pearson) == pytest.approx(strengths(z_scores, pearson)[-100:])
    assert strengths(fifty, auc) == pytest.approx(strengths(hundred, auc)[-50:])


def test_selection_never_sees_the_test_patients():
    assert validate(*noise(100), QUICK).scores["AUC"].mean() == pytest.approx(0.5, abs=0.1)


def test_a_protective_feature_is_chosen_with_its_sign():
    X, y = noise(100)
    X[:, 77] -= 4 * y
    validated = validate(X, y, QUICK)
    assert (validated.chosen[:, 77] < -0.7).all()
    assert validated.mean("AUC", SVM) > 0.75  # a dozen noise features are chosen beside it
    assert validated.scores.groupby("Classifier")["G-mean"].mean().min() > 0.6


def test_the_map_counts_a_source_once_in_each_split():
    columns = [feature.column for feature in model_features(1)]
    chosen = pd.DataFrame(np.nan, index=range(20), columns=columns)
    chosen.loc[:9, "edss_mean_year_1@1"] = chosen.loc[5:14, "edss_mode_year_1@1"] = 0.4
    chosen.loc[:1, "sex_is_female@1"] = -0.3
    chosen.loc[0, "age_years@1"] = 0.3
    model = YearModel(1, Validated(pd.DataFrame(), chosen.to_numpy()), None, 0, 0)
    assert source_map([model])["1-year model"].to_dict() == {
        "sex_is_female": -0.1,
        "edss, year 1": 0.75,
    }


def test_conversions_inside_the_window_inflate_the_auc_and_are_left_out_of_the_second():
    """Of 60 converters, 45 convert in year 2 with a jump in EDSS. Nothing foretells the rest."""
    rng, events = np.random.default_rng(0), []
    for i in range(120):
        converts_on = 400 if i < 45 else 1900 if i < 60 else np.inf
        for day in range(0, 2100, 200):
            course, edss = ("spms", 6) if day >= converts_on else ("rrms", rng.choice([1, 1.5, 2]))
            events.append(event("visit", day, f"p{i}", course=course, edss=edss))
    findings = run(StudyCohort([history(*events)], False), QUICK, Progress())

    _, auc, _, leaked, without_leak, control = table(findings, "spms_svm")[1]
    assert (leaked, control) == (45, 0.75)
    assert auc > 0.8
    assert without_leak < 0.65


def test_predictions_that_the_cohort_cannot_support_are_named(tmp_path):
    said = []
    findings = run(simulated(70), QUICK, Progress(say=said.append))
    page = write_report(findings.report, tmp_path).read_text()
    assert "severe_year_6, 2-year SVM" in findings.aucs
    assert "needs 10 patients with spms" in said[0]
    assert "needs 10 patients with spms" in page
    with pytest.raises(RanvierError, match=r"(?s)Tracked for 5 years.*Tracked for 10 years"):
        run(simulated(10), QUICK, Progress())
