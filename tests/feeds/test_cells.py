import pytest

from ranvier.schemas.errors import RanvierError


def column(heading, *cells, separator="\t"):
    rows = [["patient", "date", heading], *(["p1", "2021-03-04", cell] for cell in cells)]
    return "".join(separator.join(row) + "\n" for row in rows)


def dates(*cells):
    return "patient;date;edss\n" + "".join(f"p1;{cell};2\n" for cell in cells)


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        ("edss", "03.5", 3.5),
        ("edss", " 3,5 ", 3.5),
        ("fs_visual", "2.0", 2),
        ("lesion_volume_mm3", "20,674.5", 20674.5),
        ("lesion_volume_mm3", "20.674,5", 20674.5),
        ("lesion_volume_mm3", "20\u00a0674", 20674),
        ("lesion_volume_mm3", "1.2E+04", 12000),
        ("lesion_volume_mm3", "1.1 cm3", 1100),
        ("bpf", "81.5%", 0.815),
        ("bpf", "0,815", 0.815),
        *[("edss", cell, None) for cell in ("", " ", "NA", "n/a", "#N/A", "NaN", "NULL", ".")],
        *[("routine", cell, True) for cell in ("TRUE", "Yes", "y", "1", "1.0")],
        *[("routine", cell, False) for cell in ("False", "NO", "n", "0")],
        ("course", " RRMS", "rrms"),
        ("recovery", "None", "none"),
        (
            "systems",
            "Visual; bowel bladder|spinal, other",
            ["visual", "bowel_bladder", "spinal", "other"],
        ),
        ("symptoms", "none", []),
        ("birth_date", "1970", "1970"),
        ("scanner", "007", "007"),
        ("scanner", "'=1+1", "=1+1"),
        ("scanner", "'-", "-"),
        ("scanner", "'s-Hertogenbosch", "'s-Hertogenbosch"),
    ],
)
def test_a_cell_is_read_as_its_field(read, field, cell, value):
    assert read(column(field, cell)).values(field) == [value]


@pytest.mark.parametrize(
    ("field", "cell"),
    [
        ("fs_visual", "2.5"),
        ("edss", "#DIV/0!"),
        ("edss", "3-4"),
        ("t25fw_s", "6 mL"),
        ("t25fw_s", ">180"),
        ("t25fw_s", "inf"),
        ("new_lesions", "none"),
        ("routine", "maybe"),
        ("symptoms", "fatigue;hiccups"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused_and_quoted(read, field, cell):
    reading = read(column(field, cell))
    assert reading.events == []
    assert cell.split(";")[-1] in reading.refusals[0].reason


def test_a_site_s_own_variables_are_numbers_flags_or_text(read):
    reading = read(
        "patient;date;edss;extra.BMI;Extra.smoker;extra.ward;extra.note;extra.gap\n"
        "p1;2021-03-04;2;22,5;yes;007;'+ve;NA\n"
    )
    assert reading.values("extra") == [{"BMI": 22.5, "smoker": True, "ward": "007", "note": "+ve"}]


def test_an_id_that_a_spreadsheet_rounded_is_refused(read):
    (refusal,) = read("patient,date,edss\n1.23457E+11,2021-03-04,2\n").refusals
    assert "rounded by a spreadsheet" in refusal.reason


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2.5"], [1.234, 2.5]),
    ],
)
def test_other_numbers_settle_decimals_against_thousands(read, cells, values):
    assert read(column("lesion_volume_mm3", *cells)).values("lesion_volume_mm3") == values


@pytest.mark.parametrize("cells", [["1.234"], ["1.234", "2,5", "2.5"]])
def test_an_unsettled_number_needs_the_decimal_setting(read, cells):
    table = column("lesion_volume_mm3", *cells)
    with pytest.raises(
        RanvierError, match=r"'1\.234' could have decimals or thousands .set decimal"
    ):
        read(table)
    assert read(table, '[file]\ndecimal = ","').values("lesion_volume_mm3")[0] == 1234


def test_a_comma_separated_file_has_decimal_points(read):
    assert read(column("t25fw_s", "6.125", separator=",")).values("t25fw_s") == [6.125]


@pytest.mark.parametrize(
    "cell",
    [
        "2021/03/04", "2021-3-4", "20210304", "4 Mar 2021", "04-MAR-2021", "04MAR2021:23:30:00",
        "March 4, 2021", "4th March 2021", "2021-03-04 00:00:00", "2021-03-04T23:30:00-08:00",
    ],
)  # fmt: skip
def test_an_unambiguous_date_is_read_in_any_spelling(read, cell):
    assert read(dates(cell)).values("date") == ["2021-03-04"]


def test_a_month_keeps_its_precision(read):
    assert read(dates("2021-03", "03/2021", "Mar 2021")).values("date") == ["2021-03"] * 3
    assert read(dates("03-21"), '[file]\ndate_format = "%m-%y"').values("date") == ["2021-03"]


@pytest.mark.parametrize(
    ("last", "first"), [("25.03.2021", "2021-03-04"), ("3/25/2021 9:00 PM", "2021-04-03")]
)
def test_the_last_row_can_settle_day_against_month(read, last, first):
    reading = read(dates(*["04/03/2021"] * 100, last))
    assert reading.values("date") == [first] * 100 + ["2021-03-25"]


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["04/03/2021", "05/06/2021"], "could be day-first or month-first"),
        (["25/03/2021", "03/25/2021"], r"day-first \('25/03/2021' in row 2\) and month-first"),
    ],
)
def test_an_unsettled_date_order_names_the_setting(read, cells, doubt):
    with pytest.raises(RanvierError, match=f"column 'date' .*{doubt}.*set date_format"):
        read(dates(*cells))


def test_a_date_format_reads_its_dates_and_refuses_the_other_order(read):
    table = dates("04/03/2021", "03/25/2021", "04/03/2021 10:30")
    reading = read(table, '[file]\ndate_format = "%d/%m/%Y"')
    assert reading.values("date") == ["2021-03-04", "2021-03-04"]
    assert [refusal.place for refusal in reading.refusals] == ["visits.csv row 3"]


@pytest.mark.parametrize("cell", ["04/03/21", "44259", "2021-02-30", "4 Mai 2021"])
def test_a_date_that_would_be_a_guess_is_refused(read, cell):
    (refusal,) = read(dates(cell)).refusals
    assert f"date '{cell}' is not a date" in refusal.reason
    assert "date_format" in refusal.reason
