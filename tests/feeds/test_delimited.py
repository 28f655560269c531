import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranvier.schemas.errors import RanvierError

CLEAN = "patient,date,edss,sdmt\n007,2021-03-04,3.5,\nZoë,2021-09-24,4,50\n"
EVENTS = [
    {"type": "visit", "patient": "007", "date": "2021-03-04", "edss": 3.5},
    {"type": "visit", "patient": "Zoë", "date": "2021-09-24", "edss": 4.0, "sdmt": 50},
]
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted decimal comma": CLEAN.replace("3.5", '"3,5"'),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "header case and spacing": CLEAN.replace("patient,date,edss", " Patient ,DATE,E D S S"),
    "title": "Clinic export, by patient\n\nPatient,all\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "totals": CLEAN + "Total:,,7.5,50\n",
    "repeated header": CLEAN.replace("Zoë", "patient,date,edss,sdmt\nZoë"),
    "empty last cells dropped": CLEAN.replace(",\n", "\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("sdmt,", "sdmt"),
    "trailing separator on the header": CLEAN.replace("sdmt", "sdmt,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(read, form):
    reading = read(SAVED[form])
    assert (reading.events, reading.refusals) == (EVENTS, [])
    assert "unused_columns" not in [notice.kind for notice in reading.notices]


def test_rows_that_are_skipped_or_padded_are_reported(read):
    reading = read("Export\n" + SAVED["empty last cells dropped"] + "Total,,7.5,50\n")
    assert sorted((notice.kind, notice.message.split(":")[0]) for notice in reading.notices) == [
        ("short_rows", "visits.csv row 3"),
        ("skipped_rows", "visits.csv row 1"),
        ("skipped_rows", "visits.csv row 5"),
    ]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    reading = read(
        'Title\n\npatient,date,edss,note\np1,2021-03-04,2,"two\nlines"\n\np2,2021-03-04,3.3,\n'
    )
    assert reading.places == ["visits.csv row 4"]
    (refusal,) = reading.refusals
    assert (refusal.place, refusal.input) == ("visits.csv row 6", b"p2,2021-03-04,3.3,")


@pytest.mark.parametrize("row", ["p3,2021-03-04,3,5,", "p3,2021-03-04,3,5,50", "p3,2021-03-04,5"])
def test_a_row_whose_cells_may_have_shifted_is_refused(read, row):
    reading = read(f"{CLEAN}{row}\n")
    assert reading.events == EVENTS
    assert "cells and the header has 4" in reading.refusals[0].reason


def test_a_row_cut_off_by_the_end_of_the_file_is_refused(read):
    reading = read("patient,date,edss,sdmt\np1,2021-03-04,3,50\np2,2021-03-04,3")
    assert reading.values("patient") == ["p1"]
    assert [refusal.place for refusal in reading.refusals] == ["visits.csv row 3"]


@pytest.mark.parametrize("later_note", ["", '"quoted"', 'six foot 2"'])
@pytest.mark.parametrize("rows_between", [1, 5000])
def test_an_unclosed_quote_costs_only_its_own_row(read, later_note, rows_between):
    reading = read(
        'patient,date,edss,note\np1,2021-03-04,2,"oops\n'
        + "p2,2021-03-04,2,\n" * rows_between
        + f"p3,2021-03-04,2,{later_note}\n"
    )
    assert reading.values("patient") == ["p2"] * rows_between + ["p3"]
    assert reading.places[0] == "visits.csv row 3"
    (refusal,) = reading.refusals
    assert (refusal.place, refusal.input) == ("visits.csv row 2", b'p1,2021-03-04,2,"oops')
    assert "quote" in refusal.reason


def test_a_second_table_is_not_read_under_the_first_one_s_header(read):
    with pytest.raises(RanvierError, match="row 3: a table with other columns"):
        read("patient,date,edss\np1,2021-03-04,2\npatient,date,sdmt\np1,2021-03-04,6\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_the_setting(read, encoding):
    with pytest.raises(RanvierError, match=r"is not utf-8 text .*set encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), f'[file]\nencoding = "{encoding}"').events == EVENTS


def test_an_unusual_separator_can_be_set(read):
    assert read(CLEAN.replace(",", "^"), '[file]\nseparator = "^"').events == EVENTS


@given(
    notes=st.lists(st.text('ab,;"\t|\n', max_size=8).map("x{}x".format), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_what_the_csv_module_writes_is_read_back(read, notes, separator, quoting):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerow(["patient", "date", "edss", "sdmt", "extra.note"])
    writer.writerows(["p1", "2021-03-04", 2, "", note] for note in notes)
    assert read(text.getvalue()).values("extra") == [{"note": note} for note in notes]


@given(st.lists(st.text('p1 ,;".-/e\0', max_size=20), max_size=6))
def test_any_rows_give_events_refusals_or_a_message(read, rows):
    with contextlib.suppress(RanvierError):
        assert read(CLEAN + "\n".join(rows)).events[:2] == EVENTS
