import datetime as dt
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranvier.clinical.facts import MEASURES, code_of, facts_of
from ranvier.clinical.features import all_features, compute_features, parse_feature
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.decoding import event_from_fields
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import EDSS_SCALE

START = dt.date(2010, 1, 1)
YEAR = 365.25


def on(day):
    return str(START + dt.timedelta(day))


def event(type, day, patient="p", **fields):
    return event_from_fields({"type": type, "patient": patient, "date": on(day), **fields})


def feature(name, *events):
    """The feature at each landmark, with None for a missing value."""
    timelines = Timelines.from_events(events)
    values = compute_features(timelines, timelines.landmarks, [name])[:, 0]
    return [None if np.isnan(value) else value for value in values]


def pandas_windows(values, first_visit, day):
    since_first = values[(values.index >= first_visit) & (values.index <= day)]
    year_of = np.maximum(np.ceil((since_first.index - first_visit) / YEAR), 1)
    return {
        "accumulative": since_first,
        "last_12m": values[(values.index > day - YEAR) & (values.index <= day)],
        "this_year": since_first[year_of == max(np.ceil((day - first_visit) / YEAR), 1)],
        **{f"year_{year}": since_first[year_of == year] for year in (1, 2, 5)},
    }


def pandas_statistics(values):
    return {
        "count": values.count(),
        "mean": values.mean(),
        "median": values.median(),
        "sd": values.std(),
        "mode": values.mode().min(),
        "max": values.max(),
        "slope": np.polyfit(values.index / YEAR, values, 1)[0] if len(values) > 1 else np.nan,
    }


# The days around each anniversary are where a window's bounds can be off by one.
DAYS = st.sampled_from([0, 1, 364, 365, 366, 367, 730, 731, 1460, 1461, 1462]) | st.integers(
    0, 1900
)
HISTORY = st.tuples(
    st.dictionaries(DAYS, st.none() | st.sampled_from(EDSS_SCALE[:6]), min_size=1, max_size=10),
    st.dictionaries(st.integers(-5, 40).map(lambda n: 45 * n), st.booleans(), max_size=4),
)


@settings(max_examples=40)
@given(st.lists(HISTORY, min_size=1, max_size=3))
def test_window_features_equal_a_plain_pandas_computation(histories):
    events, expected = [], []
    for number, (scores, admissions) in enumerate(histories):
        events += [event("visit", d, f"p{number}", edss=edss) for d, edss in scores.items()]
        events += [event("relapse", d, f"p{number}", hospitalised=h) for d, h in admissions.items()]
        variables = {
            name: pd.Series(list(values.values()), np.array(list(values), int), float)
            .dropna()
            .sort_index()
            for name, values in (("edss", scores), ("relapse_hospitalised", admissions))
        }
        for day in sorted({*scores, *admissions}):
            expected.append(
                {
                    f"{variable}_{statistic}_{window}": value
                    for variable, values in variables.items()
                    for window, inside in pandas_windows(values, min(scores), day).items()
                    for statistic, value in pandas_statistics(inside).items()
                }
            )
    frame, timelines = pd.DataFrame(expected), Timelines.from_events(events)
    actual = compute_features(timelines, timelines.landmarks, list(frame))
    np.testing.assert_allclose(actual, frame.to_numpy(float), atol=1e-7)


def test_the_latest_value_has_an_age_and_a_change_from_baseline():
    visits = [
        event("visit", 0),
        event("visit", 10, edss=2),
        event("visit", 50, edss=3.5),
        event("visit", 90),
    ]
    assert feature("edss", *visits) == [None, 2, 3.5, 3.5]
    assert feature("edss_days_since", *visits) == [None, 0, 0, 40]
    assert feature("edss_change", *visits) == [None, 0, 1.5, 1.5]
    assert feature("edss_is_3.5", *visits) == [None, 0, 1, 1]


def test_one_patients_values_never_reach_the_next():
    assert feature("edss", event("visit", 0, "a", edss=2), event("visit", 5, "b")) == [2, None]


def test_an_onset_under_30_days_after_a_counted_one_is_the_same_relapse():
    relapses = [
        event("relapse", day, severity="severe" if day else "mild") for day in (0, 29, 30, 59)
    ]
    assert feature("relapse_count_ever", *relapses) == [1, 1, 2, 2]
    assert feature("relapse_days_since", *relapses) == [0, 29, 0, 29]
    assert feature("relapse_severity_mean_ever", *relapses) == [0, 0, 1, 1]


def test_an_edss_is_clear_from_30_days_after_an_onset():
    visits = [event("visit", day, edss=edss) for day, edss in ((0, 1), (10, 5), (39, 4), (40, 3))]
    assert feature("clear_edss", event("relapse", 10), *visits) == [1, 1, 1, 3]


def test_a_recovery_is_invisible_until_its_date_or_180_days_on():
    visits = [event("visit", day) for day in (59, 60, 179, 180)]
    dated = event("relapse", 0, recovery="partial", recovery_date=on(60))
    assert feature("relapse_recovery", dated, *visits) == [None, None, 1, 1, 1]
    undated = event("relapse", 0, recovery="partial")
    assert feature("relapse_recovery", undated, *visits) == [None, None, None, None, 1]


@pytest.mark.parametrize(
    ("courses", "classes"),
    [
        ([(10, "Tysabri", None)], [0, 3, 3, 3, 3]),
        ([(10, "natalizumab 300 mg", 30)], [0, 3, 3, 0, 0]),
        ([(10, "interferon beta-1a", None), (20, "fingolimod", 30)], [0, 1, 2, 0, 0]),
        ([(10, "Copaxone", 20), (20, "ocrelizumab", None)], [0, 1, 3, 3, 3]),
        ([(10, "Copaxone", 30), (20, "ocrelizumab", None)], [0, 1, 3, 3, 3]),
        ([(10, "Gilenya", None), (20, "methylprednisolone", 25)], [0, 2, 2, 2, 2]),
        ([(10, "Gilenya", 2_900_000)], [0, 2, 2, 2, 2]),
    ],
)
def test_treatment_is_the_class_of_the_last_drug_started_until_it_ends(courses, classes):
    treatments = [
        event("treatment", d, drug=drug, end_date=end and on(end)) for d, drug, end in courses
    ]
    visits = [event("visit", day) for day in (9, 10, 20, 30, 40)]
    assert feature("treatment", *treatments, *visits) == classes


@pytest.mark.parametrize(
    ("drug", "efficacy"),
    [
        ("IFNbeta-1a", 1), ("Interferón beta", 1), ("Glatirameracetat", 1), ("BG-12", 2),
        ("Cladribina", 2), ("OCREVUS®", 3), ("vitamin D", 0), ("quetiapine fumarate", 0),
    ],
)  # fmt: skip
def test_a_drug_is_recognised_as_clinics_spell_it(drug, efficacy):
    assert feature("treatment", event("treatment", 0, drug=drug), event("visit", 1)) == [efficacy]


def test_sex_birth_and_onset_are_timeless_and_nothing_else_is():
    registered = event(
        "patient", 500, sex="male", birth_date="1980-01-01", onset_date="2008-01-01",
        diagnosis_date=on(100), ever_smoked=True,
    )  # fmt: skip
    events = [registered, *(event("visit", day) for day in (0, 100, 500))]
    assert feature("sex_is_male", *events) == [1, 1, 1]
    assert feature("age_years", *events)[0] == pytest.approx(30, abs=0.01)
    assert feature("disease_duration_years", *events)[0] == pytest.approx(2, abs=0.01)
    assert feature("diagnosed_years", *events) == [None, 0, 400 / YEAR]
    assert feature("ever_smoked", *events) == [None, None, 1]


def test_the_later_registration_settles_a_timeless_fact():
    events = [event("patient", 9, sex="female"), event("patient", 1, sex="male"), event("visit", 0)]
    assert feature("sex_is_female", *events) == feature("sex_is_female", *events[::-1]) == [1]


def test_msfc_matches_a_worked_example():
    tested = event("visit", 0, nhpt_dominant_s=20, nhpt_nondominant_s=25, t25fw_s=6, pasat=50)
    scores = [feature(f"msfc{part}", tested)[0] for part in ("_arm", "_leg", "_cognition", "")]
    assert scores == pytest.approx([0.1089, 0.3100, 0.4114, 0.2768], abs=1e-4)


def test_a_test_that_ms_prevented_scores_worst_and_a_missing_one_stays_missing():
    unable = event("visit", 0, unable=["t25fw", "nhpt_dominant", "nhpt_nondominant", "pasat"])
    scores = [feature(f"msfc_{part}", unable)[0] for part in ("arm", "leg", "cognition")]
    assert scores == pytest.approx([-4.219, -13.7, -3.729], abs=1e-3)
    assert feature("msfc", event("visit", 0, t25fw_s=6, pasat=50)) == [None]


def test_a_sites_own_variables_are_features():
    visits = [event("visit", day, extra={"crp": day, "hla": "DR15"}) for day in (2, 4)]
    assert feature("extra_crp_mean_accumulative", *visits) == [2, 3]
    assert feature("extra_hla_is_dr15", *visits) == [1, 1]


def test_every_exported_feature_parses_and_a_typo_does_not():
    names = all_features()
    assert len({parse_feature(name) for name in names}) == len(names)
    for typo in ("eds", "edss_mean", "edss_mean_year_0", "course_is_benign"):
        with pytest.raises(RanvierError, match="there is no feature"):
            parse_feature(typo)


def test_no_two_variables_share_a_code():
    assert len({code_of(name) for name in MEASURES}) == len(MEASURES)


def test_stored_facts_keep_their_format():
    """Stores hold these bytes, so a change that breaks this test needs a migration."""
    day = START.toordinal()
    stored = facts_of(event("visit", 0, edss=3.5, course="spms"))
    assert list(struct.iter_unpack("<Iiid", stored)) == [
        (zlib.crc32(name), day, day, value)
        for name, value in ((b"visit", 1), (b"edss", 3.5), (b"course", 2))
    ]
