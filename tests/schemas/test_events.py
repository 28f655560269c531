import datetime as dt
import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranvier.clinical.facts import facts_of
from ranvier.schemas.dates import date_of, day_of
from ranvier.schemas.decoding import decode_event
from ranvier.schemas.errors import InvalidEventError
from ranvier.schemas.events import EVENT_TYPES, id_of


def decoded(type="visit", **fields):
    return decode_event(
        json.dumps({"type": type, "patient": "p", "date": "2020-03-04"} | fields).encode()
    )


def test_the_edss_has_exactly_twenty_values():
    accepted = []
    for tenths in range(-10, 111):
        with suppress(InvalidEventError):
            accepted.append(decoded(edss=tenths / 10).edss)
    assert accepted == [
        0,
        1,
        1.5,
        2,
        2.5,
        3,
        3.5,
        4,
        4.5,
        5,
        5.5,
        6,
        6.5,
        7,
        7.5,
        8,
        8.5,
        9,
        9.5,
        10,
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"edss": 3.3}, "EDSS 3.3 is not on the scale (0, then 1 to 10 by 0.5)"),
        ({"edss": True}, "EDSS True is not on the scale"),
        ({"edss": "nan"}, "not on the scale"),
        ({"edds": 3}, "no field 'edds' (did you mean edss?)"),
        ({"crp": 3}, "own variables go under extra"),
        ({"t25fw_s": 6200}, "t25fw_s 6200 is not a number from 1 to 180 s"),
        ({"fs_cerebellar": 6}, "not a whole number from 0 to 5"),
        ({"fs_visual": 1.5}, "not a whole number"),
        ({"course": "benign"}, "not cis, rrms, spms or ppms"),
        ({"unable": ["walk"]}, "not a list of t25fw"),
        ({"type": "mri", "bpf": 82}, "from 0.3 to 1"),
        ({"type": "mri", "thalamus_left_mm3": 7.4}, "from 100 to 20000 mm3"),
        ({"type": "scan"}, "type 'scan' is unknown"),
        ({"type": "treatment"}, "drug is missing"),
        ({"type": "treatment", "drug": "x", "end_date": "2019-01-01"}, "is before date"),
        ({"type": "patient", "birth_date": "1990", "onset_date": "1989"}, "before birth_date"),
        ({"type": "merge", "into": "p"}, "merged into itself"),
        ({"type": "retraction"}, "target is missing"),
        ({"patient": None}, "patient is missing"),
        ({"patient": " "}, "patient is blank"),
        ({"patient": "a\0b"}, "one line of text"),
        ({"patient": "p" * 201}, "1 to 200 characters"),
        ({"date": "04/03/2020"}, "is not a date"),
        ({"date": "2021-02-29"}, "is not a date"),
        ({"date": "2021-03-04T99:99junk"}, "is not a date"),
        ({"date": "2021"}, "needs at least a month"),
        ({"date": "2999-01-01"}, "is in the future"),
        ({"recorded_at": "yesterday"}, "is not a time"),
        ({"recorded_at": "2999-01-01T00:00:00Z"}, "would block corrections"),
        ({"extra": {"a b": 1}}, "not a variable name"),
        ({"extra": {"a": [1]}}, "an object of numbers"),
        ({"extra": {"a": "x" * 70_000}}, "65,536 bytes at most"),
    ],
)
def test_a_bad_event_is_refused_by_cause(fields, cause):
    with pytest.raises(InvalidEventError) as raised:
        decoded(**fields)
    assert cause in str(raised.value)


def test_loosely_typed_values_give_the_clean_event():
    loose = decoded("Visit", patient=17, edss="3.5", sdmt=50.0, course="RRMS", drug=None)
    assert loose == decoded(patient="17", edss=3.5, sdmt=50, course="rrms")


def test_a_partial_date_is_placed_in_the_middle_and_keeps_its_precision():
    patient = decoded("patient", date="2020-03", birth_date="1981")
    assert (patient.date, patient.birth_date) == ("2020-03", "1981")
    assert [date_of(day_of(d)) for d in ("2020-03", "1981")] == ["2020-03-15", "1981-07-02"]


def test_a_late_evening_keeps_its_local_day():
    assert decoded(date="2020-03-04T23:30:00-08:00").date == "2020-03-04"


def test_a_missing_id_is_derived_from_type_patient_date_and_drug():
    assert id_of(decoded(edss=2)) == "visit/p/2020-03-04"
    assert id_of(decoded("treatment", drug="Tysabri")) == "treatment/p/2020-03-04/tysabri"
    assert id_of(decode_event(b'{"type": "retraction", "target": "v1"}')) == "v1"


VALUES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.integers(0, 6), st.floats(), st.text(max_size=8),
    st.dates(max_value=dt.date.max).map(str), st.lists(st.sampled_from(["visual", "sdmt"])),
    st.dictionaries(st.sampled_from(["a", "b"]), st.integers() | st.text(max_size=3)),
)  # fmt: skip


@given(st.sampled_from(sorted(EVENT_TYPES)), st.data())
def test_any_values_give_an_event_that_round_trips_or_a_named_refusal(type_name, data):
    names = st.sampled_from(EVENT_TYPES[type_name].__struct_fields__)
    required = {
        "treatment": {"drug": "fingolimod"},
        "merge": {"into": "q"},
        "retraction": {"target": "t"},
    }
    fields = required.get(type_name, {}) | data.draw(st.dictionaries(names, VALUES, max_size=2))
    with suppress(InvalidEventError):
        event = decoded(type_name, **fields)
        facts_of(event)
        assert msgspec.json.decode(msgspec.json.encode(event), type=type(event)) == event
