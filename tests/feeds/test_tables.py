import pytest

from ranvier.schemas.errors import RanvierError

DAY = "2021-03-04"


def test_a_type_column_needs_no_mapping(read):
    reading = read(
        "type,patient,date,edss,drug,target\n"
        f"Visit,p1,{DAY},2,,\ntreatment,p1,{DAY},,ocrelizumab,\nretraction,,,,,v-1\n"
        f"relapse,p1,{DAY},2,,\n"
    )
    assert reading.events == [
        {"type": "visit", "patient": "p1", "date": DAY, "edss": 2},
        {"type": "treatment", "patient": "p1", "date": DAY, "drug": "ocrelizumab"},
        {"type": "retraction", "target": "v-1"},
    ]
    assert "relapse events have no field 'edss'" in reading.refusals[0].reason


def test_with_a_type_column_a_section_applies_to_its_own_rows(read):
    reading = read(
        f"Kind,patient,date,edss,Volume\nV,p1,{DAY},2,\nM,p1,{DAY},,1.5\nX,p1,{DAY},,\n",
        '[all]\ntype = { column = "Kind", codes = { V = "visit", M = "mri" } }\n'
        '[mri]\nlesion_volume_mm3 = { column = "Volume", unit = "mL" }',
    )
    assert reading.events == [
        {"type": "visit", "patient": "p1", "date": DAY, "edss": 2},
        {"type": "mri", "patient": "p1", "date": DAY, "lesion_volume_mm3": 1500},
    ]
    assert "type 'X' is unknown" in reading.refusals[0].reason


@pytest.mark.parametrize(
    ("header", "mapping", "message"),
    [
        ("patient,date,score", None, "event type is unknown.*'score'.*add a type column"),
        ("patient,edss,sex", None, "edss to visit, sex to patient"),
        ("ID,date,edss", None, r"no column gives the patient .*under \[visit\]"),
        ("type,patient,edss", None, r"no column gives the date .*under \[all\]"),
        ("patient,edss,EDSS", None, "columns 2 and 3 are both 'edss'"),
        ("patient,date,Scores", '[visit]\nedss = "Score"', "no column 'Score'.*mean Scores"),
        ("patient,date,x", "[visit]\nedss = { column = 4 }", "no column 4"),
    ],
)
def test_a_header_that_cannot_give_events_stops_the_file(read, header, mapping, message):
    with pytest.raises(RanvierError, match=message):
        read(f"{header}\na,b,c\n", mapping)


def test_unused_columns_are_listed_unless_nameless_and_empty(read):
    (notice,) = read(f"patient,date,edss,SDMTT,,\np1,{DAY},2,50,18,\n").notices
    assert (notice.kind, notice.patient) == ("unused_columns", "")
    assert notice.message == "visits.csv: columns not used: SDMTT, column 5"


def test_a_column_mapped_as_the_patient_is_not_also_the_event_s_id(read):
    reading = read(f"ID,date,edss\np1,{DAY},2\n", '[all]\npatient = "id"')
    assert reading.events == [{"type": "visit", "patient": "p1", "date": DAY, "edss": 2}]


@pytest.mark.parametrize(
    ("field", "unit", "cell", "value"),
    [
        ("lesion_volume_mm3", "mL", "1.1", 1100),
        ("lesion_volume_mm3", "cm³", "20.6", 20600),
        ("t25fw_s", "ms", "6200", 6.2),
        ("t25fw_s", "min", "1.5", 90),
        ("bpf", "percent", "81.1", 0.811),
        ("nfl_pg_ml", "ng/l", "12.5", 12.5),
    ],
)
def test_units_are_converted_exactly(read, field, unit, cell, value):
    mapping = f'[all]\n{field} = {{ column = "x", unit = "{unit}" }}'
    assert read(f"patient,date,x\np1,{DAY},{cell}\n", mapping).values(field) == [value]


def test_codes_constants_and_markers(read):
    reading = read(
        "patient;Sex;MS in family;Onset;Weight\n99;F;2.0;1,3;99\np2;?;1;99;70,5\n",
        """
        [file]
        missing = [99]
        [patient]
        date = { value = 2021-03-04 }
        sex = { column = "Sex", codes = { f = "female" }, missing = ["?"] }
        family_history = { column = 3, codes = { 1 = true, 2 = false } }
        onset_symptoms = { column = "Onset", codes = { 1 = "visual", 3 = "spinal" } }
        extra.weight_kg = "Weight"
        extra.dose = { value = 1.125 }
        """,
    )
    assert reading.values("patient") == ["99", "p2"]
    assert reading.values("date") == [DAY, DAY]
    assert reading.values("sex") == ["female", None]
    assert reading.values("family_history") == [False, True]
    assert reading.values("onset_symptoms") == [["visual", "spinal"], None]
    assert reading.values("extra") == [{"dose": 1.125}, {"dose": 1.125, "weight_kg": 70.5}]


def test_a_row_gives_the_events_it_has_values_for_and_a_fault_costs_one(read):
    reading = read(
        f"patient,date,edss,lesion_count\np1,{DAY},2,\np2,{DAY},3.3,4\np3,{DAY},,\n",
        "[visit]\n[mri]",
    )
    assert [(e["type"], e["patient"]) for e in reading.events] == [("visit", "p1"), ("mri", "p2")]
    (refusal,) = reading.refusals
    assert refusal.reason.startswith("visit: EDSS 3.3")
    (notice,) = reading.notices
    assert (notice.kind, notice.message[:16]) == ("rows_without_events", "visits.csv row 4")


def test_repeated_sections_give_events_with_ids_of_their_own(read):
    reading = read(
        f"id,patient,A,From A,B,From B\nr1,p1,interferon,2019-01-01,ocrelizumab,{DAY}\n"
        "r2,p2,interferon,,,\n",
        '[[treatment]]\ndrug = "A"\ndate = "From A"\n[[treatment]]\ndrug = "B"\ndate = "From B"',
    )
    assert reading.values("id") == ["r1/treatment", "r1/treatment-2"]
    assert [refusal.reason for refusal in reading.refusals] == ["treatment: date is missing"]


def test_when_keeps_the_rows_that_say_yes(read):
    reading = read(
        f"patient,date,Attack\np1,{DAY},yes\np2,{DAY},0\np3,{DAY},\np4,{DAY},unsure\n",
        '[relapse]\nwhen = "Attack"',
    )
    assert reading.values("patient") == ["p1"]
    assert "Attack 'unsure' is not yes or no" in reading.refusals[0].reason


@pytest.mark.parametrize(
    ("rule", "offset", "date"),
    [
        ('column = "Seen", plus = "n", unit = "days"', "-31", "2019-12-31"),
        ('column = "Seen", minus = "n", unit = "days", absolute = true', "-31", "2019-12-31"),
        ('column = "Seen", minus = "n", unit = "weeks"', "2", "2020-01-17"),
        ('column = "Seen", plus = "n", unit = "months"', "1", "2020-02-29"),
        ('column = "Seen", minus = "n", unit = "years"', "40.5", "1979-07-31"),
        ('value = "2000-01-01", plus = "n", unit = "days"', "0", "2000-01-01"),
    ],
)
def test_a_date_is_worked_out_from_an_offset(read, rule, offset, date):
    table = f"patient,Seen,n\np1,2020-01-31,{offset}\np2,2020-01-31,NA\n"
    reading = read(table, f"[relapse]\ndate = {{ {rule} }}")
    assert (reading.values("date"), reading.refusals) == ([date], [])


def test_a_faulty_offset_or_start_is_refused(read):
    reading = read(
        f"patient,Seen,n\np1,{DAY},soon\np1,{DAY},1e30\np1,,3\n",
        '[relapse]\ndate = { column = "Seen", minus = "n", unit = "days" }',
    )
    assert [refusal.reason for refusal in reading.refusals] == [
        "date: n 'soon' is not a number of days",
        "date: n '1e+30' is too many days",
        "date is missing",
    ]


def test_a_missing_offset_of_another_date_leaves_only_that_field_out(read):
    reading = read(
        f"patient,date,Age\np1,{DAY},40\np2,{DAY},\n",
        '[patient]\nbirth_date = { column = "date", minus = "Age", unit = "years" }',
    )
    assert reading.values("birth_date") == ["1981-03-04", None]
