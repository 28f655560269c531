"""From JSON or a dictionary to an event, or to a sentence that says what is wrong with it."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from ranvier.schemas.errors import InvalidEventError
from ranvier.schemas.events import EVENT_TYPES, Event
from ranvier.schemas.measures import Kind, Measure, measures_of

LARGEST_EVENT_BYTES = 65_536

_decoder = msgspec.json.Decoder(Event)
_FAILED_FIELD = re.compile(r" - at (?:`key` in )?`\$\.(\w+)")


def decode_event(data: bytes | msgspec.Raw) -> Event:
    """Read one JSON object. Raises `InvalidEventError`."""
    if len(data) > LARGEST_EVENT_BYTES:
        raise InvalidEventError(f"an event may take {LARGEST_EVENT_BYTES:,} bytes at most")
    try:
        try:
            event: Event = _decoder.decode(data)
        except msgspec.ValidationError:
            return event_from_fields(msgspec.json.decode(data))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidEventError(f"not valid JSON ({error})") from None
    return event


def event_from_fields(fields: object) -> Event:
    """Build an event from loosely typed values. Raises `InvalidEventError`.

    Numbers may come as text and ids as numbers, codes in any case, and `None` means absent.
    """
    if not isinstance(fields, Mapping):
        raise InvalidEventError("an event is one JSON object, with a type, a patient and a date")
    type_name = str(fields.get("type")).strip().lower()
    if type_name not in EVENT_TYPES:
        problem = f"{_shown(fields['type'])} is unknown" if "type" in fields else "is missing"
        raise InvalidEventError(f"type {problem} (use {_one_of(EVENT_TYPES)})")
    event_type = EVENT_TYPES[type_name]
    measures = measures_of(event_type)
    tidied = {}
    for name, value in fields.items():
        if name == "type" or value is None:
            continue
        if name not in measures:
            raise InvalidEventError(_unknown_field(name, type_name, measures))
        tidied[name] = _tidied(measures[name], value)
    try:
        return msgspec.convert(tidied, event_type, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidEventError(_explained(str(error), tidied, measures)) from None


def _tidied(measure: Measure, value: Any) -> Any:
    if measure.kind in (Kind.TEXT, Kind.DATE) and type(value) is int:
        return str(value)
    if measure.kind is Kind.CODE and isinstance(value, str):
        return value.strip().lower()
    if measure.kind is Kind.CODES and isinstance(value, list | str):
        codes = value if isinstance(value, list) else [value]
        return [code.strip().lower() if isinstance(code, str) else code for code in codes]
    return value


def _unknown_field(name: str, type_name: str, known: Iterable[str]) -> str:
    similar = difflib.get_close_matches(name[:100].lower(), list(known), n=1)
    cure = f"did you mean {similar[0]}?" if similar else "a site's own variables go under extra"
    return f"{type_name} events have no field {_shown(name)} ({cure})"


def _explained(error: str, fields: dict[str, Any], measures: dict[str, Measure]) -> str:
    if error.startswith("Object missing required field"):
        return f"{error.split('`')[1]} is missing"
    failed = _FAILED_FIELD.search(error)
    if failed is None or failed[1] not in fields:
        return error  # one of the events' own checks, already in plain words
    name = failed[1]
    if name == "edss":
        return f"EDSS {_shown(fields[name])} is not on the scale (0, then 1 to 10 by 0.5)"
    return f"{name} {_shown(fields[name])} is not {expected(measures[name])}"


def expected(measure: Measure) -> str:
    """The values that a field takes, in words."""
    match measure.kind:
        case Kind.NUMBER:
            span = f"from {measure.low:g} to {measure.high:g} {measure.unit}".rstrip()
            return f"a whole number {span}" if measure.whole else f"a number {span}"
        case Kind.FLAG:
            return "true or false"
        case Kind.CODE:
            return _one_of(measure.levels)
        case Kind.CODES:
            return f"a list of {_one_of(measure.levels)}"
        case Kind.DATE:
            return "a date (write 2021-03-04 or 2021-03)"
        case Kind.TEXT:
            return f"one line of text, 1 to {measure.longest} characters long"
        case Kind.EXTRA:
            return "an object of numbers, text and true or false"


def _one_of(options: Iterable[str]) -> str:
    *others, last = options
    return f"{', '.join(others)} or {last}"


def _shown(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
