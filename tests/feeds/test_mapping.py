import re
from pathlib import Path

import pytest

from ranvier.feeds.mapping import load_mapping
from ranvier.schemas.errors import RanvierError


@pytest.mark.parametrize(
    ("toml", "key", "cure"),
    [
        ("[visit", "not valid TOML", "declaration"),
        ("[visits]", "[visits]", "did you mean visit?"),
        ('encoding = "cp1252"', "encoding", "under [file]"),
        ('patient = "ID"', "patient", "under [all]"),
        ('[file]\nencodng = "cp1252"', "file.encodng", "did you mean encoding?"),
        ('[file]\nencoding = "windows"', "file.encoding", '"cp1252"'),
        ('[file]\nseparator = "tab"', "file.separator", r'"\t"'),
        ('[file]\ndate_format = "DD/MM/YYYY"', "file.date_format", "%d/%m/%Y"),
        ('[file]\ndate_format = "%d/%M/%Y"', "file.date_format", "%d/%m/%Y"),
        ('[visit]\nedds = "x"', "visit.edds", "did you mean edss?"),
        ('[visit]\nweight = "x"', "visit.weight", "extra.NAME"),
        ("[visit]\nroutine = true", "visit.routine", "{ value ="),
        ('[visit]\nedss = { colum = "x" }', "visit.edss.colum", "did you mean column?"),
        ('[visit]\nedss = { column = "x", value = 1 }', "visit.edss", "either a column or a value"),
        ('[visit]\nedss = { column = "x", unit = "s" }', "visit.edss.unit", "has no unit"),
        ('[visit]\nt25fw_s = { column = "x", unit = "mL" }', "visit.t25fw_s.unit", "s, ms, min"),
        ('[visit]\ncourse = { column = "x", codes = { 1 = "rr" } }', "visit.course", "rrms"),
        ('[visit]\ndate = { column = "x", plus = "n" }', "visit.date.unit", "days, weeks"),
        ('[visit]\nedss = { column = "x", plus = "n" }', "visit.edss", "not a date"),
        (
            '[visit]\ndate = { column = "x", absolute = true }',
            "visit.date.absolute",
            "plus or minus",
        ),
        ('[all]\nsex = "x"\n[visit]', "all.sex", "remove it"),
    ],
)
def test_a_wrong_mapping_names_the_key_and_the_cure(tmp_path, toml, key, cure):
    (path := tmp_path / "map.toml").write_text(toml)
    with pytest.raises(RanvierError, match=f"^map.toml: .*{re.escape(key)}.*{re.escape(cure)}"):
        load_mapping(path)


def test_a_missing_mapping_file_is_named(tmp_path):
    with pytest.raises(RanvierError, match=r"gone\.toml: cannot be read"):
        load_mapping(tmp_path / "gone.toml")


def test_the_manual_s_example_gives_the_events_it_shows(read):
    manual = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    example = manual.partition("## The mapping file")[2]
    table, mapping, events = re.findall(r"```\w+\n(.*?)```", example, re.DOTALL)[:3]
    reading = read(table, mapping)
    assert reading.events == read(events, name="shown.jsonl").events
    assert (reading.refusals, reading.notices) == ([], [])
