import json

import pytest

from ranvier.schemas.errors import RanvierError

VISIT = {"type": "visit", "patient": "Zoë", "date": "2021-03-04", "edss": 3.5}
LINE = json.dumps(VISIT, ensure_ascii=False)


def test_a_bom_crlf_and_blank_lines_change_only_the_line_numbers(read):
    reading = read(f"\ufeff{LINE}\r\n\r\n  \r\n{LINE}", name="events.jsonl")
    assert reading.events == [VISIT, VISIT]
    assert reading.places == ["events.jsonl line 1", "events.jsonl line 4"]
    assert reading.refusals == []


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"type": "visit"', "not valid JSON"),
        (LINE.replace("3.5", "3.3").encode(), "EDSS 3.3 is not on the scale"),
        (LINE.replace("3.5", "NaN").encode(), "write a missing number as null"),
        (LINE.encode("cp1252"), "set encoding"),
        (b"[1, 2]", "one JSON object"),
    ],
)
def test_a_bad_line_is_refused_alone_and_kept_as_it_came(read, bad, reason):
    reading = read(bad + b"\n" + LINE.encode(), name="events.ndjson")
    (refusal,) = reading.refusals
    assert reason in refusal.reason
    assert (refusal.place, refusal.input) == ("events.ndjson line 1", bad)
    assert reading.events == [VISIT]


def test_the_encoding_setting_applies(read):
    reading = read(LINE.encode("utf-16"), '[file]\nencoding = "utf-16"', name="a.jsonl")
    assert (reading.events, reading.notices) == ([VISIT], [])


def test_mapped_fields_are_reported_as_not_applied(read):
    reading = read(LINE, '[all]\nsource = { value = "x" }', name="a.jsonl")
    assert reading.events == [VISIT]
    assert [notice.kind for notice in reading.notices] == ["unused_mapping"]


def test_a_json_file_holds_one_event_or_a_list(read):
    assert read(json.dumps(VISIT, indent=2), name="a.json").events == [VISIT]
    reading = read(json.dumps([VISIT, {"type": "visit"}, VISIT], indent=2), name="a.json")
    assert reading.places == ["a.json item 1", "a.json item 3"]
    assert [refusal.place for refusal in reading.refusals] == ["a.json item 2"]


@pytest.mark.parametrize(
    ("name", "content", "cure"),
    [("a.json", f"{LINE}\n{LINE}", r"to \.jsonl\)"), ("a.jsonl", f"[\n{LINE}\n]", r"to \.json\)")],
)
def test_the_other_kind_of_json_file_is_told_its_name(read, name, content, cure):
    with pytest.raises(RanvierError, match=cure):
        read(content, name=name)
