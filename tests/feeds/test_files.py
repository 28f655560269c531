import csv
import datetime as dt
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from ranvier.feeds.files import read_file
from ranvier.feeds.mapping import load_mapping
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Relapse, Visit
from ranvier.schemas.intake import Arrival, Refusal

EXAMPLES = Path(__file__).parents[2] / "examples"
LINE = '{"type": "visit", "patient": "p1", "date": "2021-03-04", "edss": 3.5}\n'
HEADER, ROW = "patient,date,edss\n", "p1,2021-03-04,3.5\n"


def test_the_msoutcomes_example_agrees_with_a_plain_reading(public_data):
    path = public_data / "clinical" / "msoutcomes_visits.csv"
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    columns = {
        "edss": "EDSS", "fs_pyramidal": "FSpyr", "fs_cerebellar": "FScrbl",
        "fs_brainstem": "FSbstem", "fs_sensory": "FSsens", "fs_bowel_bladder": "FSsph",
        "fs_visual": "FSvis", "fs_cerebral": "FScereb", "ambulation_index": "FSamb",
    }  # fmt: skip

    results = list(read_file(path, load_mapping(EXAMPLES / "msoutcomes.toml")))

    assert all(isinstance(result, Arrival) for result in results)
    visits = [r.event for r in results if isinstance(r.event, Visit)]
    relapses = [r.event for r in results if isinstance(r.event, Relapse)]
    assert (len(visits), sum(v.edss is not None for v in visits)) == (798, 539)
    assert len({visit.patient for visit in visits}) == 40
    for visit, row in zip(visits, rows, strict=True):
        assert (visit.patient, visit.date) == (row["ID"], row["dateEDSS"])
        for field, column in columns.items():
            assert getattr(visit, field) == (None if row[column] == "NA" else float(row[column]))
    assert [(r.patient, dt.date.fromisoformat(r.date)) for r in relapses] == [
        (row["ID"], dt.date.fromisoformat(row["dateEDSS"]) - dt.timedelta(abs(int(days))))
        for row in rows
        if (days := row["daysPostRelapse"]) != "NA"
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", HEADER + ROW * 5000), ("a.jsonl", LINE * 5000)],
    ids=["csv", "jsonl"],
)
def test_progress_comes_in_steps_that_add_up_to_the_size(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    steps = []
    assert sum(1 for _ in read_file(path, on_bytes=steps.append)) == 5000
    assert len(steps) > 1
    assert sum(steps) == path.stat().st_size


@pytest.mark.parametrize(("name", "top", "good"), [("a.csv", HEADER, ROW), ("a.jsonl", LINE, LINE)])
def test_an_overlong_line_is_refused_without_being_held(tmp_path, name, top, good):
    (path := tmp_path / name).write_text(top + "x" * 20_000_000 + "\n" + good)
    tracemalloc.start()
    *_, refusal, last = read_file(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 4_000_000
    assert isinstance(refusal, Refusal)
    assert "65,536" in refusal.reason
    assert refusal.input == b"x" * 65_536
    assert last.place.endswith(" 3")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv: is empty"),
        ("a.csv", HEADER, "a header, but no rows"),
        ("a.jsonl", "\n\n", "a.jsonl: is empty"),
        ("a.json", "", "a.json: is empty"),
        ("a.xlsx", "PK", "save the sheet as CSV"),
        ("a.parquet", "PAR1", "Parquet cannot be read"),
        ("a.hl7", "MSH|", "HL7 v2 messages cannot be read"),
        ("a.csv.gz", "x", "unpack it"),
        ("a.doc", "x", "end the name with .csv"),
        ("a.json", '{"resourceType": "Bundle", "type": "batch"}', "FHIR cannot be read"),
        ("a.ndjson", '{"resourceType": "Patient"}', "FHIR cannot be read"),
    ],
)
def test_a_file_without_events_says_why(read, name, content, message):
    with pytest.raises(RanvierError, match=message):
        read(content, name=name)


@pytest.mark.parametrize("name", ["gone.csv", "gone.jsonl", "gone.json", "gone"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(RanvierError, match=rf"(?i){name}: .*no such file"):
        list(read_file(tmp_path / name))


def test_the_readers_import_no_heavy_library():
    code = "import sys, ranvier.feeds.files; print({'pandas', 'numpy'} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "set()"
