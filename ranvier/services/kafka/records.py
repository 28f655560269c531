"""An event as a record of an input topic, and back.

The value is the event's JSON and the key its patient, so any producer can write one. Ranvier's own
intake adds a header with what the event's JSON has no field for.
"""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec

from ranvier.schemas.dates import now_us
from ranvier.schemas.decoding import LARGEST_EVENT_BYTES, decode_event
from ranvier.schemas.errors import InvalidEventError
from ranvier.schemas.events import id_of
from ranvier.schemas.intake import Arrival, Refusal

HEADER = "ranvier-intake"

Headers = Iterable[tuple[str, bytes | None]]


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp_us: int
    value: bytes | None
    headers: Headers


class _Intake(msgspec.Struct, omit_defaults=True, gc=False):
    place: Annotated[str, msgspec.Meta(max_length=1000)]
    stamp_us: Annotated[int, msgspec.Meta(ge=0, le=2**53)]
    is_current_truth: bool = False
    is_backfill: bool = False


_decode_intake = msgspec.json.Decoder(_Intake).decode


def encode(arrival: Arrival) -> tuple[bytes, bytes, Headers]:
    """The key, value and headers."""
    event = arrival.event
    intake = _Intake(arrival.place, arrival.stamp_us, arrival.is_current_truth, arrival.is_backfill)
    key = event.patient or id_of(event)
    return key.encode(), msgspec.json.encode(event), [(HEADER, msgspec.json.encode(intake))]


def decode(record: Record, last_stamp_us: int) -> tuple[Arrival | Refusal, int]:
    """The record's event, and the last stamp given in its partition after it.

    A record that did not come through intake is stamped with its Kafka time, so a replay gives the
    same stamp. That time is in milliseconds and set by the producer, so it is raised where needed
    to keep a correction later than the record before it.
    """
    place = f"{record.topic} partition {record.partition} offset {record.offset}"
    value = record.value or b""
    try:
        event = decode_event(value)
        for name, header in record.headers:
            if name == HEADER:
                return Arrival(event, *msgspec.structs.astuple(_intake(header))), last_stamp_us
    except InvalidEventError as error:
        return Refusal(str(error), place, value[:LARGEST_EVENT_BYTES]), last_stamp_us
    stamp_us = max(min(record.timestamp_us, now_us()), last_stamp_us + 1)
    return Arrival(event, place, stamp_us), stamp_us


def _intake(header: bytes | None) -> _Intake:
    try:
        return _decode_intake(header or b"")
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InvalidEventError(f"the {HEADER} header is Ranvier's own; leave it out") from None
