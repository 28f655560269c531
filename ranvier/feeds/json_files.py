"""Events from JSON Lines, and from a JSON file of one event or a list."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from ranvier.feeds.lines import ENCODING_CURE, lines_of, opened
from ranvier.feeds.rows import Progress
from ranvier.schemas.decoding import LARGEST_EVENT_BYTES, decode_event
from ranvier.schemas.errors import InvalidEventError, RanvierError
from ranvier.schemas.intake import Arrival, Refusal

LARGEST_JSON_FILE_BYTES = 64_000_000

# Python and pandas write these for a missing number, though JSON has no such words.
_NOT_A_NUMBER = re.compile(rb'":\s*(?:NaN|-?Infinity)\s*[,}]')
_NOT_A_NUMBER_CURE = "not valid JSON (write a missing number as null, not NaN or Infinity)"


def read_json_lines(path: Path, encoding: str, on_bytes: Progress) -> Iterator[Arrival | Refusal]:
    # Undecodable bytes are carried through, so that they cost one line and not the file.
    with opened(path, encoding, errors="surrogateescape") as file:
        records = (
            (f"{path.name} line {number}", line.rstrip("\r\n").encode(errors="surrogateescape"))
            for number, line in enumerate(lines_of(file, on_bytes), start=1)
            if len(line) > LARGEST_EVENT_BYTES or not line.isspace()
        )
        yield from _events(path.name, records)


def read_json(path: Path, encoding: str, on_bytes: Progress) -> Iterator[Arrival | Refusal]:
    with opened(path, encoding) as file:
        if (size := path.stat().st_size) > LARGEST_JSON_FILE_BYTES:
            raise RanvierError(
                f"{path.name}: a .json file may take {LARGEST_JSON_FILE_BYTES:,} bytes at most "
                "(write one event a line, in a .jsonl file of any size)"
            )
        text = file.read().strip()
    is_list = text.startswith("[")
    try:
        items = msgspec.json.decode(text if is_list else f"[{text}]", type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        problem = (
            _NOT_A_NUMBER_CURE
            if _NOT_A_NUMBER.search(text.encode())
            else f"not one JSON object or list ({error}; for an event a line, rename it to .jsonl)"
        )
        raise RanvierError(f"{path.name}: {problem}") from None
    records = ((f"{path.name} item {n}", bytes(item)) for n, item in enumerate(items, start=1))
    yield from _events(path.name, records)
    on_bytes(size)


def _events(name: str, records: Iterable[tuple[str, bytes]]) -> Iterator[Arrival | Refusal]:
    is_first = True
    for place, data in records:
        try:
            yield Arrival(decode_event(data), place)
        except InvalidEventError as error:
            if is_first:
                _check_holds_events(name, data)
            yield Refusal(_reason(error, data), place, data[:LARGEST_EVENT_BYTES])
        is_first = False
    if is_first:
        raise RanvierError(f"{name}: is empty (it should hold at least one event)")


def _check_holds_events(name: str, first_record: bytes) -> None:
    """One message for a file of another kind, in place of a refusal for each of its lines."""
    if b'"resourceType"' in first_record:
        raise RanvierError(f"{name}: FHIR cannot be read (convert it to Ranvier's events)")
    if first_record.strip() == b"[":
        raise RanvierError(f"{name}: is one JSON list, not an event a line (rename it to .json)")


def _reason(error: InvalidEventError, data: bytes) -> str:
    is_text = b"\0" not in data and data.decode(errors="replace").encode() == data
    if not is_text and len(data) <= LARGEST_EVENT_BYTES:
        return f"the line is not readable text ({ENCODING_CURE})"
    return _NOT_A_NUMBER_CURE if _NOT_A_NUMBER.search(data) else str(error)
