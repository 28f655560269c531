import numpy as np
import pytest

from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import gather
from ranvier.models.recipes import DEFAULT_RECIPE
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Visit


def chunks(records, size):
    for start in range(0, len(records), size):
        yield Timelines.from_events(e for record in records[start : start + size] for e in record)


@pytest.mark.parametrize("most_landmarks", [500, 100_000])
def test_the_cohort_does_not_depend_on_the_size_of_the_chunks(records, most_landmarks):
    small, large = (
        gather(DEFAULT_RECIPE, chunks(records, n), None, most_landmarks) for n in (7, 150)
    )
    np.testing.assert_array_equal(small.X, large.X)
    for name, follow_up in small.follow_up.items():
        np.testing.assert_array_equal(follow_up.patients, large.follow_up[name].patients)
        np.testing.assert_array_equal(follow_up.years, large.follow_up[name].years)


def test_a_capped_cohort_is_a_fair_sample_of_the_landmarks(records, cohort):
    capped = gather(DEFAULT_RECIPE, chunks(records, 10), most_landmarks=1000)
    assert (len(capped.X), capped.landmarks_offered) == (1000, len(cohort.X))
    drawn, whole = capped.follow_up["worsening"], cohort.follow_up["worsening"]
    assert drawn.event.mean() == pytest.approx(whole.event.mean(), abs=0.04)
    assert drawn.patients.mean() == pytest.approx(whole.patients.mean(), rel=0.05)


def test_visit_gaps_are_measured_within_each_patient():
    dates = {"a": ["2020-01-01", "2020-01-11", "2020-01-31"], "b": ["2021-03-01", "2021-03-31"]}
    visits = [[Visit(patient=p, date=date) for date in own] for p, own in dates.items()]
    assert gather(DEFAULT_RECIPE, chunks(visits, 2)).median_visit_gap_days == 20


def test_a_record_without_the_event_stays_open_half_a_gap_unless_it_needs_confirming():
    dates = ["2020-01-01", "2020-04-10", "2020-10-27"]  # days 0, 100 and 300
    visits = [Visit(patient="a", date=date, edss=2, course="rrms") for date in dates]
    follow_up = gather(DEFAULT_RECIPE, chunks([visits], 1)).follow_up
    assert follow_up["spms"].years * 365.25 == pytest.approx([375, 275, 75])
    assert follow_up["activity"].years * 365.25 == pytest.approx([375, 275, 75])
    assert follow_up["worsening"].years * 365.25 == pytest.approx([132, 32, 0])


def test_an_empty_workspace_is_told_what_to_do():
    with pytest.raises(RanvierError, match="ingest some first"):
        gather(DEFAULT_RECIPE, [])
