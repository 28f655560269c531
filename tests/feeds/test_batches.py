from contextlib import closing

from ranvier.feeds.batches import Staging
from ranvier.schemas.decoding import event_from_fields
from ranvier.schemas.intake import Arrival
from tests.workspaces import visit


def staged(*files, size=100):
    with closing(Staging()) as staging:
        for rows in files:
            staging.add_file(
                Arrival(event_from_fields(row), f"row {number}") for number, row in enumerate(rows)
            )
        batches = list(staging.batches(size))
        assert sum(count for _, count in batches) == staging.size
        return [batch for batch, _ in batches]


def test_rows_of_one_file_that_share_a_derived_id_combine_however_far_apart():
    others = [visit(f"other {number}", "2020-01-01", 1) for number in range(50)]
    first = visit("p", "2020-01-01", 2, symptoms=["pain"], extra={"a": 1})
    last = visit("p", "2020-01-01", sdmt=50, symptoms=["fatigue"], extra={"b": 2})
    *_, batch = staged([first, *others, last], size=5)
    combined = visit(
        "p", "2020-01-01", 2, sdmt=50, symptoms=["fatigue", "pain"], extra={"a": 1, "b": 2}
    )
    assert [arrival.event for arrival in batch.arrivals] == [event_from_fields(combined)]
    assert batch.notices == []


def test_rows_that_disagree_keep_the_higher_value_in_any_order_and_are_reported():
    rows = [visit("p", "2020-01-01", 4, course="rrms"), visit("p", "2020-01-01", 3, course="ppms")]
    for (batch,) in (staged(rows), staged(rows[::-1])):
        assert [(a.event.edss, a.event.course) for a in batch.arrivals] == [(4, "ppms")]
        assert [notice.kind for notice in batch.notices] == ["conflict", "conflict"]


def test_rows_that_cannot_be_one_event_are_refused():
    patient = {"type": "patient", "patient": "p", "date": "2020-01-01"}
    (batch,) = staged([patient | {"birth_date": "1990"}, patient | {"onset_date": "1980"}])
    assert "once combined with row 0, onset_date 1980 is before" in batch.refusals[0].reason


def test_a_later_file_or_a_later_row_with_an_id_is_a_later_version():
    rows = [visit("q", "2020-01-01", edss, id="v") for edss in (5, 1)]
    (batch,) = staged([visit("p", "2020-01-01", 3)], [visit("p", "2020-01-01", 2), *rows])
    in_stamp_order = sorted(batch.arrivals, key=lambda arrival: arrival.stamp_us)
    assert [arrival.event.edss for arrival in in_stamp_order] == [3, 2, 5, 1]


def test_batches_hold_whole_patients_and_stay_bounded():
    rows = [visit(p, f"20{year:02}-01-01") for year in range(3) for p in "abc"]
    rows += [visit("long", f"20{year:02}-01-01") for year in range(20)]
    patients = [[a.event.patient for a in batch.arrivals] for batch in staged(rows, size=4)]
    assert patients[0] == [*"aaabbb"]
    assert max(map(len, patients)) == 8
