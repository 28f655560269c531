"""Events from a file, read in the format that its name ends with."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ranvier.feeds.delimited import DelimitedTable
from ranvier.feeds.json_files import read_json, read_json_lines
from ranvier.feeds.layout import is_known_heading
from ranvier.feeds.mapping import Mapping
from ranvier.feeds.rows import Progress, no_progress
from ranvier.feeds.tables import read_table
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.intake import Arrival, Notice, Refusal

_JSON_READERS = {".jsonl": read_json_lines, ".ndjson": read_json_lines, ".json": read_json}
_DELIMITED = (".csv", ".tsv", ".txt")
_OTHER_FORMATS = {
    (".xlsx", ".xlsm", ".xls", ".ods"): "workbooks cannot be read (save the sheet as CSV UTF-8)",
    (".parquet",): "Parquet cannot be read (write the table as CSV)",
    (".hl7",): "HL7 v2 messages cannot be read (convert them to Ranvier's events)",
    (".gz", ".zip", ".bz2", ".xz", ".zst"): "is compressed (unpack it first)",
}


def read_file(
    path: Path, mapping: Mapping | None = None, on_bytes: Progress = no_progress
) -> Iterator[Arrival | Refusal | Notice]:
    """Stream a file's events, with a `Refusal` for each line, row or event that cannot be used.

    A fault of the whole file raises `RanvierError`, perhaps after some events have been given.
    The increments passed to `on_bytes` add up to the file's size.
    """
    mapping = mapping or Mapping()
    suffix = path.suffix.lower()
    if suffix in _DELIMITED:
        table = DelimitedTable(path, mapping.file, partial(is_known_heading, mapping))
        yield from read_table(table, mapping, on_bytes)
    elif suffix in _JSON_READERS:
        yield from _JSON_READERS[suffix](path, mapping.file.encoding, on_bytes)
        if mapping.shared or mapping.sections:
            message = f"{path.name}: the mapping file's fields apply to tables, and not to JSON"
            yield Notice("unused_mapping", "", message)
    else:
        raise RanvierError(f"{path.name or path}: {_why_unreadable(path)}")


def _why_unreadable(path: Path) -> str:
    if path.is_dir():
        return "is a folder (name the files in it)"
    if not path.exists():
        return "there is no such file"
    for suffixes, reason in _OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            return reason
    return f"the format is unknown (end the name with {', '.join([*_DELIMITED, *_JSON_READERS])})"
